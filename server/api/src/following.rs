//! Watching libraries: telling open pages that one has changed, and updating the levels that follow it.
//!
//! All that this goes by is in the store, so a restart loses nothing. In a cluster every server watches, and each
//! level is updated by the one that holds it.

use std::{sync::Arc, time::Duration};

use foldhash::{HashMap, HashSet};
use futures_util::{StreamExt, stream};
use setdress_model::{Id, Reason};
use setdress_protocol::api::{Code, Grant, Problem, UpdateRequest};
use setdress_room::{Caller, LibraryChange, RevisionInfo};
use setdress_store::{Action, Follower, LibraryLink, blocking};
use tokio::time::Instant;

use crate::{App, libraries::following_grant};

/// A run of edits to a library is one update. It ends with a pause this long, or after `LONGEST_RUN`.
const LOOK_EVERY: Duration = Duration::from_millis(500);
const LONGEST_RUN: Duration = Duration::from_secs(30);
/// When to try again if a lock or an edit is in the way or another server is in charge, and after any other hindrance.
const SOON: Duration = Duration::from_secs(5);
const LATER: Duration = Duration::from_secs(60);
/// How many levels are updated at a time.
const AT_ONCE: usize = 4;

/// What has been seen of one library.
struct Watched {
    head: u64,
    /// Its revision when the last run of edits ended.
    settled_head: u64,
    run_began: Instant,
}

#[derive(Default)]
struct Watcher {
    libraries: HashMap<Id, Watched>,
    /// When to try again, by level and library.
    retries: HashMap<(Id, Id), Instant>,
}

/// Runs until the server stops.
pub(crate) async fn run(app: Arc<App>) {
    let mut watcher = Watcher::default();
    while app.stopping.run_until_cancelled(tokio::time::sleep(LOOK_EVERY)).await.is_some() {
        let store = app.store.clone();
        match blocking(move || Ok(store.library_links()?)).await {
            Ok(links) => watcher.look(&app, links).await,
            Err(problem) => tracing::debug!(%problem, "libraries could not be looked at"),
        }
    }
}

impl Watcher {
    async fn look(&mut self, app: &Arc<App>, mut links: Vec<LibraryLink>) {
        let heads: HashMap<Id, u64> = links.iter().map(|link| (link.library, link.head)).collect();
        let changed: HashSet<Id> =
            heads.into_iter().filter(|(id, head)| self.note_head(*id, *head)).map(|it| it.0).collect();
        for link in links.iter().filter(|link| changed.contains(&link.library)) {
            app.listeners.tell_of_library(link);
        }
        self.retries.retain(|(_, library), due| *due > Instant::now() && !changed.contains(library));
        links.retain(|link| {
            link.follower.as_ref().is_some_and(|follower| follower.seen != link.head)
                && link.level.read_only().is_none()
                && self.libraries[&link.library].settled_head == link.head
                && !self.retries.contains_key(&(link.level.id, link.library))
        });
        let attempts = stream::iter(links).map(|link| attempt(app.clone(), link));
        let retries: Vec<_> = attempts.buffer_unordered(AT_ONCE).collect().await;
        self.retries.extend(retries.into_iter().flatten());
    }

    /// Notes a library's revision, and says whether a run of edits has just ended.
    fn note_head(&mut self, library: Id, head: u64) -> bool {
        let now = Instant::now();
        let watched =
            self.libraries.entry(library).or_insert(Watched { head, settled_head: u64::MAX, run_began: now });
        if watched.head == watched.settled_head {
            watched.run_began = now;
        }
        let is_still = std::mem::replace(&mut watched.head, head) == head;
        (is_still || watched.run_began.elapsed() >= LONGEST_RUN)
            && std::mem::replace(&mut watched.settled_head, head) != head
    }
}

/// Gives the level and the library, and when to try again, if that is needed.
async fn attempt(app: Arc<App>, link: LibraryLink) -> Option<((Id, Id), Instant)> {
    let (key, name) = ((link.level.id, link.library), link.level.name.clone());
    let pause = follow(&app, link).await.unwrap_or_else(|problem| {
        tracing::warn!(level = name, %problem, "a library's update could not be taken");
        Some(LATER)
    });
    Some((key, Instant::now() + pause?))
}

/// Takes the update, unless it has conflicts: those are for a person to see. Gives the pause before another attempt.
async fn follow(app: &Arc<App>, link: LibraryLink) -> Result<Option<Duration>, Problem> {
    let LibraryLink { level, library, head, follower: Some(follower), .. } = link else { return Ok(None) };
    let (store, record) = (app.store.clone(), level.clone());
    let Ok(grant) = blocking(move || following_grant(&store, &record, library, &follower)).await? else {
        return Ok(Some(LATER));
    };
    if let Some(cluster) = &app.cluster
        && !cluster.holds(&level.name).await?
    {
        return Ok(Some(SOON));
    }
    let room = app.rooms.open_exactly(&level).await?;
    // An undo may have ended the link, and a redo would bring it back.
    if room.view().await?.level.libraries().contains_key(&library) {
        let request = UpdateRequest { library: Some(library.to_string()), ..UpdateRequest::default() };
        let mut pending = app.pending_updates(&room, &grant, &request).await?;
        if let Some(problem) = pending.statuses[0].problem.take() {
            return Err(problem);
        }
        let held: Vec<_> =
            pending.statuses.iter().flat_map(|it| &it.update).flat_map(|it| &it.held).collect();
        if held.iter().any(|held| held.reason == Reason::Locked) {
            return Ok(Some(SOON));
        }
        if let Some(LibraryChange { label, change }) = pending.update.take().filter(|_| held.is_empty()) {
            // It is nobody's own step, which their next undo would take back.
            let name = format!("library {}", pending.statuses[0].name).into();
            let caller = Caller { grant: Grant { name, ..grant }.into(), peer: None };
            let view = pending.view.clone();
            let change = blocking(move || view.grant_blobs(&change).map(|()| change)).await?;
            let info = RevisionInfo::new(Action::Edit, label);
            match room.run(move |room| room.submit_whole(&caller, info, change)).await {
                Err(problem) if problem.code == Code::Conflict => return Ok(Some(SOON)),
                landed => drop(landed?),
            }
        }
    }
    let store = app.store.clone();
    let advance = move |known: Option<Follower>| known.map(|known| Follower { seen: head, ..known });
    blocking(move || Ok(store.change_follower(&level, library, advance)?)).await.map(|()| None)
}
