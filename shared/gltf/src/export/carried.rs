//! Names, extras and stamps, and the carried JSON with its indices filled in.

use foldhash::HashMap;
use serde::Serialize;
use setdress_geometry::Array;
use setdress_model::{BlobHash, Id, Object, Value, field};

use super::Exporter;
use crate::blobs::fetch;
use crate::carried::{DataList, LINK, Path};
use crate::error::Result;
use crate::file::document::{Extensions, Name, Raw, Whole, to_raw};
use crate::file::writer::Usage;
use crate::names::stamp;
use crate::warning::Loss;

/// What one object carries.
pub struct Carrier {
    id: Id,
    json: Value,
    /// What each placeholder stands for, by its JSON pointer.
    targets: HashMap<std::sync::Arc<str>, Value>,
}

impl Carrier {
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
    pub(super) fn carrier(&self, id: Id, object: &Object) -> Carrier {
        let json = Value::from(object.get(&field::GLTF));
        let targets = [field::GLTF_LINKS, field::GLTF_BLOBS].into_iter().filter(|_| json != Value::Null);
        Carrier { id, targets: targets.flat_map(|field| object.entries(&field)).collect(), json }
    }

    /// The object's own name, extensions and extras.
    pub(super) fn common(&mut self, carrier: &Carrier, object: &Object) -> Result<Common> {
        let mut common = self.fill(carrier, &carrier.json, &mut Path::default())?;
        common.name = object.text(&field::NAME).map(str::to_owned);
        let mut extras = object.entries(&field::EXTRAS);
        if common.extras.is_some() {
            // Extras that are not a map have no room for stamps. Keys that were set since take over.
            if extras.is_empty() {
                if object.has(&field::COMPONENTS) || object.flag(&field::EDITOR_ONLY) {
                    let reason = "extras that are not a map leave no room for components or editor_only";
                    self.warn(carrier.id, Loss::LeftOut(reason));
                }
                return Ok(common);
            }
            self.warn(carrier.id, Loss::LeftOut("extras that were not a map gave way to the keys set since"));
        }
        if object.flag(&field::EDITOR_ONLY) {
            extras.push((stamp::EDITOR_ONLY.into(), true.into()));
        }
        if object.has(&field::COMPONENTS) {
            let components = object.nested().into_iter().filter(|(field, _)| *field == field::COMPONENTS);
            extras.extend(components.map(|(_, value)| (stamp::COMPONENTS.into(), value)));
        }
        if carrier.id == Id::LEVEL && self.level.component_types().next().is_some() {
            let declare = |id| {
                (self.level.name(id), self.level.own(id, &field::PROPERTIES).unwrap_or(Value::Map([].into())))
            };
            extras
                .push((stamp::COMPONENT_TYPES.into(), Value::map(self.level.component_types().map(declare))));
        }
        extras.extend(self.options.stamp.map(|base| match carrier.id {
            Id::LEVEL => (stamp::BASE.into(), base.to_string().into()),
            id => (stamp::ID.into(), id.into()),
        }));
        common.extras = (!extras.is_empty()).then(|| to_raw(&Value::map(extras)));
        Ok(common)
    }

    /// What was carried for a glTF object that is folded into this one.
    pub(super) fn part(&mut self, carrier: &Carrier, name: &str) -> Result<Common> {
        match carrier.json.get(name) {
            Some(json) => Path::default().enter(name, |path| self.fill(carrier, json, path)),
            None => Ok(Common::default()),
        }
    }

    fn fill<'a>(&mut self, carrier: &Carrier, json: &'a Value, path: &mut Path<'a>) -> Result<Common> {
        let mut common = Common {
            name: json.get("name").and_then(Value::as_str).map(str::to_owned),
            extras: json.get("extras").map(to_raw),
            ..Common::default()
        };
        for (name, extension) in json.get("extensions").and_then(Value::as_map).unwrap_or_default() {
            let mut is_whole = true;
            let mut attach = |path: &Path, leaf: &Value| {
                let attached = self.attach(carrier.targets.get(path.pointer.as_str()), leaf)?;
                is_whole &= attached.is_some();
                Ok::<_, crate::Error>(attached.into())
            };
            let filled = path
                .enter("extensions", |path| path.enter(name, |path| path.rewrite(extension, &mut attach)))?;
            if is_whole {
                self.note_nested_extensions(&filled);
                self.extend(&mut common.extensions, name, &filled);
            } else {
                common.is_incomplete = true;
                self.warn(carrier.id, Loss::BrokenLink(name.to_string()));
            }
        }
        Ok(common)
    }

    /// The index that a placeholder stands for, or `None` if its object is gone. Other leaves pass.
    fn attach(&mut self, target: Option<&Value>, leaf: &Value) -> Result<Option<Value>> {
        let number = |index: Whole| Value::Int(index.0 as i64);
        Ok(match (target, leaf.as_str()) {
            (Some(Value::Id(id)), Some(LINK)) => self.catalogue.index(Some(*id)).map(number),
            (Some(Value::Id(id)), Some(pointer)) => self
                .catalogue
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

    pub(super) fn write_blob(&mut self, list: DataList, hash: BlobHash) -> Result<Whole> {
        if let Some(index) = self.written.get(&(list, hash)) {
            return Ok(*index);
        }
        let bytes = fetch(self.blobs, hash)?;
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
        let members = json
            .as_map()
            .unwrap_or_default()
            .iter()
            .filter(|(key, _)| &**key != "extras")
            .map(|(_, value)| value);
        members
            .chain(json.as_list().unwrap_or_default())
            .for_each(|value| self.note_nested_extensions(value));
    }
}
