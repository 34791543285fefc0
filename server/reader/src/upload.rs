//! The files of an upload. They stay in memory, so no path leads to the disk.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use setdress_protocol::api::{Code, PackedUpload, Problem};
use tokio::io::AsyncRead;
use tokio_util::io::ReaderStream;

use crate::set::{self, ImportPath};

const MAX_PATH_BYTES: usize = 1024;
const READ_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct UploadFiles {
    by_path: BTreeMap<PathBuf, Bytes>,
    /// The name that the caller gave a file that is the whole body.
    source: Option<String>,
    uses: Option<String>,
}

impl UploadFiles {
    pub fn of_one(name: String, bytes: Vec<u8>) -> Self {
        let path = setdress_import::file_name(&name).into();
        Self { by_path: [(path, bytes.into())].into(), source: Some(name), uses: None }
    }

    pub async fn of_form(media_type: &str, body: impl AsyncRead + Send + 'static) -> Result<Self, Problem> {
        let invalid =
            |error: multer::Error| Code::Invalid.because(format_args!("the form cannot be read: {error}"));
        let boundary = multer::parse_boundary(media_type).map_err(invalid)?;
        let mut form = multer::Multipart::new(ReaderStream::with_capacity(body, READ_BYTES), boundary);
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
            set::check_count(files.by_path.len())?;
        }
        Ok(files)
    }

    pub fn pack(self) -> Result<PackedUpload, Problem> {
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
            self.by_path.keys().filter(|path| self.source.is_some() || !path.iter().any(set::is_hidden));
        let entry = |path: &PathBuf| ImportPath {
            path: path.clone(),
            full_path: path.clone(),
            path_in_folder: (path.iter().count() > 1).then(|| set::with_slashes(path)),
        };
        let entries: Vec<_> = shown.map(entry).collect();
        let (mut upload, blobs) = set::read(&entries, &read, |_| ())?;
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
