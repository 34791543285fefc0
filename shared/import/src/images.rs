//! The one place where the images of every format's models become ones that a level stores.

use std::sync::{Arc, Mutex, OnceLock};

use foldhash::HashMap;
use setdress_blob::image;
use setdress_model::{BlobHash, Delta, Kind, field};

use crate::{Imported, Result, invalid};

type Converted = Result<(BlobHash, Vec<u8>), String>;

/// It remembers what it has converted, since the pieces of a kit all name one atlas.
#[derive(Default)]
pub struct ImageConverter {
    converted: Mutex<HashMap<BlobHash, Arc<OnceLock<Converted>>>>,
}

impl ImageConverter {
    /// The hash and the bytes that a level stores for an image file. An error completes "the image cannot be read:".
    pub fn stored(&self, hash: BlobHash, file: Vec<u8>) -> Converted {
        if !image::needs_converting(&file) {
            return Ok((hash, file));
        }
        let result = self.converted.lock().expect("nothing panics under it").entry(hash).or_default().clone();
        let convert = || {
            let stored = image::convert(&file)?.unwrap_or(file);
            Ok((BlobHash::of(&stored), stored))
        };
        result.get_or_init(convert).clone()
    }

    /// The hash that a file has in the level.
    pub fn stored_hash(&self, hash: BlobHash) -> BlobHash {
        let converted = self.converted.lock().expect("nothing panics under it");
        converted.get(&hash).and_then(|it| it.get()?.as_ref().ok()).map_or(hash, |(stored, _)| *stored)
    }

    pub fn convert_textures(&self, model: &mut Imported) -> Result<()> {
        let (mut deltas, mut hashes) = (Vec::new(), HashMap::default());
        for (id, texture) in model.level.of_kind(Kind::Texture) {
            let Some(hash) = texture.get(&field::IMAGE).and_then(|image| image.as_blob()) else { continue };
            if model.blobs.get(&hash).is_some_and(|file| image::needs_converting(file)) {
                let place = model.places.remove(&hash).unwrap_or_else(|| model.level.title(id));
                let file = model.blobs.remove(&hash).unwrap_or_default();
                let (stored, file) =
                    self.stored(hash, file).map_err(|why| invalid!("{place} cannot be read: {why}"))?;
                model.blobs.insert(stored, file);
                model.places.insert(stored, place);
                hashes.insert(hash, stored);
            }
            if let Some(stored) = hashes.get(&hash) {
                deltas.extend(Delta::between(id, texture, &texture.with(field::IMAGE, *stored)));
            }
        }
        model.level.apply(&deltas);
        Ok(())
    }
}
