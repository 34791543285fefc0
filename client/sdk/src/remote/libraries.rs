//! Linked libraries.

use super::Remote;
use crate::{
    Result,
    api::{
        Answer, AssetLink, FollowRequest, LibraryStatus, LinkRequest, Linked, UnlinkRequest, UpdateRequest,
        Updated,
    },
};

impl Remote {
    /// The libraries that the level links, each with the update that waits.
    pub async fn libraries(&self) -> Result<Vec<LibraryStatus>> {
        self.get(&["libraries"], &()).await
    }

    pub async fn link(&self, request: &LinkRequest) -> Result<Linked> {
        self.post(&["libraries", "link"], request).await
    }

    /// Takes the libraries' changes, as one revision.
    pub async fn update_libraries(&self, request: &UpdateRequest) -> Result<Updated> {
        self.post(&["libraries", "update"], request).await
    }

    pub async fn follow_library(&self, library: &str, follow: bool) -> Result<LibraryStatus> {
        self.post(&["libraries", "follow"], &FollowRequest { library: library.to_owned(), follow }).await
    }

    pub async fn unlink(&self, request: &UnlinkRequest) -> Result<Answer> {
        self.post(&["libraries", "unlink"], request).await
    }

    /// Which levels link each of this level's assets.
    pub async fn linked_by(&self) -> Result<Vec<AssetLink>> {
        self.get(&["assets", "links"], &()).await
    }
}
