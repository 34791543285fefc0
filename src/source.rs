//! The level that a command reads: one on the server, or a file in its place.

use std::{collections::HashMap, path::Path};

use anyhow::{Result, anyhow, ensure};
use setdress_formats::extensions;
use setdress_import::Blobs;
use setdress_model::{BlobHash, Command, Edit, Id, Kind, Level, shown_path};
use setdress_reader::LevelFile;
use setdress_sdk::{
    Remote,
    api::{Edge, Time},
};

use crate::{commands::Context, level_file, output::Progress};

#[derive(clap::Args)]
pub struct LevelSource {
    #[arg(help = format!("A level's name, or a {} or .json file, which needs no server", extensions()))]
    pub level: String,
    /// An earlier state: a revision, a tag or a time
    #[arg(long, value_name = "STATE", value_parser = state_until)]
    pub at: Option<String>,
}

#[derive(Clone)]
pub struct Loaded {
    pub level: Level,
    /// Zero for a file other than level JSON.
    pub revision: u64,
    /// A file's own blobs, and those that have been fetched.
    pub blobs: Blobs,
    /// Where the level is, unless it is a file.
    pub remote: Option<Remote>,
}

impl LevelSource {
    /// The file that stands in the place of a level, if it is one.
    pub fn file(&self) -> Option<&Path> {
        let path = Path::new(&self.level);
        (setdress_reader::is_level_file(path) || self.level.contains(std::path::is_separator)).then_some(path)
    }

    /// The level alone. See [`Loaded::fetch_blobs`].
    pub async fn load(&self, context: &Context) -> Result<Loaded> {
        if let Some(path) = self.file() {
            ensure!(self.at.is_none(), "--at needs a level on a server, and {} is a file", shown_path(path));
            return read_file(path);
        }
        let remote = context.connection.level(&self.level)?;
        let _progress = Progress::new("Fetching the level");
        let (revision, level) = remote.level_at(self.at.as_deref()).await?;
        Ok(Loaded { level, revision, blobs: Blobs::new(), remote: Some(remote) })
    }
}

impl Loaded {
    /// An edit by someone who has seen this revision.
    pub fn edit(&self, label: impl Into<String>, commands: impl IntoIterator<Item = Command>) -> Edit {
        Edit { base: Some(self.revision), ..Edit::new(label, commands) }
    }

    /// The blobs that the level names, and that have not been fetched.
    pub fn missing_blobs(&self) -> Vec<BlobHash> {
        self.level.blobs().into_iter().filter(|hash| !self.blobs.contains_key(hash)).collect()
    }

    /// Fetches these blobs, but for those that the server has lost. Says whether any came.
    pub async fn fetch_blobs(&mut self, hashes: Vec<BlobHash>) -> Result<bool> {
        let Some(remote) = self.remote.as_ref().filter(|_| !hashes.is_empty()) else { return Ok(false) };
        let progress = Progress::new("Fetching assets");
        let fetched = remote.available_blobs(hashes, |done, total| progress.set(done, total)).await?;
        let has_any = !fetched.is_empty();
        self.blobs.extend(fetched.into_iter().map(|(hash, bytes)| (hash, bytes.into())));
        Ok(has_any)
    }
}

fn read_file(path: &Path) -> Result<Loaded> {
    let (level, revision, blobs) = match level_file::read(path)? {
        LevelFile::Scene(file) => (file.level, 0, file.blobs),
        LevelFile::Json { level, revision, blobs, .. } => (level, revision, blobs),
    };
    Ok(Loaded { level, revision, blobs, remote: None })
}

/// A typed state as the server should get it: a time is read here, in the zone of whoever typed it.
fn state(text: &str, edge: Edge) -> Result<String, String> {
    let Some(time) = Time::parse(text, edge, &jiff::ZonedDateTime::now()) else { return Ok(text.to_owned()) };
    Ok(time?.to_string())
}

/// A state that a range starts from. A day is its start.
pub fn state_since(text: &str) -> Result<String, String> {
    state(text, Edge::Start)
}

/// A state to look at, or that a range ends with. A day is its end.
pub fn state_until(text: &str) -> Result<String, String> {
    state(text, Edge::End)
}

/// The object that an id, a name or a path of names means. A deleted one counts if no live one does.
pub fn find_object(level: &Level, text: &str) -> Result<Id> {
    find_among(level, text, level.all().map(|(id, _)| id))
}

/// The same among the objects of these kinds, or of any if there are none.
pub fn find_of_kinds(level: &Level, kinds: &[Kind], text: &str) -> Result<Id> {
    let fits = |kind| kinds.is_empty() || kinds.contains(&kind);
    find_among(level, text, level.all().filter(|(_, it)| it.kind().is_some_and(fits)).map(|(id, _)| id))
}

/// The same for many, in one pass over the level.
pub fn find_each(level: &Level, texts: &[String]) -> Result<Vec<Id>> {
    // What the object's own name may be: all of the text, or what follows any slash in it.
    fn endings(text: &str) -> impl Iterator<Item = &str> {
        [text].into_iter().chain(text.match_indices('/').map(|(at, _)| &text[at + 1..]))
    }
    let mut named: HashMap<&str, Vec<Id>> =
        texts.iter().flat_map(|it| endings(it)).map(|it| (it, Vec::new())).collect();
    for (id, object) in level.all() {
        named.entry(object.name()).and_modify(|ids| ids.push(id));
    }
    let find = |text: &String| find_among(level, text, endings(text).flat_map(|it| &named[it]).copied());
    texts.iter().map(find).collect()
}

/// A name may have slashes of its own, so the path is matched from its end and never split.
pub fn has_path(level: &Level, id: Id, mut path: &str) -> bool {
    for id in [id].into_iter().chain(level.ancestors(id)) {
        match path.strip_suffix(level.name(id)) {
            Some("") => return true,
            Some(front)
                if !level.folder(id).is_empty() && front.strip_suffix('/') == Some(level.folder(id)) =>
            {
                return true;
            }
            Some(front) if front.ends_with('/') => path = &front[..front.len() - 1],
            _ => return false,
        }
    }
    false
}

fn find_among(level: &Level, text: &str, candidates: impl Iterator<Item = Id>) -> Result<Id> {
    if let Ok(id) = text.trim().parse() {
        return Ok(id);
    }
    let mut found: Vec<Id> = candidates.filter(|id| has_path(level, *id, text)).collect();
    // A mesh is often called what its node is, and a node what its prefab is. People mean the outer one.
    let is_in_namesake =
        |id| level.prefab_around(Some(id)).is_some_and(|it| level.name(it) == level.name(id));
    let rank = |id: &Id| {
        let is_node = level.kind(*id) == Some(Kind::Node);
        (level.is_live(*id), is_node && !is_in_namesake(*id), level.kind(*id) == Some(Kind::Prefab), is_node)
    };
    let best = found.iter().map(rank).max();
    found.retain(|id| Some(rank(id)) == best);
    found.sort_unstable();
    match found[..] {
        [id] => Ok(id),
        [] => Err(anyhow!("no object is called {text:?}")),
        _ => {
            let ids: Vec<_> = found.iter().take(5).map(Id::to_string).collect();
            Err(anyhow!(
                "{} objects are called {text:?}; give a path such as \"Parent/Name\", or an id: {}",
                found.len(),
                ids.join(", ")
            ))
        }
    }
}

/// The level in which to find these ids, names or paths. It is fetched only if a name needs it.
pub async fn level_for(remote: &Remote, texts: &[String]) -> Result<Level> {
    let all_ids = texts.iter().all(|text| text.trim().parse::<Id>().is_ok());
    Ok(if all_ids { Level::default() } else { remote.level_at(None).await?.1 })
}

/// The objects that they mean.
pub async fn find_objects(remote: &Remote, texts: &[String]) -> Result<Vec<Id>> {
    find_each(&level_for(remote, texts).await?, texts)
}

/// The same, but a deleted object comes before a live one, such as the mesh that a deleted node has left.
pub async fn find_deleted(remote: &Remote, texts: &[String]) -> Result<Vec<Id>> {
    let level = level_for(remote, texts).await?;
    let find = |text: &String| {
        let deleted = level.all().map(|(id, _)| id).filter(|id| !level.is_live(*id));
        let named: Vec<Id> = deleted.filter(|id| has_path(&level, *id, text)).collect();
        if named.is_empty() { find_object(&level, text) } else { find_among(&level, text, named.into_iter()) }
    };
    texts.iter().map(find).collect()
}

/// The object that an optional argument means.
pub async fn find_optional(remote: &Remote, text: Option<&String>) -> Result<Option<Id>> {
    Ok(find_objects(remote, text.map(std::slice::from_ref).unwrap_or_default()).await?.pop())
}
