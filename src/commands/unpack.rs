//! Writing a pack's entries as files.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use serde::Serialize;
use setdress_cook::Unpacker;
use setdress_model::shown_path;
use setdress_pack::{Kind, Pack};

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
struct UnpackReport {
    files: usize,
    shaders: usize,
}

impl Unpack {
    pub async fn run(self, context: &Context) -> Result<()> {
        let named = || shown_path(&self.pack);
        let pack = Pack::from_bytes(files::read(&self.pack)?).with_context(named)?;
        let (unpacker, progress) = (Unpacker::new(&pack), Progress::new("Unpacking"));
        let (keys, mut report) = (unpacker.keys(), UnpackReport { files: 1, shaders: 0 });
        files::write(&self.output.join("manifest.json"), &unpacker.manifest)?;
        for (done, &key) in keys.iter().enumerate() {
            for (path, bytes) in unpacker.files(key).with_context(named)? {
                files::write(&self.output.join(path), &bytes)?;
                report.files += 1;
            }
            report.shaders += usize::from(matches!(key.kind, Kind::Stage(_)));
            progress.set(done + 1, keys.len());
        }
        drop(progress);
        context.output.print(&report, |report| {
            let (files, shaders) = (counted(report.files, "file"), counted(report.shaders, "shader"));
            [format!("Wrote {files} in {}, with {shaders}.", self.output.display())]
        })
    }
}
