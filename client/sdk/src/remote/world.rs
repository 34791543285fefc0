//! Terrain and scatter as the server evaluates them.

use bytes::{Buf, Bytes};
use reqwest::Method;
use setdress_model::{BlobHash, Edit, Id};

use super::Remote;
use crate::{
    Error, Result,
    api::{HeightmapImport, HeightmapPlan, MAX_WORLD_HASHES, WorldDataRequest, WorldManifest},
};

impl Remote {
    /// The tiles of terrain and the batches of instances of a state.
    pub async fn world(&self, at: Option<&str>) -> Result<WorldManifest> {
        self.get(&["world"], &[("at", at)]).await
    }

    /// What [`Self::world`] would give after `edit`, which is not made.
    pub async fn draft_world(&self, edit: &Edit) -> Result<WorldManifest> {
        self.post(&["world", "draft"], edit).await
    }

    /// The edit that would give a terrain a heightmap, or what must be answered first.
    pub async fn plan_heightmap(&self, terrain: Id, import: &HeightmapImport) -> Result<HeightmapPlan> {
        self.post(&["terrains", &terrain.to_string(), "heightmap-plan"], import).await
    }

    /// The data of tiles and batches, in order. One that neither the state nor a recent draft has is `None`.
    pub async fn world_data(&self, at: Option<&str>, hashes: &[BlobHash]) -> Result<Vec<Option<Bytes>>> {
        let mut found = Vec::new();
        for hashes in hashes.chunks(MAX_WORLD_HASHES) {
            let body = WorldDataRequest { hashes: hashes.to_vec(), at: at.map(str::to_owned) };
            let response =
                self.client.send(self.request(Method::POST, &["world", "data"]).json(&body)).await?;
            let mut rest = self.client.bytes(response).await?;
            for hash in hashes {
                let length = rest.try_get_u32_le().map_err(Error::protocol)? as usize;
                let bytes = rest.split_to(length.min(rest.len()));
                if length > 0 && BlobHash::of(&bytes) != *hash {
                    return Err(Error::protocol(format_args!("{hash} arrived damaged")));
                }
                found.push((length > 0).then_some(bytes));
            }
        }
        Ok(found)
    }
}
