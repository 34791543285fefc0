//! Importing files, and copying assets between levels.

use reqwest::{Method, header};

use super::Remote;
use crate::{
    Result,
    api::{self, Copied, CopyRequest, ImportQuery, ImportReport, PACKED, PackedUpload},
};

impl Remote {
    /// Makes the level from files that have been read, or merges them into it.
    pub async fn import(&self, query: &ImportQuery, upload: &PackedUpload) -> Result<ImportReport> {
        let request = self.request(Method::POST, &["import"]).query(query);
        self.client.json(request.header(header::CONTENT_TYPE, PACKED).body(api::to_msgpack(upload))).await
    }

    /// Says that a revision has been exported, so that the file can be merged even without its stamps.
    pub async fn note_export(&self, revision: u64) -> Result<()> {
        self.post(&["exports"], &revision).await
    }

    pub async fn copy_assets(&self, request: &CopyRequest) -> Result<Copied> {
        self.post(&["assets", "copy"], request).await
    }
}
