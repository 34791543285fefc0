//! Packs the extension's files into a zip, uncompressed and the same on every build.

use std::{env, error::Error, fs, path::PathBuf};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SOURCE: &str = "setdress";
const ZIP_VERSION: u16 = 10;
/// The first of January 1980, which is the earliest that a zip can state.
const DATE: u16 = 1 << 5 | 1;

fn main() -> Result<()> {
    let mut names = Vec::new();
    list("", &mut names)?;
    names.sort();
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo has set no OUT_DIR")?);
    Ok(fs::write(out.join("setdress.zip"), zip(&names)?)?)
}

/// Only files are watched, since Python writes its caches into the folders. A new module is no use
/// until an old one imports it.
fn list(folder: &str, names: &mut Vec<String>) -> Result<()> {
    for entry in fs::read_dir(format!("{SOURCE}/{folder}"))? {
        let entry = entry?;
        let name = format!("{folder}{}", entry.file_name().to_string_lossy());
        if entry.file_type()?.is_dir() {
            list(&format!("{name}/"), names)?;
        } else if name.ends_with(".py") || name.ends_with(".toml") {
            println!("cargo::rerun-if-changed={SOURCE}/{name}");
            names.push(name);
        }
    }
    Ok(())
}

fn zip(names: &[String]) -> Result<Vec<u8>> {
    let (mut files, mut directory) = (Vec::new(), Vec::new());
    for name in names {
        let data = fs::read(format!("{SOURCE}/{name}"))?;
        let (size, offset) = (u32::try_from(data.len())?, u32::try_from(files.len())?);
        // What both headers say: no flags, no compression, midnight and no extra field.
        let description = [
            [ZIP_VERSION, 0, 0, 0, DATE].map(u16::to_le_bytes).as_flattened(),
            [crc32fast::hash(&data), size, size].map(u32::to_le_bytes).as_flattened(),
            [u16::try_from(name.len())?, 0].map(u16::to_le_bytes).as_flattened(),
        ]
        .concat();
        files.extend([&b"PK\x03\x04"[..], &description, name.as_bytes(), &data].concat());
        directory.extend([&b"PK\x01\x02"[..], &ZIP_VERSION.to_le_bytes(), &description].concat());
        // No comment, the first disk and no attributes.
        directory.extend([&[0; 10][..], &offset.to_le_bytes(), name.as_bytes()].concat());
    }
    let count = u16::try_from(names.len())?;
    let counts = [0, 0, count, count].map(u16::to_le_bytes);
    let extent = [u32::try_from(directory.len())?, u32::try_from(files.len())?].map(u32::to_le_bytes);
    Ok([&files[..], &directory, b"PK\x05\x06", counts.as_flattened(), extent.as_flattened(), &[0; 2]]
        .concat())
}
