//! Every field. Names and numbers are shared by all kinds, and never change or come back.

use std::f32::consts::{FRAC_PI_2, FRAC_PI_4, PI, TAU};

use super::{Condition, FieldSpec, Kind, Type, world::MAX_SAMPLES};
use crate::{Field, Value};

/// The longest side of a shape or a collider, in metres.
const MAX_LENGTH: f32 = 100_000.0;

macro_rules! fields {
    ($(#[doc = $about:literal] $number:literal $constant:ident $name:literal: $ty:expr $(, $option:ident $value:expr)*;)*) => {
        $(#[doc = $about] pub const $constant: Field = Field::numbered($number);)*

        pub(super) fn declare() -> Vec<FieldSpec> {
            vec![$(FieldSpec::new($number, $name, $about, $ty)$(.$option($value))*),*]
        }
    };
}

/// Which UV set a material samples a texture with, and how it is transformed.
fn uv() -> Type {
    Type::members([
        ("set", Type::Integer { min: 0, max: 7 }),
        ("offset", Type::Vector(2)),
        ("rotation", Type::NUMBER),
        ("scale", Type::Vector(2)),
    ])
}

fn uv_details() -> Value {
    let default = |value: Value| Value::map([("default", value)]);
    Value::map([
        ("set", default(0.into())),
        ("offset", default([0, 0].into())),
        ("rotation", Value::map([("default", Value::Int(0)), ("unit", "radians".into())])),
        ("scale", default([1, 1].into())),
    ])
}

fn is(field: Field, values: &'static [&'static str]) -> Condition {
    Condition { field, values }
}

fn is_set(field: Field) -> Condition {
    is(field, &[])
}

fn budget() -> Type {
    let names = ["draw_calls", "triangles", "variants", "texture_bytes", "patch_bytes"];
    Type::members(names.map(|name| (name, count())))
}

fn channel() -> Type {
    Type::members([("curve", count()), ("node", Type::reference(Kind::Node)), ("property", Type::Text)])
}

fn graph() -> Type {
    Type::members([
        ("extension", Type::Json),
        ("links", Type::map(Type::Reference(Vec::new()))),
        ("blobs", Type::map(Type::Blob)),
    ])
}

fn count() -> Type {
    Type::Integer { min: 0, max: i64::MAX }
}

fn link() -> Type {
    Type::members([
        ("level", Type::Text),
        ("revision", count()),
        ("through", Type::Text),
        ("version", count()),
    ])
}

fn library() -> Type {
    Type::members([("name", Type::Text), ("revision", count()), ("all", Type::Boolean)])
}

fn texture() -> Type {
    Type::reference(Kind::Texture)
}

fn wrap() -> Type {
    Type::one_of(&["repeat", "clamp_to_edge", "mirrored_repeat"])
}

fn between(min: f32, max: f32) -> Type {
    Type::Number { min, max }
}

fn samples() -> Type {
    Type::Integer { min: 2, max: MAX_SAMPLES }
}

fn density() -> Type {
    between(0.000_01, 100.0)
}

fn gap() -> Type {
    between(0.0, 1000.0)
}

fn seed() -> Type {
    Type::Integer { min: 0, max: u32::MAX.into() }
}

fn exception() -> Type {
    Type::members([
        ("removed", Type::Boolean),
        ("offset", Type::Vector(3)),
        ("after", Type::Order),
        ("turn", Type::NUMBER),
        ("resize", between(0.001, 1000.0)),
        ("source", Type::Reference(vec![Kind::Mesh, Kind::Prefab])),
        ("layout", Type::members([("density", density()), ("gap", gap()), ("seed", seed())])),
    ])
}

fields! {
    /// What the object is. It is written once.
    1 KIND "kind": Type::Enum(Kind::ALL.iter().map(|kind| kind.name().into()).collect()), hint "hidden";
    /// A deleted object keeps its other fields, so that unsetting this brings it back whole.
    2 DELETED "deleted": Type::Boolean, default false, hint "hidden";
    /// A name for people. It need not be unique.
    3 NAME "name": Type::Text, default "";
    /// A studio's own data, kept exactly.
    4 EXTRAS "extras": Type::map(Type::Json), hint "advanced";
    /// What a glTF file held that Setdress does not interpret, kept for export.
    5 GLTF "gltf": Type::Json, hint "hidden";
    /// The objects that `gltf` refers to, by JSON pointer into it.
    28 GLTF_LINKS "gltf_links": Type::map(Type::Reference(Vec::new())), hint "hidden", weak true;
    /// The data that `gltf` refers to, by JSON pointer into it.
    29 GLTF_BLOBS "gltf_blobs": Type::map(Type::Blob), hint "hidden";

    /// What this is in. A node with none is a root of the level.
    10 PARENT "parent": Type::Reference(vec![Kind::Node, Kind::Prefab, Kind::Scene, Kind::Terrain, Kind::Scatter]),
        hint "hidden", weak true;
    /// Siblings sort by this, then by id.
    11 ORDER "order": Type::Order, default "a0", hint "hidden";
    /// The position, in the parent's space.
    12 TRANSLATION "translation": Type::Vector(3), default [0, 0, 0], unit "metres";
    /// The rotation, in the parent's space.
    13 ROTATION "rotation": Type::Rotation, default [0, 0, 0, 1];
    /// The scale along each axis. A negative one mirrors.
    14 SCALE "scale": Type::Vector(3), default [1, 1, 1];
    /// The mesh drawn here.
    15 MESH "mesh": Type::reference(Kind::Mesh);
    /// The light that shines from here, along -Z.
    16 LIGHT "light": Type::reference(Kind::Light);
    /// The camera that looks from here, along -Z.
    17 CAMERA "camera": Type::reference(Kind::Camera);
    /// Whether this node and all below it are drawn.
    18 VISIBLE "visible": Type::Boolean, default true;
    /// Whether cooking leaves out this node and all below it.
    19 EDITOR_ONLY "editor_only": Type::Boolean, default false;
    /// The material in each slot, by slot number. A node's slots override its mesh's.
    20 MATERIALS "materials": Type::map(Type::reference(Kind::Material));
    /// Material fields overridden for this node: `roughness` in every slot, `2.roughness` in one.
    21 PARAMETERS "parameters": Type::map(Type::Json), hint "advanced";
    /// Values of the level's own component types, by type and property.
    22 COMPONENTS "components": Type::map(Type::Json);
    /// Makes this node an instance: the prefab's nodes appear below it.
    23 PREFAB "prefab": Type::reference(Kind::Prefab);
    /// The instance that this override belongs to.
    24 INSTANCE "instance": Type::reference(Kind::Node), hint "hidden", weak true;
    /// The overridden node, after the nested instances that lead to it.
    25 PART "part": Type::list(Type::reference(Kind::Node)), hint "hidden", weak true;
    /// The skin that poses this node's mesh.
    26 SKIN "skin": Type::reference(Kind::Skin), hint "advanced";
    /// The weight of each morph target. A node's override its mesh's.
    27 WEIGHTS "weights": Type::list(Type::NUMBER), hint "advanced";

    /// The geometry of each slot.
    30 GEOMETRY "geometry": Type::list(Type::Blob), hint "hidden";
    /// Who makes this from a source that only they have, such as modifiers in Blender. An `update` of `geometry` is then held, unless it sets this too.
    241 GENERATED_BY "generated_by": Type::Text, hint "hidden";

    /// The material whose values stand in for unset ones.
    40 BASE "base": Type::reference(Kind::Material);
    /// The surface colour and opacity.
    41 BASE_COLOR "base_color": Type::Color(4), default [1, 1, 1, 1];
    /// How much of a metal the surface is.
    42 METALLIC "metallic": Type::FRACTION, default 1, hint "slider";
    /// How blurred reflections are.
    43 ROUGHNESS "roughness": Type::FRACTION, default 1, hint "slider";
    /// The colour that the surface gives off.
    44 EMISSIVE "emissive": Type::Color(3), default [0, 0, 0];
    /// Multiplies `emissive`.
    45 EMISSIVE_STRENGTH "emissive_strength": Type::NOT_NEGATIVE, default 1;
    /// What opacity means.
    46 ALPHA_MODE "alpha_mode": Type::one_of(&["opaque", "mask", "blend"]), default "opaque";
    /// The least opacity that `mask` draws.
    47 ALPHA_CUTOFF "alpha_cutoff": Type::NOT_NEGATIVE, default 0.5, hint "advanced",
        when is(ALPHA_MODE, &["mask"]);
    /// Whether back faces are drawn.
    48 DOUBLE_SIDED "double_sided": Type::Boolean, default false;
    /// Whether the base colour is shown as it is, with no lighting.
    49 UNLIT "unlit": Type::Boolean, default false, hint "advanced";
    /// The strength of `normal_texture`.
    50 NORMAL_SCALE "normal_scale": Type::NUMBER, default 1, hint "advanced";
    /// The strength of `occlusion_texture`.
    51 OCCLUSION_STRENGTH "occlusion_strength": Type::FRACTION, default 1, hint "advanced";
    /// Multiplies `base_color`.
    52 BASE_COLOR_TEXTURE "base_color_texture": texture();
    /// Multiplies `roughness` by green and `metallic` by blue.
    53 METALLIC_ROUGHNESS_TEXTURE "metallic_roughness_texture": texture();
    /// Tangent-space normals.
    54 NORMAL_TEXTURE "normal_texture": texture();
    /// Ambient occlusion, in red.
    55 OCCLUSION_TEXTURE "occlusion_texture": texture();
    /// Multiplies `emissive`.
    56 EMISSIVE_TEXTURE "emissive_texture": texture();
    /// The UV set and transform of `base_color_texture`.
    57 BASE_COLOR_UV "base_color_uv": uv(), members uv_details(), hint "advanced";
    /// The UV set and transform of `metallic_roughness_texture`.
    58 METALLIC_ROUGHNESS_UV "metallic_roughness_uv": uv(), members uv_details(), hint "advanced";
    /// The UV set and transform of `normal_texture`.
    59 NORMAL_UV "normal_uv": uv(), members uv_details(), hint "advanced";
    /// The UV set and transform of `occlusion_texture`.
    60 OCCLUSION_UV "occlusion_uv": uv(), members uv_details(), hint "advanced";
    /// The UV set and transform of `emissive_texture`.
    61 EMISSIVE_UV "emissive_uv": uv(), members uv_details(), hint "advanced";
    /// The distance between grid lines, which are drawn over the base colour in world space. With 0 there are none.
    62 GRID "grid": between(0.0, 10_000.0), default 0, unit "metres";

    /// The image file: PNG, JPEG, WebP, KTX2, EXR or HDR.
    70 IMAGE "image": Type::Blob;
    /// What lies past the left and right edges.
    71 WRAP_U "wrap_u": wrap(), default "repeat";
    /// What lies past the top and bottom edges.
    72 WRAP_V "wrap_v": wrap(), default "repeat";
    /// The filter for close views.
    73 MAG_FILTER "mag_filter": Type::one_of(&["nearest", "linear"]), default "linear";
    /// The filter for far views.
    74 MIN_FILTER "min_filter": Type::one_of(&["nearest", "linear", "nearest_mipmap_nearest",
        "linear_mipmap_nearest", "nearest_mipmap_linear", "linear_mipmap_linear"]),
        default "linear_mipmap_linear", hint "advanced";

    /// How the light spreads.
    80 LIGHT_TYPE "light_type": Type::one_of(&["directional", "point", "spot"]), default "point";
    /// The light's colour.
    81 COLOR "color": Type::Color(3), default [1, 1, 1];
    /// The light's brightness.
    82 INTENSITY "intensity": Type::NOT_NEGATIVE, default 1, unit "lux if directional, else candela";
    /// Where the light ends. Unset, it has no end.
    83 RANGE "range": Type::NOT_NEGATIVE, unit "metres", when is(LIGHT_TYPE, &["point", "spot"]);
    /// The angle from a spot light's axis at which it starts to fade.
    84 INNER_CONE "inner_cone": Type::Number { min: 0.0, max: FRAC_PI_2 }, default 0, unit "radians",
        when is(LIGHT_TYPE, &["spot"]);
    /// The angle from a spot light's axis at which it ends.
    85 OUTER_CONE "outer_cone": Type::Number { min: 0.0, max: FRAC_PI_2 }, default FRAC_PI_4, unit "radians",
        when is(LIGHT_TYPE, &["spot"]);
    /// Whether objects block the light.
    86 CASTS_SHADOWS "casts_shadows": Type::Boolean, default true;

    /// How the camera projects.
    90 PROJECTION "projection": Type::one_of(&["perspective", "orthographic"]), default "perspective";
    /// The vertical field of view of a perspective camera.
    91 FIELD_OF_VIEW "field_of_view": Type::Number { min: 0.0, max: PI }, default 0.8, unit "radians",
        when is(PROJECTION, &["perspective"]);
    /// Width over height. Unset, it is the picture's.
    92 ASPECT_RATIO "aspect_ratio": Type::NOT_NEGATIVE, hint "advanced", when is(PROJECTION, &["perspective"]);
    /// The distance to the near plane.
    93 NEAR "near": Type::NOT_NEGATIVE, default 0.1, unit "metres";
    /// The distance to the far plane. Unset, there is none.
    94 FAR "far": Type::NOT_NEGATIVE, unit "metres";
    /// Half the width and height of an orthographic view.
    95 HALF_SIZE "half_size": Type::Vector(2), default [1, 1], unit "metres", when is(PROJECTION, &["orthographic"]);

    /// The nodes that are the skin's bones.
    100 JOINTS "joints": Type::list(Type::reference(Kind::Node)), weak true;
    /// Each joint's inverse bind matrix.
    101 INVERSE_BIND_MATRICES "inverse_bind_matrices": Type::Blob, hint "hidden";
    /// The root of the joints.
    102 SKELETON "skeleton": Type::reference(Kind::Node), weak true;

    /// The keyframes.
    110 CURVES "curves": Type::Blob, hint "hidden";
    /// Which curve drives which property of which node.
    111 CHANNELS "channels": Type::list(channel()), hint "hidden", weak true;
    /// What each imported file held when it was last imported, for the next import to merge against.
    112 IMPORTS "imports": Type::map(Type::Blob), hint "hidden";
    /// The behaviour graph of each file that was added to the level. An export joins them.
    113 GLTF_GRAPHS "gltf_graphs": Type::map(graph()), hint "hidden", weak true;

    /// The component type whose properties this one also has.
    120 EXTENDS "extends": Type::reference(Kind::ComponentType);
    /// The declaration of each property, such as `{"type": "number", "min": 0, "default": 1}`.
    121 PROPERTIES "properties": Type::map(Type::Json);

    /// The shader's WESL.
    130 SOURCE "source": Type::Text, default "", hint "hidden";
    /// The WESL of each module that the shader imports, by path: `lib/noise`.
    131 MODULES "modules": Type::map(Type::Text), hint "hidden";
    /// The last `source` and `modules` that compiled, which previews show while the shader is broken.
    132 LAST_GOOD "last_good": Type::members([("source", Type::Text), ("modules", Type::map(Type::Text))]),
        hint "hidden";
    /// The shader that draws the material. Unset, a built-in one does.
    133 SHADER "shader": Type::reference(Kind::Shader);
    /// The shader's own properties, each a number or a list of two to four.
    134 VALUES "values": Type::map(Type::Json);
    /// The shader's own textures.
    135 TEXTURES "textures": Type::map(texture());
    /// Which of the shader's keywords are on.
    136 KEYWORDS "keywords": Type::map(Type::Boolean);
    /// Shader variants to ship for use at run time although no material has them, such as `water+FOAM`.
    137 VARIANTS "variants": Type::list(Type::Text), hint "advanced";

    /// The colour of the light that comes from above, and of the backdrop.
    150 SKY_COLOR "sky_color": Type::Color(3), default [0.62, 0.72, 0.88];
    /// The colour of the light that comes from below.
    151 GROUND_COLOR "ground_color": Type::Color(3), default [0.36, 0.33, 0.3];
    /// How much light the sky and the ground give.
    152 AMBIENT_INTENSITY "ambient_intensity": Type::Number { min: 0.0, max: 1e6 }, default 0.7;
    /// What all light is multiplied by, before tone mapping.
    153 EXPOSURE "exposure": Type::Number { min: 0.0, max: 1e6 }, default 1;
    /// The most that the level may cost. `setdress cost` fails when one of these is passed.
    154 BUDGET "budget": budget();

    /// The terrain that lies here, centred on the node.
    160 TERRAIN "terrain": Type::reference(Kind::Terrain);
    /// The places at which the mesh is drawn. Only baking sets it.
    161 INSTANCES "instances": Type::Blob, hint "hidden";
    /// How many heights there are along X.
    162 COLUMNS "columns": samples(), default 257;
    /// How many heights there are along Z.
    163 ROWS "rows": samples(), default 257;
    /// The distance from one height to the next.
    164 SPACING "spacing": between(0.01, 100.0), default 1, unit "metres";
    /// A greyscale PNG of the heights before any stroke, stretched over the terrain. Unset, they are zero.
    165 HEIGHTMAP "heightmap": Type::Blob, hint "hidden";
    /// The heights that black and white stand for in `heightmap`.
    166 HEIGHT_RANGE "height_range": Type::Vector(2), default [0, 100], unit "metres";
    /// What the layer looks like.
    167 MATERIAL "material": Type::reference(Kind::Material);
    /// The distance after which the material's textures repeat.
    168 TILING "tiling": between(0.01, 100_000.0), default 4, unit "metres";

    /// What the stroke does. In a scatter it paints or erases.
    170 TOOL "tool": Type::one_of(&["raise", "lower", "smooth", "flatten", "paint", "erase"]), default "paint";
    /// Where the brush went. On a terrain only X and Z count.
    171 POINTS "points": Type::list(Type::Vector(3)), unit "metres", hint "hidden";
    /// Which way the surface faced at each point, for a scatter that is on no terrain. Unset, it faced up.
    172 NORMALS "normals": Type::list(Type::Vector(3)), hint "hidden";
    /// How far the brush reaches.
    173 RADIUS "radius": between(0.001, 10_000.0), default 5, unit "metres";
    /// How much of its effect the stroke has.
    174 STRENGTH "strength": Type::FRACTION, default 1, hint "slider";
    /// The share of the radius that has the full effect.
    175 HARDNESS "hardness": Type::FRACTION, default 0.3, hint "slider";
    /// How far to raise or lower, or 1 if unset. For `flatten` the height to reach, or the first point's.
    176 HEIGHT "height": between(-100_000.0, 100_000.0), unit "metres";
    /// The layer that a stroke or a road paints, or the only one that a scatter grows on.
    177 LAYER "layer": Type::reference(Kind::Layer);
    /// An image to stamp at each point, in place of the round brush. Its red times its alpha is the effect.
    178 BRUSH "brush": texture();
    /// How far `brush` is turned about Y.
    179 ANGLE "angle": Type::NUMBER, default 0, unit "radians";
    /// Decides all that is random. `add` picks one.
    180 SEED "seed": seed(), default 0, hint "advanced";

    /// The points that the road passes through, in the order of their keys.
    181 PATH "path": Type::map(Type::Vector(3)), unit "metres", hint "advanced";
    /// How wide the level part is.
    182 WIDTH "width": between(0.0, 1000.0), default 6, unit "metres";
    /// How far on each side its bank may reach.
    183 SHOULDER "shoulder": between(0.0, 1000.0), default 4, unit "metres";

    /// The meshes and prefabs to scatter, each as often as the next.
    184 SOURCES "sources": Type::list(Type::Reference(vec![Kind::Mesh, Kind::Prefab]));
    /// How many instances there are where it is fully painted.
    185 DENSITY "density": density(), default 0.1, unit "instances per square metre";
    /// The least distance between two instances.
    186 GAP "gap": gap(), default 0, unit "metres";
    /// The share of `density` that grows all over the terrain, before any stroke.
    187 COVERAGE "coverage": Type::FRACTION, default 0, hint "slider";
    /// The least random scale.
    188 MIN_SCALE "min_scale": between(0.001, 1000.0), default 1;
    /// The greatest random scale.
    189 MAX_SCALE "max_scale": between(0.001, 1000.0), default 1;
    /// The range of the random turn about an instance's own Y.
    190 SPIN "spin": between(0.0, TAU), default TAU, unit "radians";
    /// The greatest random lean.
    191 TILT "tilt": between(0.0, PI), default 0, unit "radians";
    /// How far instances lean with the surface: 0 is upright.
    192 ALIGNMENT "alignment": Type::FRACTION, default 0, hint "slider";
    /// Nothing grows where it is flatter.
    193 MIN_SLOPE "min_slope": between(0.0, PI), unit "radians";
    /// Nothing grows where it is steeper.
    194 MAX_SLOPE "max_slope": between(0.0, PI), unit "radians";
    /// Nothing grows below this.
    195 MIN_HEIGHT "min_height": Type::NUMBER, unit "metres";
    /// Nothing grows above this.
    196 MAX_HEIGHT "max_height": Type::NUMBER, unit "metres";
    /// Nothing grows where this layer is the strongest.
    197 AVOID_LAYER "avoid_layer": Type::reference(Kind::Layer);
    /// Nothing grows on a road, or nearer to its edge.
    198 MIN_ROAD_DISTANCE "min_road_distance": between(0.0, 1000.0), default 0, unit "metres";
    /// Nothing grows farther from the edge of a road.
    199 MAX_ROAD_DISTANCE "max_road_distance": between(0.0, 1000.0), unit "metres";
    /// The instances that were removed or moved by hand, by key.
    200 EXCEPTIONS "exceptions": Type::map(exception()), hint "hidden";
    /// Whether the instances block someone who walks the level.
    201 SOLID "solid": Type::Boolean, default true;
    /// The layers of terrain that the material blends. Only baking sets it.
    202 BLEND "blend": Type::list(Type::members([("material", Type::reference(Kind::Material)), ("tiling", Type::NUMBER)])),
        hint "hidden";
    /// How far instances are lifted off the surface. A negative one sinks them.
    203 HEIGHT_OFFSET "height_offset": between(-1000.0, 1000.0), default 0, unit "metres";

    /// A shape that is drawn in place of `mesh`. It stands on the origin, and ramps and stairs rise towards -Z.
    210 SHAPE "shape": Type::one_of(&["box", "ramp", "stairs", "cylinder", "plane"]);
    /// The shape's width, height and depth. A plane has no height.
    211 SIZE "size": Type::Size { min: 0.0, max: MAX_LENGTH }, default [1, 1, 1], unit "metres", when is_set(SHAPE);
    /// How many steps there are. Unset, each is about 0.2 m high.
    212 STEPS "steps": Type::Integer { min: 1, max: 256 }, when is(SHAPE, &["stairs"]);
    /// How many flat sides go round.
    213 SIDES "sides": Type::Integer { min: 3, max: 256 }, default 24, when is(SHAPE, &["cylinder"]);

    /// What things collide with here: a simple volume, a mesh's convex hull, or its triangles.
    220 COLLIDER "collider": Type::one_of(&["box", "sphere", "capsule", "convex", "mesh"]);
    /// The collider's width, height and depth.
    221 COLLIDER_SIZE "collider_size": Type::Size { min: 0.001, max: MAX_LENGTH }, default [1, 1, 1], unit "metres",
        when is(COLLIDER, &["box"]);
    /// The collider's radius.
    222 COLLIDER_RADIUS "collider_radius": between(0.001, MAX_LENGTH), default 0.5, unit "metres",
        when is(COLLIDER, &["sphere", "capsule"]);
    /// The capsule's length along Y, with both caps. It counts as at least twice the radius.
    223 COLLIDER_HEIGHT "collider_height": between(0.001, MAX_LENGTH), default 2, unit "metres",
        when is(COLLIDER, &["capsule"]);
    /// Where the collider's centre is, in the node's space.
    224 COLLIDER_OFFSET "collider_offset": Type::Vector(3), default [0, 0, 0], unit "metres",
        when is(COLLIDER, &["box", "sphere", "capsule"]);
    /// The mesh that the collider is made from. Unset, it is the node's own mesh or shape.
    225 COLLIDER_MESH "collider_mesh": Type::reference(Kind::Mesh), when is(COLLIDER, &["convex", "mesh"]);
    /// Whether the collider only notices what enters it, and blocks nothing.
    226 TRIGGER "trigger": Type::Boolean, default false, when is_set(COLLIDER);
    /// A place that the game needs: where a player starts, facing -Z, or any other point.
    230 MARKER "marker": Type::one_of(&["spawn", "point"]);

    /// Makes an asset a linked copy, which only an update changes. It is edited in `level`, and came `through` a library.
    231 LIBRARY "library": link(), hint "hidden";
    /// Its library has deleted it. It is still here only if something here was using it.
    232 ORPHANED "orphaned": Type::Boolean, default false, hint "hidden";
    /// The level and the revision that an asset was copied from, for the next copy to merge against.
    233 COPIED_FROM "copied_from": Type::members([("level", Type::Text), ("revision", count())]), hint "hidden";
    /// The levels that this one links assets of, by id, each as it was at the last update.
    234 LIBRARIES "libraries": Type::map(library()), hint "hidden";
    /// The library that an asset was linked from until it was made local. It stands in for that library's.
    235 UNLINKED_FROM "unlinked_from": Type::Text, hint "hidden";
    /// The folder that it is listed in, such as `Dungeon/Walls`.
    236 FOLDER "folder": Type::Text, default "", hint "advanced";
}
