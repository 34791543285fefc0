//! Finds the files that a model names. Its paths are often those of its author's disk.

use std::io::ErrorKind;

use setdress_blob::{LFS_POINTER, is_lfs_pointer};
use setdress_import::{Resolver, path_segments};

/// Where kits keep their images. The resolver takes any case.
const IMAGE_FOLDERS: [&str; 6] = ["", "textures/", "texture/", "../textures/", "../texture/", "../"];
/// Kits often name the painter's file, such as a `.psd`, and come with one of these.
const OTHER_ENDINGS: [&str; 3] = ["png", "tga", "jpg"];
/// How many of the last folders of a path are tried.
const FOLDERS: usize = 3;

pub struct Search<'a> {
    resolver: Resolver<'a>,
    /// The model's name, with no ending.
    pub stem: &'a str,
    /// Those that the material libraries were in, each with a slash at its end. Their paths start there.
    library_folders: Vec<String>,
}

impl<'a> Search<'a> {
    pub fn new(name: &'a str, resolver: Resolver<'a>) -> Self {
        Self { resolver, stem: stem(name), library_folders: Vec::new() }
    }

    /// The library that is named as the model is.
    pub fn own_library(&self) -> String {
        format!("{}.mtl", self.stem)
    }

    /// A material library, in the model's folder or below it. An error completes a sentence about the file.
    pub fn library(&mut self, path: &str) -> Result<Vec<u8>, String> {
        let segments = path_segments(path);
        let whole = relative(path, &segments).filter(|_| segments.first() != Some(&".."));
        let (found, bytes) = self.first(whole.into_iter().chain(tails(&segments)), Ok)?;
        let folder = found.strip_suffix(setdress_import::file_name(&found)).unwrap_or_default().to_owned();
        if !folder.is_empty() && !self.library_folders.contains(&folder) {
            self.library_folders.push(folder);
        }
        Ok(bytes)
    }

    /// What `read` makes of the first image that one of `paths` may mean.
    pub fn image<T>(&self, paths: &[&str], read: impl Fn(Vec<u8>) -> Result<T, String>) -> Result<T, String> {
        let (mut exact, mut guesses) = (Vec::new(), Vec::new());
        for path in paths {
            let segments = path_segments(path);
            if let Some(whole) = relative(path, &segments) {
                let in_libraries = self.library_folders.iter().map(|folder| format!("{folder}{whole}"));
                exact.extend(in_libraries.map(|path| path_segments(&path).join("/")));
                exact.push(whole);
            }
            let tails = tails(&segments);
            let Some(name) = tails.last() else { continue };
            guesses.extend(tails.iter().cloned());
            guesses.push(format!("{}.fbm/{name}", self.stem));
            guesses.extend(self.library_folders.iter().map(|folder| format!("{folder}{name}")));
            guesses.extend(tails[..tails.len() - 1].iter().map(|tail| format!("../{tail}")));
            guesses.extend(IMAGE_FOLDERS.map(|folder| format!("{folder}{name}")));
        }
        let paths = [exact, guesses].concat();
        let renamed =
            paths.iter().flat_map(|path| OTHER_ENDINGS.map(|ending| format!("{}.{ending}", stem(path))));
        self.first(paths.iter().cloned().chain(renamed), read).map(|(_, image)| image)
    }

    fn first<T>(
        &self,
        paths: impl Iterator<Item = String>,
        read: impl Fn(Vec<u8>) -> Result<T, String>,
    ) -> Result<(String, T), String> {
        let (mut tried, mut cause) = (foldhash::HashSet::default(), None);
        for path in paths.filter(|path| tried.insert(path.clone())) {
            let outcome = match (self.resolver)(&path) {
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                    continue;
                }
                Err(error) => Err(error.to_string()),
                Ok(bytes) if is_lfs_pointer(&bytes) => Err(LFS_POINTER.to_owned()),
                Ok(bytes) => read(bytes),
            };
            match outcome {
                Ok(found) => return Ok((path, found)),
                Err(why) => _ = cause.get_or_insert(format!("cannot be read: {why}")),
            }
        }
        Err(cause.unwrap_or_else(|| "was not found beside the model".to_owned()))
    }
}

/// A path without its ending.
pub fn stem(path: &str) -> &str {
    path.rsplit_once('.').filter(|(_, ending)| !ending.contains('/')).map_or(path, |(stem, _)| stem)
}

/// The path as a resolver takes it, unless it is absolute or an address.
fn relative(path: &str, segments: &[&str]) -> Option<String> {
    let is_relative = !path.starts_with(['/', '\\']) && !path.contains(':');
    (is_relative && segments.last().is_some_and(|last| *last != "..")).then(|| segments.join("/"))
}

/// The ends of a path, the longest first. The last is the file's name.
fn tails(segments: &[&str]) -> Vec<String> {
    let is_plain = |name: &&&str| **name != ".." && !name.contains(':');
    let count = segments.iter().rev().take(FOLDERS + 1).take_while(is_plain).count();
    (segments.len() - count..segments.len()).map(|start| segments[start..].join("/")).collect()
}
