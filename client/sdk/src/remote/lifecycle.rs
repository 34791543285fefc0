//! Renaming, archiving, deleting and purging.

use reqwest::Method;

use super::Remote;
use crate::{
    Result,
    api::{LevelInfo, PurgeReport, PurgeRequest, RenameRequest, Tag},
};

impl Remote {
    /// Sessions carry on. For anything else, get a `Remote` of the new name.
    pub async fn rename(&self, name: &str) -> Result<LevelInfo> {
        self.post(&["rename"], &RenameRequest { name: name.to_owned() }).await
    }

    /// Takes the level out of the list, and lets it only be read.
    pub async fn archive(&self) -> Result<LevelInfo> {
        self.post(&["archive"], &()).await
    }

    pub async fn unarchive(&self) -> Result<LevelInfo> {
        self.post(&["unarchive"], &()).await
    }

    /// A protected level changes only by approved merges.
    pub async fn set_protected(&self, protected: bool) -> Result<LevelInfo> {
        self.post(&[if protected { "protect" } else { "unprotect" }], &()).await
    }

    /// Deletes an archived level and its history for good. `confirm` must be its name.
    pub async fn delete(&self, confirm: &str) -> Result<LevelInfo> {
        self.client.json(self.request(Method::DELETE, &[]).query(&[("confirm", confirm)])).await
    }

    pub async fn remove_tag(&self, name: &str) -> Result<Tag> {
        self.client.json(self.request(Method::DELETE, &["tags", name])).await
    }

    /// Erases an asset's data from all of history or, unless the request confirms that, says what it would touch.
    pub async fn purge(&self, request: &PurgeRequest) -> Result<PurgeReport> {
        self.post(&["purge"], request).await
    }
}
