//! Names, extras and stamps, and the carried JSON with its indices filled in.

use serde::Serialize;
use setdress_geometry::Array;
use setdress_import::{Error, Loss, Result, stamp};
use setdress_model::{BlobHash, Id, Kind, Object, Value, field};

use super::Exporter;
use crate::carried::{
    DataList, LINK, NOWHERE, Path, Targets, entries, extensions, gather_extension_names, graph,
    pointer_target, with_index, with_member,
};
use crate::fields::IN_EXTRAS;
use crate::file::document::{ANIMATION_POINTER, Extensions, INTERACTIVITY, Name, Raw, Uint, to_raw};
use crate::file::writer::AccessorUsage;

/// What one object carries.
pub struct CarriedJson {
    id: Id,
    json: Value,
    pub targets: Targets,
}

impl CarriedJson {
    pub fn note(&self, key: &str) -> Option<&Value> {
        self.json.get(key)
    }

    pub fn link(&self, pointer: &str) -> Option<Id> {
        self.targets.0.get(pointer)?.as_id()
    }

    /// What the level carries, less the lists that are written entry by entry.
    pub fn without_lists(self) -> Self {
        let file = entries::without_lists(self.note("file").unwrap_or(&Value::Null));
        Self { json: with_member(&self.json, &["file"], file), ..self }
    }
}

/// What every glTF object may have.
#[derive(Default)]
pub struct Common {
    pub name: Name,
    pub extensions: Extensions,
    pub extras: Option<Raw>,
    /// Whether an extension is missing from it.
    pub is_incomplete: bool,
}

/// Whether the text is where a graph or an animation pointer has an index, and stands for one.
fn is_placeholder(path: &Path, text: &str) -> bool {
    let is_pointer = || pointer_target(text).is_some_and(|(_, index)| text[index] == *LINK);
    match path.keys[..] {
        [.., ANIMATION_POINTER, "pointer"] => is_pointer(),
        _ if !path.keys.starts_with(&graph::PLACE) => false,
        [.., "message", "value"] => false,
        [.., "value"] => text == LINK || is_pointer(),
        _ => false,
    }
}

impl Exporter<'_> {
    pub(super) fn carried_json(&self, id: Id, object: &Object) -> CarriedJson {
        CarriedJson { id, json: object.get(&field::GLTF).into(), targets: Targets::of(object) }
    }

    /// The object's own name, extensions and extras.
    pub(super) fn common(&mut self, carried: &CarriedJson, object: &Object) -> Result<Common> {
        let mut common = self.fill(carried, &carried.json, &mut Path::default())?;
        common.name = object.text(&field::NAME).map(str::to_owned);
        let mut extras = object.entries(&field::EXTRAS);
        if common.extras.is_some() {
            // Extras that are not a map have no room for stamps. Keys that were set since take over.
            if extras.is_empty() {
                let has_more = IN_EXTRAS.iter().any(|(field, _)| object.has(field));
                if has_more || object.has(&field::COMPONENTS) || object.flag(&field::EDITOR_ONLY) {
                    let reason = "extras that are not a map leave no room for components, editor_only, a marker or a grid";
                    self.warn(carried.id, Loss::LeftOut(reason));
                }
                return Ok(common);
            }
            self.warn(carried.id, Loss::LeftOut("extras that were not a map gave way to the keys set since"));
        }
        if object.flag(&field::EDITOR_ONLY) {
            extras.push((stamp::EDITOR_ONLY.into(), true.into()));
        }
        if object.has(&field::COMPONENTS) {
            let components = object.nested().into_iter().filter(|(field, _)| *field == field::COMPONENTS);
            extras.extend(components.map(|(_, value)| (stamp::COMPONENTS.into(), value)));
        }
        extras.extend(IN_EXTRAS.iter().filter_map(|(field, key)| Some(((*key).into(), object.get(field)?))));
        if carried.id == Id::LEVEL && self.level.component_types().next().is_some() {
            let declare = |id| {
                (self.level.name(id), self.level.own(id, &field::PROPERTIES).unwrap_or(Value::Map([].into())))
            };
            extras
                .push((stamp::COMPONENT_TYPES.into(), Value::map(self.level.component_types().map(declare))));
        }
        match (self.options.stamp, carried.id) {
            (Some(base), Id::LEVEL) => extras.push((stamp::BASE.into(), base.to_string().into())),
            (Some(_), id) => extras.push((stamp::ID.into(), id.into())),
            (None, _) => {}
        }
        common.extras = (!extras.is_empty()).then(|| to_raw(&Value::map(extras)));
        Ok(common)
    }

    /// What was carried for a glTF object that is folded into this one.
    pub(super) fn part(&mut self, carried: &CarriedJson, name: &str) -> Result<Common> {
        match carried.json.get(name) {
            Some(json) => Path::default().enter(name, |path| self.fill(carried, json, path)),
            None => Ok(Common::default()),
        }
    }

    fn fill<'a>(&mut self, carried: &CarriedJson, json: &'a Value, path: &mut Path<'a>) -> Result<Common> {
        let mut common = Common {
            name: json.get("name").and_then(Value::as_str).map(str::to_owned),
            extras: json.get("extras").map(to_raw),
            ..Common::default()
        };
        for (name, extension) in json.get("extensions").and_then(Value::as_map).unwrap_or_default() {
            let (filled, is_whole) = path.enter("extensions", |path| {
                path.enter(name, |path| self.with_indices(&carried.targets, extension, path))
            })?;
            if !is_whole && &**name == INTERACTIVITY {
                // The rest of a graph still runs.
                let reason = "the KHR_interactivity graph names something that is no longer in the level, and there points at nothing";
                self.warn(carried.id, Loss::LeftOut(reason));
            } else if !is_whole {
                common.is_incomplete = true;
                self.warn(carried.id, Loss::BrokenLink(name.to_string()));
                continue;
            }
            self.warn_of_stale_indices(carried.id, name, &filled);
            gather_extension_names(&filled, &mut self.used);
            self.extend(&mut common.extensions, name, &filled);
        }
        Ok(common)
    }

    fn warn_of_stale_indices(&mut self, id: Id, name: &str, extension: &Value) {
        let mut doubtful = extensions::unknown_with_numbers(name, extension);
        if name == INTERACTIVITY && graph::Indices::of(extension).has_unfollowed {
            doubtful.insert(name.to_owned());
        }
        if !doubtful.is_empty() && self.indices.is_renumbered() {
            doubtful.into_iter().for_each(|name| self.warn(id, Loss::Renumbered(name)));
        }
    }

    /// `json` with its placeholders filled in, and whether all that they stand for is in the file.
    pub(super) fn with_indices<'a>(
        &mut self,
        targets: &Targets,
        json: &'a Value,
        path: &mut Path<'a>,
    ) -> Result<(Value, bool)> {
        let mut is_whole = true;
        let filled = path.rewrite(json, &mut |path, leaf| {
            let Some(text) = leaf.as_str() else { return Ok::<_, Error>(leaf.clone()) };
            let target = match targets.0.get(&path.pointer) {
                Some(target) => target,
                // An undo or a merge can take a link away and leave its placeholder.
                None if is_placeholder(path, text) => &Value::Null,
                None => return Ok(leaf.clone()),
            };
            let data = DataList::ALL.into_iter().find(|list| list.name() == text);
            let index = match (target, data) {
                (Value::Blob(hash), Some(list)) => {
                    let index = self.write_blob(list, **hash)?;
                    is_whole &= index.is_some();
                    return Ok(Value::Int(index.map_or(NOWHERE, |index| index.0) as i64));
                }
                _ if !text.contains(LINK) => return Ok(leaf.clone()),
                (Value::Blob(hash), None) => self.write_entry(**hash, targets, &path.pointer)?,
                _ => target.as_id().and_then(|id| self.index_of(id)),
            };
            is_whole &= index.is_some();
            Ok(with_index(text, index.unwrap_or(NOWHERE)))
        })?;
        Ok((filled, is_whole))
    }

    fn index_of(&self, id: Id) -> Option<usize> {
        let index = self.indices.index(Some(id))?.0;
        if self.level.kind(id) != Some(Kind::Animation) {
            return Some(index);
        }
        self.dropped_animations.binary_search(&index).err().map(|earlier| index - earlier)
    }

    /// It gives none for a lost blob that nothing can stand in for.
    pub(super) fn write_blob(&mut self, list: DataList, hash: BlobHash) -> Result<Option<Uint>> {
        if let Some(index) = self.written.get(&(list, hash)) {
            return Ok(Some(*index));
        }
        let bytes = self.blobs.fetch(hash)?;
        let index = match list {
            DataList::Images => self.image(hash, &bytes)?,
            _ if bytes.is_empty() => return Ok(None),
            DataList::Accessors => self.writer.accessor(&Array::decode(&bytes)?, AccessorUsage::Other),
            DataList::BufferViews => self.writer.view(&bytes),
        };
        self.written.insert((list, hash), index);
        Ok(Some(index))
    }

    pub(super) fn extend(&mut self, extensions: &mut Extensions, name: &str, value: &impl Serialize) {
        if !self.used.contains(name) {
            self.used.insert(name.to_owned());
        }
        extensions.insert(name.to_owned(), to_raw(value));
    }
}
