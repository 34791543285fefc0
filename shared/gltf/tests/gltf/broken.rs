//! A broken file is refused whole, with the place named.

use serde_json::{Value, json};
use setdress_gltf::{ExportOptions, export, import};
use setdress_import::{Loss, Problem, no_files};

use crate::fake_server::FakeServer;
use crate::sample::{Sample, everything, yard};

fn refusal(file: &[u8]) -> String {
    import(file, &no_files).map(drop).unwrap_err().to_string()
}

#[test]
fn each_fault_is_named_with_its_place() {
    let faults = [
        ("/nodes/1/mesh", json!(9), "nodes[1].mesh: there is no meshes[9]: the file has 2"),
        ("/nodes/1/mesh", json!(-1), "nodes[1].mesh: invalid type: integer `-1`"),
        ("/nodes/1/translation", json!([1, 2]), "nodes[1].translation: invalid length 2"),
        ("/nodes/1/translation", json!([1e60, 0, 0]), "nodes[1].translation"),
        ("/nodes/2/rotation", json!([0, 0, 0, 0]), "nodes[2]: rotation: expected a quaternion"),
        ("/nodes/7", json!({"children": [0]}), "it is its own ancestor"),
        ("/nodes/7", json!({"children": [1]}), "nodes[7].children: nodes[1] is a child of nodes[0] already"),
        ("/scenes/0/nodes", json!([8]), "scenes[0].nodes: there is no nodes[8]"),
        (
            "/accessors/1/count",
            json!(4),
            "meshes[1].primitives[0].attributes.POSITION -> accessors[1]: 4 elements end at byte 48",
        ),
        (
            "/accessors/1/type",
            json!("VEC2"),
            "meshes[1].primitives[0]: attribute POSITION cannot be of type VEC2",
        ),
        (
            "/bufferViews/1/byteLength",
            json!(99),
            "bufferViews[1]: it ends at byte 135, but buffers[0] has 72",
        ),
        (
            "/extensions/KHR_lights_punctual/lights/0/type",
            json!("area"),
            "lights[0]: light_type: expected one of",
        ),
        ("/asset/version", json!("1.0"), "this is glTF 1.0"),
    ];
    for (pointer, value, expected) in faults {
        let mut sample = yard(1.0);
        *sample.json.pointer_mut(pointer).unwrap() = value;
        let message = refusal(&sample.bytes());
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn files_that_are_not_gltf_are_told_apart() {
    let glb = FakeServer::new(import(&yard(1.0).bytes(), &no_files).unwrap(), "yard").export();
    let with = |rest: &str| format!(r#"{{"asset": {{"version": "2.0"}}, {rest}}}"#).into_bytes();
    let files: [(&[u8], &str); 9] = [
        (b"", "the file is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\x89PNG", "not a glTF file"),
        (br#"{"format": 1}"#, "missing field `asset`"),
        (&glb[..glb.len() - 1], "the GLB is cut short"),
        (
            &with(r#""buffers": [{"uri": "wall.bin", "byteLength": 1}]"#),
            "buffers[0].uri: cannot read \"wall.bin\"",
        ),
        (
            &with(r#""textures": [{"source": 0}], "images": [{"uri": "data:,text"}]"#),
            "textures[0].source -> images[0]: it is not a PNG",
        ),
        (
            &with(
                r#""extensionsRequired": ["ACME_zip"], "buffers": [{"byteLength": 1, "extensions": {"ACME_zip": {}}}]"#,
            ),
            "cannot decode",
        ),
        (
            &with(&format!(r#""nodes": [{{"extras": {}{}}}]"#, "[".repeat(100_000), "]".repeat(100_000))),
            "nodes[0].extras: a value nests deeper",
        ),
    ];
    for (file, expected) in files {
        let message = refusal(file);
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_file_of_another_format_is_told_what_is_read() {
    let files: [&[u8]; 10] = [
        b"Kaydara FBX Binary  \0\x1a\0\xe8\x1c\0\0",
        b"; FBX 7.4.0 project file",
        b"# caf\xe9\nv 0 0 0\n",
        b"BLENDER-v405\xff",
        b"\x89PNG\r\n",
        b"PK\x03\x04\xff",
        b"",
        b"\0\0\0\0",
        b"{\xff\xfe",
        b"{\\rtf1}",
    ];
    for file in files {
        let message = refusal(file);
        assert!(
            message.contains("this is not a glTF file; only glTF 2 is read, as a binary .glb"),
            "{message}"
        );
    }
    assert!(refusal(b"{\"asset\": \"caf\xe9\"}").starts_with("byte 14 of the JSON is not UTF-8"));
    assert!(refusal(b"\xff\xfe{\0}\0").contains("saved as UTF-16"));
}

#[test]
fn a_comment_is_named_with_its_line() {
    let asset = r#""asset": {"version": "2.0"}"#;
    for (file, line) in [
        (format!("// From the kit\n{{{asset}}}"), 1),
        (format!("\u{feff}\r\n/* From the kit */ {{{asset}}}"), 2),
        (format!("# From the kit\n{{{asset}}}"), 1),
        (format!("{{\n{asset}, // é\n\"nodes\": []}}"), 2),
        (format!("{{{asset}}}\n\n// The end"), 3),
    ] {
        let (message, cause) = (refusal(file.as_bytes()), format!("line {line} has a comment"));
        assert!(message.contains(&cause), "{message}");
        let error = setdress_model::from_json::<Value>(file.as_bytes()).unwrap_err();
        assert!(error.to_string().contains(&cause), "{error}");
    }
}

#[test]
fn a_small_file_cannot_ask_for_much_memory() {
    let mut sample = Sample::new();
    sample.json["accessors"] = json!([{"componentType": 5126, "type": "VEC3", "count": 1u64 << 40}]);
    sample.json["meshes"] = json!([{"primitives": [{"attributes": {"POSITION": 0}}]}]);
    assert!(matches!(import(&sample.bytes(), &no_files).unwrap_err().problem, Problem::TooLarge(_)));
}

fn pointers(json: &Value, above: String, found: &mut Vec<String>) {
    match json {
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(key, item)| pointers(item, format!("{above}/{key}"), found))
        }
        Value::Object(members) => {
            members.iter().for_each(|(key, item)| pointers(item, format!("{above}/{key}"), found))
        }
        _ => {}
    }
    found.push(above);
}

/// What is accepted must be a valid level that can be exported, merged and, unless it has placeholders, read back.
fn is_accepted(file: &[u8], original: &[u8]) -> bool {
    let Ok(imported) = import(file, &no_files) else { return false };
    setdress_model::validate(&imported.level).unwrap();
    let exported = export(&imported.level, &imported.blobs, &ExportOptions::default()).unwrap();
    let has_placeholders = exported.warnings.iter().any(|it| matches!(it.loss, Loss::Unreadable(_)));
    match import(&exported.file.to_vec().unwrap(), &no_files) {
        Ok(_) => assert!(!has_placeholders),
        Err(error) => assert!(has_placeholders && error.to_string().contains("placeholders"), "{error}"),
    }
    FakeServer::new(imported, "file").import(original, "file");
    true
}

#[test]
fn no_wrong_value_anywhere_causes_a_panic() {
    let mut sample = everything();
    sample.json["asset"]["generator"] = json!("Blender");
    let (original, clean) = (sample.bytes(), sample.json.clone());
    let mut places = Vec::new();
    pointers(&clean, String::new(), &mut places);
    places.pop();
    let values = [
        json!(0),
        json!(1),
        json!(2),
        json!(5121),
        json!(1u64 << 47),
        json!(-0.5),
        json!(null),
        json!("MAT3"),
        json!([]),
        json!({}),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for place in places.iter().flat_map(|place| [place; 2]) {
        sample.json = clean.clone();
        *sample.json.pointer_mut(place).unwrap() = random.choice(&values).unwrap().clone();
        accepted += usize::from(is_accepted(&sample.bytes(), &original));
    }
    assert!((50..places.len()).contains(&accepted), "{accepted} of {}", places.len() * 2);
}

#[test]
fn no_damaged_byte_causes_a_panic() {
    let original = FakeServer::new(import(&everything().bytes(), &no_files).unwrap(), "all").export();
    let mut random = fastrand::Rng::with_seed(2);
    let damage = |_: &usize| {
        let mut file = original.clone();
        let position =
            if random.bool() { random.usize(..file.len()) } else { file.len() - random.usize(1..1200) };
        file[position] = random.u8(..);
        is_accepted(&file, &original)
    };
    assert!((1..300).contains(&(0..300).filter(damage).count()));
}
