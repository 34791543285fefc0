//! A pack's entries as files that people can read.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;
use setdress_pack::{CookedLevel, Key, Kind, Pack, PackError};

/// Decodes one entry at a time, so that a large pack is never in memory twice.
pub struct Unpacker {
    /// The pack's manifest, as JSON.
    pub manifest: Vec<u8>,
    level: CookedLevel,
    shader_folder: String,
}

impl Unpacker {
    pub fn new(pack: &Pack) -> Self {
        let mut level = CookedLevel::default();
        for (key, entry) in pack.entries() {
            level.insert(key, entry);
        }
        let shader_folder =
            pack.manifest.library.as_ref().map_or_else(|| "shaders".to_owned(), ToString::to_string);
        Self { manifest: pretty(&pack.manifest), level, shader_folder }
    }

    pub fn keys(&self) -> Vec<Key> {
        self.level.entries().map(|(key, _)| key).collect()
    }

    /// The relative path and the bytes of each file that an entry becomes.
    pub fn files(&self, key: Key) -> Result<Vec<(PathBuf, Vec<u8>)>, PackError> {
        let folder = match key.kind.shader_format() {
            Some(format) => Path::new(&self.shader_folder).join(format.name()),
            None => key.kind.name().into(),
        };
        let files = files_of(&self.level, key)?.into_iter();
        Ok(files.map(|(extension, bytes)| (folder.join(format!("{}.{extension}", key.id)), bytes)).collect())
    }
}

/// The extension and the bytes of each file that an entry becomes.
fn files_of(level: &CookedLevel, key: Key) -> Result<Vec<(&'static str, Vec<u8>)>, PackError> {
    let (id, mut data) = (key.id, None);
    let description = match key.kind {
        Kind::Settings => pretty(&level.settings()?),
        Kind::Chunk => pretty(&level.chunk(id)?),
        Kind::Mesh => pretty(&level.mesh(id)?),
        Kind::Material => pretty(&level.material(id)?),
        Kind::Skin => pretty(&level.skin(id)?),
        Kind::Animation => pretty(&level.animation(id)?),
        Kind::Instances => pretty(&level.instances(id)?.0),
        Kind::Variant(format) => pretty(&level.variant(format, id)?),
        Kind::Stage(format) => {
            let stage = level.stage(format, id)?;
            data = Some((format.extension(stage.kind), stage.code.into()));
            pretty(
                &json!({ "kind": stage.kind, "entry_point": stage.entry_point, "bindings": stage.bindings }),
            )
        }
        Kind::Geometry => {
            let geometry = level.geometry(id)?;
            let lods =
                geometry.lods.iter().map(|lod| json!({ "error": lod.error, "indices": lod.indices.len() }));
            data = Some(("bin", level.bytes(key)?.into()));
            pretty(&json!({
                "topology": geometry.topology, "vertices": geometry.positions.len(),
                "min": geometry.bounds.min, "max": geometry.bounds.max, "lods": lods.collect::<Vec<_>>(),
            }))
        }
        Kind::Texture => {
            let texture = level.texture(id)?;
            data = Some(("bin", texture.mips.concat()));
            pretty(&json!({
                "format": texture.format, "srgb": texture.srgb, "width": texture.width, "height": texture.height,
                "mip_bytes": texture.mips.iter().map(|mip| mip.len()).collect::<Vec<_>>(),
            }))
        }
    };
    Ok([("json", description)].into_iter().chain(data).collect())
}

fn pretty(value: &impl Serialize) -> Vec<u8> {
    let mut text = serde_json::to_vec_pretty(value).expect("every asset has a JSON form");
    text.push(b'\n');
    text
}
