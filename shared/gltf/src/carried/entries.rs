//! The entries of extensions' top-level lists: collision shapes, material variants, XMP packets and the like.
//!
//! A level has no such lists. Each entry is a blob, which the objects that index it link to, so it goes wherever
//! they are copied or merged. An export builds the lists again. The targets of an entry's own placeholders are
//! recorded with each of its users, below the pointer of the user's placeholder.

use setdress_import::{Result, invalid};
use setdress_model::{BlobHash, Value};

use super::{as_index, member, with_member};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EntryList {
    pub extension: &'static str,
    pub name: &'static str,
}

/// Declares each list as a constant, and all of them as [`LISTS`].
macro_rules! lists {
    ($($constant:ident: $extension:literal $name:literal,)*) => {
        $(pub const $constant: EntryList = EntryList { extension: $extension, name: $name };)*

        /// An entry may index only the lists before its own.
        pub const LISTS: &[EntryList] = &[$($constant),*];
    };
}

lists! {
    PACKETS: "KHR_xmp_json_ld" "packets",
    XMP_PACKETS: "KHR_xmp" "packets",
    VARIANTS: "KHR_materials_variants" "variants",
    SHAPES: "KHR_implicit_shapes" "shapes",
    COLLISION_SHAPES: "KHR_collision_shapes" "shapes",
    PHYSICS_MATERIALS: "KHR_physics_rigid_bodies" "physicsMaterials",
    COLLISION_FILTERS: "KHR_physics_rigid_bodies" "collisionFilters",
    PHYSICS_JOINTS: "KHR_physics_rigid_bodies" "physicsJoints",
    OMI_SHAPES: "OMI_physics_shape" "shapes",
    OMI_MATERIALS: "OMI_physics_body" "physicsMaterials",
    OMI_FILTERS: "OMI_physics_body" "collisionFilters",
    OMI_JOINTS: "OMI_physics_joint" "physicsJoints",
    OMI_CONSTRAINTS: "OMI_physics_joint" "constraints",
    OMI_COLLIDERS: "OMI_collider" "colliders",
    IMAGE_LIGHTS: "EXT_lights_image_based" "lights",
    LIGHT_PROFILES: "EXT_lights_ies" "lights",
    EMITTER_AUDIO: "KHR_audio_emitter" "audio",
    EMITTER_SOURCES: "KHR_audio_emitter" "sources",
    EMITTERS: "KHR_audio_emitter" "emitters",
    AUDIO: "KHR_audio" "audio",
    AUDIO_SOURCES: "KHR_audio" "sources",
    AUDIO_EMITTERS: "KHR_audio" "emitters",
    MSFT_CLIPS: "MSFT_audio_emitter" "clips",
    MSFT_EMITTERS: "MSFT_audio_emitter" "emitters",
    PROPERTY_TABLES: "EXT_structural_metadata" "propertyTables",
    PROPERTY_TEXTURES: "EXT_structural_metadata" "propertyTextures",
    PROPERTY_ATTRIBUTES: "EXT_structural_metadata" "propertyAttributes",
}

impl EntryList {
    /// The keys that lead to it from the top of a file.
    pub fn keys(self) -> [&'static str; 3] {
        ["extensions", self.extension, self.name]
    }

    /// The keys that lead to it in what a level of release 0.1 carries.
    pub fn stored_keys(self) -> [&'static str; 4] {
        ["file", "extensions", self.extension, self.name]
    }

    /// Entries of two files are one if this is equal. A variant is chosen by its name.
    pub fn identity(self, entry: &Value) -> String {
        entry.get("name").filter(|_| self == VARIANTS).unwrap_or(entry).to_string()
    }
}

/// The top of a file, without these lists.
pub fn without_lists(file: &Value) -> Value {
    let present = LISTS.iter().filter(|list| member(file, &list.keys()).and_then(Value::as_list).is_some());
    present.fold(file.clone(), |file, list| with_member(&file, &list.keys(), Value::Null))
}

pub struct ListEntry {
    pub list: EntryList,
    pub json: Value,
    /// How many earlier entries of its file had its identity. They stay apart, since one may be animated.
    pub repeat: usize,
}

impl ListEntry {
    pub fn encode(&self) -> Vec<u8> {
        let members = [
            ("extension", self.list.extension.into()),
            ("list", self.list.name.into()),
            ("entry", self.json.clone()),
            ("repeat", Value::Int(self.repeat as i64)),
        ];
        Value::map(members).to_string().into_bytes()
    }

    pub fn decode(blob: &[u8]) -> Result<Self> {
        let read = || {
            let blob: Value = str::from_utf8(blob).ok()?.parse().ok()?;
            let names = (blob.get("extension")?.as_str()?, blob.get("list")?.as_str()?);
            let list = *LISTS.iter().find(|list| (list.extension, list.name) == names)?;
            Some(Self { list, json: blob.get("entry")?.clone(), repeat: as_index(blob.get("repeat")?)? })
        };
        read()
            .ok_or_else(|| invalid!("an entry of an extension's list is damaged, or needs a newer Setdress"))
    }
}

/// Enough of an entry's hash to tell it from the others.
pub fn short_name(hash: BlobHash) -> String {
    format!("{:.16}", hash.to_string())
}
