//! Merging branches: a three-way diff, as writes.

use setdress_model::{Level, Write, field, undo};
use setdress_protocol::api::{Code, Origin, Problem};
use setdress_store::LevelRecord;

use super::View;

/// The last state that both levels have taken in: that of the latest merge either way, or else the fork.
///
/// What clashed in that merge is behind the base, and so never clashes again.
pub(crate) fn merge_base(target: &View, source: &View, levels: &[LevelRecord]) -> Result<Origin, Problem> {
    let merged = |into: &View, from: &View| {
        let level = from.record().id;
        into.merges.get(&level).map(|(revision, time)| (*time, Origin { level, revision: *revision }))
    };
    if let Some((_, base)) =
        merged(source, target).into_iter().chain(merged(target, source)).max_by_key(|(time, _)| *time)
    {
        return Ok(base);
    }
    let lineage = |view: &View| {
        let own = Origin { level: view.record().id, revision: view.revision };
        std::iter::successors(Some(own), |origin| levels.iter().find(|level| level.id == origin.level)?.fork)
            .collect::<Vec<_>>()
    };
    let theirs = lineage(source);
    let shared = lineage(target).into_iter().find_map(|ours| {
        let common = theirs.iter().find(|it| it.level == ours.level)?;
        Some(Origin { revision: ours.revision.min(common.revision), ..ours })
    });
    shared.ok_or_else(|| {
        Code::Invalid.because(format_args!(
            "{} and {} are not branches of one level",
            source.record().name,
            target.record().name
        ))
    })
}

/// What `source` has changed since `base`. The ruling holds what `target` has changed otherwise.
pub(crate) fn merge_writes(base: &Level, source: &Level, target: &Level) -> Vec<Write> {
    let mut writes = Vec::new();
    for delta in base.diff(source) {
        // A base can have objects that never reached the source, whose adds were held there.
        if source.object(delta.id).is_none() && delta.before.has(&field::KIND) {
            continue;
        }
        match (source.is_live(delta.id), base.is_live(delta.id)) {
            // What only the target has deleted stays deleted, and the source's writes to it clash.
            (true, true) => writes.extend(Write::of(&delta)),
            (ends_live, _) => writes.extend(undo::carry(target, &delta, ends_live)),
        }
    }
    writes
}
