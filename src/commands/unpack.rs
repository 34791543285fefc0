//! Writing a pack's entries as files.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use serde::Serialize;
use serde_json::json;
use setdress_pack::{CookedLevel, Key, Kind, Pack};

use super::Context;
use crate::{
    files,
    output::{Progress, counted},
};

/// Write the entries of one pack or patch as files
#[derive(clap::Args)]
pub struct Unpack {
    #[arg(value_name = "FILE.pack")]
    pack: PathBuf,
    /// The folder to write them in
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

#[derive(Serialize)]
struct Report {
    files: usize,
    shaders: usize,
}

impl Unpack {
    pub async fn run(self, context: &Context) -> Result<()> {
        let named = || self.pack.display().to_string();
        let pack = Pack::from_bytes(files::read(&self.pack)?).with_context(named)?;
        let mut level = CookedLevel::default();
        pack.entries().for_each(|(key, entry)| level.insert(key, entry));
        let library =
            pack.manifest.library.as_ref().map_or_else(|| "shaders".to_owned(), ToString::to_string);

        let (progress, total) = (Progress::new("Unpacking"), level.entries().count());
        let mut report = Report { files: 1, shaders: 0 };
        files::write(&self.output.join("manifest.json"), &pretty(&pack.manifest)?)?;
        for (done, (key, _)) in level.entries().enumerate() {
            let folder = match key.kind.shader_format() {
                Some(format) => self.output.join(&library).join(format.name()),
                None => self.output.join(key.kind.name()),
            };
            for (extension, bytes) in files_of(&level, key).with_context(named)? {
                files::write(&folder.join(format!("{}.{extension}", key.id)), &bytes)?;
                report.files += 1;
            }
            report.shaders += usize::from(matches!(key.kind, Kind::Stage(_)));
            progress.set(done + 1, total);
        }
        drop(progress);
        context.output.print(&report, |report| {
            let (files, shaders) = (counted(report.files, "file"), counted(report.shaders, "shader"));
            [format!("Wrote {files} in {}, with {shaders}.", self.output.display())]
        })
    }
}

/// The extension and the bytes of each file that an entry becomes.
fn files_of(level: &CookedLevel, key: Key) -> Result<Vec<(&'static str, Vec<u8>)>> {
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
    Ok([("json", description?)].into_iter().chain(data).collect())
}

fn pretty(value: &impl Serialize) -> Result<Vec<u8>> {
    Ok([serde_json::to_vec_pretty(value)?, vec![b'\n']].concat())
}
