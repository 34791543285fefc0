//! Who made the changes that a merge brings, as against who merged them.

use std::collections::BTreeMap;

use foldhash::HashMap;
use setdress_model::{Author, Delta, Field, Id};
use setdress_protocol::api::Problem;
use setdress_store::{Credit, Revision};

use super::View;

/// Who made each write of one revision.
pub(super) struct Credits<'a>(HashMap<(Id, Option<&'a Field>), &'a Author>);

impl<'a> Credits<'a> {
    pub fn of(revision: &'a Revision) -> Self {
        let writes = |credit: &'a Credit| {
            credit.writes.iter().map(move |(object, field)| ((*object, field.as_ref()), &credit.author))
        };
        Self(revision.credits.iter().flat_map(writes).collect())
    }

    /// There is none unless the revision merged it from someone's work on a branch.
    pub fn author(&self, object: Id, field: &Field) -> Option<Author> {
        let author = self.0.get(&(object, Some(field))).or_else(|| self.0.get(&(object, None)));
        author.map(|name| Author::clone(name))
    }
}

impl View {
    /// For a merge that makes these `deltas` of this level's work after `since`.
    pub(super) fn credits(&self, deltas: &[Delta], since: u64) -> Result<Vec<Credit>, Problem> {
        let wanted = deltas.iter().map(|delta| (delta.id, delta.fields().collect())).collect();
        let mut credits = BTreeMap::<Author, Vec<_>>::new();
        for (object, writers) in BTreeMap::from_iter(self.last_writers(wanted, since, self.revision)?) {
            match &writers[..] {
                [(_, author), rest @ ..] if rest.iter().all(|(_, other)| other == author) => {
                    credits.entry(author.clone()).or_default().push((object, None));
                }
                _ => {
                    for (field, author) in writers {
                        credits.entry(author).or_default().push((object, Some(field)));
                    }
                }
            }
        }
        Ok(credits.into_iter().map(|(author, writes)| Credit { author, writes }).collect())
    }
}
