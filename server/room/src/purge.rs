//! Purging: erasing an asset's data from every history that has it.
//!
//! The asset stays, with its name and its users. Only its data goes, by one rule that is applied alike to the
//! values before and after each revision. So every revision still follows from the one before it.
//!
//! The data is found by its content, and so goes from other assets and levels that share it. A [`Purge`] is planned
//! first, which changes nothing and says what it would touch.

mod data;
mod search;

use std::collections::BTreeSet;

use setdress_model::{Author, Id};
use setdress_protocol::api::{AuditAction, AuditEntry, Problem, PurgeReport, PurgedLevel};
use setdress_store::{Erasure, LevelRecord, Store};

use data::AssetData;
use search::Findings;

use crate::{View, related_level};

pub struct Purge<'a> {
    store: &'a Store,
    origin: LevelRecord,
    asset: Id,
    title: String,
    data: AssetData,
    searched: BTreeSet<Id>,
    found: Vec<Findings>,
}

impl View {
    /// Gathers every version that the asset has had here and in related branches, and finds where they are.
    pub fn plan_purge(&self, asset: Id) -> Result<Purge<'_>, Problem> {
        let (store, origin) = (&*self.timeline.store, self.record().clone());
        let (title, mut data) = (data::title_of_purgeable(&self.level, asset)?, AssetData::default());
        let levels = store.levels()?;
        for level in levels.iter().filter(|it| related_level(&levels, origin.id, it.id).is_some()) {
            data.gather(store, level, asset)?;
        }
        data.require_some(&title)?;
        let mut purge =
            Purge { store, origin, asset, title, data, searched: BTreeSet::new(), found: Vec::new() };
        purge.search().map(|()| purge)
    }
}

impl Purge<'_> {
    /// Searches the levels that may have the data and have yet to be searched.
    fn search(&mut self) -> Result<(), Problem> {
        // Records of imports that are found in one level may lead to others.
        loop {
            let holders = self.store.holders(&self.data.erased_blobs())?;
            let mut levels = self.store.levels()?;
            // Nothing but the journal says which level has a shader's text.
            levels.retain(|level| {
                (holders.contains(&level.name) || self.data.has_text()) && self.searched.insert(level.id)
            });
            if levels.is_empty() {
                return Ok(());
            }
            for level in levels {
                self.found.push(Findings::of(self.store, level, &mut self.data)?);
            }
        }
    }

    pub fn report(&self) -> Result<PurgeReport, Problem> {
        let (mut levels, mut module_users) = (Vec::new(), Vec::new());
        let mut scope = self.asset;
        for found in &self.found {
            let name = &found.level.name;
            module_users.extend(found.module_users.iter().map(|title| format!("{title} in {name}")));
            let Some(since) = found.since else { continue };
            let others = found.users.iter().filter(|(id, _)| **id != self.asset);
            scope = found.users.keys().fold(scope.derive(found.level.id), |scope, user| scope.derive(*user));
            levels.push(PurgedLevel {
                name: name.clone(),
                since,
                shared_with: others.map(|(_, title)| title.clone()).collect(),
                approvals: Vec::from_iter(self.store.approved_among(&found.level, &found.states)?),
            });
        }
        let (files, bytes) = self.data.size(self.store)?;
        let title = self.title.clone();
        Ok(PurgeReport {
            asset: self.asset,
            title,
            files,
            bytes,
            levels,
            module_users,
            scope,
            is_done: false,
        })
    }

    /// `settle` must return only once no server has a room or a request from before the purge.
    pub fn run(mut self, by: &Author, settle: impl Fn() -> Result<(), Problem>) -> Result<(), Problem> {
        // A branch or a copy that was made meanwhile is found in the next round.
        loop {
            let (mut found, holders) =
                (std::mem::take(&mut self.found), self.store.holders(&self.data.erased_blobs())?);
            // A level that has only been sent the data may be about to name it.
            found.retain(|found| !found.commits.is_empty() || holders.contains(&found.level.name));
            if found.is_empty() {
                break;
            }
            self.erase(&found, by)?;
            settle()?;
            self.search()?;
        }
        self.store.remove_erased(&self.data.erased_blobs())?;
        if self.data.has_text() {
            self.store.scrub_database()?;
        }
        Ok(())
    }

    fn erase(&self, found: &[Findings], by: &Author) -> Result<(), Problem> {
        for (hash, bytes) in self.data.replacements() {
            let users = found.iter().filter(|it| it.replacements.contains(&hash)).map(|it| &it.level);
            if users.clone().next().is_some() {
                self.store.put_replacement(bytes.to_vec(), users)?;
            }
        }
        let erasures: Vec<_> = found
            .iter()
            .map(|found| Erasure {
                level: &found.level,
                commits: &found.commits,
                searched: found.searched,
                states: &found.states,
                erase: Box::new(|batch| self.data.erase_from_commit(batch, &found.copies)),
            })
            .collect();
        let names: Vec<_> = found.iter().map(|found| found.level.name.as_str()).collect();
        let text = format!("purged {} from {}", self.title, names.join(", "));
        let entry = AuditEntry::new(by, AuditAction::Purge, &self.origin.name, text);
        Ok(self.store.erase(&erasures, &self.data.erased_blobs(), &self.title, &entry)?)
    }
}
