//! What level JSON changes in a level.

use anyhow::{Result, bail};
use setdress_gltf::{Blobs, merge_verbatim};
use setdress_model::{BlobHash, Delta, Id, Level, field};
use setdress_sdk::Remote;

use super::{Change, Import, Target, blobs_in};
use crate::{level_file::blob_folder, output::counted};

impl Import {
    pub(super) async fn plan_json(
        &self,
        remote: &Remote,
        (mut file, revision): (Level, u64),
        mut blobs: Blobs,
        target: Option<&Target>,
    ) -> Result<(Change, Blobs)> {
        if self.under.is_some() || self.as_prefab.is_some() || self.separate {
            bail!(
                "level JSON keeps its own ids and places; export it as .glb to use --under, --as-prefab or --separate"
            );
        }
        let writes = match target {
            Some(target) => {
                Some(merge_verbatim(&target.level, &self.json_base(target, &file, revision).await?, &file))
            }
            None => None,
        };
        let named = writes.as_deref().map_or_else(|| file.blobs(), blobs_in);
        let wanted: Vec<_> = named.into_iter().filter(|hash| !blobs.contains_key(hash)).collect();
        let mut missing = find_on_server(remote, wanted, &mut blobs).await?;

        // The level is whole without the records of its imports.
        let own = file.object(Id::LEVEL).cloned().unwrap_or_default();
        let is_lost_record = |(field, value): &(_, setdress_model::Value)| {
            field::IMPORTS.contains(field) && value.as_blob().is_some_and(|hash| missing.contains(&hash))
        };
        let lost: setdress_model::Object = own.fields().filter(is_lost_record).collect();
        missing.retain(|hash| lost.blobs().all(|record| record != *hash));
        file.unapply(&[Delta::creating(Id::LEVEL, lost)]);
        if let Some(first) = missing.first() {
            let (count, folder) = (counted(missing.len(), "blob"), blob_folder(&self.file));
            bail!(
                "{} names {count} that neither {} nor the server has, such as {first}",
                self.file.display(),
                folder.display()
            );
        }
        Ok((writes.map_or(Change::Create(file), Change::Write), blobs))
    }

    /// The file states a revision but not of which level. If it made this level, its base is the first.
    async fn json_base(&self, target: &Target, file: &Level, revision: u64) -> Result<Level> {
        if let Some(state) = &self.base {
            return Ok(target.remote.level_at(Some(state)).await?.1);
        }
        let mut candidates = Vec::new();
        for revision in
            [revision, 1].into_iter().filter(|revision| (1..=target.info.revision).contains(revision))
        {
            candidates.push(target.remote.level_at(Some(&revision.to_string())).await?.1);
        }
        // A file that shares no object with a state adds to the level, and deletes nothing.
        candidates.retain(|base| file.all().any(|(id, _)| id != Id::LEVEL && base.is_live(id)));
        Ok(candidates
            .into_iter()
            .min_by_key(|base| merge_verbatim(base, base, file).len())
            .unwrap_or_default())
    }
}

/// Fetches blobs from any level that has them, as when the JSON came from `show`. Gives the rest.
async fn find_on_server(remote: &Remote, wanted: Vec<BlobHash>, blobs: &mut Blobs) -> Result<Vec<BlobHash>> {
    let mut missing = if wanted.is_empty() { wanted } else { remote.missing_blobs(&wanted).await? };
    for level in remote.client().levels().await? {
        if missing.is_empty() {
            break;
        }
        let other = remote.client().level(&level.name);
        let lacking = std::collections::BTreeSet::from_iter(other.missing_blobs(&missing).await?);
        let found = missing.extract_if(.., |hash| !lacking.contains(hash)).collect();
        blobs.extend(
            other.blobs(found, |_, _| ()).await?.into_iter().map(|(hash, bytes)| (hash, bytes.into())),
        );
    }
    Ok(missing)
}
