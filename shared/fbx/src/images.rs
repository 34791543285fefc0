//! The images of a file's textures.

use std::sync::Arc;

use foldhash::HashMap;
use setdress_blob::image::is_importable;
use setdress_import::{Loss, file_name};
use setdress_model::BlobHash;

use crate::importer::excerpt;
use crate::search::{Search, stem};

pub struct Image {
    /// That of its file, with no ending.
    pub name: String,
    pub bytes: Vec<u8>,
    pub hash: BlobHash,
}

/// An image, or why there is none.
type Found = Result<Arc<Image>, Loss>;

pub struct Images<'a> {
    search: Search<'a>,
    /// By the texture's paths and the address of its embedded content.
    found: HashMap<([String; 2], *const u8), Found>,
}

impl<'a> Images<'a> {
    pub fn new(search: Search<'a>) -> Self {
        Self { search, found: HashMap::default() }
    }

    pub fn of(&mut self, texture: &ufbx::Texture, paths: [&str; 2]) -> Found {
        let find = || {
            let file = paths.into_iter().map(file_name).find(|name| !name.is_empty());
            let file = file.unwrap_or(&texture.element.name);
            let check = |bytes: Vec<u8>| match is_importable(&bytes) {
                true => Ok(bytes),
                false => Err("it is not an image of a kind that Setdress takes".to_owned()),
            };
            let bytes = match &*texture.content {
                [] => self.search.image(&paths, check),
                embedded => check(embedded.to_vec()).or_else(|why| {
                    self.search.image(&paths, check).map_err(|_| format!("cannot be read: {why}"))
                }),
            };
            let file_named = || format!("the image {:?}", excerpt(file));
            let bytes = bytes.map_err(|cause| Loss::MissingFile { file: file_named(), cause })?;
            Ok(Arc::new(Image { name: stem(file).to_owned(), hash: BlobHash::of(&bytes), bytes }))
        };
        self.found.entry((paths.map(str::to_owned), texture.content.as_ptr())).or_insert_with(find).clone()
    }
}
