//! Which revisions and authors made a level dearer to draw and to ship.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use setdress_cook::{Packing, Profile, pack};
use setdress_model::{Id, Level, field};
use setdress_pack::CookedLevel;
use setdress_render::CostMeter;
use setdress_sdk::api::{Costs, LogEntry};

use crate::error::within;
use crate::{Error, LevelHistory, LevelWorker, Result};

const REVISIONS_MAX: u64 = 100_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RevisionCost {
    #[serde(flatten)]
    pub entry: LogEntry,
    /// Its `patch_bytes` are those of a patch that holds this revision alone.
    pub added: Costs,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AuthorCost {
    pub author: String,
    pub added: Costs,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CostReport {
    pub since: u64,
    pub revision: u64,
    /// Of the level at `revision`. Its `patch_bytes` are those of one patch against `since`.
    pub total: Costs,
    /// Oldest first.
    pub revisions: Vec<RevisionCost>,
    pub authors: Vec<AuthorCost>,
    /// A sentence for each part of the level's budget that is passed.
    pub over_budget: Vec<String>,
    /// The earlier revisions that cannot be shipped. They are measured as previews draw them.
    #[serde(default)]
    pub broken: Vec<u64>,
}

impl LevelWorker {
    /// As cooked for the desktop. It needs no graphics adapter.
    pub fn cost(&mut self, history: &dyn LevelHistory, since: u64, revision: u64) -> Result<CostReport> {
        let count = revision.checked_sub(since);
        let count =
            count.ok_or_else(|| Error::Request(format!("revision {since} is after revision {revision}")))?;
        within("the number of revisions", count, REVISIONS_MAX)?;
        let mut meter = CostMeter::default();
        let mut measure = |cooked: &CookedLevel| -> Result<Costs> {
            let cost = meter.measure(cooked)?;
            let amounts = [cost.draw_calls, cost.triangles, cost.variants, cost.texture_bytes, 0];
            Ok(Costs::from_amounts(amounts.map(|amount| amount as i64)))
        };
        let (mut broken, mut lenient) = (Vec::new(), self.new_lenient_cooker(Profile::DESKTOP));
        let progress = self.progress.clone();
        let mut cook = |number: u64| match self.cook(history, number, Profile::DESKTOP.name) {
            Err(Error::Cook(_)) if number < revision => {
                broken.push(number);
                Ok(lenient.cook(&history.level(number)?, &|hash| history.blob(hash))?)
            }
            cooked => cooked,
        };
        let base = cook(since)?;
        let (mut before, mut total) = (base.clone(), measure(&base)?);
        let mut revisions = Vec::new();
        let mut authors: BTreeMap<String, Costs> = BTreeMap::new();
        for next in since + 1..=revision {
            progress(revisions.len(), count as usize);
            let cooked = cook(next)?;
            let costs = measure(&cooked)?;
            let added = Costs { patch_bytes: patch_bytes(&cooked, &before)?, ..costs.plus(total, -1) };
            let entry = history.entry(next)?;
            let author = authors.entry(entry.author.to_string()).or_default();
            *author = author.plus(added, 1);
            revisions.push(RevisionCost { entry, added });
            (before, total) = (cooked, costs);
        }
        total.patch_bytes = match &revisions[..] {
            [only] => only.added.patch_bytes,
            _ => patch_bytes(&before, &base)?,
        };
        let authors = authors.into_iter().map(|(author, added)| AuthorCost { author, added }).collect();
        let over_budget = over_budget(&history.level(revision)?, total);
        Ok(CostReport { since, revision, total, revisions, authors, over_budget, broken })
    }
}

fn patch_bytes(cooked: &CookedLevel, base: &CookedLevel) -> Result<i64> {
    if cooked.content() == base.content() {
        return Ok(0);
    }
    Ok(pack(cooked, Some(base), &Packing::default())?.to_bytes()?.len() as i64)
}

fn over_budget(level: &Level, total: Costs) -> Vec<String> {
    let budget = level.own(Id::LEVEL, &field::BUDGET);
    let passed = |(name, amount): (&str, i64)| {
        let limit = budget.as_ref()?.get(name)?.as_int()?;
        (amount > limit).then(|| format!("{name} is {amount}, and the budget is {limit}"))
    };
    Costs::NAMES.into_iter().zip(total.amounts()).filter_map(passed).collect()
}
