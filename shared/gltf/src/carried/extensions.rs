//! Which numbers of an extension are indices: by its specification if it is known, and otherwise by a guess.

use std::collections::BTreeSet;

use setdress_model::{Kind, Value};

use super::TargetList::{Data, Entry, Object};
use super::entries::*;
use super::{DataList, Path, TargetList, as_index};

/// The key of an index, and its list. A key that ends in `*` stands for each member of that property.
type Rule = (&'static str, TargetList);

const NODE: TargetList = Object(Kind::Node);
const MESH: TargetList = Object(Kind::Mesh);
const MATERIAL: TargetList = Object(Kind::Material);
const TEXTURE: TargetList = Object(Kind::Texture);
const IMAGE: TargetList = Data(DataList::Images);
const ACCESSOR: TargetList = Data(DataList::Accessors);
const VIEW: TargetList = Data(DataList::BufferViews);

/// All the indices of a known extension on an object of kind `owner`.
fn rules(extension: &str, owner: Kind) -> Option<&'static [Rule]> {
    let material_families = ["KHR_materials_", "EXT_materials_", "ADOBE_materials_", "MSFT_packing_"];
    Some(match extension {
        // Indices in JSON pointers and in behaviour graphs are not found by their keys.
        "KHR_animation_pointer" | "KHR_interactivity" => &[],
        "KHR_node_visibility"
        | "KHR_node_selectability"
        | "KHR_node_hoverability"
        | "KHR_texture_transform" => &[],
        "KHR_gaussian_splatting" | "KHR_mesh_quantization" | "CESIUM_RTC" => &[],
        "KHR_lights_punctual" => &[("light", Object(Kind::Light))],
        "KHR_materials_variants" => &[("material", MATERIAL), ("variants", Entry(VARIANTS))],
        "VRMC_materials_mtoon" => &[("index", TEXTURE)],
        _ if material_families.iter().any(|family| extension.starts_with(family)) => &[("index", TEXTURE)],
        "KHR_texture_basisu" | "EXT_texture_webp" | "EXT_texture_avif" | "EXT_texture_astc"
        | "MSFT_texture_dds" => &[("source", IMAGE)],
        "KHR_xmp_json_ld" => &[("packet", Entry(PACKETS))],
        "KHR_xmp" => &[("packet", Entry(XMP_PACKETS))],
        "EXT_lights_image_based" => &[("light", Entry(IMAGE_LIGHTS)), ("specularImages", IMAGE)],
        "EXT_lights_ies" => &[("light", Entry(LIGHT_PROFILES)), ("bufferView", VIEW)],
        "EXT_mesh_manifold" => &[
            ("attributes*", ACCESSOR),
            ("indices", ACCESSOR),
            ("mergeIndices", ACCESSOR),
            ("mergeValues", ACCESSOR),
            ("material", MATERIAL),
        ],
        "CESIUM_primitive_outline" => &[("indices", ACCESSOR)],
        "MSFT_lod" if owner == Kind::Material => &[("ids", MATERIAL)],
        "MSFT_lod" => &[("ids", NODE)],

        "KHR_implicit_shapes" | "KHR_collision_shapes" | "OMI_physics_shape" => &[("mesh", MESH)],
        "KHR_physics_rigid_bodies" => &[
            // Earlier drafts have the shapes under another name.
            ("shape", Entry(SHAPES)),
            ("shape", Entry(COLLISION_SHAPES)),
            ("physicsMaterial", Entry(PHYSICS_MATERIALS)),
            ("collisionFilter", Entry(COLLISION_FILTERS)),
            ("joint", Entry(PHYSICS_JOINTS)),
            ("connectedNode", NODE),
            ("node", NODE),
            ("nodes", NODE),
            ("mesh", MESH),
        ],
        "OMI_physics_body" => &[
            ("shape", Entry(OMI_SHAPES)),
            ("physicsMaterial", Entry(OMI_MATERIALS)),
            ("collisionFilter", Entry(OMI_FILTERS)),
            ("nodes", NODE),
        ],
        "OMI_physics_joint" => &[
            ("joint", Entry(OMI_JOINTS)),
            ("constraints", Entry(OMI_CONSTRAINTS)),
            ("connectedNode", NODE),
            ("nodeA", NODE),
            ("nodeB", NODE),
        ],
        "OMI_collider" => &[("collider", Entry(OMI_COLLIDERS)), ("mesh", MESH)],

        "KHR_audio_emitter" => &[
            ("emitter", Entry(EMITTERS)),
            ("emitters", Entry(EMITTERS)),
            ("sources", Entry(EMITTER_SOURCES)),
            ("audio", Entry(EMITTER_AUDIO)),
            ("bufferView", VIEW),
        ],
        "KHR_audio" => &[
            ("emitter", Entry(AUDIO_EMITTERS)),
            ("emitters", Entry(AUDIO_EMITTERS)),
            ("sources", Entry(AUDIO_SOURCES)),
            ("audio", Entry(AUDIO)),
            ("bufferView", VIEW),
        ],
        "MSFT_audio_emitter" => &[
            ("emitter", Entry(MSFT_EMITTERS)),
            ("emitters", Entry(MSFT_EMITTERS)),
            ("clip", Entry(MSFT_CLIPS)),
            ("bufferView", VIEW),
        ],

        "EXT_mesh_features" | "EXT_instance_features" => {
            &[("propertyTable", Entry(PROPERTY_TABLES)), ("index", TEXTURE)]
        }
        "EXT_structural_metadata" => &[
            ("propertyTable", Entry(PROPERTY_TABLES)),
            ("propertyTextures", Entry(PROPERTY_TEXTURES)),
            ("propertyAttributes", Entry(PROPERTY_ATTRIBUTES)),
            ("index", TEXTURE),
            ("values", VIEW),
            ("arrayOffsets", VIEW),
            ("stringOffsets", VIEW),
        ],

        "VRMC_vrm" => &[("node", NODE), ("material", MATERIAL), ("thumbnailImage", IMAGE)],
        "VRMC_springBone" => &[("node", NODE), ("center", NODE)],
        "VRMC_node_constraint" => &[("source", NODE)],
        _ => return None,
    })
}

/// A leaf's place in the innermost extension around it.
pub struct LeafPlace<'a> {
    pub extension: &'a str,
    pub key: &'a str,
    parent: &'a str,
}

impl<'a> LeafPlace<'a> {
    /// What these keys lead to, unless it is outside all extensions or in extras.
    pub fn at(keys: &[&'a str]) -> Option<Self> {
        let [.., parent, key] = *keys else { return None };
        let extension = keys.windows(2).rfind(|pair| pair[0] == "extensions")?[1];
        (!keys.contains(&"extras")).then_some(Self { extension, key, parent })
    }

    pub fn is_known(&self) -> bool {
        rules(self.extension, Kind::Node).is_some()
    }

    /// The lists that a whole number here may index. The first that has such an entry is meant.
    pub fn targets(&self, owner: Kind) -> Vec<TargetList> {
        let Some(rules) = rules(self.extension, owner) else { return Vec::from_iter(self.guess(owner)) };
        let fits = |key: &str| key == self.key || key.strip_suffix('*') == Some(self.parent);
        rules.iter().filter(|(key, _)| fits(key)).map(|(_, target)| *target).collect()
    }

    /// Most extensions name their properties after glTF's own.
    fn guess(&self, owner: Kind) -> Option<TargetList> {
        Some(match self.key {
            "index" if owner == Kind::Material || self.parent.to_lowercase().ends_with("texture") => TEXTURE,
            "source" if owner == Kind::Texture => IMAGE,
            "node" | "nodes" | "connectedNode" | "rootNode" | "joints" => NODE,
            "mesh" | "meshes" => MESH,
            "material" | "materials" => MATERIAL,
            "texture" | "textures" => TEXTURE,
            "camera" => Object(Kind::Camera),
            "skin" => Object(Kind::Skin),
            "animation" | "animations" => Object(Kind::Animation),
            "image" | "images" | "specularImages" | "thumbnailImage" => IMAGE,
            "accessor" | "accessors" => ACCESSOR,
            "indices" if owner == Kind::Mesh => ACCESSOR,
            "bufferView" => VIEW,
            _ => return None,
        })
    }
}

/// Of the extension `name` and those inside it, the unknown ones that hold what could be an index.
pub fn unknown_with_numbers(name: &str, json: &Value) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    Path::new("", &["extensions", name]).map(json, |path, leaf| {
        let unknown = LeafPlace::at(&path.keys).filter(|it| as_index(leaf).is_some() && !it.is_known());
        names.extend(unknown.map(|property| property.extension.to_owned()));
        Value::Null
    });
    names
}
