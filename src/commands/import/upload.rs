//! The process in which a server reads an upload. Its files stay in memory, so no path leads to the disk.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use anyhow::Result;
use bytes::Bytes;
use setdress_sdk::api::{self, Code, PackedUpload, Problem};
use tokio_util::io::ReaderStream;

use super::reader::{self, Entry};
use crate::{commands::Context, files, output};

const MAX_PATH_BYTES: usize = 1024;
const READ_BYTES: usize = 256 << 10;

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
            (Some(media_type), _) => Files::of_form(&media_type).await,
            (None, name) => Ok(Files::of_one(name.unwrap_or_default(), files::read(Path::new("-"))?)),
        };
        match files.and_then(Files::pack) {
            Ok(upload) => output::bytes(&api::to_msgpack(&upload)),
            Err(problem) => output::bytes(&serde_json::to_vec(&problem)?).and(Err(problem.into())),
        }
    }
}

#[derive(Default)]
struct Files {
    by_path: BTreeMap<PathBuf, Bytes>,
    /// The name that the caller gave a file that is the whole body.
    source: Option<String>,
    uses: Option<String>,
}

impl Files {
    fn of_one(name: String, bytes: Vec<u8>) -> Self {
        let path = setdress_import::file_name(&name).into();
        Self { by_path: [(path, bytes.into())].into(), source: Some(name), uses: None }
    }

    async fn of_form(media_type: &str) -> Result<Self, Problem> {
        let invalid =
            |error: multer::Error| Code::Invalid.because(format_args!("the form cannot be read: {error}"));
        let boundary = multer::parse_boundary(media_type).map_err(invalid)?;
        let mut form =
            multer::Multipart::new(ReaderStream::with_capacity(tokio::io::stdin(), READ_BYTES), boundary);
        let mut files = Self::default();
        while let Some(part) = form.next_field().await.map_err(invalid)? {
            let Some(name) = part.file_name() else {
                if part.name() != Some("uses") {
                    return Err(Code::Invalid.because("each part of the form but `uses` needs a file name"));
                }
                files.uses = Some(part.text().await.map_err(invalid)?);
                continue;
            };
            // This is how a form escapes a quotation mark.
            let name = name.replace("%22", "\"");
            let Some(path) =
                normalized(&name).filter(|_| name.len() <= MAX_PATH_BYTES && !name.starts_with('/'))
            else {
                return Err(Code::Invalid.because(format_args!(
                    "{name:.200?} is not a relative path of at most {MAX_PATH_BYTES} bytes inside the upload"
                )));
            };
            if files.by_path.insert(path, part.bytes().await.map_err(invalid)?).is_some() {
                return Err(
                    Code::Invalid.because(format_args!("two files are called {name}; send their folders"))
                );
            }
            reader::check_count(files.by_path.len())?;
        }
        Ok(files)
    }

    fn pack(self) -> Result<PackedUpload, Problem> {
        // Models from Windows and macOS name their files in any case.
        let lower = |path: &Path| path.to_string_lossy().to_lowercase();
        let by_lower: BTreeMap<_, _> =
            self.by_path.iter().map(|(path, bytes)| (lower(path), bytes)).collect();
        let find = |path: &Path| self.by_path.get(path).or_else(|| by_lower.get(&lower(path)).copied());
        let read = |path: &Path| {
            let inside = normalized(&path.to_string_lossy()).and_then(|path| find(&path));
            // Files that are chosen one by one have lost their folders.
            let bytes = inside.or_else(|| find(path.file_name()?.as_ref()));
            let missing = || {
                io::Error::new(io::ErrorKind::NotFound, "it did not come along; add it, or the whole folder")
            };
            bytes.map(|bytes| bytes.to_vec()).ok_or_else(missing)
        };
        let shown =
            self.by_path.keys().filter(|path| self.source.is_some() || !path.iter().any(reader::is_hidden));
        let entry = |path: &PathBuf| Entry {
            path: path.clone(),
            full_path: path.clone(),
            path_in_folder: (path.iter().count() > 1).then(|| reader::with_slashes(path)),
        };
        let entries: Vec<_> = shown.map(entry).collect();
        let (mut upload, blobs) = reader::read(&entries, &read, |_| ())?;
        if let (Some(source), [file]) = (&self.source, &mut upload.files[..]) {
            file.source = source.clone();
        }
        upload.blobs = blobs.into_values().map(Into::into).collect();
        Ok(PackedUpload { uses: self.uses, ..upload })
    }
}

/// The path without `.` and `..`, unless it leads out of the upload.
fn normalized(path: &str) -> Option<PathBuf> {
    let mut names = Vec::new();
    for name in path.split(['/', '\\']) {
        match name {
            "" | "." => {}
            ".." => _ = names.pop()?,
            _ => names.push(name),
        }
    }
    (!names.is_empty()).then(|| names.iter().collect())
}
