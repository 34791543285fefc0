//! Replaces the indices in carried JSON by placeholders, and records what they named.

use std::collections::BTreeSet;

use setdress_import::{AtPlace, Loss, Result};
use setdress_model::{Kind, Value};

use super::Importer;
use crate::carried::entries::{EntryList, LISTS};
use crate::carried::extensions::LeafPlace;
use crate::carried::{
    DataList, Path, Reference, TargetList, Targets, as_index, gather_extension_names, graph, member, note,
};
use crate::file::document::{ANIMATION_POINTER, Uint};

/// Roughly what a target costs in memory.
const TARGET_SIZE: usize = 256;

/// What is found in the JSON of one object or entry.
pub struct FoundLinks {
    owner: Kind,
    /// The lists that it may index.
    lists: &'static [EntryList],
    graph: graph::Indices,
    pub targets: Targets,
    pub losses: BTreeSet<Loss>,
}

impl FoundLinks {
    pub fn of_object(owner: Kind, carried: &Value) -> Self {
        let graph = member(carried, &graph::PLACE).map(graph::Indices::of).unwrap_or_default();
        let reason = "the KHR_interactivity graph works out an index as it runs, which cannot follow its object as others come and go";
        let losses = BTreeSet::from_iter(graph.has_unfollowed.then_some(Loss::LeftOut(reason)));
        Self { owner, lists: LISTS, graph, targets: Targets::default(), losses }
    }

    pub fn of_entry(list: EntryList) -> Self {
        let earlier = LISTS.split(|other| *other == list).next().unwrap_or_default();
        Self { lists: earlier, ..Self::of_object(Kind::Level, &Value::Null) }
    }

    /// What a leaf may stand for.
    fn candidates(&mut self, path: &Path, leaf: &Value) -> Vec<Reference> {
        let in_graph = path
            .keys
            .starts_with(&graph::PLACE)
            .then(|| &path.pointer[Path::pointer_of(&graph::PLACE).len()..]);
        if let Some(reference) = in_graph.and_then(|pointer| self.graph.references.remove(pointer)) {
            return vec![reference];
        }
        match (&path.keys[..], leaf.as_str()) {
            ([note::SHARED_ROOTS], _) => {
                Vec::from_iter(Reference::number(TargetList::Object(Kind::Node), leaf))
            }
            ([.., ANIMATION_POINTER, "pointer"], Some(pointer)) => {
                let reference = Reference::pointer(pointer);
                if reference.is_none() && pointer.split('/').any(|segment| segment.parse::<usize>().is_ok()) {
                    let reason = "an animation pointer into a list that is not known is left as it is";
                    self.losses.insert(Loss::LeftOut(reason));
                }
                Vec::from_iter(reference)
            }
            (keys @ [.., "uri"], Some(uri)) if !keys.contains(&"extras") && !uri.contains(':') => {
                let reason = "an extension names a file by its URI, which is kept, but not the file";
                self.losses.insert(Loss::LeftOut(reason));
                Vec::new()
            }
            (keys, _) => {
                let targets =
                    LeafPlace::at(keys).into_iter().flat_map(|property| property.targets(self.owner));
                targets.filter_map(|target| Reference::number(target, leaf)).collect()
            }
        }
    }
}

impl Importer<'_> {
    /// `json` with placeholders. `keys` lead to it, but the pointers in `links` start at it.
    pub(super) fn link(&mut self, json: &Value, keys: &[&str], links: &mut FoundLinks) -> Result<Value> {
        gather_extension_names(json, &mut self.extension_names);
        Path::new("", keys).rewrite(json, &mut |path, leaf| {
            let mut placeholder = None;
            for reference in links.candidates(path, leaf) {
                if placeholder.is_none() && self.record(&reference, path, links)? {
                    placeholder = Some(reference.placeholder);
                }
            }
            if let Some(property) =
                LeafPlace::at(&path.keys).filter(|it| as_index(leaf).is_some() && !it.is_known())
            {
                let extension = property.extension.to_owned();
                links.losses.insert(match placeholder {
                    Some(_) => Loss::GuessedIndex { extension, key: property.key.to_owned() },
                    None => Loss::UnknownNumbers(extension),
                });
            }
            Ok(placeholder.map_or_else(|| leaf.clone(), Value::from))
        })
    }

    /// Records what the index names, and says whether the file has such a thing.
    fn record(&mut self, reference: &Reference, path: &Path, links: &mut FoundLinks) -> Result<bool> {
        let index = reference.index;
        let target = match reference.target {
            TargetList::Object(kind) if let Some(id) = self.ids.of(kind).get(index) => Value::from(*id),
            TargetList::Data(list) if index < self.length_of(list) => {
                self.store_entry(list, Uint(index)).at(path.keys.join("."))?.into()
            }
            TargetList::Entry(list) if links.lists.contains(&list) && self.entries.has(list, index) => {
                let targets = self.store_list_entry(list, index)?;
                self.data.buffers.budget.spend(targets.0.len() - 1, TARGET_SIZE)?;
                links.targets.add_moved(&targets, "", &path.pointer);
                return Ok(true);
            }
            _ => return Ok(false),
        };
        links.targets.0.insert(path.pointer.clone(), target);
        Ok(true)
    }

    fn length_of(&self, list: DataList) -> usize {
        let document = self.data.document;
        [document.images.len(), document.accessors.len(), document.buffer_views.len()][list as usize]
    }
}
