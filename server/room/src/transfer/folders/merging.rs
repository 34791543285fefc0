//! What a level remembers of a folder that two of its branches have both imported.

use std::collections::BTreeMap;

use super::manifest::{FolderManifest, KEPT_VERSIONS, KnownFile};

type Files = BTreeMap<String, KnownFile>;

/// The stored manifest with both sides' changes. Where they clash, `own` stands, as it does in the level.
pub fn merge_manifests(base: Option<&[u8]>, own: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let read = |json| serde_json::from_slice::<FolderManifest>(json).ok();
    let (base, own, theirs) = (base.and_then(read).unwrap_or_default(), read(own)?, read(theirs)?);
    let files = merge_files([&base.files, &own.files, &theirs.files]);
    let pruned = merge_files([&base.pruned, &own.pruned, &theirs.pruned]);
    serde_json::to_vec(&FolderManifest { name: own.name, files, pruned }).ok()
}

/// A file is known by its source, since either side may have moved it.
fn merge_files(sides: [&Files; 3]) -> Files {
    let [base, own, theirs] = sides.map(|files| {
        files.iter().map(|(path, file)| (&file.source, (path, file))).collect::<BTreeMap<_, _>>()
    });
    let mut merged = Files::new();
    for source in theirs.keys().filter(|source| !own.contains_key(*source)).chain(own.keys()) {
        match [&base, &own, &theirs].map(|side| side.get(source).copied()) {
            [base, Some((path, file)), Some((their_path, their_file))] => {
                let has_moved = base.is_none_or(|(old_path, _)| old_path != path);
                let file = merge_file(base.map_or(&KnownFile::default(), |(_, it)| it), file, their_file);
                merged.insert(if has_moved { path } else { their_path }.clone(), file);
            }
            [None, Some((path, file)), None] | [None, None, Some((path, file))] => {
                merged.insert(path.clone(), file.clone());
            }
            _ => {}
        }
    }
    merged
}

fn merge_file(base: &KnownFile, own: &KnownFile, theirs: &KnownFile) -> KnownFile {
    if own == base {
        return theirs.clone();
    } else if theirs == base || theirs == own || theirs.asset != own.asset {
        return own.clone();
    }
    // The side that has changed a part comes first.
    let by = |is_unchanged: bool| if is_unchanged { [theirs, own] } else { [own, theirs] };
    let is_same_model = |file: &KnownFile| file.versions.first().is_some_and(|it| base.is_unchanged(*it));
    let [modeller, other] = by(is_same_model(own) && !is_same_model(theirs));
    let mut versions = joined(&modeller.versions, &other.versions);
    versions.truncate(KEPT_VERSIONS);
    let [painter, other] = by(own.images == base.images);
    let mut old_images = joined(&painter.old_images, &other.old_images);
    old_images.retain(|(old, _)| painter.images.iter().all(|(_, image)| image != old));
    KnownFile {
        source: own.source.clone(),
        asset: own.asset,
        versions,
        moves: joined(&own.moves, &theirs.moves),
        images: painter.images.clone(),
        old_images,
        importers: &own.importers | &theirs.importers,
        is_merged: true,
    }
}

fn joined<T: Clone + PartialEq>(first: &[T], second: &[T]) -> Vec<T> {
    first.iter().chain(second.iter().filter(|it| !first.contains(it))).cloned().collect()
}
