//! The images of a file's textures.

use std::io::Cursor;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use setdress_blob::image::{is_importable, size};
use setdress_import::search::{NOT_AN_IMAGE, Search, stem};
use setdress_import::{Loss, Problem, Result, file_name};
use setdress_model::BlobHash;

use crate::importer::excerpt;

/// The most that are decoded for one file. That is 128 maps of 4,096².
const MAX_TEXELS: u64 = 1 << 31;

pub struct Image {
    /// That of its file, with no ending.
    pub name: String,
    pub bytes: Vec<u8>,
    pub hash: BlobHash,
}

/// An image, with a warning if it may be the wrong one, or else why there is none.
type Found = Result<(Arc<Image>, Option<Loss>), Loss>;

pub struct Images<'a> {
    search: Search<'a>,
    /// By the texture's paths and the address of its embedded content.
    found: HashMap<([String; 2], *const u8), Found>,
    /// Many paths may lead to one file.
    by_hash: HashMap<BlobHash, Arc<Image>>,
    /// The images that have been decoded together, and all their texels.
    decoded: HashSet<Vec<BlobHash>>,
    texels: u64,
}

impl<'a> Images<'a> {
    pub fn new(search: Search<'a>) -> Self {
        Self {
            search,
            found: HashMap::default(),
            by_hash: HashMap::default(),
            decoded: HashSet::default(),
            texels: 0,
        }
    }

    pub fn of(&mut self, texture: &ufbx::Texture, paths: [&str; 2]) -> Found {
        let key = (paths.map(str::to_owned), texture.content.as_ptr());
        if !self.found.contains_key(&key) {
            let found = self.find(texture, paths);
            self.found.insert(key.clone(), found);
        }
        self.found[&key].clone()
    }

    fn find(&mut self, texture: &ufbx::Texture, paths: [&str; 2]) -> Found {
        let name = paths.into_iter().map(file_name).find(|name| !name.is_empty());
        let name = name.unwrap_or(&texture.element.name);
        let found = match &*texture.content {
            [] => self.search.image(&paths),
            embedded if is_importable(embedded) => Ok((embedded.to_vec(), None)),
            _ => self.search.image(&paths).map_err(|_| NOT_AN_IMAGE.to_owned()),
        };
        let file = format!("the image {:?}", excerpt(name));
        let (bytes, guess) = found.map_err(|cause| Loss::MissingFile { file: file.clone(), cause })?;
        let hash = BlobHash::of(&bytes);
        let image = self
            .by_hash
            .entry(hash)
            .or_insert_with(|| Arc::new(Image { name: stem(name).to_owned(), hash, bytes }));
        Ok((image.clone(), guess.map(|path| Loss::GuessedFile { file, path })))
    }

    /// Call before decoding these together. A flat image of any size is a small file.
    pub fn count_texels<'i>(&mut self, images: impl Iterator<Item = &'i Image> + Clone) -> Result<()> {
        if self.decoded.insert(images.clone().map(|image| image.hash).collect()) {
            // A format whose size is not read here hardly compresses.
            let texels = |image: &Image| {
                size(Cursor::new(&image.bytes))
                    .map_or(image.bytes.len() as u64, |[width, height]| u64::from(width * height))
            };
            self.texels += images.map(texels).sum::<u64>();
        }
        if self.texels > MAX_TEXELS {
            let why = format!(
                "the opacity, roughness, metalness and bump maps have over {MAX_TEXELS} texels in all"
            );
            return Err(Problem::TooLarge(why).into());
        }
        Ok(())
    }
}
