//! Who did what: the log, and blame.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use setdress_model::{Id, field};
use setdress_protocol::api::{Blame, Code, Edge, LogEntry, LogPage, LogQuery, Problem};
use setdress_store::Revision;

use super::{Cursor, View};

const PAGE: usize = 100;
const MAX_PAGE: usize = 10_000;
/// How many revisions one page may look through, so that none takes long.
const MAX_SCANNED: usize = 100_000;
/// A longer pause ends a folded run, in milliseconds.
const MAX_PAUSE: u64 = 30 * 60 * 1000;

pub(super) fn entry(revision: Revision) -> LogEntry {
    let Revision { number, author, time, label, held, .. } = revision;
    LogEntry { revision: number, author, time, label, first: None, edits: None, held: held.len() }
}

/// Which revisions a log looks at, newest first.
pub(super) enum RevisionWalk {
    All(u64),
    Author(u64),
    /// The objects, and the next revision of each.
    Objects(HashSet<Id>, BTreeSet<u64>),
}

impl RevisionWalk {
    pub fn peek(&self) -> u64 {
        match self {
            Self::All(next) | Self::Author(next) => *next,
            Self::Objects(_, next) => next.last().copied().unwrap_or(0),
        }
    }

    pub fn take(&mut self, cursor: &mut Cursor) -> Result<Revision, Problem> {
        let revision = cursor.heading(self.peek())?;
        match self {
            Self::All(next) => *next -= 1,
            Self::Author(next) => *next = revision.previous_of_author,
            Self::Objects(ids, next) => {
                if next.pop_last() > Some(1) {
                    let changed = cursor.objects(revision.number)?;
                    next.extend(
                        changed.into_iter().filter(|(id, _)| ids.contains(id)).map(|(_, previous)| previous),
                    );
                }
            }
        }
        Ok(revision)
    }
}

/// A run of one author's edits, as it is folded from its end.
struct FoldedRun {
    entry: LogEntry,
    earliest: setdress_protocol::api::Time,
    /// How often each label comes, and its latest revision.
    labels: BTreeMap<String, (u64, u64)>,
}

impl FoldedRun {
    fn finish(self) -> LogEntry {
        let mut labels: Vec<_> = self.labels.into_iter().collect();
        labels.sort_by_key(|(_, weight)| std::cmp::Reverse(*weight));
        let rest: u64 = labels.iter().skip(3).map(|(_, (count, _))| count).sum();
        let named = labels
            .into_iter()
            .take(3)
            .map(|(label, (count, _))| if count > 1 { format!("{label} ×{count}") } else { label });
        let more = if rest > 0 { format!(" and {rest} more") } else { String::new() };
        LogEntry { label: named.collect::<Vec<_>>().join(", ") + &more, ..self.entry }
    }
}

impl View {
    pub fn existing(&self, id: Id) -> Result<Id, Problem> {
        self.level
            .kind(id)
            .map(|_| id)
            .ok_or_else(|| Code::NotFound.because(format_args!("there is no object {id}")))
    }

    /// The revision that last wrote a field of an object, or any of them.
    pub(super) fn last_write(&self, id: Id, of: Option<&setdress_model::Field>) -> u64 {
        let last_writes = self.last_writes.get(&id).into_iter().flatten();
        let counted = last_writes.filter(|last_write| {
            of.is_none_or(|of| last_write.field == *of || last_write.field == field::KIND)
        });
        counted.map(|last_write| last_write.revision).max().unwrap_or(1)
    }

    /// An author's revisions. It starts at `until` if it can, so that a later page costs no more.
    pub(super) fn author_walk(&self, author: &str, until: u64) -> Result<RevisionWalk, Problem> {
        let last = self.last_revisions.get(author).copied().ok_or_else(|| {
            let mut names: Vec<_> = self.last_revisions.keys().map(|name| &**name).collect();
            names.sort_unstable();
            Code::NotFound.because(format_args!(
                "{author:?} has made no edit here; the authors are {}",
                names.join(", ")
            ))
        })?;
        let own =
            until > 0 && until < last && *Cursor::new(&self.timeline, None).heading(until)?.author == *author;
        Ok(RevisionWalk::Author(if own { until } else { last }))
    }

    fn object_walk(&self, id: Id, subtree: bool, until: u64) -> Result<RevisionWalk, Problem> {
        let id = self.existing(id)?;
        let ids = if subtree { self.level.subtree(id) } else { vec![id] };
        let mut next: BTreeSet<u64> = ids.iter().map(|id| self.last_write(*id, None)).collect();
        if let ([id], 2..) = (&ids[..], until)
            && next.last() > Some(&until)
            && Cursor::new(&self.timeline, None).objects(until)?.iter().any(|(changed, _)| changed == id)
        {
            next = [until].into();
        }
        Ok(RevisionWalk::Objects(ids.into_iter().collect(), next))
    }

    pub fn log(&self, query: &LogQuery) -> Result<LogPage, Problem> {
        let limit = super::changes::limit(query.limit, PAGE, MAX_PAGE)?;
        let until = self.find(query.until.as_deref(), Edge::End)?;
        let since = query.since.as_deref().map_or(Ok(0), |since| self.find(Some(since), Edge::Start))?;
        let mut walk = match (query.object, &query.author) {
            (Some(id), _) => self.object_walk(id, query.subtree, until)?,
            (None, _) if query.subtree => return Err(Code::Invalid.because("subtree needs an object")),
            (None, Some(author)) => self.author_walk(author, until)?,
            (None, None) => RevisionWalk::All(until),
        };
        let mut cursor =
            Cursor::new(&self.timeline, matches!(walk, RevisionWalk::All(_)).then_some(since + 1));
        let (mut runs, mut scanned, mut next) = (Vec::<FoldedRun>::new(), 0, None);
        while walk.peek() > since {
            if scanned == MAX_SCANNED || !query.fold && runs.len() == limit {
                next = Some(walk.peek());
                break;
            }
            let found = entry(walk.take(&mut cursor)?);
            scanned += usize::from(found.revision <= until);
            if found.revision > until || query.author.as_ref().is_some_and(|author| *found.author != **author)
            {
                continue;
            }
            let continues = |run: &FoldedRun| {
                query.fold && run.entry.author == found.author && run.earliest.0 <= found.time.0 + MAX_PAUSE
            };
            if let Some(run) = runs.last_mut().filter(|run| continues(run)) {
                run.entry.edits = Some(run.entry.edits.unwrap_or(1) + 1);
                (run.entry.first, run.earliest, run.entry.held) =
                    (Some(found.revision), found.time, run.entry.held + found.held);
                run.labels.entry(found.label).or_insert((0, found.revision)).0 += 1;
            } else if runs.len() == limit {
                next = Some(found.revision);
                break;
            } else {
                runs.push(FoldedRun {
                    earliest: found.time,
                    labels: [(found.label.clone(), (1, found.revision))].into(),
                    entry: found,
                });
            }
        }
        Ok(LogPage { entries: runs.into_iter().map(FoldedRun::finish).collect(), next })
    }

    /// Who last wrote each set field of an object, as of a state.
    pub fn blame(&self, id: Id, at: Option<&str>) -> Result<Vec<Blame>, Problem> {
        let (at, level) = self.state_at(at)?;
        let object = level.own_fields(self.existing(id)?);
        let mut cursor = Cursor::new(&self.timeline, None);
        let mut writes: BTreeMap<_, _> =
            object.fields().map(|(field, _)| (field.clone(), self.last_write(id, Some(&field)))).collect();
        // A field that has been written since is looked for along the object's own revisions.
        let mut number = writes.values().copied().filter(|number| *number > at).min().unwrap_or(0);
        while number > 1 && writes.values().any(|number| *number > at) {
            let changed = cursor.objects(number)?;
            let Some(place) = changed.iter().position(|(changed, _)| *changed == id) else { break };
            if number <= at {
                for field in cursor.deltas(number)?[place].fields() {
                    writes
                        .entry(field)
                        .and_modify(|write| *write = if *write > at { number } else { *write });
                }
            }
            number = changed[place].1;
        }
        let blame = |(field, number): (_, u64)| {
            let Revision { number, author, time, label, .. } =
                cursor.heading(if number > at { 1 } else { number })?;
            Ok(Blame { value: object.get(&field), field, revision: number, author, time, label })
        };
        writes.into_iter().map(blame).collect()
    }
}
