//! Round trips through real Blender.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;
use setdress_gltf::import;
use setdress_import::no_files;
use setdress_model::field;

use crate::fake_server::FakeServer;
use crate::sample::yard;
use crate::tools::{read, repository, run};

/// Each file as Blender exports it by default, and then with extras, lights and cameras.
fn through_blender(files: &[Vec<u8>], raise: Option<&str>) -> Vec<[Vec<u8>; 2]> {
    let python = PathBuf::from(std::env::var_os("SETDRESS_BPY").expect("SETDRESS_BPY is not set"));
    let folder = tempfile::tempdir().unwrap();
    let path = |number: usize, version: &str| folder.path().join(format!("{number}-{version}.glb"));
    let mut jobs = Vec::new();
    for (number, file) in files.iter().enumerate() {
        fs::write(path(number, "in"), file).unwrap();
        let everything = json!({"export_extras": true, "export_lights": true, "export_cameras": true});
        for (version, options) in [("default", json!({})), ("full", everything)] {
            jobs.push(json!([path(number, "in"), path(number, version), options, raise]));
        }
    }
    run(Command::new(python).arg(repository("tests/python/through_blender.py")).arg(json!(jobs).to_string()));
    (0..files.len())
        .map(|number| ["default", "full"].map(|version| fs::read(path(number, version)).unwrap()))
        .collect()
}

#[test]
#[ignore = "needs Blender: set SETDRESS_BPY to a Python that has bpy"]
fn only_the_artists_edit_comes_back() {
    let worked_on = || {
        let mut server = FakeServer::new(import(&yard(1.0).bytes(), &no_files).unwrap(), "yard");
        server.set(server.node("North Wall"), field::TRANSLATION, [1, 0, 0]);
        server.add_door(server.node("North Wall"), server.node("Lamp"));
        let export = server.export();
        server.set(server.node("North Wall"), field::TRANSLATION, [2, 0, 0]);
        (server, export)
    };
    for (raise, expected) in [(None, vec![]), (Some("Crate.001"), vec!["Crate.translation"])] {
        for file in through_blender(&[worked_on().1], raise).as_flattened() {
            let outcome = worked_on().0.import(file, "from blender");
            assert_eq!(
                (&outcome.changes, outcome.held),
                (&expected.iter().map(ToString::to_string).collect(), vec![])
            );
        }
    }
}

#[test]
#[ignore = "needs the corpus and Blender: set SETDRESS_CORPUS and SETDRESS_BPY"]
fn an_unedited_round_trip_of_a_corpus_file_makes_no_revision() {
    // Blender cannot open KTX2, and it joins the two skeletons of this robot into one.
    let exceptions = ["areas-compressed.glb", "betty.glb"];
    let mut paths = crate::corpus::files();
    paths.retain(|path| !exceptions.iter().any(|name| path.ends_with(name)));
    let server = |path| {
        let mut server = FakeServer::new(read(path), "original");
        (server.export(), server)
    };
    let exports: Vec<_> = paths.iter().map(|path| server(path).0).collect();
    let mut failures = Vec::new();
    for (path, versions) in paths.iter().zip(through_blender(&exports, None)) {
        for file in versions {
            let outcome = server(path).1.import(&file, "from blender");
            failures.extend(
                (!outcome.plan.writes.is_empty())
                    .then(|| format!("{}: {:.200}", path.display(), outcome.changes.join(", "))),
            );
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}
