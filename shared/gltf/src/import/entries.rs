//! Stores the entries of extensions' top-level lists as blobs.

use foldhash::{HashMap, HashSet};
use setdress_import::{AtPlace, Result};
use setdress_model::Value;

use super::Importer;
use super::draft::{ObjectDraft, parse};
use super::links::FoundLinks;
use crate::carried::entries::{EntryList, LISTS, ListEntry, short_name};
use crate::carried::{LINK, Targets, list_at, note};
use crate::file::document::Extensions;

pub struct EntryReader {
    /// Each entry as the file has it, with its count of earlier repeats.
    lists: HashMap<EntryList, Vec<(Value, usize)>>,
    /// The blob of each stored entry under the empty pointer, and its own targets below that.
    stored: HashMap<(EntryList, usize), Targets>,
}

impl EntryReader {
    pub fn read(extensions: &Extensions) -> Result<Self> {
        let mut lists = HashMap::default();
        for list in LISTS {
            let Some(raw) = extensions.get(list.extension) else { continue };
            let extension = parse(raw).at(list.extension).at("extensions")?;
            let mut counts = HashMap::<String, usize>::default();
            let entries = list_at(&extension, &[list.name]).iter().map(|entry| {
                let count = counts.entry(list.identity(entry)).or_default();
                *count += 1;
                (entry.clone(), *count - 1)
            });
            lists.insert(*list, entries.collect());
        }
        Ok(Self { lists, stored: HashMap::default() })
    }

    fn of(&self, list: EntryList) -> &[(Value, usize)] {
        self.lists.get(&list).map_or(&[], Vec::as_slice)
    }

    pub fn has(&self, list: EntryList, index: usize) -> bool {
        index < self.of(list).len()
    }
}

fn name_of(targets: &Targets) -> String {
    targets.0.get("").and_then(Value::as_blob).map(short_name).unwrap_or_default()
}

impl Importer<'_> {
    /// What a placeholder for the entry stands for.
    pub(super) fn store_list_entry(&mut self, list: EntryList, index: usize) -> Result<Targets> {
        if let Some(targets) = self.entries.stored.get(&(list, index)) {
            return Ok(targets.clone());
        }
        let (json, repeat) = self.entries.of(list)[index].clone();
        let mut links = FoundLinks::of_entry(list);
        let json = self.link(&json, &list.keys(), &mut links)?;
        for loss in links.losses {
            self.warnings.add(format_args!("{}[{index}]", list.keys().join(".")), loss);
        }
        let hash = self.store(ListEntry { list, json, repeat }.encode());
        links.targets.0.insert(String::new(), hash.into());
        self.extension_names.insert(list.extension.to_owned());
        self.entries.stored.insert((list, index), links.targets.clone());
        Ok(links.targets)
    }

    /// Has the level keep the entries that nothing names, and the order of all.
    pub(super) fn note_entries(&mut self, level: &mut ObjectDraft) -> Result<()> {
        let mut counts = HashMap::<String, usize>::default();
        for &list in LISTS.iter().rev() {
            let identities: Vec<_> =
                self.entries.of(list).iter().map(|(json, _)| list.identity(json)).collect();
            let stored =
                (0..identities.len()).filter(|index| self.entries.stored.contains_key(&(list, *index)));
            let mut kept: HashSet<_> = stored.map(|index| &identities[index]).collect();
            for index in (0..identities.len()).filter(|index| kept.insert(&identities[*index])) {
                let (entry, mut targets) = (self.store_list_entry(list, index)?, Targets::default());
                // Entries that differ only in their targets have one blob.
                let count = counts.entry(name_of(&entry)).or_default();
                *count += 1;
                let key = format!("{}{} {count}", note::UNUSED_ENTRY, name_of(&entry));
                targets.add_moved(&entry, "", &format!("/{key}"));
                level.add_linked(&Value::map([(key, LINK.into())]), targets);
            }
        }
        let all = LISTS.iter().flat_map(|list| (0..self.entries.of(*list).len()).map(|index| (*list, index)));
        let order: Vec<_> = all.filter_map(|entry| self.entries.stored.get(&entry)).map(name_of).collect();
        if order.len() > 1 {
            level.note(note::ENTRY_ORDER, Value::list(order));
        }
        Ok(())
    }
}
