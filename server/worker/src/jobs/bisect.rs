//! Finds the revision that changed a region of the picture.

use serde::{Deserialize, Serialize};
use setdress_render::{Picture, Rectangle, Request};
use setdress_sdk::api::LogEntry;

use crate::{Error, LevelHistory, LevelWorker, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bisect {
    /// Its camera is held where it is at the last revision.
    #[serde(default)]
    pub view: Request,
    pub region: Rectangle,
    /// A revision at which the region was still right.
    pub from: u64,
    /// By how much, out of 255, a channel of a pixel may differ and still count as the same.
    #[serde(default)]
    pub tolerance: u8,
}

/// The region was as at `from` just before this revision, and is not at it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BisectResult {
    #[serde(flatten)]
    pub entry: LogEntry,
    /// Two, and one for each halving of the range.
    pub renders: u32,
    /// Whether the region has changed again since.
    pub changed_again: bool,
}

impl LevelWorker {
    pub fn bisect(&mut self, history: &dyn LevelHistory, to: u64, request: &Bisect) -> Result<BisectResult> {
        let &Bisect { region, from, tolerance, .. } = request;
        region.check(request.view.size.check()?)?;
        if from >= to {
            return Err(Error::Request(format!(
                "there is nothing to search: revision {from} is not before {to}"
            )));
        }
        let differ = |a: &Picture, b: &Picture| {
            let mut pixels = a.rows(region).flatten().zip(b.rows(region).flatten());
            pixels.any(|(a, b)| a.iter().zip(b).any(|(a, b)| a.abs_diff(*b) > tolerance))
        };
        self.load(history, to)?;
        let view = self.renderer.scene().pin(&request.view, None)?;
        let (last, first) = (self.picture(history, to, &view)?, self.picture(history, from, &view)?);
        if !differ(&first, &last) {
            return Err(Error::Request(format!(
                "the region {region} looks the same at revisions {from} and {to}"
            )));
        }
        let (mut good, mut bad, mut renders, mut changed_again) = (from, to, 2, false);
        let renders_max = 2 + (to - from).next_power_of_two().ilog2();
        while bad - good > 1 {
            (self.progress)(renders as usize, renders_max as usize);
            let middle = good.midpoint(bad);
            let picture = self.picture(history, middle, &view)?;
            renders += 1;
            if differ(&first, &picture) {
                (bad, changed_again) = (middle, differ(&picture, &last));
            } else {
                good = middle;
            }
        }
        Ok(BisectResult { entry: history.entry(bad)?, renders, changed_again })
    }
}
