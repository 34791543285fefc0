//! Which nodes of a file go below an [`OriginNode`].

use foldhash::{HashMap, HashSet};
use glam::{DVec3, Vec3};
use setdress_import::origin::{self, OriginNode, TOLERANCE};
use setdress_import::{Loss, Result};
use setdress_model::{Id, Kind, Value, field, order};

use super::draft::{ObjectDraft, parse};
use super::nodes::{matrix, translation};
use super::scenes::Hierarchy;
use super::{Importer, stamp_in};
use crate::carried::{Reference, TargetList, graph};
use crate::file::document::{ANIMATION_POINTER, Channel, Document, INTERACTIVITY};

/// By the index of each node that has one.
#[derive(Default)]
pub struct Origins(HashMap<usize, OriginNode>);

impl Origins {
    pub fn of(&self, node: usize) -> Option<OriginNode> {
        self.0.get(&node).copied()
    }
}

/// A node far from its parent.
struct FarNode {
    index: usize,
    /// Its parent, and the bits of its nearest grid point.
    cell: (Option<Id>, [u32; 3]),
    is_rounded: bool,
}

impl Importer<'_> {
    pub(super) fn add_origins(&mut self, hierarchy: &Hierarchy) -> Result<()> {
        let far = self.far_nodes(hierarchy);
        let cells: HashSet<_> = far.iter().filter(|node| node.is_rounded).map(|node| node.cell).collect();
        if cells.is_empty() {
            return Ok(());
        }
        let (pinned, mut origins) = (pinned_nodes(self.data.document), HashMap::default());
        // Neighbours that happen to be exact go along, so that a small move gives no node another parent.
        for FarNode { index, cell, is_rounded } in far.into_iter().filter(|node| cells.contains(&node.cell)) {
            let reason = if !pinned.contains(&index) {
                if !origins.contains_key(&cell) {
                    let rank = self.data.document.nodes.len() + origins.len();
                    origins.insert(cell, self.add_origin(cell.0, cell.1.map(f32::from_bits), index, rank)?);
                }
                self.origins.0.insert(index, origins[&cell]);
                origin::MOVED
            } else if is_rounded {
                "its translation is rounded to 32 bits: a behaviour graph or a second scene needs it to keep its parent"
            } else {
                continue;
            };
            self.warnings.add(format_args!("nodes[{index}]"), Loss::LeftOut(reason));
        }
        Ok(())
    }

    fn far_nodes(&self, hierarchy: &Hierarchy) -> Vec<FarNode> {
        let document = self.data.document;
        let is_own_export = document.asset.generator.as_ref().is_some_and(|it| it.starts_with("Setdress"));
        let (mut far, mut scales) = (Vec::new(), None);
        for (index, node) in document.nodes.iter().enumerate() {
            let Some(position) = translation(node) else { continue };
            let point = origin::nearest_point(position);
            if point == Vec3::ZERO || !point.is_finite() || point.as_dvec3() == position {
                continue;
            }
            // What comes back from a level has 32 bits already, though it may be written in fewer digits.
            let is_exported = is_own_export || stamp_in(&node.extras).is_some();
            let error = |axis: f64| {
                let narrow = axis as f32;
                let is_shortened = is_exported && narrow.to_string().parse() == Ok(axis);
                if is_shortened { 0.0 } else { (f64::from(narrow) - axis).abs() }
            };
            let scales = scales.get_or_insert_with(|| world_scales(document, hierarchy));
            let scale = hierarchy.parent(index).map_or(1.0, |parent| scales[parent]);
            let is_rounded = position.to_array().into_iter().any(|axis| error(axis) * scale > TOLERANCE);
            if is_rounded || !is_exported {
                let cell = (self.parent_id(hierarchy, index), point.to_array().map(f32::to_bits));
                far.push(FarNode { index, cell, is_rounded });
            }
        }
        far
    }

    fn add_origin(
        &mut self,
        parent: Option<Id>,
        point: [f32; 3],
        first_child: usize,
        rank: usize,
    ) -> Result<OriginNode> {
        let name = origin::name(point);
        let id = self.ids.fresh(parent.unwrap_or(Id::LEVEL), &name);
        let mut draft = ObjectDraft::new(Kind::Node, "nodes", first_child);
        draft.set(field::NAME, name);
        draft.set(field::PARENT, parent);
        draft.set(field::ORDER, order::nth(rank));
        draft.set(field::TRANSLATION, point);
        self.finish(id, draft)?;
        Ok(OriginNode { id, position: Vec3::from(point).as_dvec3() })
    }

    /// The origin of the node whose translation the channel animates.
    pub(super) fn origin_of_channel(&self, Channel { target, .. }: &Channel) -> Option<OriginNode> {
        if let Some(node) = target.node {
            return self.origins.of(node.0).filter(|_| target.path == "translation");
        }
        let extension = parse(target.extensions.get(ANIMATION_POINTER)?).ok()?;
        let reference = Reference::pointer(extension.get("pointer").and_then(Value::as_str)?)?;
        self.origins.of(reference.index).filter(|_| reference.placeholder == "/nodes/{}/translation")
    }
}

/// At most how much each node magnifies its children's translations.
fn world_scales(document: &Document, hierarchy: &Hierarchy) -> Vec<f64> {
    let mut scales = vec![1.0; document.nodes.len()];
    for &index in &hierarchy.top_down {
        let node = &document.nodes[index];
        let own = match matrix(node) {
            Some(matrix) => DVec3::from_array([0, 1, 2].map(|axis| matrix.col(axis).length())),
            None => node.scale.map_or(DVec3::ONE, |scale| Vec3::from(scale).abs().as_dvec3()),
        };
        scales[index] = own.max_element() * hierarchy.parent(index).map_or(1.0, |parent| scales[parent]);
    }
    scales
}

/// The nodes that must keep their parents: roots of several scenes, and those that a graph may place.
fn pinned_nodes(document: &Document) -> HashSet<usize> {
    let mut listed = HashSet::default();
    let roots = document.scenes.iter().flat_map(|scene| &scene.nodes).map(|node| node.0);
    let mut pinned: HashSet<usize> = roots.filter(|node| !listed.insert(*node)).collect();
    let places = |text: &str| text.contains("/translation") || text.contains("/matrix");
    let raw = document.extensions.get(INTERACTIVITY).filter(|raw| places(raw.get()));
    if let Some(extension) = raw.and_then(|raw| parse(raw).ok()) {
        let references = graph::Indices::of(&graph::with_stated_indices(&extension)).references.into_values();
        pinned.extend(references.filter(|it| it.target == TargetList::Object(Kind::Node)).map(|it| it.index));
    }
    pinned
}
