//! Where large things are kept by name: a folder, or an S3 bucket.

use std::{
    fs,
    io::{Read, Write},
    path::{Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::{
    ClientConfigKey, ObjectStore, ObjectStoreExt, RetryConfig,
    aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey},
    prefix::PrefixStore,
};
use setdress_blob::{Payload, Spool};
use setdress_protocol::api::Time;
use url::Url;

use crate::{Error, Result, files, runtime};

/// Enough for a hiccup. In an outage the client should hear soon, and try again itself.
const RETRIES: usize = 3;
const RETRYING: Duration = Duration::from_secs(10);
/// More than this is sent in parts of this size. S3 takes none under 5 MiB.
const PART_BYTES: u64 = 5 << 20;
const REQUESTS_AT_ONCE: usize = 32;
const DOWNLOADS_AT_ONCE: usize = 8;
/// A transfer takes as long as it must, while bytes arrive.
const TRANSFER: &str = "1day";
const SILENCE: &str = "30s";
/// The wait for an upload's answer includes sending one part.
const UPLOAD_SILENCE: &str = "5min";

/// Names are parted by `/`. An object is there whole or not at all.
pub(crate) enum Objects {
    Folder(PathBuf),
    Bucket { bucket: PrefixStore<AmazonS3>, uploads: PrefixStore<AmazonS3> },
}

pub(crate) struct ListedObject {
    pub name: String,
    pub bytes: u64,
    pub written: Time,
}

impl From<object_store::Error> for Error {
    fn from(error: object_store::Error) -> Self {
        use object_store::Error::{NotFound, PermissionDenied, Unauthenticated};
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
        let root = causes.last().map(ToString::to_string).unwrap_or_default();
        Self::Bucket(match error {
            PermissionDenied { .. } | Unauthenticated { .. } => "it refuses these credentials".to_owned(),
            NotFound { .. } => "there is no such bucket".to_owned(),
            // The XML of a refusal can quote the request's credentials.
            _ => root.split('<').next().unwrap_or_default().trim_end_matches([':', ' ']).to_owned(),
        })
    }
}

fn unless_missing<T>(result: object_store::Result<T>) -> Result<Option<T>> {
    match result {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        other => Ok(Some(other?)),
    }
}

impl Objects {
    /// No message quotes the URL, since it may hold a key.
    pub fn at(url: &str) -> Result<Self> {
        let malformed = || {
            Error::Invalid(
                "the blobs' place is not a URL such as s3://BUCKET/PREFIX or file:///FOLDER; keys go in \
                 AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
                    .to_owned(),
            )
        };
        let url = Url::parse(url).map_err(|_| malformed())?;
        let bucket = match (url.scheme(), url.host_str()) {
            ("file", _) => return url.to_file_path().map(Self::Folder).map_err(|()| malformed()),
            ("s3", Some(bucket)) if url.authority() == bucket => bucket,
            _ => return Err(malformed()),
        };
        let retry = RetryConfig { max_retries: RETRIES, retry_timeout: RETRYING, ..RetryConfig::default() };
        let mut builder = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retry);
        if std::env::var_os("AWS_TIMEOUT").is_none() {
            builder = builder.with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), TRANSFER);
        }
        for (key, value) in url.query_pairs() {
            let unknown = |_| Error::Invalid("the blobs' URL has an option that S3 does not have".to_owned());
            builder = builder.with_config(key.parse().map_err(unknown)?, value);
        }
        let endpoints = [AmazonS3ConfigKey::Endpoint, AmazonS3ConfigKey::S3Endpoint];
        let mut urls = endpoints.iter().filter_map(|key| builder.get_config_value(key));
        if urls.any(|url| url.starts_with("http://")) {
            builder = builder.with_config(AmazonS3ConfigKey::Client(ClientConfigKey::AllowHttp), "true");
        }
        runtime::choose_cryptography();
        let prefix = object_store::path::Path::from_url_path(url.path()).map_err(|_| malformed())?;
        let build = |silence: &str| {
            let key = AmazonS3ConfigKey::Client(ClientConfigKey::ReadTimeout);
            let silence = builder.get_config_value(&key).unwrap_or_else(|| silence.to_owned());
            // Deleting one object at a time is what every S3 server can do.
            let built = builder.clone().with_config(key, silence).with_disable_bulk_delete(true).build();
            built.map(|bucket| PrefixStore::new(bucket, prefix.clone()))
        };
        Ok(Self::Bucket { bucket: build(SILENCE)?, uploads: build(UPLOAD_SILENCE)? })
    }

    pub fn get(&self, name: &str) -> Result<Option<Payload>> {
        match self {
            Self::Folder(root) => {
                let path = root.join(name);
                files::unless_missing(fs::File::open(&path).and_then(Payload::of_file))
                    .map_err(files::at(&path))
            }
            Self::Bucket { bucket, .. } => runtime::wait(download(bucket, name)),
        }
    }

    pub fn put(&self, name: &str, payload: &Payload) -> Result<()> {
        self.put_unsynced(name, payload)?;
        self.sync(&[name.to_owned()])
    }

    /// Makes sure that these objects outlast a power cut. That costs little more for many than for one.
    pub fn sync(&self, names: &[String]) -> Result<()> {
        match self {
            Self::Folder(root) => files::sync_names(root, names.iter().map(Path::new)),
            Self::Bucket { .. } => Ok(()),
        }
    }

    pub fn put_unsynced(&self, name: &str, payload: &Payload) -> Result<()> {
        let bucket = match self {
            Self::Folder(root) => return files::write_content(root, Path::new(name), payload.reader()),
            Self::Bucket { uploads, .. } => uploads,
        };
        if payload.size() <= PART_BYTES {
            return Ok(runtime::wait(bucket.put(&name.into(), payload.to_vec()?.into())).map(drop)?);
        }
        let (mut upload, mut reader) = (runtime::wait(bucket.put_multipart(&name.into()))?, payload.reader());
        let sent = (0..payload.size().div_ceil(PART_BYTES)).try_for_each(|_| {
            let mut part = Vec::new();
            reader.by_ref().take(PART_BYTES).read_to_end(&mut part)?;
            Ok::<_, Error>(runtime::wait(upload.put_part(part.into()))?)
        });
        // The first failure is the one to tell.
        sent.inspect_err(|_| drop(runtime::wait(upload.abort())))?;
        Ok(runtime::wait(upload.complete()).map(drop)?)
    }

    /// Whether each can be read, and passes `is_whole` with its index.
    pub fn are_whole(
        &self,
        names: &[String],
        is_whole: impl Fn(usize, Payload) -> bool,
    ) -> Result<Vec<bool>> {
        let names = names.iter().enumerate();
        let passes = |index, found: Option<Payload>| found.is_some_and(|payload| is_whole(index, payload));
        match self {
            Self::Folder(_) => {
                Ok(names.map(|(index, name)| passes(index, self.get(name).unwrap_or(None))).collect())
            }
            Self::Bucket { bucket, .. } => {
                let check =
                    async |(index, name): (_, &String)| Ok(passes(index, download(bucket, name).await?));
                runtime::wait(stream::iter(names).map(check).buffered(DOWNLOADS_AT_ONCE).try_collect())
            }
        }
    }

    /// The size of each that is there.
    pub fn sizes(&self, names: &[String]) -> Result<Vec<Option<u64>>> {
        match self {
            Self::Folder(root) => {
                let size = |name| {
                    let path = root.join(name);
                    Ok(files::unless_missing(fs::metadata(&path))
                        .map_err(files::at(&path))?
                        .map(|it| it.len()))
                };
                names.iter().map(size).collect()
            }
            Self::Bucket { bucket, .. } => {
                let size = async |name: &String| {
                    Ok(unless_missing(bucket.head(&name.as_str().into()).await)?.map(|it| it.size))
                };
                runtime::wait(stream::iter(names).map(size).buffered(REQUESTS_AT_ONCE).try_collect())
            }
        }
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        match self {
            Self::Folder(root) => {
                let path = root.join(name);
                files::unless_missing(fs::remove_file(&path)).map(drop).map_err(files::at(&path))
            }
            Self::Bucket { bucket, .. } => {
                unless_missing(runtime::wait(bucket.delete(&name.into()))).map(drop)
            }
        }
    }

    /// All that is below `folder`, in no order.
    pub fn list(&self, folder: &str) -> Result<Vec<ListedObject>> {
        match self {
            Self::Folder(root) => {
                let mut found = Vec::new();
                walk(root, folder, &mut found).map_err(files::at(&root.join(folder))).map(|()| found)
            }
            Self::Bucket { bucket, .. } => {
                let listed = |it: object_store::ObjectMeta| ListedObject {
                    name: it.location.into(),
                    bytes: it.size,
                    written: Time(it.last_modified.timestamp_millis().max(0).unsigned_abs()),
                };
                Ok(runtime::wait(async {
                    bucket.list(Some(&folder.into())).map_ok(listed).try_collect().await
                })?)
            }
        }
    }
}

async fn download(bucket: &PrefixStore<AmazonS3>, name: &str) -> Result<Option<Payload>> {
    let Some(found) = unless_missing(bucket.get(&name.into()).await)? else { return Ok(None) };
    let (mut chunks, mut spool) = (found.into_stream(), Spool::default());
    while let Some(chunk) = chunks.try_next().await? {
        spool.write_all(&chunk)?;
    }
    Ok(Some(spool.finish()?))
}

fn walk(root: &Path, folder: &str, found: &mut Vec<ListedObject>) -> std::io::Result<()> {
    for entry in files::unless_missing(fs::read_dir(root.join(folder)))?.into_iter().flatten() {
        let entry = entry?;
        let name = format!("{folder}/{}", entry.file_name().display());
        match files::unless_missing(entry.metadata())? {
            Some(metadata) if metadata.is_dir() => walk(root, &name, found)?,
            Some(metadata) => {
                let written = metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
                found.push(ListedObject {
                    name,
                    bytes: metadata.len(),
                    written: Time(written.as_millis() as u64),
                });
            }
            None => {}
        }
    }
    Ok(())
}
