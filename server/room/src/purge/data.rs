//! An asset's data, and the rule that takes it out of a value.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, LazyLock},
};

use memchr::memmem;
use setdress_blob::placeholder;
use setdress_import::map_record;
use setdress_model::{BlobHash, Delta, Field, Id, Kind, Level, Object, Value, field};
use setdress_protocol::{
    Update,
    api::{Problem, problem},
};
use setdress_store::{Batch, Error, LevelRecord, Position, Revision, Revisions, Store};

/// What a shader is left with, so that its materials still cook.
const BLANK_SHADER: &str = "// This shader has been purged.
import setdress::surface::{Fragment, Surface, plain_surface};

struct Properties {
    @initial(1, 1, 1, 1) @range(0, 1) @color base_color: vec4f,
}

fn surface(fragment: Fragment, material: Properties) -> Surface {
    var out = plain_surface(fragment);
    out.color = material.base_color;
    return out;
}
";

/// It fills the slot of a mesh that has other slots left, so that those keep their materials.
static SLOT_FILLER: LazyLock<(BlobHash, Vec<u8>)> = LazyLock::new(|| {
    let bytes = placeholder::geometry().encode().expect("the placeholder is valid geometry");
    (BlobHash::of(&bytes), bytes)
});

pub(super) fn title(level: &Level, id: Id) -> String {
    format!("the {} {}", level.kind(id).map_or("object", Kind::name), level.title(id))
}

/// Refuses what has no data of its own, and names the assets that may have been meant.
pub(super) fn title_of_purgeable(level: &Level, asset: Id) -> Result<String, Problem> {
    let has_data = |id: Id| level.kind(id).is_some_and(Kind::has_data);
    let object = level.object(asset).ok_or_else(|| problem!(NotFound, "there is no asset {asset}"))?;
    if has_data(asset) || asset != Id::LEVEL && object.blobs().next().is_some() {
        return Ok(title(level, asset));
    }
    let (mut reached, mut pending) = (BTreeSet::from([asset]), vec![asset]);
    while let Some(id) = pending.pop() {
        let fields = level.own_fields(id).without(&[field::PARENT]);
        pending.extend(fields.references().chain(level.children(Some(id))).filter(|id| reached.insert(*id)));
    }
    let used: Vec<_> =
        reached.into_iter().filter(|id| has_data(*id)).take(20).map(|id| title(level, id)).collect();
    let advice = match used.is_empty() {
        true => "a mesh, texture, shader, animation, skin or terrain".to_owned(),
        false => format!("what it uses: {}", used.join(", ")),
    };
    Err(problem!(Invalid, "{} has no data of its own; purge {advice}", title(level, asset)))
}

/// Each value that a revision has, accepted or held.
pub(super) fn written(revision: &Revision, id: Id) -> impl Iterator<Item = (Field, Value)> {
    let accepted =
        revision.deltas.iter().filter(move |delta| delta.id == id).flat_map(|it| it.after.fields());
    let held = revision.held.iter().filter(move |held| held.object == id);
    accepted.chain(held.filter_map(|held| Some((held.field.clone(), held.value.clone()?))))
}

#[derive(Default)]
pub(super) struct AssetData {
    blobs: BTreeSet<BlobHash>,
    sources: BTreeSet<Arc<str>>,
    modules: BTreeSet<Arc<str>>,
    /// Each record of an import that has been read and, if it had any of the data, the record without that.
    records: BTreeMap<BlobHash, Option<(BlobHash, Vec<u8>)>>,
}

impl AssetData {
    /// Adds all that the asset has ever had in one level.
    pub fn gather(&mut self, store: &Store, level: &LevelRecord, asset: Id) -> Result<(), Error> {
        store.replay(level, Position::default(), |batch| {
            for number in batch.revisions.numbers() {
                written(&batch.revisions.get(number)?, asset)
                    .for_each(|(field, value)| self.add(&field, &value));
            }
            Ok(())
        })
    }

    fn add(&mut self, field: &Field, value: &Value) {
        let texts = match field.whole() {
            field::SOURCE => &mut self.sources,
            field::MODULES => &mut self.modules,
            field::LAST_GOOD => {
                for (key, field) in [("source", field::SOURCE), ("modules", field::MODULES)] {
                    value.get(key).into_iter().for_each(|part| self.add(&field, part));
                }
                return;
            }
            _ => {
                let blobs = &mut self.blobs;
                return value.for_each_leaf(&mut |leaf| {
                    blobs.extend(leaf.as_blob().filter(|it| *it != SLOT_FILLER.0))
                });
            }
        };
        value.for_each_leaf(&mut |leaf| {
            texts.extend(
                leaf.as_str().filter(|text| !text.trim().is_empty() && *text != BLANK_SHADER).map(Arc::from),
            );
        });
    }

    pub fn require_some(&self, title: &str) -> Result<(), Problem> {
        if self.blobs.is_empty() && !self.has_text() {
            return Err(problem!(
                Invalid,
                "{title} has no data in any revision, so there is nothing to purge"
            ));
        }
        Ok(())
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.sources.iter().chain(&self.modules).map(|text| &**text)
    }

    pub fn has_text(&self) -> bool {
        self.texts().next().is_some()
    }

    /// How many files it is, and how many bytes.
    pub fn size(&self, store: &Store) -> Result<(usize, u64), Error> {
        let bytes = store.blob_bytes(&self.blobs)? + self.texts().map(|text| text.len() as u64).sum::<u64>();
        Ok((self.blobs.len() + self.texts().count(), bytes))
    }

    pub fn erased_blobs(&self) -> BTreeSet<BlobHash> {
        let records = self.records.iter().filter(|(_, replacement)| replacement.is_some());
        self.blobs.iter().chain(records.map(|(hash, _)| hash)).copied().collect()
    }

    /// The blobs that may take the place of erased ones.
    pub fn replacements(&self) -> impl Iterator<Item = (BlobHash, &[u8])> {
        self.records.values().flatten().chain([&*SLOT_FILLER]).map(|(hash, bytes)| (*hash, &bytes[..]))
    }

    /// Whether a shader with this source has nothing of its own.
    pub fn covers_source(&self, source: &str) -> bool {
        self.sources.contains(source) || source.trim().is_empty() || source == BLANK_SHADER
    }

    pub fn is_in(&self, bytes: &[u8]) -> bool {
        self.texts().any(|text| memmem::find(bytes, text.as_bytes()).is_some())
    }

    pub fn read_record(&mut self, store: &Store, hash: BlobHash) -> Result<(), Error> {
        if !self.records.contains_key(&hash) {
            let erase = |object: &Object| {
                self.erase_from_object(
                    object,
                    self.covers_source(object.text(&field::SOURCE).unwrap_or_default()),
                )
            };
            let replacement = match store.blob(&hash) {
                Ok(record) => map_record(&record, erase),
                Err(Error::Damaged(_)) => None,
                Err(error) => return Err(error),
            };
            self.records.insert(hash, replacement);
        }
        Ok(())
    }

    /// What is left of a field's value. Modules go only from a shader that `is_copy`: another may need them.
    pub fn erase(&self, field: &Field, value: &Value, is_copy: bool) -> Option<Value> {
        let is_among =
            |texts: &BTreeSet<Arc<str>>, value: &Value| value.as_str().is_some_and(|it| texts.contains(it));
        match field.whole() {
            field::SOURCE if is_among(&self.sources, value) => Some(BLANK_SHADER.into()),
            field::MODULES if is_copy && is_among(&self.modules, value) => None,
            field::LAST_GOOD if value.get("source").is_some_and(|it| is_among(&self.sources, it)) => None,
            _ => self.without_blobs(value),
        }
    }

    fn without_blobs(&self, value: &Value) -> Option<Value> {
        match value {
            Value::Blob(hash) if self.blobs.contains(&**hash) => None,
            Value::Blob(hash) => match self.records.get(&**hash) {
                Some(Some((replacement, _))) => Some((*replacement).into()),
                _ => Some(value.clone()),
            },
            Value::List(items) => {
                let left: Vec<_> = items.iter().map(|item| self.without_blobs(item)).collect();
                let is_gone = !left.is_empty() && left.iter().all(Option::is_none);
                (!is_gone).then(|| {
                    Value::list(left.into_iter().map(|it| it.unwrap_or_else(|| SLOT_FILLER.0.into())))
                })
            }
            Value::Map(entries) => Some(Value::map(
                entries.iter().filter_map(|(key, item)| Some((key.clone(), self.without_blobs(item)?))),
            )),
            _ => Some(value.clone()),
        }
    }

    /// `None` if these fields have none of the data.
    pub fn erase_from_object(&self, object: &Object, is_copy: bool) -> Option<Object> {
        if object.blobs().next().is_none() && !self.is_in(object.bytes()) {
            return None;
        }
        let left =
            |(field, value): (Field, Value)| Some((field.clone(), self.erase(&field, &value, is_copy)?));
        Some(object.fields().filter_map(left).collect::<Object>()).filter(|erased| erased != object)
    }

    fn erase_from_delta(&self, delta: &mut Delta, is_copy: bool) {
        let [before, after] = [&delta.before, &delta.after].map(|side| self.erase_from_object(side, is_copy));
        if before.is_some() || after.is_some() {
            let (before, after) =
                (before.unwrap_or(delta.before.clone()), after.unwrap_or(delta.after.clone()));
            // One that is left empty stays, as a link in its object's history.
            (delta.before, delta.after) = (before.differing(&after), after.differing(&before));
        }
    }

    /// Says whether the commit had any of the data. `copies` are the shaders that lose their modules.
    pub fn erase_from_commit(&self, batch: &mut Batch, copies: &BTreeSet<Id>) -> Result<bool, Error> {
        let (mut revisions, mut is_changed) = (Revisions::default(), false);
        for number in batch.revisions.numbers() {
            let stored = batch.revisions.get(number)?;
            let mut revision = stored.clone();
            for delta in revision.deltas.iter_mut().chain(&mut revision.as_written) {
                self.erase_from_delta(delta, copies.contains(&delta.id));
            }
            for held in &mut revision.held {
                let is_copy = copies.contains(&held.object);
                let value = held.value.as_ref().and_then(|value| self.erase(&held.field, value, is_copy));
                // The reason may quote either side's text.
                if value != held.value || is_copy && held.field.whole() != field::NAME {
                    (held.value, held.detail) = (value, "its asset has been purged since".to_owned());
                }
            }
            is_changed |= revision != stored;
            revisions.push(&revision);
        }
        batch.revisions = revisions;
        // A blob's hash may stay in a document that has ended. A shader's text may not.
        for update in batch.document.updates.iter_mut().filter(|update| self.is_in(update)) {
            let parsed =
                Update::parse(update).map_err(|error| Error::Damaged(format!("a document: {error}")))?;
            let erased = parsed.without_values(|value| self.is_in(value));
            drop(parsed);
            (*update, is_changed) = (erased.into(), true);
        }
        Ok(is_changed)
    }
}
