//! What differs between two states, and who made it so.

use std::collections::BTreeMap;

use foldhash::HashMap;
use setdress_model::{Author, Delta, Field, Id, Level, field};
use setdress_protocol::api::{ChangeCounts, ChangeKind, Diff, DiffQuery, ObjectChange, Problem, page_size};

use super::{
    Cursor, View,
    changes::{MAX_PAGE, PAGE},
    credits::Credits,
};

/// How many revisions are read in a row for their authors. For earlier ones, only what still stands has one.
const MAX_SCANNED: u64 = 50_000;

impl View {
    pub fn diff(&self, query: &DiffQuery) -> Result<Diff, Problem> {
        let ((from, to), limit) = (self.range(&query.range())?, page_size(query.limit, PAGE, MAX_PAGE)?);
        let (before, after) = (self.state(from)?, self.state(to)?);
        let (mut objects, mut counts, mut next) = (Vec::<ObjectChange>::new(), ChangeCounts::default(), None);
        for change in before.diff(&after).iter().filter_map(|delta| ObjectChange::of(delta, &before, &after))
        {
            counts.add(change.change);
            if query.change.is_some_and(|it| it != change.change) || Some(change.object) <= query.after {
                continue;
            } else if objects.len() < limit {
                objects.push(change);
            } else {
                next = objects.last().map(|last| last.object);
            }
        }
        self.name_authors(&mut objects, from.min(to), from.max(to))?;
        let names = names_in(&objects, &before, &after);
        Ok(Diff { from, to, objects, next, counts, names })
    }

    /// Fills in who made these changes, in the revisions after `since` and up to `until`.
    pub(super) fn name_authors(
        &self,
        changes: &mut [ObjectChange],
        since: u64,
        until: u64,
    ) -> Result<(), Problem> {
        // An object that came or went with no field of its own to show for it did so by one of these.
        let fields_of = |change: &ObjectChange| match change.change {
            ChangeKind::Added if change.fields.is_empty() => vec![field::DELETED, field::KIND],
            ChangeKind::Added | ChangeKind::Changed => {
                change.fields.iter().map(|it| it.field.clone()).collect()
            }
            ChangeKind::Deleted => vec![field::DELETED, field::KIND, field::PARENT],
        };
        let wanted = changes.iter().map(|change| (change.object, fields_of(change))).collect();
        let writers = self.last_writers(wanted, since, until)?;
        for change in changes {
            let mut found = writers.get(&change.object).cloned().unwrap_or_default();
            for (field, author) in &found {
                if let Some(change) = change.fields.iter_mut().find(|it| it.field == *field) {
                    change.author = Some(author.clone());
                }
            }
            if change.fields.is_empty() {
                found.truncate(1);
            }
            change.authors = found.into_iter().map(|(_, author)| author).collect();
            change.authors.sort_unstable();
            change.authors.dedup();
        }
        Ok(())
    }

    /// For each object, who last wrote each of these fields in a range, latest first. For a merge that is its artist.
    pub(super) fn last_writers(
        &self,
        mut wanted: HashMap<Id, Vec<Field>>,
        since: u64,
        until: u64,
    ) -> Result<HashMap<Id, Vec<(Field, Author)>>, Problem> {
        let mut found: HashMap<Id, Vec<(Field, Author)>> = HashMap::default();
        // The first revision can be as large as the level, and wrote all that no later one did.
        let first = (since + 1).max(2).max(until.saturating_sub(MAX_SCANNED));
        let mut cursor = Cursor::new(&self.timeline, Some(first));
        for number in (first..=until).rev() {
            if wanted.is_empty() {
                break;
            } else if !cursor.objects(number)?.iter().any(|(id, _)| wanted.contains_key(id)) {
                continue;
            }
            let heading = cursor.heading(number)?;
            let credits = Credits::of(&heading);
            for delta in cursor.deltas(number)? {
                let Some(fields) = wanted.get_mut(&delta.id) else { continue };
                let written = fields.extract_if(.., |field| delta.touches(field));
                let author =
                    |field: &Field| credits.author(delta.id, field).unwrap_or_else(|| heading.author.clone());
                found
                    .entry(delta.id)
                    .or_default()
                    .extend(written.map(|field| (field.clone(), author(&field))));
                if fields.is_empty() {
                    wanted.remove(&delta.id);
                }
            }
        }
        let mut earlier = BTreeMap::<u64, Vec<(Id, Field)>>::new();
        for (id, fields) in wanted {
            for field in fields {
                earlier.entry(self.last_write(id, Some(&field))).or_default().push((id, field));
            }
        }
        let mut cursor = Cursor::new(&self.timeline, None);
        for (number, writes) in earlier.into_iter().rev().filter(|(it, _)| (since + 1..first).contains(it)) {
            let heading = cursor.heading(number)?;
            let credits = Credits::of(&heading);
            for (id, field) in writes {
                let author = credits.author(id, &field).unwrap_or_else(|| heading.author.clone());
                found.entry(id).or_default().push((field, author));
            }
        }
        Ok(found)
    }
}

/// The titles of all that these changes' values refer to.
pub(super) fn names_in(changes: &[ObjectChange], before: &Level, after: &Level) -> BTreeMap<Id, String> {
    let values = changes.iter().flat_map(|it| &it.fields).flat_map(|it| it.before.iter().chain(&it.after));
    let name = |id| [after, before].into_iter().find(|it| it.kind(id).is_some()).map(|it| (id, it.title(id)));
    values.flat_map(|value| value.ids()).filter_map(name).collect()
}

/// In the order that matters to a reviewer: deletions, then changes, then additions, each by name.
pub(super) fn readable_changes(deltas: &[Delta], before: &Level, after: &Level) -> Vec<ObjectChange> {
    let mut changes: Vec<_> =
        deltas.iter().filter_map(|delta| ObjectChange::of(delta, before, after)).collect();
    changes.sort_by(|a, b| (b.change as u8, &a.name).cmp(&(a.change as u8, &b.name)));
    changes
}
