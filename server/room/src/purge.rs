//! Purging: erasing an asset's data from every history that has it.
//!
//! The asset stays, with its name and its users. Only its data goes, by one rule that is applied alike to the
//! values before and after each revision. So every revision still follows from the one before it.
//!
//! The data is found by its content, and so goes from other assets that share it. A [`Purge`] is planned first, which
//! changes nothing and says what it would touch. An unrelated level keeps the data unless that plan is agreed to.

mod data;
mod search;

use std::collections::BTreeSet;

use setdress_model::{Author, Id};
use setdress_protocol::api::{AuditAction, AuditEntry, Problem, PurgeReport, PurgedLevel, problem};
use setdress_store::{Erasure, LevelRecord, Store, UnfinishedPurge};

use data::AssetData;
use search::Findings;

use crate::{View, transfer::related_level};

pub struct Purge<'a> {
    store: &'a Store,
    origin: LevelRecord,
    asset: Id,
    title: String,
    data: AssetData,
    searched: BTreeSet<Id>,
    found: Vec<Findings>,
    /// What an earlier purge of the asset has left undone.
    unfinished: Option<UnfinishedPurge>,
    /// The unrelated levels that are to lose the data too, with their branches.
    agreed: Vec<Id>,
}

impl View {
    /// Gathers every version that the asset has had here and in related branches, and finds where they are.
    pub fn plan_purge(&self, asset: Id) -> Result<Purge<'_>, Problem> {
        let (store, origin) = (&*self.timeline.store, self.record().clone());
        let (unfinished, mut data) = (store.unfinished_purge(asset)?, AssetData::default());
        let title = match &unfinished {
            Some(purge) => purge.title.clone(),
            None => data::title_of_purgeable(&self.level, asset)?,
        };
        let levels = store.levels()?;
        for level in levels.iter().filter(|it| related_level(&levels, origin.id, it.id).is_some()) {
            data.gather(store, level, asset)?;
        }
        if unfinished.is_none() {
            data.require_some(&title)?;
        }
        let (searched, found, agreed) = Default::default();
        let mut purge = Purge { store, origin, asset, title, data, searched, found, unfinished, agreed };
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

    /// It stands for each level and asset that has the data.
    fn scope(&self) -> Id {
        let ids = self.found.iter().filter(|found| found.since.is_some());
        let ids = ids.flat_map(|found| [&found.level.id].into_iter().chain(found.users.keys()));
        ids.fold(self.asset, |scope, id| scope.derive(*id))
    }

    /// Extends the purge to all that a report of this scope has shown.
    pub fn agree_to(&mut self, scope: Id) -> Result<(), Problem> {
        if scope != self.scope() {
            return Err(problem!(
                Conflict,
                "the purge would now touch more or less than was shown; look again"
            ));
        }
        // A level that has only been sent the data is not shown, but has no revision to lose it from.
        let holders = self.store.holders(&self.data.erased_blobs())?;
        let agreed = self.found.iter().filter(|it| it.since.is_some() || holders.contains(&it.level.name));
        self.agreed = agreed.map(|found| found.level.id).collect();
        Ok(())
    }

    fn reaches(&self, levels: &[LevelRecord], level: &LevelRecord) -> bool {
        let is_related = |id: &Id| related_level(levels, *id, level.id).is_some();
        self.agreed.contains(&level.id) || is_related(&self.origin.id) || self.agreed.iter().any(is_related)
    }

    pub fn report(&self) -> Result<PurgeReport, Problem> {
        let (mut levels, mut kept_in, mut module_users) = (Vec::new(), Vec::new(), Vec::new());
        let all = self.store.levels()?;
        for found in &self.found {
            let name = &found.level.name;
            module_users.extend(found.module_users.iter().map(|title| format!("{title} in {name}")));
            let Some(since) = found.since else { continue };
            let others = found.users.iter().filter(|(id, _)| **id != self.asset);
            if !self.reaches(&all, &found.level) {
                kept_in.push(name.clone());
            }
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
            kept_in,
            module_users,
            scope: self.scope(),
            is_done: false,
        })
    }

    /// Says what it has erased. `settle` must return only once no server has a room or a request from before that.
    pub fn run(
        mut self,
        by: &Author,
        settle: impl Fn() -> Result<(), Problem>,
    ) -> Result<PurgeReport, Problem> {
        let mut report = PurgeReport { is_done: true, ..self.report()? };
        report.levels.retain(|level| !report.kept_in.contains(&level.name));
        if self.unfinished.is_some() {
            settle()?;
        }
        // A branch that was made meanwhile is found in the next round.
        loop {
            let (levels, holders) = (self.store.levels()?, self.store.holders(&self.data.erased_blobs())?);
            let mut found = std::mem::take(&mut self.found);
            // A level that has only been sent the data may be about to name it.
            found.retain(|found| !found.commits.is_empty() || holders.contains(&found.level.name));
            let (found, kept): (Vec<_>, Vec<_>) =
                found.into_iter().partition(|found| self.reaches(&levels, &found.level));
            for Findings { level, .. } in kept {
                if !report.kept_in.contains(&level.name) {
                    report.kept_in.push(level.name);
                }
            }
            if found.is_empty() {
                break;
            }
            self.erase(&found, by)?;
            settle()?;
            self.search()?;
        }
        self.store.finish_purge(&self.unfinished_purge())?;
        Ok(report)
    }

    fn unfinished_purge(&self) -> UnfinishedPurge {
        let (mut blobs, mut has_text) = (self.data.erased_blobs(), self.data.has_text());
        if let Some(earlier) = &self.unfinished {
            blobs.extend(&earlier.blobs);
            has_text |= earlier.has_text;
        }
        UnfinishedPurge { asset: self.asset, title: self.title.clone(), blobs, has_text }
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
        Ok(self.store.erase(&erasures, &self.unfinished_purge(), &entry)?)
    }
}
