//! What travels through a level uninterpreted.
//!
//! An object's `gltf` field holds its unknown `extensions`, and the same for each glTF object that
//! was folded into it (a mesh's primitives, a texture's sampler) under the name of that part.
//!
//! An index in there would go stale as soon as objects come and go. So the import leaves a
//! placeholder, and records what the index named under the placeholder's JSON pointer: an object in
//! `gltf_links`, or data in `gltf_blobs`. The export fills in the new index.
//!
//! An entry of an extension's top-level list, such as a collision shape, is such data too: see [`entries`].

pub mod entries;
pub mod extensions;
pub mod graph;

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;

use setdress_model::{Field, Kind, Object, Value, field};

use self::entries::{EntryList, LISTS};

pub static FIELDS: [Field; 3] = [field::GLTF, field::GLTF_LINKS, field::GLTF_BLOBS];

/// Stands for the index of an object or an entry, alone or inside a JSON pointer.
pub const LINK: &str = "{}";

/// Fills a placeholder whose target is gone. No list is that long, and a behaviour graph's integers can hold it.
pub const NOWHERE: usize = i32::MAX as usize;

/// Keys of the `gltf` field that say how the file was laid out.
pub mod note {
    /// On a node that was a GPU instance: its custom attributes.
    pub const INSTANCE: &str = "instance";
    /// On a scene that stands for the nodes that no scene listed.
    pub const UNLISTED: &str = "unlisted";
    /// On a scene: roots that it shares with an earlier scene.
    pub const SHARED_ROOTS: &str = "shared_roots";
    /// On a texture: the image that its extensions hold other encodings of.
    pub const ENCODINGS_OF: &str = "encodings_of";
    /// On the level.
    pub const USED: &str = "extensions_used";
    pub const REQUIRED: &str = "extensions_required";
    pub const MAIN_SCENE: &str = "main_scene";
    /// On the level: the hashes of the file's entries, in its order.
    pub const ENTRY_ORDER: &str = "entry_order";
    /// On the level: how the key of each entry that nothing names begins.
    pub const UNUSED_ENTRY: &str = "unused entry ";
}

/// A top-level list of data. Its name is the placeholder for an index into it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum DataList {
    Images,
    Accessors,
    BufferViews,
}

impl DataList {
    pub const ALL: [Self; 3] = [Self::Images, Self::Accessors, Self::BufferViews];

    pub fn name(self) -> &'static str {
        ["images", "accessors", "bufferViews"][self as usize]
    }
}

/// The list that an index leads into.
#[derive(Clone, Copy, PartialEq)]
pub enum TargetList {
    Object(Kind),
    Data(DataList),
    Entry(EntryList),
}

pub fn as_index(value: &Value) -> Option<usize> {
    value.as_f64().filter(|number| *number >= 0.0 && number.fract() == 0.0).map(|number| number as usize)
}

/// The index, alone or in the JSON pointer that `placeholder` is.
pub fn with_index(placeholder: &str, index: usize) -> Value {
    match placeholder {
        LINK => Value::Int(index as i64),
        pointer => pointer.replacen(LINK, &index.to_string(), 1).into(),
    }
}

/// The list that a JSON pointer such as `/materials/2/emissiveFactor` leads into, and where its index lies.
pub fn pointer_target(pointer: &str) -> Option<(TargetList, std::ops::Range<usize>)> {
    let objects = [
        ("/nodes/", Kind::Node),
        ("/meshes/", Kind::Mesh),
        ("/materials/", Kind::Material),
        ("/textures/", Kind::Texture),
        ("/cameras/", Kind::Camera),
        ("/skins/", Kind::Skin),
        ("/animations/", Kind::Animation),
        ("/extensions/KHR_lights_punctual/lights/", Kind::Light),
    ];
    let object = objects
        .into_iter()
        .find_map(|(list, kind)| Some((TargetList::Object(kind), pointer.strip_prefix(list)?)));
    let entry = |list: &EntryList| {
        let prefix = format!("/extensions/{}/{}/", list.extension, list.name);
        Some((TargetList::Entry(*list), pointer.strip_prefix(&prefix)?))
    };
    let (target, rest) = object.or_else(|| LISTS.iter().find_map(entry))?;
    let start = pointer.len() - rest.len();
    Some((target, start..start + rest.find('/').unwrap_or(rest.len())))
}

/// An index as a file has it, with the placeholder that can stand for it.
pub struct Reference {
    pub target: TargetList,
    pub index: usize,
    pub placeholder: String,
}

impl Reference {
    pub fn number(target: TargetList, leaf: &Value) -> Option<Self> {
        let placeholder = if let TargetList::Data(list) = target { list.name() } else { LINK };
        Some(Self { target, index: as_index(leaf)?, placeholder: placeholder.to_owned() })
    }

    pub fn pointer(pointer: &str) -> Option<Self> {
        let (target, place) = pointer_target(pointer)?;
        let placeholder = [&pointer[..place.start], LINK, &pointer[place.end..]].concat();
        Some(Self { target, index: pointer[place].parse().ok()?, placeholder })
    }
}

/// What lies in `json` at the end of these keys.
pub fn member<'a>(json: &'a Value, keys: &[&str]) -> Option<&'a Value> {
    keys.iter().try_fold(json, |json, key| json.get(key))
}

/// The items of the list at the end of these keys.
pub fn list_at<'a>(json: &'a Value, keys: &[&str]) -> &'a [Value] {
    member(json, keys).and_then(Value::as_list).unwrap_or_default()
}

/// `json` with `value` at the end of these keys. Null removes a member, and each map that this leaves empty.
pub fn with_member(json: &Value, keys: &[&str], value: Value) -> Value {
    let Some((key, rest)) = keys.split_first() else { return value };
    let inner = with_member(json.get(key).unwrap_or(&Value::Null), rest, value);
    let mut members = json.as_map().unwrap_or_default().to_vec();
    members.retain(|(other, _)| &**other != *key);
    if inner != Value::Null {
        members.push(((*key).into(), inner));
    }
    if members.is_empty() { Value::Null } else { Value::map(members) }
}

/// Adds the name of each extension that occurs in `json`.
pub fn gather_extension_names(json: &Value, names: &mut BTreeSet<String>) {
    let own = json.get("extensions").and_then(Value::as_map).unwrap_or_default();
    names.extend(own.iter().map(|(name, _)| name.to_string()));
    let members = json.as_map().unwrap_or_default().iter().filter(|(key, _)| &**key != "extras");
    for value in members.map(|(_, value)| value).chain(json.as_list().unwrap_or_default()) {
        gather_extension_names(value, names);
    }
}

/// A place in carried JSON.
#[derive(Default)]
pub struct Path<'a> {
    pub pointer: String,
    /// The keys on the way, without list positions.
    pub keys: Vec<&'a str>,
}

fn escape(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

impl<'a> Path<'a> {
    pub fn new(pointer: &str, keys: &[&'a str]) -> Self {
        Self { pointer: pointer.to_owned(), keys: keys.to_vec() }
    }

    pub fn pointer_of(keys: &[impl AsRef<str>]) -> String {
        keys.iter().map(|key| format!("/{}", escape(key.as_ref()))).collect()
    }

    /// Runs `inside` with the path one key deeper.
    pub fn enter<T>(&mut self, key: &'a str, inside: impl FnOnce(&mut Self) -> T) -> T {
        self.keys.push(key);
        let result = self.step(&escape(key), inside);
        self.keys.pop();
        result
    }

    fn step<T>(&mut self, segment: &str, inside: impl FnOnce(&mut Self) -> T) -> T {
        let length = self.pointer.len();
        self.pointer.extend(["/", segment]);
        let result = inside(self);
        self.pointer.truncate(length);
        result
    }

    /// As [`Self::rewrite`], for a change that cannot fail.
    pub fn map(&mut self, value: &'a Value, mut change: impl FnMut(&Self, &Value) -> Value) -> Value {
        let Ok(changed) = self.rewrite(value, &mut |path, leaf| Ok::<_, Infallible>(change(path, leaf)));
        changed
    }

    /// `value`, which lies at this path, with each leaf replaced by what `change` makes of it.
    pub fn rewrite<E>(
        &mut self,
        value: &'a Value,
        change: &mut impl FnMut(&Self, &Value) -> Result<Value, E>,
    ) -> Result<Value, E> {
        Ok(match value {
            Value::List(items) => {
                let item = |(index, item): (usize, _)| {
                    self.step(&index.to_string(), |path| path.rewrite(item, change))
                };
                Value::List(items.iter().enumerate().map(item).collect::<Result<_, _>>()?)
            }
            Value::Map(entries) => {
                let entries = entries.iter().map(|(key, item)| {
                    Ok((key.clone(), self.enter(key, |path| path.rewrite(item, change))?))
                });
                Value::Map(entries.collect::<Result<_, _>>()?)
            }
            leaf => change(self, leaf)?,
        })
    }
}

/// What an object's placeholders stand for, by their JSON pointers.
#[derive(Clone, Default, PartialEq)]
pub struct Targets(pub BTreeMap<String, Value>);

impl Targets {
    pub fn of(object: &Object) -> Self {
        let entries = [field::GLTF_LINKS, field::GLTF_BLOBS].into_iter().flat_map(|it| object.entries(&it));
        Self(entries.map(|(pointer, target)| (pointer.to_string(), target)).collect())
    }

    /// Those at `pointer` and below it, each with the rest of its pointer.
    pub fn within<'a>(&'a self, pointer: &str) -> impl Iterator<Item = (&'a str, &'a Value)> + use<'a> {
        // `0` is the character after `/`.
        let below = self.0.range(format!("{pointer}/")..format!("{pointer}0"));
        let length = pointer.len();
        self.0
            .get_key_value(pointer)
            .into_iter()
            .chain(below)
            .map(move |(key, target)| (&key[length..], target))
    }

    /// Takes what `other` has within `from`, for JSON that has moved from there to `to`.
    pub fn add_moved(&mut self, other: &Self, from: &str, to: &str) {
        self.0.extend(other.within(from).map(|(rest, target)| (format!("{to}{rest}"), target.clone())));
    }

    pub fn into_fields(self) -> impl Iterator<Item = (Field, Value)> {
        self.0.into_iter().map(|(pointer, target)| {
            let field = if target.as_blob().is_some() { field::GLTF_BLOBS } else { field::GLTF_LINKS };
            (field.entry(pointer), target)
        })
    }

    /// `object`, carrying `json` with these targets in place of what it did.
    pub fn put_in(self, object: &Object, json: Value) -> Object {
        let json = (json != Value::Null).then_some((field::GLTF, json));
        object.without(&FIELDS).overlaid(&json.into_iter().chain(self.into_fields()).collect())
    }
}
