//! What an import's writes come to.

use std::collections::BTreeSet;

use setdress_model::{Context, Held, Kind, Level, field};
use setdress_protocol::api::{ChangeKind, ImportReport, ObjectChange};

use crate::Change;

const LISTED_CHANGES: usize = 10_000;
/// A warning that more files have is given once.
const NAMED_FILES: usize = 3;

/// A line for each file and its warning. One missing atlas would otherwise fill the screen.
pub(super) fn fold_warnings(warnings: &[(String, String)]) -> Vec<String> {
    let mut counts = foldhash::HashMap::<&str, usize>::default();
    for (_, warning) in warnings {
        *counts.entry(warning).or_default() += 1;
    }
    let mut lines = Vec::new();
    for (file, warning) in warnings {
        match counts.get(warning.as_str()).copied() {
            Some(..=NAMED_FILES) => lines.push(format!("{file}: {warning}")),
            Some(count) => {
                lines.push(format!("{file} and {} other files: {warning}", count - 1));
                counts.remove(warning.as_str());
            }
            None => {}
        }
    }
    lines
}

pub(super) fn count(report: &mut ImportReport, kind: Kind) {
    *report.added.entry(kind.name().to_owned()).or_default() += 1;
}

/// Merges the change as the room will, unless someone edits or locks meanwhile.
pub(super) fn preview(level: &Level, change: Change, context: &Context, report: &mut ImportReport) {
    let mut merged = level.clone();
    let trial = change.merge_into(&mut merged, context).ruling;
    report.changed = !trial.accepted.is_empty() || !trial.held.is_empty();
    let mut added = Vec::new();
    for mut object in trial.accepted.iter().filter_map(|delta| ObjectChange::of(delta, level, &merged)) {
        if object.change != ChangeKind::Changed {
            object.fields.clear();
        }
        match (object.change, object.kind) {
            (ChangeKind::Added, Some(kind)) => count(report, kind),
            (ChangeKind::Deleted, _) => report.deleted += 1,
            _ if object.fields.is_empty() => continue,
            _ => report.updated += 1,
        }
        let list = if object.change == ChangeKind::Added { &mut added } else { &mut report.objects };
        if list.len() < LISTED_CHANGES {
            list.push(object);
        }
    }
    report.objects.extend(added.into_iter().take(LISTED_CHANGES - report.objects.len()));
    report.objects.sort_by(|a, b| {
        (a.change == ChangeKind::Added, a.kind, &a.name).cmp(&(
            b.change == ChangeKind::Added,
            b.kind,
            &b.name,
        ))
    });
    report.held = trial.held;
}

/// Takes what the room has held out of the previewed changes.
pub fn settle_report(report: &mut ImportReport, held: Vec<Held>) {
    let places: BTreeSet<_> = held.iter().map(|held| (held.object, &held.field)).collect();
    for object in &mut report.objects {
        object.fields.retain(|change| !places.contains(&(object.object, &change.field)));
    }
    let is_held = |object: &mut ObjectChange| match object.change {
        ChangeKind::Changed => object.fields.is_empty(),
        ChangeKind::Deleted => places.contains(&(object.object, &field::DELETED)),
        ChangeKind::Added => places.contains(&(object.object, &field::KIND)),
    };
    for object in report.objects.extract_if(.., is_held) {
        let tally = match object.change {
            ChangeKind::Added => object.kind.and_then(|kind| report.added.get_mut(kind.name())),
            ChangeKind::Changed => Some(&mut report.updated),
            ChangeKind::Deleted => Some(&mut report.deleted),
        };
        if let Some(tally) = tally {
            *tally -= 1;
        }
    }
    report.held = held;
}
