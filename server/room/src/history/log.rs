//! Who did what: the log, and blame.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use setdress_model::{Id, field};
use setdress_protocol::api::{Blame, Code, Edge, LogEntry, LogPage, LogQuery, Problem, page_size};
use setdress_store::Revision;

use super::{Cursor, View, credits::Credits};

const PAGE: usize = 100;
const MAX_PAGE: usize = 10_000;
/// How many revisions one page may look through, so that none takes long.
const MAX_SCANNED: usize = 100_000;
/// A longer pause ends a folded run, in milliseconds.
const MAX_PAUSE: u64 = 30 * 60 * 1000;

pub(super) fn entry(revision: Revision) -> LogEntry {
    let Revision { number, author, time, label, held, credits, .. } = revision;
    let contributors = credits.into_iter().map(|credit| credit.author).collect();
    LogEntry {
        revision: number,
        author,
        time,
        label,
        first: None,
        edits: None,
        held: held.len(),
        contributors,
    }
}

/// Which revisions a log looks at, newest first.
pub(super) enum RevisionWalk {
    All(u64),
    /// An author's next revision, and the merges that may have work of theirs.
    Author(u64, Vec<u64>),
    /// The objects, and the next revision of each.
    Objects(HashSet<Id>, BTreeSet<u64>),
}

impl RevisionWalk {
    pub fn peek(&self) -> u64 {
        match self {
            Self::All(next) => *next,
            Self::Author(next, merges) => merges.last().map_or(*next, |merge| *merge.max(next)),
            Self::Objects(_, next) => next.last().copied().unwrap_or(0),
        }
    }

    pub fn take(&mut self, cursor: &mut Cursor) -> Result<Revision, Problem> {
        let revision = cursor.heading(self.peek())?;
        match self {
            Self::All(next) => *next -= 1,
            Self::Author(next, merges) => {
                merges.pop_if(|merge| *merge == revision.number);
                if *next == revision.number {
                    *next = revision.previous_of_author;
                }
            }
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
    fn finish(mut self) -> LogEntry {
        self.entry.contributors.sort_unstable();
        self.entry.contributors.dedup();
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
        Ok(RevisionWalk::Author(if own { until } else { last }, Vec::new()))
    }

    /// The same with the merges. Someone who has only worked on branches has no revision of their own.
    fn contributor_walk(&self, author: &str, until: u64) -> Result<RevisionWalk, Problem> {
        let merges = Vec::from_iter(self.merges.revisions().take_while(|merge| *merge <= until));
        let own = if self.last_revisions.contains_key(author) {
            self.author_walk(author, until)?.peek()
        } else {
            0
        };
        Ok(RevisionWalk::Author(own, merges))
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
        let limit = page_size(query.limit, PAGE, MAX_PAGE)?;
        let until = self.find(query.until.as_deref(), Edge::End)?;
        let since = query.since.as_deref().map_or(Ok(0), |since| self.find(Some(since), Edge::Start))?;
        let mut walk = match (query.object, &query.author) {
            (Some(id), _) => self.object_walk(id, query.subtree, until)?,
            (None, _) if query.subtree => return Err(Code::Invalid.because("subtree needs an object")),
            (None, Some(author)) => self.contributor_walk(author, until)?,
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
            let has_part =
                |name: &String| found.contributors.iter().chain([&found.author]).any(|it| **it == **name);
            if found.revision > until || !query.author.as_ref().is_none_or(has_part) {
                continue;
            }
            let continues = |run: &FoldedRun| {
                query.fold && run.entry.author == found.author && run.earliest.0 <= found.time.0 + MAX_PAUSE
            };
            if let Some(run) = runs.last_mut().filter(|run| continues(run)) {
                run.entry.edits = Some(run.entry.edits.unwrap_or(1) + 1);
                (run.entry.first, run.earliest, run.entry.held) =
                    (Some(found.revision), found.time, run.entry.held + found.held);
                run.entry.contributors.extend(found.contributors);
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
        // On a first page, an empty list may be for a mistyped name.
        if let (Some(author), None, None, None, []) =
            (&query.author, query.object, &query.until, next, &runs[..])
        {
            self.author_walk(author, until)?;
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
            let heading = cursor.heading(if number > at { 1 } else { number })?;
            let contributor = Credits::of(&heading).author(id, &field).filter(|it| *it != heading.author);
            let Revision { number, author, time, label, .. } = heading;
            Ok(Blame { value: object.get(&field), field, revision: number, author, time, label, contributor })
        };
        writes.into_iter().map(blame).collect()
    }
}
