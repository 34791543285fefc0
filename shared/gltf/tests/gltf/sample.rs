//! Small glTF files, made here.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

/// One white pixel.
const PIXEL: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR42mP4DwABAQEAHLCMmQAAAABJRU5ErkJggg==";
/// One grey pixel.
const WEBP_PIXEL: &str = "UklGRhoAAABXRUJQVlA4TA0AAAAvAAAAEAcQERGIiP4HAA==";

pub const TRIANGLE: [f32; 9] = [0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0];

pub struct Sample {
    pub json: Value,
    binary: Vec<u8>,
}

impl Sample {
    pub fn new() -> Self {
        Self { json: json!({"asset": {"version": "2.0"}}), binary: Vec::new() }
    }

    pub fn push(&mut self, list: &str, entry: Value) -> usize {
        let list =
            self.json.as_object_mut().unwrap().entry(list).or_insert(json!([])).as_array_mut().unwrap();
        list.push(entry);
        list.len() - 1
    }

    pub fn view(&mut self, bytes: &[u8]) -> usize {
        let offset = self.binary.len();
        self.binary.extend(bytes);
        self.binary.resize(self.binary.len().next_multiple_of(4), 0);
        self.push("bufferViews", json!({"buffer": 0, "byteOffset": offset, "byteLength": bytes.len()}))
    }

    pub fn accessor(&mut self, component: u32, shape: &str, count: usize, bytes: &[u8]) -> usize {
        let view = self.view(bytes);
        self.push(
            "accessors",
            json!({"bufferView": view, "componentType": component, "type": shape, "count": count}),
        )
    }

    pub fn floats(&mut self, width: usize, values: &[f32]) -> usize {
        let shape = ["SCALAR", "VEC2", "VEC3", "VEC4"].get(width - 1).unwrap_or(&"MAT4");
        let index = self.accessor(5126, shape, values.len() / width, bytemuck::cast_slice(values));
        for (key, pick) in [("min", f32::min as fn(f32, f32) -> f32), ("max", f32::max)] {
            let bounds = (0..width).map(|axis| values.iter().copied().skip(axis).step_by(width).reduce(pick));
            self.json["accessors"][index][key] = json!(bounds.collect::<Vec<_>>());
        }
        index
    }

    pub fn image(&mut self) -> usize {
        self.push("images", json!({"uri": format!("data:image/png;base64,{PIXEL}")}))
    }

    /// A mesh of one triangle, with a material of the same name.
    pub fn mesh(&mut self, name: &str, size: f32) -> usize {
        let position = self.floats(3, &TRIANGLE.map(|value| value * size));
        let material =
            self.push("materials", json!({"name": name, "pbrMetallicRoughness": {"roughnessFactor": 0.5}}));
        self.push("meshes", json!({"name": name, "primitives": [{"attributes": {"POSITION": position}, "material": material}]}))
    }

    pub fn bytes(&self) -> Vec<u8> {
        let mut json = self.json.clone();
        if !self.binary.is_empty() {
            let uri =
                format!("data:application/octet-stream;base64,{}", BASE64_STANDARD.encode(&self.binary));
            json["buffers"] = json!([{"uri": uri, "byteLength": self.binary.len()}]);
        }
        json.to_string().into_bytes()
    }
}

/// A yard with two walls, three crates of one name, a lamp and a spawn point.
pub fn yard(wall_size: f32) -> Sample {
    let mut sample = Sample::new();
    let (wall, cargo) = (sample.mesh("Wall", wall_size), sample.mesh("Crate", 1.0));
    sample.json["nodes"] = json!([
        {"name": "Yard", "children": [1, 2, 3, 4, 5, 6, 7]},
        {"name": "North Wall", "mesh": wall, "translation": [0, 0, -5]},
        {"name": "South Wall", "mesh": wall, "translation": [0, 0, 5], "scale": [-1, 1, 1], "rotation": [0, 0.6, 0, 0.8]},
        {"name": "Crate", "mesh": cargo, "translation": [1, 0, 0]},
        {"name": "Crate", "mesh": cargo, "translation": [2, 0, 0]},
        {"name": "Crate", "mesh": cargo, "translation": [3, 0, 0]},
        {"name": "Lamp", "extensions": {"KHR_lights_punctual": {"light": 0}}},
        {"name": "Spawn", "extras": {"team": 2, "loot": {"gold": 1.5, "key": null}, "seed": 9007199254740993u64, "tags": ["a", 1]}},
    ]);
    sample.json["scenes"] = json!([{"nodes": [0]}]);
    sample.json["extensions"] =
        json!({"KHR_lights_punctual": {"lights": [{"name": "Glow", "type": "point", "intensity": 20}]}});
    sample.json["extensionsUsed"] = json!(["KHR_lights_punctual"]);
    sample
}

/// Uses as much of glTF as one file can.
pub fn everything() -> Sample {
    let mut sample = Sample::new();
    textures(&mut sample);
    meshes(&mut sample);
    let places = sample.floats(3, &[0.0, 0.0, 0.0, 4.0, 0.0, 0.0]);
    let turns = sample.floats(4, &[0.0, 0.0, 0.0, 1.0, 0.0, 1.0, 0.0, 0.0]);
    let tags = sample.floats(1, &[7.0, 8.0]);
    let instancing = json!({"attributes": {"TRANSLATION": places, "ROTATION": turns, "_TAG": tags}});
    sample.json["nodes"] = json!([
        {"name": "Root ❤", "children": [3, 1, 2], "matrix": [0, 2, 0, 0, 2, 0, 0, 0, 0, 0, 2, 0, 1, 2, 3, 1]},
        {"name": "Face", "mesh": 0, "weights": [0.25], "extras": {"health": 3, "none": null}},
        {"name": "Fence", "mesh": 1, "extensions": {"EXT_mesh_gpu_instancing": instancing}},
        {"name": "Bone", "camera": 0, "extensions": {"KHR_lights_punctual": {"light": 0}}},
        {"name": "Body", "mesh": 2, "skin": 0},
        {"name": "Elsewhere", "camera": 1},
        {"name": "Nowhere"},
    ]);
    sample.json["scenes"] = json!([{"name": "Other", "nodes": [5]}, {"name": "Main", "nodes": [0, 4], "extras": {"gravity": 9.8}}]);
    sample.json["scene"] = json!(1);
    sample.json["cameras"] = json!([
        {"type": "perspective", "perspective": {"yfov": 0.7, "znear": 0.1}},
        {"type": "orthographic", "orthographic": {"xmag": 2, "ymag": 1, "znear": 0, "zfar": 9}},
    ]);
    let spot = json!({"type": "spot", "range": 4, "spot": {"innerConeAngle": 0.1, "outerConeAngle": 0.5}});
    sample.json["extensions"] = json!({"KHR_lights_punctual": {"lights": [spot]}});
    let matrices = sample.floats(16, &glam::Mat4::IDENTITY.to_cols_array());
    sample.json["skins"] = json!([{"joints": [3], "inverseBindMatrices": matrices}]);
    let [times, blends] = [(); 2].map(|()| sample.floats(1, &[0.0, 1.0]));
    sample.json["animations"] = json!([{
        "name": "Nod",
        "samplers": [{"input": times, "output": turns}, {"input": times, "output": blends, "interpolation": "STEP"}],
        "channels": [{"sampler": 0, "target": {"node": 3, "path": "rotation"}}, {"sampler": 1, "target": {"node": 1, "path": "weights"}}],
    }]);
    sample.json["asset"]["copyright"] = json!("The studio");
    sample.json["extensionsRequired"] = json!(["EXT_texture_webp", "KHR_mesh_quantization"]);
    sample.json["extensionsUsed"] = json!([
        "EXT_texture_webp",
        "KHR_mesh_quantization",
        "KHR_lights_punctual",
        "EXT_mesh_gpu_instancing",
        "KHR_texture_transform",
        "KHR_materials_clearcoat",
        "KHR_materials_unlit",
        "KHR_materials_pbrSpecularGlossiness",
        "KHR_materials_emissive_strength",
    ]);
    sample
}

fn textures(sample: &mut Sample) {
    let png = sample.image();
    let webp = sample.push("images", json!({"uri": format!("data:image/webp;base64,{WEBP_PIXEL}")}));
    sample.json["samplers"] = json!([{"magFilter": 9728, "wrapS": 33648}]);
    sample.json["textures"] = json!([
        {"name": "Plain", "source": png, "sampler": 0},
        {"name": "Both", "source": png, "extensions": {"EXT_texture_webp": {"source": webp}}},
        {"name": "WebP", "extensions": {"EXT_texture_webp": {"source": webp}}},
    ]);
    let moved =
        json!({"index": 0, "extensions": {"KHR_texture_transform": {"offset": [0.5, 0], "rotation": 1}}});
    let extensions = json!({"KHR_materials_clearcoat": {"clearcoatTexture": {"index": 2}}, "KHR_materials_emissive_strength": {"emissiveStrength": 3}});
    sample.json["materials"] = json!([
        {"name": "Varnish", "pbrMetallicRoughness": {"baseColorTexture": moved}, "occlusionTexture": {"index": 1, "strength": 0.5},
         "emissiveFactor": [1, 0.5, 0], "alphaMode": "MASK", "alphaCutoff": 0.3, "doubleSided": true, "extensions": extensions},
        {"name": "Flat", "extensions": {"KHR_materials_unlit": {}}},
        {"name": "Old", "extensions": {"KHR_materials_pbrSpecularGlossiness": {"diffuseFactor": [1, 0, 0, 1], "glossinessFactor": 0.25}}},
    ]);
}

fn meshes(sample: &mut Sample) {
    // Interleaved and quantised: a position of three shorts, padding, and a UV of two.
    let vertices: [i16; 18] = [0, 0, 0, 0, 0, 0, 9, 0, 0, 0, 99, 0, 0, 9, 0, 0, 0, 99];
    let view = sample.view(bytemuck::cast_slice(&vertices));
    sample.json["bufferViews"][view]["byteStride"] = json!(12);
    let position = sample.push("accessors", json!({"bufferView": view, "componentType": 5122, "type": "VEC3", "count": 3, "min": [0, 0, 0], "max": [9, 9, 0]}));
    let uv = sample.push("accessors", json!({"bufferView": view, "byteOffset": 8, "componentType": 5123, "normalized": true, "type": "VEC2", "count": 3}));
    let sparse = json!({"count": 1, "indices": {"bufferView": sample.view(&[2]), "componentType": 5121},
        "values": {"bufferView": sample.view(bytemuck::cast_slice(&[0f32, 0.0, 1.0]))}});
    let morph = sample.push("accessors", json!({"componentType": 5126, "type": "VEC3", "count": 3, "min": [0, 0, 0], "max": [0, 0, 1], "sparse": sparse}));
    let face = json!({"attributes": {"POSITION": position, "TEXCOORD_0": uv}, "targets": [{"POSITION": morph}], "material": 0, "extras": {"part": 1}});
    sample.push("meshes", json!({"name": "Face", "weights": [0.5], "primitives": [face]}));

    let shared = sample
        .floats(3, &[TRIANGLE, TRIANGLE.map(|value| -value), TRIANGLE.map(|value| value + 5.0)].concat());
    let indices = sample.accessor(5121, "SCALAR", 6, &[8, 7, 6, 1, 2, 4]);
    let modes = (0..7).map(
        |mode| json!({"attributes": {"POSITION": shared}, "indices": indices, "mode": mode, "material": 1}),
    );
    sample.push("meshes", json!({"name": "Modes", "primitives": modes.collect::<Vec<_>>()}));

    let attributes = json!({"POSITION": sample.floats(3, &TRIANGLE), "JOINTS_0": sample.accessor(5121, "VEC4", 3, &[0; 12]),
        "WEIGHTS_0": sample.floats(4, &[1.0, 0.0, 0.0, 0.0].repeat(3))});
    sample.push("meshes", json!({"name": "Body", "primitives": [{"attributes": attributes, "material": 2}]}));
}

/// A GLB with its JSON changed, as a script or an editor would.
pub fn edit_glb(file: &[u8], change: impl FnOnce(&mut Value)) -> Vec<u8> {
    let (old, rest) = file[20..].split_at(u32::from_le_bytes(file[12..16].try_into().unwrap()) as usize);
    let mut json = serde_json::from_slice(old).unwrap();
    change(&mut json);
    let mut new = json.to_string().into_bytes();
    new.resize(new.len().next_multiple_of(4), b' ');
    let [total, length] = [20 + new.len() + rest.len(), new.len()].map(|size| (size as u32).to_le_bytes());
    [&file[..8], &total, &length, b"JSON", &new, rest].concat()
}

pub fn json_of(file: &[u8]) -> Value {
    let mut json = Value::Null;
    edit_glb(file, |own| json = own.clone());
    json
}

/// The first entry of a list with this name.
pub fn named<'a>(json: &'a mut Value, list: &str, name: &str) -> &'a mut Value {
    json[list].as_array_mut().unwrap().iter_mut().find(|entry| entry["name"] == name).unwrap()
}

/// One of the small files beside the tests.
pub fn file(name: &str) -> Value {
    let path = format!("{}/tests/files/{name}.gltf", env!("CARGO_MANIFEST_DIR"));
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// The entry that an index names in the list at this JSON pointer.
#[track_caller]
pub fn at<'a>(json: &'a Value, list: &str, index: &Value) -> &'a Value {
    &json.pointer(list).unwrap()[index.as_u64().unwrap() as usize]
}

/// The index of the object that a JSON pointer such as `/nodes/2/scale` leads into.
pub fn index_in(pointer: &Value) -> usize {
    pointer.as_str().unwrap().split('/').find_map(|segment| segment.parse().ok()).unwrap()
}

pub fn parent_of(json: &Value, node: usize) -> Option<usize> {
    let has_it = |parent: &Value| parent["children"].as_array().is_some_and(|it| it.contains(&json!(node)));
    json["nodes"].as_array().unwrap().iter().position(has_it)
}

/// The sum of the translations from a node up to its root, as a 64-bit reader has it.
pub fn position(json: &Value, node: Option<usize>) -> glam::DVec3 {
    let nodes = std::iter::successors(node, |node| parent_of(json, *node));
    let own =
        |node: usize| serde_json::from_value(json["nodes"][node]["translation"].clone()).unwrap_or_default();
    nodes.map(|node| glam::DVec3::from_array(own(node))).sum()
}
