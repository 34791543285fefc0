//! What an export baked from terrain and scatter, which must not come back beside the strokes that made it.

use foldhash::HashSet;
use setdress_model::{Id, Kind, Level, Object};
use setdress_world::{BAKED, baked_name};

use crate::merge::kinds::{merge_policy, used_assets};
use crate::{Imported, Merge, Placement};

/// The file without what was baked from the level or a possible base, and the name of the first such group.
pub fn without_baked(merge: &Merge) -> Option<(Imported, String)> {
    let file = merge.file;
    let is_group = |node: &Object| node.kind() == Some(Kind::Node) && node.name().contains(BAKED);
    let mut groups: Vec<(&str, Id)> =
        file.level.all().filter(|(_, it)| is_group(it)).map(|(id, it)| (it.name(), id)).collect();
    if groups.is_empty() || merge.placement != Placement::AsBefore {
        return None;
    }
    let mut levels: Vec<&Level> = merge.maybe_exported_from.iter().map(|(_, level)| level).collect();
    levels.extend(merge.exported_from.map(|(_, level)| level));
    levels.push(merge.level);
    let objects = || levels.iter().flat_map(|level| level.all().map(move |(id, object)| (level, id, object)));
    let sources =
        objects().filter(|(.., object)| object.kind().is_some_and(|kind| merge_policy(kind).is_baked));
    let names: HashSet<String> = sources.map(|(level, id, _)| baked_name(level, id)).collect();
    // Blender tells equal names apart by a number at the end.
    groups.retain(|(name, _)| names.iter().any(|baked| name.starts_with(baked)));
    let first = groups.iter().min()?.0.to_owned();

    let mut gone: HashSet<Id> =
        groups.iter().flat_map(|(_, id)| file.level.descendants(*id).into_iter().chain([*id])).collect();
    // An asset goes with its last user, unless it is one of the level's own, such as a scattered mesh.
    for kind in used_assets().filter(|kind| merge_policy(*kind).is_made_by_baking) {
        let own: HashSet<&str> =
            objects().filter(|(.., it)| it.kind() == Some(kind)).map(|(.., it)| it.name()).collect();
        let is_own = |id: Id, asset: &Object| match file.stamps.get(&id) {
            Some(stamp) => levels.iter().any(|level| level.object(*stamp).is_some()),
            None => own.contains(asset.name()),
        };
        for (id, asset) in file.level.of_kind(kind) {
            let users = || file.level.users(id);
            let was_used = users().next().is_some() || asset.name().contains(BAKED);
            if was_used && users().all(|user| gone.contains(&user)) && !is_own(id, asset) {
                gone.insert(id);
            }
        }
    }
    let kept = file.level.all().filter(|(id, _)| !gone.contains(id));
    let level: Level = kept.map(|(id, object)| (id, object.clone())).collect();
    let blobs = level.blobs().into_iter().filter_map(|hash| Some((hash, file.blobs.get(&hash)?.clone())));
    let (blobs, generator) = (blobs.collect(), file.generator.clone());
    let mut stamps = file.stamps.clone();
    stamps.retain(|id, _| !gone.contains(id));
    Some((Imported { level, blobs, base: file.base, stamps, generator, ..Imported::default() }, first))
}
