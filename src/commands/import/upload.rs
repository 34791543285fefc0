//! The process in which a server reads an upload.

use std::path::Path;

use anyhow::Result;
use setdress_reader::UploadFiles;
use setdress_sdk::api;

use crate::{commands::Context, files, output};

/// For a server: turn the upload on standard input into a packed one, or print the refusal as JSON
#[derive(clap::Args)]
#[command(hide = true)]
pub struct ReadUpload {
    /// It is one file of this name
    #[arg(long, required_unless_present = "form")]
    name: Option<String>,
    /// It is a form of this media type
    #[arg(long)]
    form: Option<String>,
}

impl ReadUpload {
    pub async fn run(self, _: &Context) -> Result<()> {
        let files = match (self.form, self.name) {
            (Some(media_type), _) => UploadFiles::of_form(&media_type, tokio::io::stdin()).await,
            (None, name) => Ok(UploadFiles::of_one(name.unwrap_or_default(), files::read(Path::new("-"))?)),
        };
        match files.and_then(UploadFiles::pack) {
            Ok(upload) => output::bytes(&api::to_msgpack(&upload)),
            Err(problem) => output::bytes(&serde_json::to_vec(&problem)?).and(Err(problem.into())),
        }
    }
}
