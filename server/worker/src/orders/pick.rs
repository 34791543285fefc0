//! Which nodes are at a place in the picture.

use serde::{Deserialize, Serialize};
use setdress_render::{Rectangle, Request};

use crate::{Result, Source, Studio};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Picked {
    /// The node's id. A part of a prefab instance has the id that its override would have.
    pub id: String,
    pub name: String,
    /// Where a ray met it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub position: Option<[f32; 3]>,
}

impl Studio {
    /// By ray, nearest first; otherwise in order of id.
    pub fn pick(
        &mut self,
        source: &dyn Source,
        revision: u64,
        view: &Request,
        region: Rectangle,
        by_ray: bool,
    ) -> Result<Vec<Picked>> {
        region.check(view.size.check()?)?;
        self.show(source, revision)?;
        let found: Vec<_> = if by_ray {
            let hits =
                self.renderer.scene().cast_ray_through(&view.camera, view.size, [region.x, region.y])?;
            hits.into_iter().map(|hit| (hit.node, Some(hit.position))).collect()
        } else {
            self.renderer.pick(view, region)?.distinct().into_iter().map(|node| (node, None)).collect()
        };
        let name = |node| self.renderer.scene().node_name(node).unwrap_or_default().to_owned();
        Ok(found
            .into_iter()
            .map(|(node, position)| Picked { id: node.to_string(), name: name(node), position })
            .collect())
    }
}
