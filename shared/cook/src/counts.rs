//! Reference counts that tell what has come into use or gone out of it.

use std::{borrow::Borrow, hash::Hash};

use foldhash::{HashMap, HashSet};

pub(crate) struct RefCounts<T> {
    counts: HashMap<T, usize>,
    flipped: HashSet<T>,
}

impl<T> Default for RefCounts<T> {
    fn default() -> Self {
        Self { counts: HashMap::default(), flipped: HashSet::default() }
    }
}

impl<T: Clone + Eq + Hash> RefCounts<T> {
    pub fn contains(&self, item: &T) -> bool {
        self.counts.contains_key(item)
    }

    /// In no particular order.
    pub fn items(&self) -> impl Iterator<Item = &T> {
        self.counts.keys()
    }

    pub fn add(&mut self, item: &T) {
        match self.counts.get_mut(item) {
            Some(count) => *count += 1,
            None => {
                self.counts.insert(item.clone(), 1);
                self.flip(item);
            }
        }
    }

    pub fn remove(&mut self, item: &T) {
        let count = self.counts.get_mut(item).expect("only what was added is removed");
        *count -= 1;
        if *count == 0 {
            self.counts.remove(item);
            self.flip(item);
        }
    }

    pub fn add_all(&mut self, items: impl IntoIterator<Item: Borrow<T>>) {
        items.into_iter().for_each(|item| self.add(item.borrow()));
    }

    pub fn remove_all(&mut self, items: impl IntoIterator<Item: Borrow<T>>) {
        items.into_iter().for_each(|item| self.remove(item.borrow()));
    }

    /// Each item whose use differs from when this was last called, and whether it is in use now.
    pub fn take_changes(&mut self) -> impl Iterator<Item = (T, bool)> {
        std::mem::take(&mut self.flipped).into_iter().map(|item| {
            let is_used = self.contains(&item);
            (item, is_used)
        })
    }

    fn flip(&mut self, item: &T) {
        if !self.flipped.remove(item) {
            self.flipped.insert(item.clone());
        }
    }
}
