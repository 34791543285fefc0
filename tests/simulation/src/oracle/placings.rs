//! Who has put each node where it is.

use std::collections::HashMap;

use setdress_model::{Author, Id, Level};
use setdress_store::Revision;

use super::scene::is_in_place;

/// The revisions that made or really moved each node, oldest first, with their authors.
#[derive(Default)]
pub struct Placings(HashMap<Id, Vec<(Author, u64)>>);

impl Placings {
    pub fn add(&mut self, revision: &Revision, before: &Level, after: &Level) {
        for id in revision.deltas.iter().map(|delta| delta.id) {
            if after.is_live(id) && (before.kind(id).is_none() || !is_in_place(before, after, id)) {
                self.0.entry(id).or_default().push((revision.author.clone(), revision.number));
            }
        }
    }

    /// The last placing of a node after `base`. One that has been taken back is nobody's work, and nor is taking it back.
    pub fn last_since(&self, base: u64, node: Id, states: &[Level]) -> Option<&(Author, u64)> {
        let mut standing: Vec<&(Author, u64)> = Vec::new();
        for placing in self.0.get(&node).into_iter().flatten().filter(|(_, revision)| *revision > base) {
            let returns_to = |(_, earlier): &&(Author, u64)| {
                let old = &states[*earlier as usize - 1];
                old.kind(node).is_some() && is_in_place(old, &states[placing.1 as usize], node)
            };
            match standing.iter().position(returns_to) {
                Some(taken_back) => standing.truncate(taken_back),
                None => standing.push(placing),
            }
        }
        standing.pop()
    }
}
