//! Naming the colleague whose work is in the way of a held write.
//!
//! The merge compares states, and knows nothing of authors. Its words name the object that is at fault, so the
//! colleague is whoever last wrote to that object in a way that bears on the write.

use foldhash::{HashMap, HashSet};
use setdress_model::{Author, Field, Held, Id, Kind, Level, Reason, Value, field, merge::PLACEMENT};
use setdress_protocol::api::{Clash, ClashKind};

use super::index::{LastWrite, LastWrites};

/// The fields that make, delete or rearrange objects. Others are held along with them.
static STRUCTURAL: [Field; 4] = [field::KIND, field::DELETED, field::PARENT, field::PREFAB];

/// A level, and who last wrote each of its fields.
pub(super) struct BlamedLevel<'a> {
    pub level: &'a Level,
    pub last_writes: &'a LastWrites,
    /// By the number that a last write has for its account.
    pub accounts: &'a [Author],
}

impl BlamedLevel<'_> {
    /// The clashes of one edit's held writes. A structure has one, on its first write. `revived` has the objects
    /// that the edit brought back, each with who had deleted it.
    pub fn clashes<'h>(
        &self,
        author: &str,
        held: impl IntoIterator<Item = &'h Held>,
        revived: impl Fn(Id) -> Option<Option<Author>>,
    ) -> Vec<Clash> {
        let mut clashes = Vec::new();
        let mut by_cause = HashMap::<&str, Vec<&Held>>::default();
        for write in held.into_iter().filter(|it| matches!(it.reason, Reason::Changed | Reason::Deleted)) {
            if deletes(write)
                && let Some(by) = revived(write.object)
            {
                clashes.push(self.clash(write, ClashKind::Revived, by, write.object));
            } else {
                by_cause.entry(write.detail.as_str()).or_default().push(write);
            }
        }
        for writes in by_cause.values() {
            let is_structure = writes.iter().any(|it| STRUCTURAL.contains(&it.field));
            for together in writes.chunks(if is_structure { writes.len() } else { 1 }) {
                clashes.extend(match together[0].reason {
                    Reason::Deleted => self.deletion(together),
                    _ => self.change(author, together),
                });
            }
        }
        clashes.sort_by(|a, b| (a.object, &a.field).cmp(&(b.object, &b.field)));
        clashes
    }

    /// Who last deleted an object, or brought it back.
    pub fn deleter(&self, id: Id) -> Option<Author> {
        let write = self.writes(id).find(|it| it.field == field::DELETED)?;
        Some(self.accounts[write.account].clone())
    }

    /// The deletion of what the writes go to or name, or of something above that.
    fn deletion(&self, writes: &[&Held]) -> Option<Clash> {
        let level = self.level;
        let gone = writes.iter().flat_map(|it| self.named(it)).filter(|id| !level.is_live(*id));
        let subject = gone
            .flat_map(|id| [id].into_iter().chain(level.ancestors(id)))
            .find(|id| level.is_marked_deleted(*id))?;
        Some(self.clash(writes[0], ClashKind::Deleted, Some(self.deleter(subject)?), subject))
    }

    fn change(&self, author: &str, writes: &[&Held]) -> Option<Clash> {
        let level = self.level;
        let (mut candidates, mut removed) = (Vec::<(Id, &LastWrite)>::new(), HashSet::default());
        let is_theirs = |write: &&LastWrite| *self.accounts[write.account] != *author;
        for held in writes {
            let is_placement = |it: &Field| PLACEMENT.contains(it) && PLACEMENT.contains(&held.field);
            let related =
                self.writes(held.object).filter(|it| it.field == field::KIND || is_placement(&it.field));
            // A single field may have been written by the author, in another client or on another branch.
            let same = self.writes(held.object).filter(|it| it.field == held.field);
            let same =
                same.filter(|it| !STRUCTURAL.contains(&held.field) && writes.len() == 1 || is_theirs(it));
            candidates.extend(related.filter(is_theirs).chain(same).map(|it| (held.object, it)));
            if deletes(held) || held.field == field::PREFAB {
                removed.extend([held.object].into_iter().chain(level.descendants(held.object)));
            }
        }
        let mut around: HashSet<Id> = removed.iter().flat_map(|id| level.users(*id)).collect();
        let terrains = writes.iter().flat_map(|it| self.named(it).into_iter().chain(level.parent(it.object)));
        around.extend(terrains.filter(|id| level.kind(*id) == Some(Kind::Terrain)));
        for &id in removed.union(&around) {
            candidates.extend(self.writes(id).filter(is_theirs).map(|it| (id, it)));
        }
        candidates.retain(|(id, _)| writes[0].detail.contains(&level.title(*id)));
        let (subject, write) = candidates.into_iter().max_by_key(|(id, write)| (write.revision, *id))?;

        let is_object = !matches!(level.kind(subject), Some(Kind::Override));
        let is_user = !removed.contains(&subject)
            && level.named_by(&level.own_fields(subject)).any(|id| removed.contains(&id));
        let kind = if is_user && is_object {
            ClashKind::Used
        } else if write.field == field::KIND && is_object {
            ClashKind::Added
        } else if write.field == field::PARENT {
            ClashKind::Reparented
        } else {
            ClashKind::Changed
        };
        Some(self.clash(writes[0], kind, Some(self.accounts[write.account].clone()), subject))
    }

    /// The object of a write, what its value names and, for a part, the nodes that lead to it.
    fn named(&self, held: &Held) -> Vec<Id> {
        let mut ids = vec![held.object];
        let value = held.value.as_ref().and_then(|value| held.field.fit(value).ok());
        ids.extend(value.iter().flat_map(Value::ids));
        if let Some(address) = self.level.address_of(held.object) {
            ids.push(address.object);
            ids.extend(address.part);
        }
        ids
    }

    fn writes(&self, id: Id) -> impl Iterator<Item = &LastWrite> {
        self.last_writes.get(&id).into_iter().flatten()
    }

    fn clash(&self, held: &Held, kind: ClashKind, by: Option<Author>, subject: Id) -> Clash {
        let name = self.level.title(subject);
        Clash { object: held.object, field: held.field.clone(), kind, by, subject, name }
    }
}

fn deletes(held: &Held) -> bool {
    held.field == field::DELETED && held.value.is_some()
}
