//! Builds extensions' top-level lists from the entries that objects link to.

use std::collections::BTreeMap;

use foldhash::HashMap;
use setdress_import::{Loss, Result, invalid};
use setdress_model::{BlobHash, Id, Value, field};

use super::Exporter;
use crate::carried::entries::{EntryList, LISTS, ListEntry, short_name};
use crate::carried::{Path, Targets, gather_extension_names, list_at, note, with_member};
use crate::file::document::Extensions;

/// How many bytes of repeats may be written before anything links to them.
const MAX_UNLINKED_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct EntryWriter {
    lists: BTreeMap<EntryList, Vec<Value>>,
    /// The indices of the entries that have each identity.
    repeats: HashMap<(EntryList, String), Vec<usize>>,
    /// By the text of an entry's targets, of which its own blob is the first.
    written: HashMap<String, Option<usize>>,
    unlinked_bytes: usize,
}

impl EntryWriter {
    fn push(&mut self, list: EntryList, json: Value) {
        let entries = self.lists.entry(list).or_default();
        self.repeats.entry((list, list.identity(&json))).or_default().push(entries.len());
        entries.push(json);
    }

    /// The index of the entry, which is added with its earlier repeats unless the list has it.
    fn index(&mut self, ListEntry { list, json, repeat }: ListEntry) -> Result<usize> {
        let key = (list, list.identity(&json));
        let written = self.repeats.get(&key).map_or(0, Vec::len);
        let unlinked = repeat.saturating_sub(written).saturating_mul(json.to_string().len() + 64);
        self.unlinked_bytes = self.unlinked_bytes.saturating_add(unlinked);
        if self.unlinked_bytes > MAX_UNLINKED_BYTES {
            return Err(invalid!(
                "an entry of {} repeats {repeat} others, which is too many",
                list.extension
            ));
        }
        (written..=repeat).for_each(|_| self.push(list, json.clone()));
        Ok(self.repeats[&key][repeat])
    }
}

impl Exporter<'_> {
    /// Writes the entries whose places are settled, and those that only the level holds.
    pub(super) fn start_entries(&mut self) -> Result<()> {
        let own = self.level.own_fields(Id::LEVEL);
        let (json, targets) = (own.value(&field::GLTF), Targets::of(&own));
        // Release 0.1 stored whole lists, and plain indices into them.
        for list in LISTS {
            for (index, entry) in list_at(&json, &list.stored_keys()).iter().enumerate() {
                let pointer = format!("{}/{index}", Path::pointer_of(&list.stored_keys()));
                let (filled, is_whole) = self.with_indices(&targets, entry, &mut Path::new(&pointer, &[]))?;
                if !is_whole {
                    self.warn(Id::LEVEL, Loss::BrokenLink(list.extension.to_owned()));
                }
                self.entries.push(*list, if is_whole { filled } else { Value::Map([].into()) });
            }
        }
        self.write_in_order(list_at(&json, &[note::ENTRY_ORDER]))?;
        for (key, _) in
            json.as_map().unwrap_or_default().iter().filter(|it| it.0.starts_with(note::UNUSED_ENTRY))
        {
            let pointer = Path::pointer_of(&[key]);
            if let Some(hash) = targets.0.get(&pointer).and_then(Value::as_blob) {
                self.write_entry(hash, &targets, &pointer)?;
            }
        }
        Ok(())
    }

    /// Writes those of the named entries that are still in use.
    fn write_in_order(&mut self, names: &[Value]) -> Result<()> {
        let ranks: HashMap<_, _> = names.iter().filter_map(Value::as_str).zip(0..).collect();
        if ranks.is_empty() {
            return Ok(());
        }
        let mut uses = Vec::new();
        for (id, object) in
            self.level.all().filter(|(id, it)| it.has(&field::GLTF_BLOBS) && self.level.is_live(*id))
        {
            let all = Targets::of(object);
            for (pointer, hash) in all.0.iter().filter_map(|(pointer, it)| Some((pointer, it.as_blob()?))) {
                if let Some(rank) = ranks.get(short_name(hash).as_str()) {
                    let mut targets = Targets::default();
                    targets.add_moved(&all, pointer, "");
                    uses.push(((*rank, id), hash, targets));
                }
            }
        }
        uses.sort_by_key(|(place, ..)| *place);
        uses.iter().try_for_each(|(_, hash, targets)| self.write_entry(*hash, targets, "").map(drop))
    }

    /// The index of the entry that `targets` have at `pointer`, or `None` if it names something that is gone.
    pub(super) fn write_entry(
        &mut self,
        hash: BlobHash,
        targets: &Targets,
        pointer: &str,
    ) -> Result<Option<usize>> {
        let key = Value::map(targets.within(pointer).map(|(rest, it)| (rest, it.clone()))).to_string();
        if let Some(index) = self.entries.written.get(&key) {
            return Ok(*index);
        }
        // This also ends the search in a damaged entry that is its own placeholder.
        self.entries.written.insert(key.clone(), None);
        let blob = self.blobs.fetch(hash)?;
        if blob.is_empty() {
            return Ok(None);
        }
        let entry = ListEntry::decode(&blob)?;
        let (json, is_whole) = self.with_indices(targets, &entry.json, &mut Path::new(pointer, &[]))?;
        let index = is_whole.then(|| self.entries.index(ListEntry { json, ..entry })).transpose()?;
        self.entries.written.insert(key, index);
        Ok(index)
    }

    /// Adds the lists to the file's own extensions.
    pub(super) fn finish_entries(&mut self, extensions: &mut Extensions) -> Result<()> {
        for (list, entries) in std::mem::take(&mut self.entries.lists) {
            let rest = extensions.get(list.extension).map(|raw| raw.get().parse::<Value>()).transpose();
            let rest = Value::from(rest.map_err(|error| invalid!("{error}"))?);
            let extension = with_member(&rest, &[list.name], Value::list(entries));
            gather_extension_names(&extension, &mut self.used);
            self.extend(extensions, list.extension, &extension);
        }
        Ok(())
    }
}
