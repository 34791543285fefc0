//! One level, over HTTP.

mod approvals;
mod history;
mod libraries;
mod lifecycle;
mod plugins;
mod requests;
mod review;
mod transfer;
mod world;

use std::{
    path::Path,
    sync::{Arc, OnceLock},
};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use reqwest::{Method, RequestBuilder, Response, header};
use serde::{Serialize, de::DeserializeOwned};
use setdress_model::{BlobHash, Edit, Id, Level, Write};

use crate::{
    Client, Error, Result, Session,
    api::{
        self, Answer, Conflict, Heading, LevelInfo, LockInfo, LockRequest, Notice, Output, PACKED,
        PackedWrite, Peer, Selection, Task, UnlockRequest,
    },
};

/// How many blobs travel at once.
const TRANSFERS: usize = 8;

/// Wherever a method takes `at`, that is a revision number, a tag or a time, and `None` is the newest.
#[derive(Clone)]
pub struct Remote {
    pub(crate) client: Client,
    name: String,
    /// A session's, once it knows its level. With it, requests reach that level whatever it is called, and no other.
    id: Arc<OnceLock<Id>>,
}

fn header_text<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

impl Remote {
    pub(crate) fn new(client: Client, name: &str) -> Self {
        Self { client, name: name.to_owned(), id: Arc::default() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    pub(crate) fn pin(&self, level: Option<Id>) {
        if let Some(level) = level {
            self.id.get_or_init(|| level);
        }
    }

    /// What stands for the level in a path.
    pub(crate) fn address(&self) -> String {
        self.id.get().map_or_else(|| self.name.clone(), |id| format!("{}@{id}", self.name))
    }

    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.client.request(method, ["levels", &self.address()].iter().chain(path).copied())
    }

    async fn get<T: DeserializeOwned>(&self, path: &[&str], query: &(impl Serialize + ?Sized)) -> Result<T> {
        self.client.json(self.request(Method::GET, path).query(query)).await
    }

    async fn post<T: DeserializeOwned>(&self, path: &[&str], body: &impl Serialize) -> Result<T> {
        self.client.json(self.request(Method::POST, path).json(body)).await
    }

    /// A response's bytes, and the revision that they show.
    async fn at_revision(&self, request: RequestBuilder) -> Result<(u64, Output)> {
        let response = self.client.send(request).await?;
        let revision = header_text(&response, api::REVISION).and_then(|text| text.parse().ok());
        let revision = revision.ok_or_else(|| Error::protocol("it names no revision"))?;
        let details = header_text(&response, api::DETAILS).unwrap_or_default().to_owned();
        Ok((revision, Output { bytes: self.client.bytes(response).await?, details }))
    }

    async fn get_packed(&self, path: &[&str], query: &impl Serialize) -> Result<(u64, Bytes)> {
        let request = self.request(Method::GET, path).query(query).header(header::ACCEPT, PACKED);
        self.at_revision(request).await.map(|(revision, output)| (revision, output.bytes))
    }

    /// Joins the level with a replica in memory, and waits until it has arrived.
    pub async fn open(&self) -> Result<Session> {
        Session::open(self.clone(), None).await
    }

    /// Joins the level with a replica that is kept in `folder`. Once it is there, this needs no server.
    pub async fn open_in(&self, folder: impl AsRef<Path>) -> Result<Session> {
        Session::open(self.clone(), Some(folder.as_ref())).await
    }

    /// Makes the level. The blobs that it names must have been uploaded.
    pub async fn create(&self, label: &str, level: &Level) -> Result<LevelInfo> {
        let request =
            self.request(Method::PUT, &[]).query(&[("label", label)]).header(header::CONTENT_TYPE, PACKED);
        self.client.json(request.body(api::pack_level(level))).await
    }

    /// The level's id, and the revision that `at` names.
    pub async fn info(&self, at: Option<&str>) -> Result<LevelInfo> {
        self.get(&["info"], &[("at", at)]).await
    }

    /// A state and its revision.
    pub async fn level_at(&self, at: Option<&str>) -> Result<(u64, Level)> {
        let (revision, packed) = self.get_packed(&[], &[("at", at)]).await?;
        Ok((revision, api::unpack_level(&packed).map_err(Error::protocol)?))
    }

    /// Makes an edit. If the answer is lost on the way, sending the same edit again is safe.
    pub async fn edit(&self, edit: &Edit) -> Result<Answer> {
        self.post(&["edits"], edit).await
    }

    /// Makes an edit that is already writes.
    pub async fn submit(&self, label: &str, writes: Vec<Write>) -> Result<Answer> {
        let writes: Vec<PackedWrite> = writes.into_iter().map(Into::into).collect();
        let body = api::to_msgpack(&(Heading::new(label), writes));
        self.client.json(self.request(Method::POST, &["writes"]).body(body)).await
    }

    pub async fn undo(&self) -> Result<Answer> {
        self.post(&["undo"], &()).await
    }

    pub async fn redo(&self) -> Result<Answer> {
        self.post(&["redo"], &()).await
    }

    /// Everyone's, edit by edit.
    pub async fn conflicts(&self) -> Result<Vec<Conflict>> {
        self.get(&["conflicts"], &()).await
    }

    pub async fn apply_conflicts(&self, selection: &Selection) -> Result<Answer> {
        self.post(&["conflicts", "apply"], selection).await
    }

    pub async fn dismiss_conflicts(&self, selection: &Selection) -> Result<Vec<Conflict>> {
        self.post(&["conflicts", "dismiss"], selection).await
    }

    pub async fn notices(&self) -> Result<Vec<Notice>> {
        self.get(&["notices"], &()).await
    }

    pub async fn locks(&self) -> Result<Vec<LockInfo>> {
        self.get(&["locks"], &()).await
    }

    /// Takes locks that end only with their time. A [`Session`]'s end with its connection too.
    pub async fn lock(&self, request: &LockRequest) -> Result<Vec<LockInfo>> {
        self.post(&["locks"], request).await
    }

    pub async fn unlock(&self, request: &UnlockRequest) -> Result<Vec<LockInfo>> {
        self.post(&["unlock"], request).await
    }

    pub async fn peers(&self) -> Result<Vec<Peer>> {
        self.get(&["presence"], &()).await
    }

    /// Which of these blobs the level may not name yet.
    pub async fn missing_blobs(&self, hashes: &[BlobHash]) -> Result<Vec<BlobHash>> {
        self.post(&["blobs", "missing"], &hashes).await
    }

    /// Uploads those of `blobs` that the level lacks. `progress` hears how many of how many are done.
    pub async fn upload(
        &self,
        blobs: impl IntoIterator<Item = (BlobHash, Bytes)>,
        progress: impl Fn(usize, usize),
    ) -> Result<()> {
        let mut blobs: std::collections::BTreeMap<_, _> = blobs.into_iter().collect();
        let missing = self.missing_blobs(&blobs.keys().copied().collect::<Vec<_>>()).await?;
        let bodies: Vec<Bytes> = missing.iter().filter_map(|hash| blobs.remove(hash)).collect();
        let send = |body| self.client.json::<BlobHash>(self.request(Method::POST, &["blobs"]).body(body));
        let mut sent = stream::iter(bodies).map(send).buffer_unordered(TRANSFERS).enumerate();
        while let Some((done, result)) = sent.next().await {
            result?;
            progress(done + 1, missing.len());
        }
        Ok(())
    }

    /// A blob's bytes, checked against its hash.
    pub async fn blob(&self, hash: BlobHash) -> Result<Bytes> {
        let response = self.client.send(self.request(Method::GET, &["blobs", &hash.to_string()])).await?;
        let bytes = self.client.bytes(response).await?;
        if BlobHash::of(&bytes) == hash {
            Ok(bytes)
        } else {
            Err(Error::protocol(format_args!("blob {hash} arrived damaged")))
        }
    }

    /// Downloads several blobs. `progress` hears how many of how many are done.
    pub async fn blobs(
        &self,
        hashes: Vec<BlobHash>,
        progress: impl Fn(usize, usize),
    ) -> Result<Vec<(BlobHash, Bytes)>> {
        self.download(hashes, progress).try_collect().await
    }

    /// The same, but those that the server has lost are left out.
    pub async fn available_blobs(
        &self,
        hashes: Vec<BlobHash>,
        progress: impl Fn(usize, usize),
    ) -> Result<Vec<(BlobHash, Bytes)>> {
        let is_kept =
            |result: &Result<_>| std::future::ready(!result.as_ref().is_err_and(Error::is_lost_blob));
        self.download(hashes, progress).filter(is_kept).try_collect().await
    }

    fn download(
        &self,
        hashes: Vec<BlobHash>,
        progress: impl Fn(usize, usize),
    ) -> impl Stream<Item = Result<(BlobHash, Bytes)>> {
        let total = hashes.len();
        let fetched = stream::iter(hashes).map(move |hash| async move { Ok((hash, self.blob(hash).await?)) });
        fetched.buffer_unordered(TRANSFERS).enumerate().map(move |(done, result)| {
            progress(done + 1, total);
            result
        })
    }

    /// Has a worker do a task. Gives the revision that it was done on, too.
    pub async fn run(&self, at: Option<&str>, task: &Task) -> Result<(u64, Output)> {
        self.at_revision(self.request(Method::POST, &["jobs"]).query(&[("at", at)]).json(task)).await
    }
}
