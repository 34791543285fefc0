//! What an import did, or would do.

use std::collections::BTreeMap;

use serde::Serialize;
use setdress_gltf::Warning;
use setdress_model::{Context, Held, Id, Kind, Level, Write, field, rule};
use setdress_sdk::api::Answer;

use crate::{commands::editing::listed, output::counted};

/// How many changes are listed as text, unless it is a dry run.
const LISTED: usize = 20;

#[derive(Default, Serialize)]
pub struct Report {
    level: String,
    /// The import's revision or, if it made none, the level's.
    pub revision: u64,
    dry_run: bool,
    created: bool,
    /// Whether there is, or would be, a new revision.
    changed: bool,
    pub compared_with: Option<String>,
    #[serde(skip)]
    pub is_base_unknown: bool,
    /// How many objects of each kind are new.
    added: BTreeMap<&'static str, usize>,
    /// Empty for a new level.
    changes: Vec<Change>,
    held: Vec<Held>,
    /// Nodes that the file lacks and that stay.
    pub spared: Vec<String>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Change {
    op: &'static str,
    id: Id,
    kind: &'static str,
    name: String,
    /// For an update.
    fields: Vec<String>,
}

impl Report {
    /// `revision` is the level's, if it exists.
    pub fn new(level: &str, dry_run: bool, revision: Option<u64>) -> Self {
        let created = revision.is_none();
        Self {
            level: level.to_owned(),
            dry_run,
            created,
            changed: created,
            revision: revision.unwrap_or(0),
            ..Self::default()
        }
    }

    pub fn warn(&mut self, warnings: &[Warning]) {
        self.warnings.extend(warnings.iter().map(ToString::to_string));
    }

    pub fn count_level(&mut self, level: &Level) {
        level
            .all()
            .filter_map(|(_, object)| object.kind())
            .for_each(|kind| *self.added.entry(kind.name()).or_default() += 1);
    }

    /// Rules on the writes as the server will, unless someone edits or locks meanwhile.
    pub fn foresee(&mut self, mut level: Level, writes: Vec<Write>) {
        self.changed = !writes.is_empty();
        let ruling = rule(&mut level, writes, &Context::open());
        self.held = ruling.held;
        for delta in ruling.accepted {
            let kind = level.kind(delta.id).unwrap_or(Kind::Node);
            let bookkeeping = [field::IMPORTS, field::ORDER, field::KIND, field::INSTANCE, field::PART];
            let fields = delta
                .changes()
                .map(|(field, ..)| field)
                .filter(|field| !bookkeeping.contains(&field.whole()));
            let (op, fields) = match (delta.creates() && kind != Kind::Override, delta.deletes()) {
                (true, _) => ("add", Vec::new()),
                (_, true) => ("delete", Vec::new()),
                _ => ("update", fields.map(|field| field.to_string()).collect()),
            };
            if op == "add" {
                *self.added.entry(kind.name()).or_default() += 1;
            }
            if op != "update" || !fields.is_empty() {
                self.changes.push(Change {
                    op,
                    id: delta.id,
                    kind: kind.name(),
                    name: level.title(delta.id),
                    fields,
                });
            }
        }
        self.changes.sort_by(|a, b| (b.op, a.kind, &a.name).cmp(&(a.op, b.kind, &b.name)));
    }

    pub fn settle(&mut self, answer: Answer) {
        let held: std::collections::HashSet<_> =
            answer.held.iter().map(|held| (held.object, held.field.to_string())).collect();
        self.changes.retain_mut(|change| {
            let is_held = |field: &str| held.contains(&(change.id, field.to_owned()));
            change.fields.retain(|field| !is_held(field));
            !is_held("kind") && !is_held("deleted") && (change.op != "update" || !change.fields.is_empty())
        });
        (self.revision, self.held) = (answer.revision, answer.held);
    }

    pub fn lines(&self) -> Vec<String> {
        let Self { level, revision, .. } = self;
        let added: Vec<_> = self.added.iter().map(|(kind, count)| counted(*count, kind)).collect();
        let added = if added.is_empty() { "nothing".to_owned() } else { added.join(", ") };
        let count = |op| self.changes.iter().filter(|change| change.op == op).count();
        let summary =
            format!("{} added, {} updated, {} deleted", count("add"), count("update"), count("delete"));
        let mut lines = vec![match (self.created, self.changed, self.dry_run) {
            (true, _, false) => format!("Made {level} with {added}."),
            (true, _, true) => format!("Would make {level} with {added}."),
            (_, false, _) => format!("Nothing changed. {level} is at revision {revision}."),
            (_, true, false) => format!("Revision {revision} of {level}: {summary}."),
            (_, true, true) => format!("Would change {level}: {summary}."),
        }];
        lines.extend(self.compared_with.iter().map(|base| format!("The file was compared with {base}.")));
        let shown = if self.dry_run { self.changes.len() } else { LISTED };
        lines.extend(self.changes.iter().take(shown).map(|Change { op, kind, name, fields, .. }| {
            format!(
                "  {op:6} {kind} {name}{}{}",
                if fields.is_empty() { "" } else { ": " },
                fields.join(", ")
            )
        }));
        lines.extend((self.changes.len() > shown).then(|| "  …".to_owned()));
        lines.extend(if self.dry_run {
            listed(&self.held, "would be held", "")
        } else {
            listed(&self.held, "held", "; see `setdress conflicts`")
        });
        if self.is_base_unknown && !self.held.is_empty() {
            lines.push(
                "Say which state the file came from with --base, and only real conflicts are held."
                    .to_owned(),
            );
        }
        if let Some(first) = self.spared.first() {
            let count = counted(self.spared.len(), "node");
            lines.push(format!("Kept {count} that the exporter seems to have left out, such as {first}; --prune deletes them."));
        }
        lines
    }
}
