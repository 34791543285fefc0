//! What goes in comes out.

use std::fs;

use draco_core::{
    DataType, EncoderBuffer, EncoderOptions, GeometryAttributeType, MeshEncoder, PointAttribute,
};
use serde_json::json;
use setdress_geometry::Geometry;
use setdress_gltf::{ExportOptions, export, import};
use setdress_import::{Imported, Loss, no_files};
use setdress_model::{Command, Home, Id, Kind, Value, field};

use crate::fake_server::FakeServer;
use crate::sample::{Sample, TRIANGLE, everything, json_of, named, yard};
use crate::tools::{compare, read, write};

fn load(sample: &Sample) -> Imported {
    import(&sample.bytes(), &no_files).unwrap()
}

fn only_geometry(imported: &Imported) -> Geometry {
    assert_eq!(imported.blobs.len(), 1);
    Geometry::decode(imported.blobs.values().next().unwrap()).unwrap()
}

#[test]
fn a_file_with_every_feature_comes_back_valid_and_the_same() {
    let folder = tempfile::tempdir().unwrap();
    let [original, binary, text] =
        ["in.gltf", "out.glb", "100% #1 ❤.gltf"].map(|name| folder.path().join(name));
    fs::write(&original, everything().bytes()).unwrap();
    let imported = read(&original);
    assert_eq!(imported.warnings, []);
    for path in [&binary, &text] {
        write(&imported.level, &imported.blobs, path);
        assert!(read(path).blobs == imported.blobs);
    }
    assert_eq!(read(&binary).level.diff(&read(&text).level), []);
    compare(&[["-".into(), original.clone()], [original.clone(), binary], [original, text]]);
}

#[test]
fn equal_input_gives_equal_ids_and_bytes() {
    let [first, second] = [(); 2].map(|()| load(&everything()));
    assert_eq!(first.level.to_json(1), second.level.to_json(1));
    let [first, second] = [first, second]
        .map(|it| export(&it.level, &it.blobs, &ExportOptions::default()).unwrap().file.to_vec().unwrap());
    assert!(first == second);
}

#[test]
fn ids_survive_an_export_and_an_insertion_elsewhere() {
    let mut server = FakeServer::new(load(&yard(1.0)), "yard");
    server.set(server.node("Spawn"), field::NAME, "Start");
    let again = import(&server.export(), &no_files).unwrap();
    assert_eq!(again.level.name(server.node("Start")), "Start");

    let mut longer = yard(1.0);
    let shed = longer.push("nodes", json!({"name": "Shed"}));
    longer.json["nodes"][0]["children"].as_array_mut().unwrap().insert(0, json!(shed));
    let [before, after] = [&yard(1.0), &longer].map(|file| load(file).level);
    assert!(before.ids_of_kind(Kind::Node).all(|id| after.name(id) == before.name(id)));
}

#[test]
fn extras_are_kept_to_the_digit() {
    let extras = [
        r#"{"":[],"a.b":{"c":null},"big":123456789012345678901234567890,"fine":0.1000000000000000055511}"#,
        "[1,2]",
        "\"text\"",
        "null",
    ];
    let nodes = extras.map(|extras| format!(r#"{{"extras":{extras}}}"#)).join(",");
    let imported =
        import(format!(r#"{{"asset":{{"version":"2.0"}},"nodes":[{nodes}]}}"#).as_bytes(), &no_files)
            .unwrap();
    let file =
        export(&imported.level, &imported.blobs, &ExportOptions::default()).unwrap().file.to_vec().unwrap();
    assert!(String::from_utf8_lossy(&file).contains(&nodes));
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let mut sample = Sample::new();
    sample.mesh("Wall", 1.0);
    let clean = load(&sample);
    sample.json["buffers"] = json!([{"uri": ".\\my data\\wall%20one.bin", "byteLength": 36.0}]);
    sample.json["meshes"][0]["extensions"] = json!(null);
    let text = format!("\u{feff}{:#}\n", sample.json).replace('\n', "\r\n");
    let resolver = |path: &str| {
        assert_eq!(path, "my data/wall one.bin");
        Ok(bytemuck::cast_slice(&TRIANGLE).to_vec())
    };
    assert_eq!(import(text.as_bytes(), &resolver).unwrap().level.diff(&clean.level), []);
}

#[test]
fn draco_and_meshopt_are_decoded() {
    let compressed = |name: &str, change: &dyn Fn(&mut Sample)| {
        let mut sample = Sample::new();
        sample.json["extensionsRequired"] = json!([name]);
        sample.json["accessors"] = json!([{"componentType": 5126, "type": "VEC3", "count": 3}]);
        sample.json["meshes"] = json!([{"primitives": [{"attributes": {"POSITION": 0}}]}]);
        change(&mut sample);
        let geometry = only_geometry(&load(&sample));
        let mut corners = geometry.triangles()[0].map(|vertex| geometry.positions()[vertex as usize]);
        let first = corners.iter().position(|corner| *corner == [0.0; 3]).unwrap();
        corners.rotate_left(first);
        assert_eq!(corners.as_flattened(), TRIANGLE, "{name}");
    };
    compressed("KHR_draco_mesh_compression", &|sample| {
        let (mut mesh, mut positions) = (draco_core::Mesh::new(), PointAttribute::new());
        positions.init(GeometryAttributeType::Position, 3, DataType::Float32, false, 3);
        positions.buffer_mut().update_f32s_le(0, &TRIANGLE);
        mesh.set_num_points(3);
        mesh.add_attribute(positions);
        mesh.add_face([0, 1, 2].map(draco_core::PointIndex));
        let (mut encoder, mut encoded) = (MeshEncoder::new(), EncoderBuffer::new());
        encoder.set_mesh(mesh);
        encoder.encode(&EncoderOptions::new(), &mut encoded).unwrap();
        let extension = json!({"bufferView": sample.view(encoded.data()), "attributes": {"POSITION": 0}});
        sample.json["meshes"][0]["primitives"][0]["extensions"] =
            json!({"KHR_draco_mesh_compression": extension});
    });
    compressed("EXT_meshopt_compression", &|sample| {
        let filtered =
            meshopt::encode_filter_exp(TRIANGLE.as_chunks::<3>().0, 12, meshopt::EncodeExpMode::Separate);
        let view = sample.view(&meshopt::encode_vertex_buffer(&filtered).unwrap());
        let mut extension = sample.json["bufferViews"][view].clone();
        let coding = json!({"mode": "ATTRIBUTES", "filter": "EXPONENTIAL", "count": 3, "byteStride": 12});
        extension.as_object_mut().unwrap().extend(coding.as_object().unwrap().clone());
        sample.json["bufferViews"][view]["extensions"] = json!({"EXT_meshopt_compression": extension});
        sample.json["accessors"][0]["bufferView"] = json!(view);
    });
}

#[test]
fn primitives_take_only_their_own_part_of_a_shared_vertex_list() {
    let mut sample = Sample::new();
    let positions = sample.floats(3, &(0..9_000).map(|value| value as f32).collect::<Vec<_>>());
    for first in (0..3_000u16).step_by(3) {
        let indices =
            sample.accessor(5123, "SCALAR", 3, bytemuck::cast_slice(&[first + 2, first, first + 1]));
        sample.push(
            "meshes",
            json!({"primitives": [{"attributes": {"POSITION": positions}, "indices": indices}]}),
        );
    }
    assert!(load(&sample).blobs.values().all(|blob| Geometry::decode(blob).unwrap().vertex_count() == 3));
}

#[test]
fn a_child_that_a_scene_lists_is_drawn_though_its_parent_is_in_no_scene() {
    let file = br#"{"asset": {"version": "2.0"}, "scenes": [{"nodes": [1]}], "nodes": [{"children": [1]}, {"name": "Cake"}]}"#;
    let server = FakeServer::new(import(file, &no_files).unwrap(), "cake");
    assert_eq!(server.level.home(server.node("Cake")), Home::Level);
}

#[test]
fn indices_in_unknown_extensions_follow_their_objects() {
    let mut sample = everything();
    let table = sample.view(b"table");
    sample.json["nodes"][5]["extensions"] =
        json!({"ACME_door": {"nodes": [6, 4], "bufferView": table, "speed": 4}});
    let pointer = json!({"path": "pointer", "extensions": {"KHR_animation_pointer": {"pointer": "/materials/2/alphaCutoff"}}});
    sample.json["animations"][0]["channels"][1]["target"] = pointer;
    let mut server = FakeServer::new(load(&sample), "all");
    let doomed =
        [server.find(Kind::Texture, "Plain"), server.find(Kind::Material, "Flat"), server.node("Fence")];
    server.edit(doomed.map(|id| Command::delete(id).force()));

    let file = server.export();
    let mut json = json_of(&file);
    let at = |json: &serde_json::Value, list: &str, index: &serde_json::Value| {
        json[list][index.as_u64().unwrap() as usize].clone()
    };
    let coat = named(&mut json, "materials", "Varnish")["extensions"]["KHR_materials_clearcoat"].clone();
    assert_eq!(at(&json, "textures", &coat["clearcoatTexture"]["index"])["name"], "WebP");
    let door = named(&mut json, "nodes", "Elsewhere")["extensions"]["ACME_door"].clone();
    assert_eq!(
        [0, 1].map(|entry| at(&json, "nodes", &door["nodes"][entry])["name"].clone()),
        ["Nowhere", "Body"]
    );
    assert_eq!(
        (&at(&json, "bufferViews", &door["bufferView"])["byteLength"], &door["speed"]),
        (&json!(5), &json!(4))
    );
    assert!(String::from_utf8_lossy(&file).contains("/materials/1/alphaCutoff"));

    server.edit([Command::delete(server.node("Nowhere"))]);
    let warnings = export(&server.level, &server.blobs, &ExportOptions::default()).unwrap().warnings;
    assert_eq!(warnings[0].loss, Loss::BrokenLink("ACME_door".into()));
}

#[test]
fn what_cannot_be_kept_is_listed_once_for_each_kind() {
    let mut sample = Sample::new();
    sample.floats(1, &[1.0]);
    let sheared = json!({"matrix": [1, 0, 0, 0, 1, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1], "colour": "red"});
    sample.json["nodes"] = json!([{}, sheared, sheared]);
    sample.json["materials"] =
        json!([{"pbrMetallicRoughness": {"roughnessFactor": 1.5}, "emissiveFactor": [4, 2, 0]}]);
    let imported = load(&sample);
    assert_eq!(
        imported.warnings.iter().map(ToString::to_string).collect::<Vec<_>>(),
        [
            "nodes[1] and 1 more: the property \"colour\" is not kept",
            "accessors[0]: data that nothing uses is not kept",
            "nodes[1] and 1 more: a matrix with shear or perspective became the nearest translation, rotation and scale",
            "materials[0]: roughness is out of range and was brought into it",
        ]
    );
    let material = imported.level.of_kind(Kind::Material)[0].1;
    assert_eq!(
        [field::EMISSIVE, field::EMISSIVE_STRENGTH].map(|it| material.value(&it)),
        [[1f32, 0.5, 0.0].into(), Value::Float(4.0)]
    );
}

#[test]
fn specular_glossiness_gives_way_to_an_edit() {
    let mut server = FakeServer::new(load(&everything()), "all");
    let material = server.find(Kind::Material, "Old");
    assert_eq!(server.level.own(material, &field::ROUGHNESS), Some(0.75f32.into()));
    server.set(material, field::BASE_COLOR, [0, 1, 0, 1]);
    let exported = named(&mut json_of(&server.export()), "materials", "Old").clone();
    assert_eq!(exported["pbrMetallicRoughness"]["baseColorFactor"], json!([0.0, 1.0, 0.0, 1.0]));
    assert_eq!(exported["extensions"], json!(null));
}

#[test]
fn an_export_stays_valid_whatever_the_artists_have_done() {
    let mut server = FakeServer::new(load(&everything()), "all");
    let [light, camera] = [Kind::Light, Kind::Camera].map(|kind| server.level.of_kind(kind)[0].0);
    let instance = server.level.children(Some(server.node("Fence")))[0];
    server.edit([
        Command::update(light).set(field::INNER_CONE, 1.5).set(field::RANGE, 0),
        Command::update(camera).set(field::NEAR, 0).set(field::FAR, 0),
        Command::update(server.node("Face"))
            .set(field::MESH, server.find(Kind::Mesh, "Modes"))
            .set(field::ROTATION, [0, 3, 0, 4]),
        Command::update(instance).set(field::NAME, "Gate").set(field::VISIBLE, false),
        Command::update(server.find(Kind::Material, "Flat")).set(field::ALPHA_CUTOFF, 0.1),
        Command::add(Kind::Mesh),
        Command::add(Kind::Camera).set(field::PROJECTION, "orthographic"),
    ]);
    server.assert_valid();
    server.edit([Command::delete(server.node("Bone"))]);
    server.assert_valid();
}

#[test]
fn prefabs_bases_and_overrides_are_resolved() {
    let mut server = FakeServer::new(load(&everything()), "all");
    let [prefab, first, second, variant] = [1, 2, 3, 4].map(|byte| Id::from_bytes([byte; 16]));
    let instance = |id| Command::add(Kind::Node).id(id).set(field::PREFAB, prefab);
    server.edit([
        Command::add(Kind::Prefab).id(prefab),
        Command::update(server.node("Root ❤")).set(field::PARENT, prefab),
        Command::update(server.node("Body")).set(field::PARENT, prefab),
        Command::add(Kind::Material)
            .id(variant)
            .set(field::BASE, server.find(Kind::Material, "Varnish"))
            .set(field::NAME, "Worn"),
        instance(first),
        instance(second),
    ]);
    let face = Command::update(second).part([server.node("Face")]);
    server.edit([face
        .set(field::MATERIALS.entry(0), variant)
        .set(field::PARAMETERS.entry("roughness"), 0.125)]);
    server.assert_valid();

    let level = import(&server.export(), &no_files).unwrap().level;
    let material = |instance: Id| {
        level.slot_material(level.get(instance.derive(server.node("Face"))).unwrap(), 0).0.unwrap()
    };
    assert_eq!(
        [first, second].map(|id| level.value(material(id), &field::ROUGHNESS)),
        [1f32, 0.125].map(|it| Some(it.into()))
    );
    assert_eq!(level.own(material(second), &field::ALPHA_CUTOFF), Some(0.3f32.into()));
    let skin = level.get(second.derive(server.node("Body"))).unwrap().id(&field::SKIN).unwrap();
    assert_eq!(level.own(skin, &field::JOINTS), Some([second.derive(server.node("Bone"))].into()));
    assert_eq!(level.of_kind(Kind::Animation)[0].1.value(&field::CHANNELS).as_list().unwrap().len(), 4);
}

#[test]
fn a_chain_of_fifty_thousand_parents_needs_no_stack() {
    let mut sample = Sample::new();
    sample.json["nodes"] = (1..50_000).map(|child| json!({"children": [child]})).chain([json!({})]).collect();
    let mut server = FakeServer::new(load(&sample), "chain");
    let file = server.export();
    assert_eq!(server.import(&file, "again").plan.writes, []);
}
