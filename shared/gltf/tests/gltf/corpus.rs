//! Real files from many exporters.

use std::fs;
use std::path::PathBuf;

use setdress_model::{Level, validate};

use crate::fake_server::FakeServer;
use crate::tools::{compare, read, write};

pub fn files() -> Vec<PathBuf> {
    let root = PathBuf::from(std::env::var_os("SETDRESS_CORPUS").expect("SETDRESS_CORPUS is not set"));
    let index = fs::read_to_string(root.join("index.tsv")).unwrap();
    let files: Vec<_> =
        index.lines().skip(1).map(|line| root.join(line.split('\t').next().unwrap())).collect();
    assert!(!files.is_empty());
    files
}

#[test]
#[ignore = "needs the corpus: set SETDRESS_CORPUS"]
fn every_file_comes_back_valid_and_with_the_same_content() {
    let folder = tempfile::tempdir().unwrap();
    let mut pairs = Vec::new();
    for (number, file) in files().into_iter().enumerate() {
        let imported = read(&file);
        validate(&imported.level).unwrap();
        assert!(imported.level.blobs().iter().eq(imported.blobs.keys()), "{}", file.display());
        assert_eq!(Level::from_json(&imported.level.to_json(1)).unwrap().0.diff(&imported.level), []);
        imported.warnings.iter().for_each(|warning| println!("{}: {warning}", file.display()));
        for ending in ["glb", "gltf"] {
            let exported = folder.path().join(format!("level {number}.{ending}"));
            write(&imported.level, &imported.blobs, &exported);
            let again = read(&exported);
            assert_eq!(again.warnings, []);
            assert!(again.blobs.keys().eq(imported.blobs.keys()), "{}", file.display());
            pairs.push([file.clone(), exported]);
        }
        let mut server = FakeServer::new(imported, "original");
        let export = server.export();
        assert_eq!(server.import(&export, "export").changes, [""; 0], "{}", file.display());
    }
    compare(&pairs);
}
