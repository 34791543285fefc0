//! What travels through a level uninterpreted.
//!
//! An object's `gltf` field holds its unknown `extensions`, and the same for each glTF object that
//! was folded into it (a mesh's primitives, a texture's sampler) under the name of that part.
//!
//! An index in there would go stale as soon as objects come and go. So the import leaves a
//! placeholder, and records what the index named under the placeholder's JSON pointer: an object in
//! `gltf_links`, or data in `gltf_blobs`. The export fills in the new index.

use setdress_model::{Kind, Value};

/// Stands for an object's index, alone or inside an animation pointer.
pub const LINK: &str = "{}";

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

#[derive(Clone, Copy)]
pub enum Target {
    Object(Kind),
    Data(DataList),
}

/// What a whole number indexes, judged by the keys that lead to it from an object of kind `owner`.
///
/// Extensions name their properties after glTF's own, so this also serves those yet to be written.
pub fn target(owner: Kind, keys: &[&str]) -> Option<Target> {
    use Target::{Data, Object};
    let [.., parent, key] = keys else { return None };
    let within = |extension: &str| keys.contains(&extension);
    Some(match *key {
        _ if within("extras") => return None,
        "index" if owner == Kind::Material || parent.to_lowercase().ends_with("texture") => {
            Object(Kind::Texture)
        }
        "ids" if *parent == "MSFT_lod" => Object(owner),
        "source" if owner == Kind::Texture => Data(DataList::Images),
        "node" | "nodes" | "connectedNode" | "rootNode" | "joints" => Object(Kind::Node),
        "mesh" | "meshes" => Object(Kind::Mesh),
        "material" | "materials" => Object(Kind::Material),
        "texture" | "textures" => Object(Kind::Texture),
        "camera" => Object(Kind::Camera),
        "skin" => Object(Kind::Skin),
        "animation" | "animations" => Object(Kind::Animation),
        "image" | "images" | "specularImages" | "thumbnailImage" => Data(DataList::Images),
        "accessor" | "accessors" => Data(DataList::Accessors),
        "indices" if owner == Kind::Mesh => Data(DataList::Accessors),
        "bufferView" => Data(DataList::BufferViews),
        "values" | "arrayOffsets" | "stringOffsets" if within("EXT_structural_metadata") => {
            Data(DataList::BufferViews)
        }
        _ => return None,
    })
}

/// Splits an animation pointer such as `/materials/2/emissiveFactor` into what it indexes, the index
/// and its placeholder.
pub fn split_pointer(pointer: &str) -> Option<(Kind, usize, String)> {
    let lists = [
        ("/nodes/", Kind::Node),
        ("/meshes/", Kind::Mesh),
        ("/materials/", Kind::Material),
        ("/cameras/", Kind::Camera),
        ("/extensions/KHR_lights_punctual/lights/", Kind::Light),
    ];
    lists.into_iter().find_map(|(list, kind)| {
        let (index, property) = pointer.strip_prefix(list)?.split_once('/')?;
        Some((kind, index.parse().ok()?, format!("{list}{LINK}/{property}")))
    })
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
