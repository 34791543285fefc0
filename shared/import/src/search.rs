//! Finds the files that a model names. Its paths are often those of its author's disk.

use std::io::ErrorKind;

use setdress_blob::image::is_importable;
use setdress_blob::{LFS_POINTER, is_lfs_pointer};

use crate::{Resolver, file_name, path_segments};

/// Where kits keep their images. The resolver takes any case.
const IMAGE_FOLDERS: [&str; 2] = ["textures", "texture"];
/// Kits often name the painter's file, such as a `.psd`, and come with one of these.
const OTHER_ENDINGS: [&str; 3] = ["png", "tga", "jpg"];
/// How many of the last folders of a path are tried.
const FOLDERS: usize = 3;

pub const NOT_AN_IMAGE: &str = "cannot be read: it is not an image of a kind that Setdress takes";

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
        let (found, bytes) = self.first(whole.into_iter().chain(tails(&segments)), |_| true)?;
        let folder = found.strip_suffix(file_name(&found)).unwrap_or_default().to_owned();
        if !folder.is_empty() && !self.library_folders.contains(&folder) {
            self.library_folders.push(folder);
        }
        Ok(bytes)
    }

    /// The first image that one of `paths` may mean, with its path if it may well be another model's.
    pub fn image(&self, paths: &[&str]) -> Result<(Vec<u8>, Option<String>), String> {
        let (mut exact, mut guesses, mut outside) = (Vec::new(), Vec::new(), Vec::new());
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
            guesses.extend(IMAGE_FOLDERS.map(|folder| format!("{folder}/{name}")));
            outside.extend(IMAGE_FOLDERS.map(|folder| format!("../{folder}/{name}")));
        }
        let likely = [exact, guesses].concat();
        let named = || likely.iter().chain(&outside);
        let renamed = named().flat_map(|path| OTHER_ENDINGS.map(|ending| format!("{}.{ending}", stem(path))));
        let (path, image) = self.first(named().cloned().chain(renamed), is_importable)?;
        Ok((image, Some(path).filter(|path| !likely.contains(path))))
    }

    /// A file that is there and cannot be read ends the search, since it is the one that was meant.
    fn first(
        &self,
        paths: impl Iterator<Item = String>,
        is_taken: fn(&[u8]) -> bool,
    ) -> Result<(String, Vec<u8>), String> {
        let (mut tried, mut cause) = (foldhash::HashSet::default(), "was not found beside the model");
        for path in paths.filter(|path| tried.insert(path.clone())) {
            match (self.resolver)(&path) {
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
                Err(error) => return Err(format!("cannot be read: {error}")),
                Ok(bytes) if is_lfs_pointer(&bytes) => return Err(format!("cannot be read: {LFS_POINTER}")),
                Ok(bytes) if is_taken(&bytes) => return Ok((path, bytes)),
                Ok(_) => cause = NOT_AN_IMAGE,
            }
        }
        Err(cause.to_owned())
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
