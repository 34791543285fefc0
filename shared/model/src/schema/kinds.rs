//! Every kind of object, and the fields that it has.

use std::{fmt, str::FromStr};

use super::fields::*;
use crate::{Field, ParseError};

#[derive(Debug)]
pub struct KindSpec {
    pub name: &'static str,
    pub about: &'static str,
    /// The kind whose fields this one also has.
    pub extends: Option<&'static KindSpec>,
    pub fields: &'static [Field],
}

impl KindSpec {
    /// This kind, then those that it extends.
    pub fn lineage(&'static self) -> impl Iterator<Item = &'static Self> {
        std::iter::successors(Some(self), |spec| spec.extends)
    }
}

static OBJECT: KindSpec = KindSpec {
    name: "object",
    about: "What every kind has. No object is of this kind alone.",
    extends: None,
    fields: &[
        KIND,
        DELETED,
        NAME,
        EXTRAS,
        GLTF,
        GLTF_LINKS,
        GLTF_BLOBS,
        LIBRARY,
        ORPHANED,
        COPIED_FROM,
        UNLINKED_FROM,
    ],
};

static ASSET: KindSpec = KindSpec {
    name: "asset",
    about: "What can be sorted into folders. No object is of this kind alone.",
    extends: Some(&OBJECT),
    fields: &[FOLDER],
};

static PLACED: KindSpec = KindSpec {
    name: "placed",
    about: "What a node has that an instance can override. No object is of this kind alone.",
    extends: Some(&OBJECT),
    fields: &[
        TRANSLATION,
        ROTATION,
        SCALE,
        MESH,
        LIGHT,
        CAMERA,
        VISIBLE,
        EDITOR_ONLY,
        MATERIALS,
        PARAMETERS,
        COMPONENTS,
        SKIN,
        WEIGHTS,
        SHAPE,
        SIZE,
        STEPS,
        SIDES,
        COLLIDER,
        COLLIDER_SIZE,
        COLLIDER_RADIUS,
        COLLIDER_HEIGHT,
        COLLIDER_OFFSET,
        COLLIDER_MESH,
        TRIGGER,
        MARKER,
    ],
};

pub(super) static ABSTRACT: [&KindSpec; 3] = [&OBJECT, &ASSET, &PLACED];

/// Where the objects of a kind stand in a level.
#[derive(PartialEq)]
enum KindPlace {
    /// Others use it and share it.
    Asset,
    /// An asset that artists take to be part of the node that names it, so a copy of the node gets its own.
    Carried,
    /// In the tree, at its root unless it has a parent.
    InTree,
    /// In the tree, and never at its root.
    InParent,
    /// Neither in the tree nor an asset.
    Apart,
}

macro_rules! kinds {
    ($(#[doc = $about:literal] $variant:ident $name:literal is $place:ident extends $base:ident:
        [$($field:ident),*] $(goes with $host:ident)?;)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, utoipa::ToSchema)]
        #[schema(rename_all = "snake_case")]
        pub enum Kind {
            $(#[doc = $about] $variant),*
        }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn spec(self) -> &'static KindSpec {
                match self {$(Self::$variant => {
                    static SPEC: KindSpec = KindSpec {
                        name: $name,
                        about: $about.trim_ascii(),
                        extends: Some(&$base),
                        fields: &[$($field),*],
                    };
                    &SPEC
                })*}
            }

            fn place(self) -> KindPlace {
                match self {$(Self::$variant => KindPlace::$place),*}
            }

            /// The fields that name what it goes out of sight with, beside its parent.
            pub(crate) fn hosts(self) -> &'static [Field] {
                match self {$(Self::$variant => {
                    static HOSTS: &[Field] = &[$($host)?];
                    HOSTS
                })*}
            }

            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

kinds! {
    /// A place in the tree.
    Node "node" is InTree extends PLACED: [PARENT, ORDER, PREFAB, TERRAIN, INSTANCES];
    /// Geometry in slots, each with a material.
    Mesh "mesh" is Asset extends ASSET: [ORDER, GEOMETRY, MATERIALS, WEIGHTS, GENERATED_BY];
    /// A glTF metallic-roughness material.
    Material "material" is Asset extends ASSET: [
        ORDER, BASE, BASE_COLOR, METALLIC, ROUGHNESS, EMISSIVE, EMISSIVE_STRENGTH, ALPHA_MODE, ALPHA_CUTOFF,
        DOUBLE_SIDED, UNLIT, NORMAL_SCALE, OCCLUSION_STRENGTH, BASE_COLOR_TEXTURE, METALLIC_ROUGHNESS_TEXTURE,
        NORMAL_TEXTURE, OCCLUSION_TEXTURE, EMISSIVE_TEXTURE, BASE_COLOR_UV, METALLIC_ROUGHNESS_UV, NORMAL_UV,
        OCCLUSION_UV, EMISSIVE_UV, GRID, SHADER, VALUES, TEXTURES, KEYWORDS, BLEND
    ];
    /// A WESL surface shader. Importing it fills in `properties`, which declares what its materials may set.
    Shader "shader" is Asset extends ASSET: [SOURCE, MODULES, LAST_GOOD, PROPERTIES];
    /// An image and how it is sampled.
    Texture "texture" is Asset extends ASSET: [ORDER, IMAGE, WRAP_U, WRAP_V, MAG_FILTER, MIN_FILTER];
    /// A light that nodes can carry.
    Light "light" is Carried extends OBJECT: [ORDER, LIGHT_TYPE, COLOR, INTENSITY, RANGE, INNER_CONE, OUTER_CONE, CASTS_SHADOWS];
    /// A camera that nodes can carry.
    Camera "camera" is Carried extends OBJECT: [ORDER, PROJECTION, FIELD_OF_VIEW, ASPECT_RATIO, NEAR, FAR, HALF_SIZE];
    /// The bones that pose a mesh.
    Skin "skin" is Asset extends OBJECT: [ORDER, JOINTS, INVERSE_BIND_MATRICES, SKELETON];
    /// Keyframes for nodes.
    Animation "animation" is Asset extends OBJECT: [ORDER, CURVES, CHANNELS];
    /// A further scene of a glTF file. Its nodes are kept and exported, and are not part of the main scene.
    Scene "scene" is Apart extends OBJECT: [ORDER];
    /// Nodes to reuse. They appear below each instance, and nowhere else.
    Prefab "prefab" is Asset extends ASSET: [GENERATED_BY];
    /// The fields that one instance changes in one of its parts.
    Override "override" is Apart extends PLACED: [INSTANCE, PART];
    /// A type of component that this level declares. Its `name` is its key in `components`.
    ComponentType "component_type" is Asset extends OBJECT: [EXTENDS, PROPERTIES];
    /// A grid of heights that nodes can carry. Its layers, strokes, roads and scatters have it as `parent`.
    Terrain "terrain" is Carried extends OBJECT: [COLUMNS, ROWS, SPACING, HEIGHTMAP, HEIGHT_RANGE];
    /// A material that can be painted on a terrain. The first covers all that is not painted.
    Layer "layer" is InParent extends OBJECT: [PARENT, ORDER, MATERIAL, TILING];
    /// One pass of a brush over a terrain or a scatter. Strokes apply by `order`, then by id.
    Stroke "stroke" is InParent extends OBJECT: [
        PARENT, ORDER, TOOL, POINTS, NORMALS, RADIUS, STRENGTH, HARDNESS, HEIGHT, LAYER, BRUSH, ANGLE, SEED
    ] goes with LAYER;
    /// A spline that levels the terrain under it and clears what is scattered there.
    Road "road" is InParent extends OBJECT: [PARENT, ORDER, PATH, WIDTH, SHOULDER, LAYER];
    /// Instances that grow where strokes paint them and its rules allow: on its terrain, or with none on any surface.
    Scatter "scatter" is InTree extends OBJECT: [
        PARENT, ORDER, VISIBLE, SOLID, SOURCES, DENSITY, GAP, COVERAGE, SEED, MIN_SCALE, MAX_SCALE, SPIN, TILT,
        ALIGNMENT, HEIGHT_OFFSET, MIN_SLOPE, MAX_SLOPE, MIN_HEIGHT, MAX_HEIGHT, LAYER, AVOID_LAYER,
        MIN_ROAD_DISTANCE, MAX_ROAD_DISTANCE, EXCEPTIONS
    ];
    /// The level itself, under the id of all zeros.
    Level "level" is Apart extends OBJECT: [
        IMPORTS, GLTF_GRAPHS, SKY_COLOR, GROUND_COLOR, AMBIENT_INTENSITY, EXPOSURE, BUDGET, VARIANTS, LIBRARIES
    ];
}

impl Kind {
    pub fn name(self) -> &'static str {
        self.spec().name
    }

    pub fn has(self, field: &Field) -> bool {
        self.spec().lineage().any(|spec| spec.fields.iter().any(|own| own.number == field.number))
    }

    /// Whether other objects use it, so that deleting it would take something from them.
    pub fn is_asset(self) -> bool {
        matches!(self.place(), KindPlace::Asset | KindPlace::Carried)
    }

    pub(crate) fn is_carried(self) -> bool {
        self.place() == KindPlace::Carried
    }

    /// Whether it has a place in the tree, and is deleted with what is above it.
    pub fn has_parent(self) -> bool {
        matches!(self.place(), KindPlace::InTree | KindPlace::InParent)
    }

    pub(crate) fn needs_parent(self) -> bool {
        self.place() == KindPlace::InParent
    }

    /// Whether it has data of its own to purge: a blob, or a shader's text.
    pub fn has_data(self) -> bool {
        let is_data = |field: &Field| *field == SOURCE || field.spec().is_some_and(|it| it.ty.has_blob());
        self.is_asset() && self.spec().fields.iter().any(is_data)
    }

    /// Whether it is a terrain or a scatter, or belongs to one.
    pub fn is_world(self) -> bool {
        matches!(self, Self::Terrain | Self::Layer | Self::Stroke | Self::Road | Self::Scatter)
    }

    /// Whether an object of kind `child` can have it as its parent.
    pub fn holds(self, child: Self) -> bool {
        match child {
            Self::Node => self.holds_nodes(),
            Self::Stroke => matches!(self, Self::Terrain | Self::Scatter),
            _ => child.has_parent() && self == Self::Terrain,
        }
    }

    /// Whether a node can have it as its parent.
    pub fn holds_nodes(self) -> bool {
        matches!(self, Self::Node | Self::Prefab | Self::Scene)
    }
}

impl FromStr for Kind {
    type Err = ParseError;

    fn from_str(name: &str) -> Result<Self, ParseError> {
        Self::from_name(name).ok_or_else(|| ParseError::new(name, "a kind that `setdress schema` lists"))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
