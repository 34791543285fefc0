//! The list of levels as people see it: branches under their level, and the latest work first.

use std::cmp::Reverse;

use axum::Json;
use foldhash::HashMap;
use setdress_model::Id;
use setdress_protocol::api::{
    LevelFamily, LevelSummary, MAX_STUDIO_PAGE, Overview, OverviewQuery, Problem, STUDIO_PAGE, page_size,
    problem,
};
use setdress_store::blocking;

use super::{JsonResult, State, extract::Query};
use crate::tokens::Access;

endpoints!(overview);

/// A page of the levels that the token opens, with their branches and latest edits. It opens none of them.
#[utoipa::path(get, path = "/api/overview", params(OverviewQuery), responses((status = 200, body = Overview)))]
async fn overview(app: State, access: Access, Query(query): Query<OverviewQuery>) -> JsonResult<Overview> {
    let list = move || {
        let levels = app
            .store
            .summaries(|level| level.archived == query.archived && access.grant.covers(&level.name))?;
        page(families(levels), &query)
    };
    Ok(Json(blocking(list).await?))
}

fn edited(level: &LevelSummary) -> u64 {
    level.latest.as_ref().map_or(0, |latest| latest.time.0)
}

/// What families are sorted by, and what a page continues from.
fn place(family: &LevelFamily) -> (Reverse<u64>, &str) {
    let latest = family.branches.iter().map(edited).fold(edited(&family.level), u64::max);
    (Reverse(latest), &family.level.info.name)
}

/// A branch whose level is not among these stands by itself.
fn families(levels: Vec<LevelSummary>) -> Vec<LevelFamily> {
    let parents: HashMap<Id, Option<Id>> =
        levels.iter().map(|it| (it.info.id, it.info.fork.map(|it| it.level))).collect();
    let root = |id: Id| {
        let lineage =
            std::iter::successors(Some(id), |id| parents[id].filter(|parent| parents.contains_key(parent)));
        lineage.last().unwrap_or(id)
    };
    let (roots, mut branches): (Vec<_>, Vec<_>) =
        levels.into_iter().partition(|it| root(it.info.id) == it.info.id);
    let mut families: HashMap<Id, LevelFamily> =
        roots.into_iter().map(|level| (level.info.id, LevelFamily { level, branches: Vec::new() })).collect();
    branches.sort_by_key(|branch| Reverse(edited(branch)));
    for branch in branches {
        families.entry(root(branch.info.id)).and_modify(|family| family.branches.push(branch));
    }
    families.into_values().collect()
}

fn page(mut families: Vec<LevelFamily>, query: &OverviewQuery) -> Result<Overview, Problem> {
    let search = query.search.as_deref().unwrap_or_default().trim().to_lowercase();
    let matches = |level: &LevelSummary| level.info.name.to_lowercase().contains(&search);
    families.retain_mut(|family| {
        let is_found = matches(&family.level);
        family.branches.retain(|branch| is_found || matches(branch));
        is_found || !family.branches.is_empty()
    });
    families.sort_by(|a, b| place(a).cmp(&place(b)));
    let total = families.len();
    if let Some(after) = &query.after {
        let after = after.split_once('.').and_then(|(time, name)| Some((Reverse(time.parse().ok()?), name)));
        let after = after.ok_or_else(|| problem!(Invalid, "after: give the `next` of the page before"))?;
        families.retain(|family| place(family) > after);
    }
    let limit = page_size(query.limit, STUDIO_PAGE, MAX_STUDIO_PAGE)?;
    let has_more = families.len() > limit;
    families.truncate(limit);
    let next =
        families.last().filter(|_| has_more).map(place).map(|(Reverse(time), name)| format!("{time}.{name}"));
    Ok(Overview { families, total, next })
}
