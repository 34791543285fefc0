//! The steps from one state to another.

use setdress_model::{Delta, undo};
use setdress_protocol::api::{Changes, CostCheck, Edge, Problem, RangeQuery, Replay, ReplayStep, page_size};

use super::{Cursor, View, log::entry};

pub(super) const PAGE: usize = 1000;
pub(super) const MAX_PAGE: usize = 100_000;
/// A page of steps ends once it has taken this much memory.
const REPLAY_PAGE_BYTES: u64 = 12 << 20;

impl View {
    /// With no start, a range is its last revision.
    pub(super) fn range(&self, query: &RangeQuery) -> Result<(u64, u64), Problem> {
        let to = self.find(query.to.as_deref(), Edge::End)?;
        let from = query
            .from
            .as_deref()
            .map_or(Ok(to.saturating_sub(1)), |from| self.find(Some(from), Edge::Start))?;
        Ok((from, to))
    }

    /// What turns one state into another, and the revision that it leads to.
    pub fn deltas(&self, query: &RangeQuery) -> Result<(u64, Vec<Delta>), Problem> {
        let (from, to) = self.range(query)?;
        // A short way is quicker to read than two states are to compare.
        if from <= to && to - from <= PAGE as u64 {
            let mut cursor = Cursor::new(&self.timeline, Some(to));
            let steps: Vec<_> =
                (from + 1..=to).map(|number| cursor.deltas(number)).collect::<Result<_, _>>()?;
            return Ok((to, undo::compose(steps.iter().flatten())));
        }
        Ok((to, self.state(from)?.diff(&self.state(to)?)))
    }

    /// A page of steps, forwards or backwards.
    pub fn replay(&self, query: &RangeQuery, check: CostCheck) -> Result<Replay, Problem> {
        let ((from, to), limit) = (self.range(query)?, page_size(query.limit, PAGE, MAX_PAGE)?);
        let (mut level, mut at, mut steps, mut cost) = (self.state(from)?, from, Vec::new(), 0);
        let mut cursor = Cursor::new(&self.timeline, Some(to));
        while at != to && steps.len() < limit && cost < REPLAY_PAGE_BYTES {
            let number = if at < to { at + 1 } else { at };
            let mut deltas = cursor.deltas(number)?;
            if at > to {
                deltas = deltas.iter().map(Delta::inverse).collect();
            }
            at = if at < to { at + 1 } else { at - 1 };
            level.apply(&deltas);
            let touched = level.touched(&deltas);
            let (changes, own_cost) = Changes::checked(&level, at, touched, &|own| check(cost + own))?;
            cost += own_cost;
            steps.push(ReplayStep { edit: entry(cursor.heading(number)?), changes });
        }
        self.timeline.remember(at, &level);
        Ok(Replay { from, to, steps })
    }
}
