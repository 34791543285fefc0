//! Names, extras and stamps, and the carried JSON with its indices filled in.

use foldhash::HashMap;
use serde::Serialize;
use setdress_geometry::Array;
use setdress_import::{Error, Loss, Result, stamp};
use setdress_model::{BlobHash, Id, Object, Value, field};

use super::Exporter;
use crate::carried::{DataList, LINK, Path};
use crate::file::document::{Extensions, Name, Raw, Uint, to_raw};
use crate::file::writer::Usage;

/// What one object carries.
pub struct CarriedJson {
    id: Id,
    json: Value,
    /// What each placeholder stands for, by its JSON pointer.
    targets: HashMap<std::sync::Arc<str>, Value>,
}

impl CarriedJson {
    pub fn note(&self, key: &str) -> Option<&Value> {
        self.json.get(key)
    }

    pub fn link(&self, pointer: &str) -> Option<Id> {
        self.targets.get(pointer)?.as_id()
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

impl Exporter<'_> {
    pub(super) fn carried_json(&self, id: Id, object: &Object) -> CarriedJson {
        let json = Value::from(object.get(&field::GLTF));
        let (links, blobs) = (object.entries(&field::GLTF_LINKS), object.entries(&field::GLTF_BLOBS));
        CarriedJson { id, json, targets: links.into_iter().chain(blobs).collect() }
    }

    /// The object's own name, extensions and extras.
    pub(super) fn common(&mut self, carried: &CarriedJson, object: &Object) -> Result<Common> {
        let mut common = self.fill(carried, &carried.json, &mut Path::default())?;
        common.name = object.text(&field::NAME).map(str::to_owned);
        let mut extras = object.entries(&field::EXTRAS);
        if common.extras.is_some() {
            // Extras that are not a map have no room for stamps. Keys that were set since take over.
            if extras.is_empty() {
                if object.has(&field::COMPONENTS) || object.flag(&field::EDITOR_ONLY) {
                    let reason = "extras that are not a map leave no room for components or editor_only";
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
            let mut is_whole = true;
            let mut index_for = |path: &Path, leaf: &Value| {
                let index = self.index_for(carried.targets.get(path.pointer.as_str()), leaf)?;
                is_whole &= index.is_some();
                Ok::<_, Error>(index.into())
            };
            let filled = path.enter("extensions", |path| {
                path.enter(name, |path| path.rewrite(extension, &mut index_for))
            })?;
            if is_whole {
                self.note_nested_extensions(&filled);
                self.extend(&mut common.extensions, name, &filled);
            } else {
                common.is_incomplete = true;
                self.warn(carried.id, Loss::BrokenLink(name.to_string()));
            }
        }
        Ok(common)
    }

    /// The index that a placeholder stands for, or `None` if its object is gone. Other leaves pass.
    fn index_for(&mut self, target: Option<&Value>, leaf: &Value) -> Result<Option<Value>> {
        let number = |index: Uint| Value::Int(index.0 as i64);
        Ok(match (target, leaf.as_str()) {
            (Some(Value::Id(id)), Some(LINK)) => self.indices.index(Some(*id)).map(number),
            (Some(Value::Id(id)), Some(pointer)) => self
                .indices
                .index(Some(*id))
                .map(|index| pointer.replacen(LINK, &index.0.to_string(), 1).into()),
            (Some(Value::Blob(hash)), Some(name)) => {
                match DataList::ALL.into_iter().find(|list| list.name() == name) {
                    Some(list) => Some(number(self.write_blob(list, **hash)?)),
                    None => None,
                }
            }
            _ => Some(leaf.clone()),
        })
    }

    pub(super) fn write_blob(&mut self, list: DataList, hash: BlobHash) -> Result<Uint> {
        if let Some(index) = self.written.get(&(list, hash)) {
            return Ok(*index);
        }
        let bytes = self.blobs.fetch(hash)?;
        let index = match list {
            DataList::Images => self.image(hash, &bytes)?,
            DataList::Accessors => self.writer.accessor(&Array::decode(&bytes)?, Usage::Other),
            DataList::BufferViews => self.writer.view(&bytes),
        };
        self.written.insert((list, hash), index);
        Ok(index)
    }

    pub(super) fn extend(&mut self, extensions: &mut Extensions, name: &str, value: &impl Serialize) {
        if !self.used.contains(name) {
            self.used.insert(name.to_owned());
        }
        extensions.insert(name.to_owned(), to_raw(value));
    }

    fn note_nested_extensions(&mut self, json: &Value) {
        let nested = json.get("extensions").and_then(Value::as_map).unwrap_or_default();
        self.used.extend(nested.iter().map(|(name, _)| name.to_string()));
        let members = json.as_map().unwrap_or_default().iter().filter(|(key, _)| &**key != "extras");
        for value in members.map(|(_, value)| value).chain(json.as_list().unwrap_or_default()) {
            self.note_nested_extensions(value);
        }
    }
}
