//! Files on disk, and the outside tools that judge them.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use setdress_gltf::{Container, ExportOptions, export, import};
use setdress_import::{Base, BlobSource, Imported};
use setdress_model::{Id, Level};

pub const BASE: Base = Base { level: Id::from_bytes([7; 16]), revision: 1, state: None };

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

pub fn read(path: &Path) -> Imported {
    let resolver = |relative: &str| fs::read(path.with_file_name(relative));
    import(&fs::read(path).unwrap(), &resolver).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// Exports with stamps, in the container that the path's ending names.
pub fn write(level: &Level, blobs: &dyn BlobSource, path: &Path) {
    let stem = path.file_stem().unwrap().to_str().unwrap().to_owned();
    let container =
        if path.extension().unwrap() == "glb" { Container::Glb } else { Container::Gltf { stem } };
    let exported = export(level, blobs, &ExportOptions { container, stamp: Some(BASE) }).unwrap();
    fs::write(path, exported.file.to_vec().unwrap()).unwrap();
    for (relative, bytes) in exported.companions {
        let path = path.with_file_name(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes.to_vec().unwrap()).unwrap();
    }
}

pub fn run(command: &mut Command) {
    let output =
        command.output().unwrap_or_else(|error| panic!("{:?} is needed: {error}", command.get_program()));
    let [out, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{out}{errors}");
}

/// Asserts of each original and its export that the export has no new validator error and the same content.
pub fn compare(pairs: &[[impl AsRef<OsStr>; 2]]) {
    run(Command::new("node").arg(repository("tests/js/gltf-compare.mjs")).args(pairs.as_flattened()));
}
