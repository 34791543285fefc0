//! Which nodes are at a place in the picture.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use setdress_render::{IdMap, Rectangle, Request};

use crate::{LevelHistory, LevelWorker, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Picked {
    /// The node's id. A part of a prefab instance has the id that its override would have. Terrain gives the
    /// node that places it, and a scattered instance its scatter.
    pub id: String,
    pub name: String,
    /// A scattered instance's key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// Where a ray met it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub position: Option<[f32; 3]>,
}

impl LevelWorker {
    /// By ray, nearest first; otherwise in order of id.
    pub fn pick(
        &mut self,
        history: &dyn LevelHistory,
        revision: u64,
        view: &Request,
        region: Rectangle,
        by_ray: bool,
    ) -> Result<Vec<Picked>> {
        region.check(view.size.check()?)?;
        self.load(history, revision)?;
        let found: Vec<_> = if by_ray {
            let hits =
                self.renderer.scene().cast_ray_through(&view.camera, view.size, [region.x, region.y])?;
            hits.into_iter().map(|hit| ((hit.node, hit.copy), Some(hit.position))).collect()
        } else {
            let IdMap { nodes, copies, .. } = self.renderer.pick(view, region)?;
            let shown: BTreeSet<_> =
                nodes.into_iter().zip(copies).filter_map(|(node, copy)| Some((node?, copy))).collect();
            shown.into_iter().map(|copy| (copy, None)).collect()
        };
        let describe = |((node, copy), position)| match self
            .preview_cooker
            .as_ref()
            .and_then(|it| it.origin(node, copy))
        {
            Some(origin) => {
                Picked { id: origin.id.to_string(), name: origin.name, key: origin.key, position }
            }
            None => {
                let name = self.renderer.scene().node_name(node).unwrap_or_default().to_owned();
                Picked { id: node.to_string(), name, key: None, position }
            }
        };
        // A terrain is many tiles, and a scattered prefab many meshes.
        let mut seen = BTreeSet::new();
        let mut picked: Vec<_> = found.into_iter().map(describe).collect();
        picked.retain(|it| seen.insert((it.id.clone(), it.key.clone())));
        if !by_ray {
            picked.sort_by(|a, b| (&a.id, &a.key).cmp(&(&b.id, &b.key)));
        }
        Ok(picked)
    }
}
