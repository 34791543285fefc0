//! Applying and dismissing conflicts.

use foldhash::HashSet;
use setdress_model::{
    Author, Held, Id, field,
    merge::{self, TRANSFORM},
};
use setdress_protocol::api::{Answer, Code, Conflict, Problem, Right, Selection};
use setdress_store::Action;

use super::{Caller, RevisionInfo, Room, past::Rewinder};

/// Tells whether a selection has a conflict, from its id, author and revision.
pub(super) fn chooser(caller: &Caller, selection: &Selection) -> impl Fn(u64, &Author, u64) -> bool {
    let ids: HashSet<_> = selection.ids.iter().collect();
    move |id, author, revision| {
        let is_swept = selection.all || selection.revision == Some(revision);
        ids.contains(&id) || is_swept && *author == caller.grant.name
    }
}

impl Room {
    /// The chosen conflicts. They are their author's to settle, or an owner's.
    fn select(&self, caller: &Caller, selection: &Selection) -> Result<Vec<Conflict>, Problem> {
        let conflicts = self.index.conflicts(&self.level, chooser(caller, selection));
        for id in &selection.ids {
            let Ok(at) = conflicts.binary_search_by_key(id, |conflict| conflict.id) else {
                return Err(Code::NotFound.because(format_args!("there is no conflict {id}")));
            };
            if conflicts[at].author != caller.grant.name && !caller.grant.role.has(Right::Manage) {
                return Err(Code::Forbidden
                    .because(format_args!("conflict {id} is for {} to settle", conflicts[at].author)));
            }
        }
        if *selection == Selection::default() {
            return Err(Code::Invalid.because("choose conflicts by ids, by revision or all"));
        }
        Ok(conflicts)
    }

    pub(super) fn dismiss_conflicts(
        &mut self,
        caller: &Caller,
        selection: &Selection,
    ) -> Result<Vec<Conflict>, Problem> {
        let chosen = self.select(caller, selection)?;
        for group in chosen.chunk_by(|a, b| a.author == b.author) {
            self.dismiss(&group[0].author, group.iter().map(|conflict| conflict.id).collect());
        }
        Ok(chosen)
    }

    /// Writes the held values over what stands, with those that they need. One that still cannot land is held again.
    pub(super) fn apply_conflicts(
        &mut self,
        caller: &Caller,
        selection: &Selection,
    ) -> Result<Answer, Problem> {
        let chosen = self.select(caller, selection)?;
        let label = match &chosen[..] {
            [only] => format!("Apply the held {} of {}", only.field, only.name),
            many => format!("Apply {} held values", many.len()),
        };
        let mut applied = self.with_what_they_need(&chosen);
        applied.sort_by_key(|(_, id, held)| (held.object, *id));
        let held: Vec<Held> = applied.iter().map(|(.., held)| held.clone()).collect();
        let staying = self.staying_in_place(caller, &held, &applied);
        let mut writes = self.next_links(&chosen);
        writes.extend(self.unused_orphans(&chosen));
        writes.extend(merge::apply_held(&mut self.level, &held, &staying));
        let mut merged = self.merge(caller, writes.into())?;
        merge::keep_spaces(&held, &mut merged.ruling.held);
        let answer = self.publish(caller, RevisionInfo::new(Action::Edit, label), merged);

        // A converted value lands in another field, or another object, than the one that it was held in.
        let held_again: HashSet<_> = answer.held.iter().map(|held| (held.object, &held.field)).collect();
        applied.retain(|(.., held)| !held_again.contains(&(held.object, &held.field)));
        applied.sort_by(|a, b| a.0.cmp(&b.0));
        for group in applied.chunk_by(|a, b| a.0 == b.0) {
            self.dismiss(&group[0].0, group.iter().map(|(_, id, _)| *id).collect());
        }
        Ok(answer)
    }

    /// The nodes whose held parent says nothing of where they go: it was never meant to move them, or their author
    /// has moved them since.
    fn staying_in_place(
        &mut self,
        caller: &Caller,
        held: &[Held],
        applied: &[(Author, u64, Held)],
    ) -> Vec<Id> {
        self.with_workspace(caller, |work| {
            let index = work.journal.index;
            let mut staying = Vec::new();
            for (author, _, Held { object, .. }) in
                applied.iter().filter(|(.., it)| it.field == field::PARENT)
            {
                let parent = index.held_on(author, *object).find(|(_, it)| it.field == field::PARENT);
                let Some((revision, _)) = parent.filter(|_| work.level.is_live(*object)) else { continue };
                let writes = &held[held.partition_point(|it| it.object < *object)
                    ..held.partition_point(|it| it.object <= *object)];
                let was_moved_since = index.writers(*object).any(|(writer, it)| {
                    writer == author && it.revision > revision && TRANSFORM.contains(&it.field)
                });
                if was_moved_since
                    || merge::only_reparents(work.level, &Rewinder::new(work.journal).at(revision), writes)
                {
                    staying.push(*object);
                }
            }
            staying
        })
    }

    /// These conflicts, and their authors' others that they cannot land without. Each has its author and its id.
    fn with_what_they_need(&self, chosen: &[Conflict]) -> Vec<(Author, u64, Held)> {
        let ids: HashSet<u64> = chosen.iter().map(|conflict| conflict.id).collect();
        let authors: HashSet<&Author> = chosen.iter().map(|conflict| &conflict.author).collect();
        let mut found = Vec::new();
        for author in authors {
            let (all_ids, all) = self.index.held_for(author);
            let mut positions = (0..all.len()).filter(|at| ids.contains(&all_ids[*at])).collect();
            merge::needed_with(&self.level, &all, &mut positions);
            found.extend(positions.into_iter().map(|at| (author.clone(), all_ids[at], all[at].clone())));
        }
        found
    }
}
