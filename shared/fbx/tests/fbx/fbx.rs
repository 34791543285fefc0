//! What Maya and 3ds Max write and Blender does not, in ASCII files.

use glam::Vec3;
use setdress_import::{Imported, Problem, no_files};
use setdress_model::{Kind, field};

use crate::pose::{animated, at_rest, bounds, corners, volume};
use crate::tools::{assert_valid_as_gltf, find, parse, png, warnings, with_files};

/// A tetrahedron with edges of 100 along the axes, as object 1.
const SHAPE: &str = r#"Geometry: 1, "Geometry::", "Mesh" {
    Vertices: *12 { a: 0,0,0, 100,0,0, 0,100,0, 0,0,100 }
    PolygonVertexIndex: *12 { a: 0,2,-2, 0,1,-4, 0,3,-3, 1,2,-4 }
}
"#;

/// Each is a name and numbers. `U` before a name marks the user's own.
fn properties(list: &[(&str, &str)]) -> String {
    let line = |(name, value): &(&str, &str)| {
        let (name, flags) = name.strip_prefix("U ").map_or((*name, "A"), |name| (name, "A+U"));
        let kind = if value.contains(',') { "Vector3D" } else { "Number" };
        format!("P: \"{name}\", \"{kind}\", \"\", \"{flags}\", {value}\n")
    };
    format!("Properties70: {{\n{}}}\n", list.iter().map(line).collect::<String>())
}

fn object(class: &str, id: u32, name: &str, kind: &str, content: &str) -> String {
    format!("{class}: {id}, \"{class}::{name}\", \"{kind}\" {{\n{content}\n}}\n")
}

fn node(id: u32, name: &str, list: &[(&str, &str)]) -> String {
    object("Model", id, name, "Mesh", &properties(list))
}

/// A link is a child and its parent, and perhaps the parent's property. The root is 0.
fn text(settings: &[(&str, &str)], objects: &[String], links: &[&str]) -> String {
    let link = |link: &&str| format!("C: \"{}\",{link}\n", if link.contains('"') { "OP" } else { "OO" });
    let axes = [("UpAxis", "1"), ("FrontAxis", "2"), ("CoordAxis", "0"), ("UnitScaleFactor", "1")];
    let unset = axes.into_iter().filter(|(name, _)| settings.iter().all(|it| it.0 != *name));
    format!(
        "; FBX 7.4.0 project file\nFBXHeaderExtension: {{\nFBXVersion: 7400\n}}\nGlobalSettings: {{\n{}}}\n\
         Objects: {{\n{SHAPE}{}}}\nConnections: {{\n{}}}\n",
        properties(&Vec::from_iter(unset.chain(settings.iter().copied()))),
        objects.concat(),
        links.iter().map(link).collect::<String>(),
    )
}

fn scene(objects: &[String], links: &[&str]) -> Imported {
    with_files("scene.fbx", &text(&[], objects, links), &[])
}

#[track_caller]
fn assert_fills(corners: &[crate::pose::Corner], expected: [[f32; 3]; 2]) {
    let found = bounds(corners);
    assert!(found.iter().zip(expected).all(|(a, b)| a.abs_diff_eq(b.into(), 1e-4)), "{found:?}");
    assert!(volume(corners) > 0.0, "it is inside out");
}

#[test]
fn units_and_axes_become_metres_with_y_up() {
    let read = |settings| {
        with_files(
            "a.fbx",
            &text(settings, &[node(2, "Rock", &[("Lcl Translation", "0,0,100")])], &["1,2", "2,0"]),
            &[],
        )
    };
    let centimetres = read(&[]);
    assert_fills(&at_rest(&centimetres), [[0.0, 0.0, 1.0], [1.0, 1.0, 2.0]]);
    assert!(!find(&centimetres, Kind::Node, "Rock").1.has(&field::SCALE));
    let inches_z_up =
        [("UpAxis", "2"), ("FrontAxis", "1"), ("FrontAxisSign", "-1"), ("UnitScaleFactor", "2.54")];
    assert_fills(&at_rest(&read(&inches_z_up)), [[0.0, 2.54, -2.54], [2.54, 5.08, 0.0]]);
    let left_handed = [("CoordAxisSign", "-1")];
    assert_fills(&at_rest(&read(&left_handed)), [[-1.0, 0.0, 1.0], [0.0, 1.0, 2.0]]);
}

#[test]
fn a_node_stands_at_its_pivot() {
    let hinge = [("RotationPivot", "100,0,0"), ("ScalingPivot", "100,0,0"), ("Lcl Rotation", "0,0,90")];
    let file = scene(&[node(2, "Door", &hinge)], &["1,2", "2,0"]);
    assert_fills(&at_rest(&file), [[0.0, -1.0, 0.0], [1.0, 0.0, 1.0]]);
    assert_eq!(find(&file, Kind::Node, "Door").1.vector(&field::TRANSLATION), [1.0, 0.0, 0.0]);
}

#[test]
fn a_geometric_transform_moves_and_mirrors_only_its_own_instance() {
    let moved = [("GeometricTranslation", "500,0,0"), ("GeometricScaling", "-1,1,1")];
    let alike = scene(&[node(2, "Moved", &moved), node(3, "Twin", &moved)], &["1,2", "1,3", "2,0", "3,0"]);
    assert_fills(&at_rest(&alike), [[4.0, 0.0, 0.0], [5.0, 1.0, 1.0]]);
    assert_eq!([Kind::Node, Kind::Mesh].map(|kind| alike.level.of_kind(kind).len()), [2, 1]);
    let file = scene(&[node(2, "Moved", &moved), node(3, "Child", &[])], &["1,2", "1,3", "2,0", "3,2"]);
    assert_fills(&at_rest(&file), [[0.0; 3], [5.0, 1.0, 1.0]]);
    assert_eq!(file.level.of_kind(Kind::Mesh).len(), 1);
}

#[test]
fn each_inherit_mode_scales_a_child_in_its_own_way() {
    for (mode, max) in [("0", [2.0, 2.0, 1.0]), ("1", [2.0, 1.0, 1.0]), ("2", [2.0, 1.0, 1.0])] {
        let child = [("InheritType", mode), ("Lcl Translation", "100,0,0"), ("Lcl Rotation", "0,0,90")];
        let nodes = [node(2, "Parent", &[("Lcl Scaling", "2,1,1")]), node(3, "Child", &child)];
        let min = [if mode == "1" { 0.0 } else { 1.0 }, 0.0, 0.0];
        assert_fills(&at_rest(&scene(&nodes, &["1,3", "2,0", "3,2"])), [min, max]);
    }
}

#[test]
fn hidden_nodes_user_properties_and_levels_of_detail_are_read() {
    let nodes = [
        node(2, "Secret", &[("Visibility", "0"), ("U health", "2.5"), ("U MaxHandle", "7")]),
        node(3, "Tree", &[]),
        object("NodeAttribute", 4, "", "LodGroup", ""),
        node(5, "Near", &[]),
        node(6, "Far", &[]),
    ];
    let file = scene(&nodes, &["2,0", "3,0", "4,3", "5,3", "6,3", "1,5", "1,6"]);
    let node = |name| find(&file, Kind::Node, name).1;
    assert_eq!(["Secret", "Near", "Far"].map(|name| node(name).flag(&field::VISIBLE)), [false, true, false]);
    assert_eq!(node("Secret").json(&field::EXTRAS).unwrap(), r#"{"health":2.5}"#);
}

#[test]
fn a_collision_hull_collides_and_is_not_drawn() {
    let file = scene(&[node(2, "Rock", &[]), node(3, "UCX_Rock_01", &[])], &["1,2", "1,3", "2,0", "3,0"]);
    let hull = find(&file, Kind::Node, "UCX_Rock_01").1;
    assert_eq!((hull.text(&field::COLLIDER), hull.has(&field::COLLIDER_MESH)), (Some("convex"), true));
    assert_eq!(at_rest(&file).len(), 4 * 3);
    assert_valid_as_gltf([&file]);
}

#[test]
fn ids_do_not_follow_the_files_own() {
    let saved = |a: u32, b: u32| {
        let links = [format!("1,{a}"), format!("1,{b}"), format!("{a},0"), format!("{b},{a}")];
        scene(&[node(a, "Wall", &[]), node(b, "Lamp", &[])], &links.each_ref().map(String::as_str)).level
    };
    assert_eq!(saved(20, 30), saved(9_000, 70));
}

#[test]
fn phong_and_lambert_become_non_metals() {
    let material = |id, name, model: &str, list: &[(&str, &str)]| {
        object("Material", id, name, "", &format!("ShadingModel: \"{model}\"\n{}", properties(list)))
    };
    let glass =
        [("DiffuseColor", "0,1,1"), ("TransparentColor", "0.75,0.75,0.75"), ("TransparencyFactor", "1")];
    let objects = [
        node(2, "Window", &[("GeometricTranslation", "1,0,0")]),
        node(3, "Floor", &[("GeometricTranslation", "1,0,0")]),
        material(4, "Glass", "phong", &[&glass[..], &[("ShininessExponent", "25")]].concat()),
        material(
            5,
            "Clay",
            "lambert",
            &[("DiffuseColor", "1,1,0"), ("DiffuseFactor", "0.5"), ("TransparencyFactor", "1")],
        ),
    ];
    let file = scene(&objects, &["1,2", "1,3", "2,0", "3,0", "4,2", "5,3"]);
    let look = |name| {
        let material = find(&file, Kind::Material, name).1;
        (
            material.vector(&field::BASE_COLOR),
            material.float(&field::ROUGHNESS),
            material.float(&field::METALLIC),
        )
    };
    assert_eq!(
        [look("Glass"), look("Clay")],
        [([0.0, 1.0, 1.0, 0.25], 0.5, 0.0), ([0.5, 0.5, 0.0, 1.0], 1.0, 0.0)]
    );
    // The instances have a mesh each for their materials, and one geometry.
    assert_eq!((file.level.of_kind(Kind::Mesh).len(), file.blobs.len()), (2, 1));
}

/// A mesh with one material, whose `linked` property has an image. With an `api`, it is one of Maya's, which binds
/// its shader's names to those of its properties. Otherwise it is a Physical Material of 3ds Max.
fn pbr_scene(api: Option<&str>, list: &[(&str, &str)], linked: &str) -> Imported {
    let prefix = if api.is_some() { "Maya|" } else { "3dsMax|Parameters|" };
    let names: Vec<_> = list.iter().map(|(name, _)| format!("{prefix}{name}")).collect();
    let mut values: Vec<_> =
        names.iter().zip(list).map(|(name, (_, value))| (name.as_str(), *value)).collect();
    let mut objects = vec![node(2, "Lamp", &[]), object("Texture", 4, "", "", "FileName: \"a.png\"")];
    let link = format!("4,3,\"{prefix}{linked}\"");
    let mut links = vec!["1,2", "2,0", "3,2", link.as_str()];
    if let Some(api) = api {
        let entry = |name: &str| {
            format!("Entry: \"Maya|{name}\", \"FbxPropertyEntry\", \"{name}\", \"FbxSemanticEntry\"\n")
        };
        let entries: String = list.iter().map(|(name, _)| *name).chain([linked]).map(entry).collect();
        let api = format!("Properties70: {{\nP: \"RenderAPI\", \"KString\", \"\", \"\", \"{api}\"\n}}");
        objects
            .extend([object("Implementation", 5, "", "", &api), object("BindingTable", 6, "", "", &entries)]);
        links.extend(["3,5", "6,5"]);
    } else {
        values.extend([("3dsMax|ClassIDa", "1030429932"), ("3dsMax|ClassIDb", "-559038463")]);
    }
    objects.push(object(
        "Material",
        3,
        "Brass",
        "",
        &format!("ShadingModel: \"unknown\"\n{}", properties(&values)),
    ));
    with_files("a.fbx", &text(&[], &objects, &links), &[("a.png", &png(&[[255; 4]]))])
}

#[test]
fn the_pbr_materials_of_maya_and_3ds_max_keep_their_values_and_the_maps_that_are_switched_on() {
    let stingray = |uses_map| {
        let glow = [("emissive", "0,0.5,0"), ("emissive_intensity", "1"), ("use_color_map", uses_map)];
        let list =
            [[("base_color", "0.5,0.25,0"), ("roughness", "0.25"), ("metallic", "0.75")], glow].concat();
        pbr_scene(Some("SFX_PBS_SHADER"), &list, "TEX_color_map")
    };
    let arnold = |linked| {
        let base =
            [("base", "0.5"), ("baseColor", "1,0.5,0"), ("specularRoughness", "0.25"), ("metalness", "0.75")];
        let rest = [("emission", "0.5"), ("emissionColor", "0,1,0"), ("opacity", "1,1,1"), ("coat", "0")];
        pbr_scene(Some("ARNOLD_SHADER_ID"), &[base, rest].concat(), linked)
    };
    let physical = |uses_map| {
        let base = [
            ("base_weight", "0.5"),
            ("base_color", "1,0.5,0"),
            ("roughness", "0.75"),
            ("roughness_inv", "1"),
        ];
        let rest = [
            ("metalness", "0.75"),
            ("emission", "0.5"),
            ("emit_color", "0,1,0"),
            ("base_color_map_on", uses_map),
        ];
        pbr_scene(None, &[base, rest].concat(), "base_color_map")
    };
    let files = [
        [stingray("0"), stingray("1")],
        [arnold("sheen"), arnold("baseColor")],
        [physical("0"), physical("1")],
    ];
    for (number, pair) in files.iter().enumerate() {
        for (file, color) in pair.iter().zip([[0.5, 0.25, 0.0, 1.0], [1.0; 4]]) {
            let material = find(file, Kind::Material, "Brass").1;
            assert_eq!(material.vector(&field::BASE_COLOR), color, "{number}");
            assert_eq!(material.has(&field::BASE_COLOR_TEXTURE), color == [1.0; 4], "{number}");
            assert_eq!(
                [field::ROUGHNESS, field::METALLIC].map(|it| material.float(&it)),
                [0.25, 0.75],
                "{number}"
            );
            assert_eq!(material.vector(&field::EMISSIVE), [0.0, 0.5, 0.0], "{number}");
        }
    }
}

#[test]
fn a_texture_follows_its_uv_sets_name_on_each_mesh() {
    let mesh = |id, names: [&str; 2]| {
        let set = |(index, name)| {
            format!(
                "LayerElementUV: {index} {{\nName: \"{name}\"\nMappingInformationType: \"ByVertice\"\n\
                 ReferenceInformationType: \"Direct\"\nUV: *6 {{ a: 0,0,1,0,0,1 }}\n}}\n"
            )
        };
        let sets: String = names.into_iter().enumerate().map(set).collect();
        let triangle = "Vertices: *9 { a: 0,0,0,1,0,0,0,1,0 }\nPolygonVertexIndex: *3 { a: 0,1,-3 }\n";
        object("Geometry", id, "", "Mesh", &format!("{triangle}{sets}"))
    };
    let texture = "FileName: \"a.png\"\nProperties70: {\nP: \"UVSet\", \"KString\", \"\", \"\", \"map1\"\n}";
    let objects = [
        node(2, "Wall", &[]),
        node(3, "Floor", &[]),
        mesh(4, ["map1", "lightmap"]),
        mesh(5, ["lightmap", "map1"]),
        object("Material", 6, "Stone", "", "ShadingModel: \"lambert\""),
        object("Texture", 7, "", "", texture),
    ];
    let links = ["2,0", "3,0", "4,2", "5,3", "6,2", "6,3", "7,6,\"DiffuseColor\""];
    let file = with_files("a.fbx", &text(&[], &objects, &links), &[("a.png", &png(&[[255; 4]]))]);
    let set = |name| {
        let material = file.level.slot_material(find(&file, Kind::Node, name).1, 0).0.unwrap();
        file.level.own(material, &field::BASE_COLOR_UV).and_then(|uv| uv.get("set")?.as_int())
    };
    assert_eq!([set("Wall"), set("Floor")], [None, Some(1)]);
}

#[test]
fn a_blend_shape_moves_positions_and_normals() {
    let shape = "Indexes: *1 { a: 2 }\nVertices: *3 { a: 0,200,0 }\nNormals: *3 { a: 0.5,0,0 }";
    let objects = [
        node(2, "Face", &[]),
        object("Deformer", 3, "", "BlendShape", ""),
        object("Deformer", 4, "Smile", "BlendShapeChannel", &properties(&[("DeformPercent", "50")])),
        object("Geometry", 5, "Smile", "Shape", shape),
    ];
    let file = scene(&objects, &["1,2", "2,0", "3,1", "4,3", "5,4"]);
    assert_fills(&at_rest(&file), [[0.0; 3], [1.0, 2.0, 1.0]]);
    let geometry = setdress_geometry::Geometry::decode(file.blobs.values().next().unwrap()).unwrap();
    assert!(geometry.targets[0]["NORMAL"].elements([0.0; 3]).contains(&[0.5, 0.0, 0.0]));
}

#[test]
fn a_take_that_only_holds_the_pose_is_kept() {
    let file = with_files("tent.fbx", &skinned().replace("a: 0,200", "a: 0,0"), &[]);
    assert!(find(&file, Kind::Animation, "Raise").1.has(&field::CHANNELS));
}

fn skinned() -> String {
    let identity = "*16 { a: 1,0,0,0, 0,1,0,0, 0,0,1,0, 0,0,0,1 }";
    let cluster = format!(
        "Indexes: *1 {{ a: 2 }}\nWeights: *1 {{ a: 0.5 }}\nTransform: {identity}\nTransformLink: {identity}"
    );
    let keys = "KeyTime: *2 { a: 46186158000,92372316000 }\nKeyValueFloat: *2 { a: 0,200 }\n\
        KeyAttrFlags: *1 { a: 4 }\nKeyAttrDataFloat: *4 { a: 0,0,0,0 }\nKeyAttrRefCount: *1 { a: 2 }";
    let objects = [
        node(2, "Tent", &[]),
        node(3, "Pole", &[]),
        object("Deformer", 4, "", "Skin", ""),
        object("Deformer", 5, "", "Cluster", &cluster),
        object(
            "AnimationStack",
            6,
            "Raise",
            "",
            &properties(&[("LocalStart", "46186158000"), ("LocalStop", "92372316000")]),
        ),
        object("AnimationLayer", 7, "", "", ""),
        object("AnimationCurveNode", 8, "T", "", &properties(&[("d|X", "0"), ("d|Y", "0"), ("d|Z", "0")])),
        object("AnimationCurve", 9, "", "", keys),
    ];
    let links =
        ["1,2", "2,0", "3,0", "4,1", "5,4", "3,5", "7,6", "8,7", "8,3,\"Lcl Translation\"", "9,8,\"d|Y\""];
    text(&[], &objects, &links)
}

#[test]
fn a_bone_moves_only_its_vertices_from_the_start_of_the_take() {
    let file = with_files("tent.fbx", &skinned(), &[]);
    for (time, height) in [(0.0, 1.0), (0.5, 2.0), (1.0, 3.0)] {
        assert_fills(&corners(&file, &animated(&file, time)), [[0.0; 3], [1.0, height, 1.0]]);
    }
    assert_eq!(warnings(&file), "");
    assert_valid_as_gltf([&file]);
}

#[test]
fn a_node_in_map_coordinates_goes_below_an_origin() {
    let file = scene(&[node(2, "Mast", &[("Lcl Translation", "51200010,0,-544800020")])], &["1,2", "2,0"]);
    let mast = find(&file, Kind::Node, "Mast").1;
    assert_eq!(mast.id(&field::PARENT), Some(find(&file, Kind::Node, "Origin 512000 0 -5448000").0));
    assert!(Vec3::from(mast.vector(&field::TRANSLATION)).abs_diff_eq(Vec3::new(0.1, 0.0, -0.2), 1e-6));
}

#[test]
fn a_broken_file_is_refused_with_the_cause() {
    let refusal = |bytes: &[u8]| parse("a.fbx", bytes, &no_files).unwrap_err().to_string();
    let whole = skinned();
    assert!(refusal(b"").contains("empty"));
    assert!(refusal(b"Dear diary,\n").contains("not an FBX file"));
    assert!(refusal(b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n").contains("LFS"));
    assert!(refusal(b"Kaydara FBX Binary  \0\x1a\0\xe8\x1c\0\0\xff").contains("cut off"));
    for end in ["Deformer", "Connections", "C: \"OP\""] {
        assert!(refusal(&whole.as_bytes()[..whole.find(end).unwrap()]).contains("cut off"), "before {end}");
    }
}

#[test]
fn a_small_file_that_asks_for_gigabytes_is_refused() {
    let record = |name: &str, values: u32, data: &[u8], end: u32| {
        let words = [end, values, data.len() as u32].map(u32::to_le_bytes).concat();
        [&words[..], &[name.len() as u8], name.as_bytes(), data].concat()
    };
    // An array of 400 million doubles, which says that it is compressed.
    let array = [&b"d"[..], &[400_000_002_u32, 1, 8].map(u32::to_le_bytes).concat(), &[0; 8]].concat();
    let records =
        [record("Objects", 0, &[], 102), record("Geometry", 0, &[], 102), record("Vertices", 1, &array, 102)];
    let file = [&b"Kaydara FBX Binary  \0\x1a\0\xe8\x1c\0\0"[..], &records.concat(), &[0; 64]].concat();
    let error = parse("a.fbx", &file, &no_files).unwrap_err();
    assert!(
        matches!(error.problem, Problem::TooLarge(_)) && error.to_string().contains("256 MiB"),
        "{error}"
    );
}

#[test]
fn a_damaged_file_is_refused_or_gives_a_valid_level() {
    let (whole, mut random, mut outcomes) = (skinned().into_bytes(), fastrand::Rng::with_seed(1), [0; 2]);
    for _ in 0..2_000 {
        let mut file = whole.clone();
        for _ in 0..3 {
            file[random.usize(..whole.len())] = *random.choice(b"0123456789-,e{}\" ").unwrap();
        }
        outcomes[usize::from(parse("a.fbx", &file, &no_files).is_ok())] += 1;
    }
    assert!(outcomes.iter().all(|count| *count > 100), "{outcomes:?}");
}
