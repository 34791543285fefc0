//! Finds the files that a model names. Models from Windows and macOS name them in any case.

use std::{
    collections::HashMap,
    ffi::OsString,
    fs,
    path::{Component, Path, PathBuf},
};

use parking_lot::Mutex;

/// It lists each folder once, since every piece of a kit asks for many paths that are not there.
#[derive(Default)]
pub struct AnyCase {
    /// The names in each folder, by their lower case.
    folders: Mutex<HashMap<PathBuf, HashMap<String, OsString>>>,
}

impl AnyCase {
    /// The path of the file that is meant, or `path` itself if there is none.
    pub fn find(&self, path: &Path) -> PathBuf {
        let other = if path.exists() { None } else { self.in_any_case(path) };
        other.unwrap_or_else(|| path.to_owned())
    }

    fn in_any_case(&self, path: &Path) -> Option<PathBuf> {
        let mut found = PathBuf::from(".");
        for component in path.components() {
            match component {
                Component::Normal(name) if !found.join(name).exists() => {
                    let mut folders = self.folders.lock();
                    let names = folders.entry(found.clone()).or_insert_with(|| list(&found));
                    found.push(names.get(&name.to_string_lossy().to_lowercase())?);
                }
                other => found.push(other),
            }
        }
        Some(found)
    }
}

fn list(folder: &Path) -> HashMap<String, OsString> {
    let mut names: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.file_name()).collect();
    names.sort();
    names.into_iter().map(|name| (name.to_string_lossy().to_lowercase(), name)).collect()
}
