//! The cache on disk.

use std::fs;
use std::path::{Path, PathBuf};

use setdress_cook::{CookCache, Cooker, Profile};
use setdress_model::{Kind, field};

use crate::builder::*;

fn level() -> LevelBuilder {
    let mut builder = LevelBuilder::default();
    let texture = builder.texture(&image(128, 128, |x, y| [x as u8, y as u8, 0, 255]));
    let material = builder.add(Kind::Material, [(field::BASE_COLOR_TEXTURE, texture.into())]);
    builder.place(&grid(40), Some(material));
    builder
}

fn cooker(profile: Profile, folder: &Path) -> Cooker {
    Cooker::new(profile).with_cache(CookCache::new(folder, CookCache::DEFAULT_MAX_BYTES))
}

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()).collect()
}

#[test]
fn a_second_cooker_reads_no_blob_and_gives_the_same_bytes() {
    let (mut builder, folder) = (level(), tempfile::tempdir().unwrap());
    let first = file(&builder.cook_with(&mut cooker(Profile::WEB, folder.path())), None);
    builder.blobs.clear();
    let mut second = cooker(Profile::WEB, folder.path());
    assert!(file(&builder.cook_with(&mut second), None) == first);
    assert_eq!((second.work().cached, second.work().variants), (4, 0));
}

#[test]
fn profiles_share_geometry_but_not_textures_or_shaders() {
    let (builder, folder) = (level(), tempfile::tempdir().unwrap());
    builder.cook_with(&mut cooker(Profile::WEB, folder.path()));
    let mut mobile = cooker(Profile::MOBILE, folder.path());
    builder.cook_with(&mut mobile);
    let work = mobile.work();
    assert_eq!((work.cached, work.geometries, work.textures, work.variants), (1, 0, 1, 2));
}

#[test]
fn a_damaged_or_unwritable_cache_changes_nothing() {
    let (builder, folder) = (level(), tempfile::tempdir().unwrap());
    let expected = builder.cook_with(&mut cooker(Profile::WEB, folder.path())).content();
    let paths = files(folder.path());
    fs::copy(&paths[1], &paths[0]).unwrap();
    for path in &paths[1..] {
        let mut bytes = fs::read(path).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        fs::write(path, bytes).unwrap();
    }
    for place in [folder.path(), &paths[0]] {
        let mut cooker = cooker(Profile::WEB, place);
        assert_eq!((builder.cook_with(&mut cooker).content(), cooker.work().cached), (expected, 0));
    }
}

#[test]
fn the_cache_stays_under_its_limit_and_removes_only_its_own_files() {
    let folder = tempfile::tempdir().unwrap();
    let notes = folder.path().join("notes.txt");
    fs::write(&notes, "mine").unwrap();
    level().cook_with(&mut Cooker::new(Profile::WEB).with_cache(CookCache::new(folder.path(), 0)));
    assert_eq!(files(folder.path()), [notes]);
}
