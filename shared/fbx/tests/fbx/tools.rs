//! Files in memory and on disk, and the outside tools that judge them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use image::RgbaImage;
use setdress_gltf::{ExportOptions, export};
use setdress_import::{Imported, Resolver, Result};
use setdress_model::{Field, Id, Kind, Object, field, validate};

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

pub fn parse(name: &str, file: &[u8], resolver: Resolver) -> Result<Imported> {
    let imported = match name.rsplit('.').next() {
        Some("fbx") => setdress_fbx::read_fbx(name, file, resolver),
        Some("obj") => setdress_fbx::read_obj(name, file, resolver),
        _ => setdress_gltf::import(file, resolver),
    }?;
    validate(&imported.level).unwrap();
    assert!(imported.level.blobs().iter().eq(imported.blobs.keys()), "{name}");
    let fields = imported.level.all().flat_map(|(_, object)| object.names());
    for field in fields.filter(|it| name.ends_with(".fbx") && ![field::KIND, field::ORDER].contains(it)) {
        assert!(setdress_fbx::fbx_can_hold(&field), "importing {name} again would pass over {field}");
    }
    Ok(imported)
}

pub fn with_files(name: &str, text: &str, files: &[(&str, &[u8])]) -> Imported {
    let find = |path: &str| files.iter().find(|file| file.0 == path).map(|file| file.1.to_vec());
    parse(name, text.as_bytes(), &|path| find(path).ok_or(io::ErrorKind::NotFound.into())).unwrap()
}

pub fn read(path: &Path) -> Imported {
    let resolver = |relative: &str| fs::read(path.with_file_name(relative));
    parse(path.file_name().unwrap().to_str().unwrap(), &fs::read(path).unwrap(), &resolver)
        .unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

pub fn find<'a>(file: &'a Imported, kind: Kind, name: &str) -> (Id, &'a Object) {
    let found = file.level.of_kind(kind).into_iter().find(|(_, it)| it.name() == name);
    found.unwrap_or_else(|| panic!("there is no {kind} called {name}"))
}

pub fn warnings(file: &Imported) -> String {
    file.warnings.iter().map(|warning| format!("{warning}\n")).collect()
}

/// An image of one row.
pub fn png(texels: &[[u8; 4]]) -> Vec<u8> {
    let image = RgbaImage::from_raw(texels.len() as u32, 1, texels.concat()).unwrap();
    let mut file = Vec::new();
    setdress_blob::image::write_png(image.into(), &mut file).unwrap();
    file
}

/// Those of one of a material's textures.
pub fn texels(file: &Imported, material: &Object, slot: &Field) -> Option<Vec<[u8; 4]>> {
    let image = file.level.get(material.id(slot)?)?.get(&field::IMAGE)?.as_blob()?;
    Some(
        setdress_blob::image::decode(&file.blobs[&image])
            .unwrap()
            .into_rgba8()
            .pixels()
            .map(|it| it.0)
            .collect(),
    )
}

pub fn run(command: &mut Command) {
    let output =
        command.output().unwrap_or_else(|error| panic!("{:?} is needed: {error}", command.get_program()));
    let [out, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{out}{errors}");
}

/// Asserts that Khronos's validator finds no error in their exports.
pub fn assert_valid_as_gltf<'a>(files: impl IntoIterator<Item = &'a Imported>) {
    let (folder, mut command) = (tempfile::tempdir().unwrap(), Command::new("node"));
    command.arg(repository("tests/js/gltf-compare.mjs"));
    for (number, file) in files.into_iter().enumerate() {
        let path = folder.path().join(format!("{number}.glb"));
        let exported = export(&file.level, &file.blobs, &ExportOptions::default()).unwrap();
        fs::write(&path, exported.file.to_vec().unwrap()).unwrap();
        command.arg("-").arg(path);
    }
    run(&mut command);
}
