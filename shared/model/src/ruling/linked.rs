//! Holding writes to linked assets, which change only together with their [link](crate::Link).

use foldhash::HashMap;

use super::{Candidate, Fault, Reason, by_object, named_parent, subject};
use crate::{FILING, Id, Level, Seen, Write, field, one_line};

impl Write {
    /// Whether it sets what only linking and updating may. Anyone who may edit can end a link.
    pub fn sets_link(&self) -> bool {
        self.value.is_some()
            && matches!(self.field.whole(), field::LIBRARY | field::LIBRARIES | field::ORPHANED)
    }

    pub fn hold_as_link(&mut self) {
        self.seen = Seen::Held(Reason::Linked, "only linking and updating write this".into());
    }
}

pub(super) fn hold_linked(level: &Level, candidates: &mut [Candidate]) {
    // An asset that comes or goes may take nodes along. They share the fate of the write that lets them.
    let mut opened = HashMap::<Id, Option<Fault>>::default();
    for Candidate { write, fault, .. } in candidates.iter() {
        if matches!(write.field, field::LIBRARY | field::DELETED) && level.link(write.object).is_some() {
            let known = opened.entry(write.object).or_insert_with(|| fault.clone());
            known.take_if(|_| fault.is_none());
        }
    }
    for group in by_object(candidates) {
        let new_parent = group.iter().find_map(|it| named_parent(&it.write));
        let assets = [Some(subject(level, group)), new_parent].map(|id| level.linked_asset(id?));
        for asset in assets.into_iter().flatten() {
            let fault = opened.get(&asset).cloned().unwrap_or_else(|| Some(read_only(level, asset)));
            let is_allowed = |Write { object, field, .. }: &Write| match *field {
                field::ORPHANED => true,
                field::DELETED => *object == asset || level.own(*object, &field::ORPHANED).is_some(),
                _ => *object == asset && FILING.contains(field),
            };
            for candidate in group.iter_mut().filter(|it| fault.is_some() && !is_allowed(&it.write)) {
                candidate.fault = fault.clone();
            }
        }
    }
}

fn read_only(level: &Level, asset: Id) -> Fault {
    let (title, library) = (level.title(asset), one_line(&level.library_name(asset).unwrap_or_default()));
    (Reason::Linked, format!("{title} is linked from {library}; change it there, or make it local"))
}
