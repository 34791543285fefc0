//! Round trips through real Blender.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;
use setdress_gltf::import;
use setdress_import::{Placement, no_files};
use setdress_model::{Command as Edit, Kind, field};

use crate::fake_server::{FakeServer, Outcome};
use crate::sample::yard;
use crate::tools::{read, repository, run};

/// Each file as Blender exports it by default, and then with extras, lights and cameras.
pub fn through_blender(files: &[Vec<u8>], steps: &[[&str; 2]]) -> Vec<[Vec<u8>; 2]> {
    let python = PathBuf::from(std::env::var_os("SETDRESS_BPY").expect("SETDRESS_BPY is not set"));
    let folder = tempfile::tempdir().unwrap();
    let path = |number: usize, version: &str| folder.path().join(format!("{number}-{version}.glb"));
    let mut jobs = Vec::new();
    for (number, file) in files.iter().enumerate() {
        fs::write(path(number, "in"), file).unwrap();
        let everything = json!({"export_extras": true, "export_lights": true, "export_cameras": true});
        for (version, options) in [("default", json!({})), ("full", everything)] {
            jobs.push(json!([path(number, "in"), path(number, version), options, steps]));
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
    for (steps, expected) in [(vec![], vec![]), (vec![["raise", "Crate.001"]], vec!["Crate.translation"])] {
        for file in through_blender(&[worked_on().1], &steps).as_flattened() {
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
fn instances_of_corpus_files_stay_instances_when_renamed_moved_and_duplicated() {
    let mut paths = crate::corpus::files();
    // Nameless, nested, animated and skinned props, and one of lights alone.
    let names = ["Box", "chest", "vehicle-truck-red", "character", "RiggedSimple", "Fox", "lights"];
    paths.retain(|path| names.iter().any(|name| path.ends_with(format!("{name}.glb"))));
    assert!(paths.len() >= names.len());
    let server = |path: &PathBuf| {
        let mut server = FakeServer::without_record(Default::default(), Default::default());
        let embedded = FakeServer::new(read(path), "original").export();
        server.import_with(&embedded, "prop", Placement::Prefab("Prop".into()), false);
        for (name, x) in [("First", 0), ("Second", 10), ("Third", 20), ("Fourth", 30)] {
            let node =
                Edit::add(Kind::Node).id(setdress_model::Id::LEVEL.derive(name)).set(field::NAME, name);
            server.edit([node
                .set(field::TRANSLATION, [x, 0, 0])
                .set(field::PREFAB, server.find(Kind::Prefab, "Prop"))]);
        }
        (server.export(), server)
    };
    let exports: Vec<_> = paths.iter().map(|path| server(path).0).collect();
    let steps = [["raise", "First"], ["rename", "First"], ["duplicate", "Second"], ["delete", "Third"]];
    let mut failures = Vec::new();
    for (path, versions) in paths.iter().zip(through_blender(&exports, &steps)) {
        for file in versions {
            let mut server = server(path).1;
            let Outcome { changes, held, .. } = server.import(&file, "from blender");
            let instances = server.level.users_by(server.find(Kind::Prefab, "Prop"), field::PREFAB).count();
            if instances != 4
                || changes != ["+Second.001", "-Third", "Renamed.name", "Renamed.translation"]
                || !held.is_empty()
            {
                failures.push(format!("{}: {:.300} {held:?}", path.display(), changes.join(", ")));
            }
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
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
    for (path, versions) in paths.iter().zip(through_blender(&exports, &[])) {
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
