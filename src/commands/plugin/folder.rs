//! A plugin's folder, on the machine of whoever installs it.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use setdress_model::shown_path;
use setdress_sdk::api::{
    MANIFEST_FILE, MAX_PACKAGE_BYTES, MAX_PACKAGE_FILES, Manifest, PLUGIN_FORMAT, Package, PackagedFile,
};

use crate::{files, output::message};

/// Takes the folder, or the manifest in it.
pub fn open(path: &Path) -> Result<(PathBuf, Manifest)> {
    let manifest = if path.ends_with(MANIFEST_FILE) { path.to_owned() } else { path.join(MANIFEST_FILE) };
    let folder = std::path::absolute(&manifest)?.with_file_name("");
    Ok((folder, Manifest::parse(&files::read(&manifest)?)?))
}

pub fn build(folder: &Path, manifest: &Manifest) -> Result<()> {
    let Some((program, arguments)) = manifest.build.split_first() else { return Ok(()) };
    message(format_args!("Building: {}", manifest.build.join(" ")));
    let mut command = Command::new(if program.contains('/') { folder.join(program) } else { program.into() });
    // The owner's token and the database's password are none of its business.
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SETDRESS_"))
    {
        command.env_remove(name);
    }
    let status = command.args(arguments).current_dir(folder).stdout(std::io::stderr()).status();
    let status = status.with_context(|| format!("cannot run {program:?} to build the plugin"))?;
    ensure!(status.success(), "the plugin's build ended with {status}");
    Ok(())
}

pub fn package(folder: &Path) -> Result<Package> {
    let (mut files, mut unread, mut total) = (BTreeMap::new(), vec![String::new()], 0);
    let mut entries = 0;
    while let Some(prefix) = unread.pop() {
        let inner = folder.join(&prefix);
        for entry in fs::read_dir(&inner).with_context(|| format!("cannot read {}", shown_path(&inner)))? {
            let path = entry?.path();
            let name = path.file_name().and_then(|name| name.to_str());
            let name = name.with_context(|| format!("the name of {} is not UTF-8", shown_path(&path)))?;
            // Hidden files tend to hold secrets, and the others are what tools leave behind.
            if name.starts_with('.') || name == "__pycache__" || prefix.is_empty() && name == "target" {
                continue;
            }
            let file = fs::metadata(&path).with_context(|| format!("cannot read {}", shown_path(&path)))?;
            (entries, total) = (entries + 1, total + if file.is_file() { file.len() } else { 0 });
            ensure!(
                entries <= MAX_PACKAGE_FILES && total <= MAX_PACKAGE_BYTES as u64,
                "a plugin has at most {MAX_PACKAGE_FILES} files and {MAX_PACKAGE_BYTES} bytes, and {} has more",
                shown_path(folder)
            );
            if file.is_dir() {
                unread.push(format!("{prefix}{name}/"));
            } else if file.is_file() {
                let packaged =
                    PackagedFile { executable: is_executable(&file), bytes: files::read(&path)?.into() };
                files.insert(format!("{prefix}{name}"), packaged);
            }
        }
    }
    Ok(Package { format: PLUGIN_FORMAT, files })
}

#[cfg(unix)]
fn is_executable(file: &fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::mode(file) & 0o111 != 0
}

#[cfg(not(unix))]
fn is_executable(_: &fs::Metadata) -> bool {
    false
}
