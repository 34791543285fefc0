//! Two revisions side by side, with what differs between them marked.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use setdress_pack::Id;
use setdress_render::{Picture, Request, Size};

use crate::caption::{caption, mix};
use crate::{Base64, LevelHistory, LevelWorker, Result};

const ADDED: [u8; 3] = [40, 230, 90];
const REMOVED: [u8; 3] = [255, 50, 50];
const CHANGED: [u8; 3] = [255, 190, 0];
/// A marked node is tinted lightly enough that a change of its own colour still shows.
const TINT: f32 = 0.2;
const OUTLINE_PIXELS: u32 = 2;

/// The counts are of nodes that are drawn or have a light, a camera or components, whether or not the camera sees them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    /// Before on the left and after on the right, so it is twice as wide as the view.
    pub png: Base64,
    pub added: usize,
    pub removed: usize,
    /// Moved, or given other geometry, another look or other components.
    pub changed: usize,
}

impl LevelWorker {
    pub fn compare(
        &mut self,
        history: &dyn LevelHistory,
        before: u64,
        after: u64,
        view: &Request,
    ) -> Result<Comparison> {
        self.side_by_side(history, [before, after], view, &format!("revision {after}"), None)
    }

    /// `title` is what the caption calls the second state. With `only`, no other node is marked.
    pub(super) fn side_by_side(
        &mut self,
        history: &dyn LevelHistory,
        [before, after]: [u64; 2],
        view: &Request,
        title: &str,
        only: Option<&BTreeSet<Id>>,
    ) -> Result<Comparison> {
        let size = Size { width: view.size.check()?.width * 2, ..view.size };
        self.load(history, before)?;
        let scene = self.renderer.scene();
        let (old, old_framing) = (scene.appearances(), (!scene.is_empty()).then(|| scene.framing(view.size)));
        self.load(history, after)?;
        let (new, view) =
            (self.renderer.scene().appearances(), self.renderer.scene().pin(view, old_framing)?);

        let mark = |node: &Id| match (old.get(node), new.get(node)) {
            _ if only.is_some_and(|only| !only.contains(node)) => None,
            (None, _) => Some(ADDED),
            (_, None) => Some(REMOVED),
            (old, new) => (old != new).then_some(CHANGED),
        };
        let marks: BTreeMap<Id, [u8; 3]> =
            old.keys().chain(new.keys()).filter_map(|node| Some((*node, mark(node)?))).collect();
        let [added, removed, changed] =
            [ADDED, REMOVED, CHANGED].map(|color| marks.values().filter(|&&mark| mark == color).count());

        let mut side = |revision, text: String| -> Result<Picture> {
            let mut picture = self.picture(history, revision, &view)?;
            if !marks.is_empty() {
                let nodes = self.renderer.pick(&view, view.size.into())?.nodes;
                let marked: Vec<_> = nodes.iter().map(|node| marks.get(node.as_ref()?).copied()).collect();
                highlight(&mut picture, &marked);
                let mut spots = vec![None; marked.len()];
                for (node, spot) in self.renderer.locate_undrawn(&view, marks.keys().copied())? {
                    for y in spot.y..spot.y + spot.height {
                        let start = (y * view.size.width + spot.x) as usize;
                        spots[start..start + spot.width as usize].fill(Some(marks[&node]));
                    }
                }
                highlight(&mut picture, &spots);
            }
            caption(&mut picture, &text);
            Ok(picture)
        };
        let counts = format!(" · {added} added, {changed} changed, {removed} removed");
        let right = side(after, format!("After: {title}{}", if only.is_none() { &counts } else { "" }))?;
        let left = side(before, format!("Before: revision {before}"))?;
        let rows = left.rows(view.size.into()).zip(right.rows(view.size.into()));
        let rgba = rows
            .flat_map(|(left, right)| [left.as_flattened(), right.as_flattened()])
            .collect::<Vec<_>>()
            .concat();
        Ok(Comparison { png: Picture { size, rgba }.to_png()?.into(), added, removed, changed })
    }
}

/// Tints the marked pixels, and draws a line just outside them, so that even a speck stands out.
fn highlight(picture: &mut Picture, marks: &[Option<[u8; 3]>]) {
    let Size { width, height } = picture.size;
    let pixels = picture.rgba.as_chunks_mut::<4>().0;
    let near = |at: u32, side: u32| at.saturating_sub(OUTLINE_PIXELS)..(at + OUTLINE_PIXELS + 1).min(side);
    for (index, color) in (0..).zip(marks).filter_map(|(index, mark)| Some((index, (*mark)?))) {
        mix(&mut pixels[index as usize], color, TINT);
        for y in near(index / width, height) {
            for neighbour in near(index % width, width).map(|x| (y * width + x) as usize) {
                if marks[neighbour].is_none() {
                    mix(&mut pixels[neighbour], color, 1.0);
                }
            }
        }
    }
}
