//! The node tree, the scenes that list its roots, and the level's own fields.

use std::collections::BTreeSet;

use foldhash::HashSet;
use setdress_import::{AtPlace, Base, Loss, Result, invalid, stamp};
use setdress_model::{Id, Kind, Level, Object, Value, field, order, validate};

use super::Importer;
use super::draft::{CarriedPart, ObjectDraft};
use crate::carried::{entries, note};
use crate::file::document::*;
use crate::file::image::FORMATS;

/// What a node hangs from.
#[derive(Clone, Copy, PartialEq)]
pub enum Parent {
    Node(usize),
    /// The first scene that lists it, with the main scene taken first.
    Scene(usize),
    Nothing,
}

pub struct Hierarchy {
    pub parents: Vec<Parent>,
    /// Every node, each after its parent.
    pub top_down: Vec<usize>,
    /// Sorting all nodes by this gives each one's children in their order, and keeps the file's own
    /// order as far as that allows.
    pub ranks: Vec<usize>,
    pub main_scene: usize,
}

impl Hierarchy {
    pub fn of(document: &Document) -> Result<Self> {
        let count = document.nodes.len();
        let main_scene = document.scene.unwrap_or_default();
        if !document.scenes.is_empty() {
            main_scene.within(&document.scenes, "scenes").at("scene")?;
        }
        let mut tree = Self {
            parents: vec![Parent::Nothing; count],
            top_down: Vec::new(),
            ranks: (0..count).collect(),
            main_scene: main_scene.0,
        };
        let with_children: Vec<_> =
            document.nodes.iter().enumerate().filter(|(_, node)| !node.children.is_empty()).collect();
        for &(index, node) in &with_children {
            tree.add_children(index, &node.children).at("children").at_entry("nodes", index)?;
        }
        tree.walk(document)?;
        tree.enter_scenes(document)?;
        for (index, node) in with_children {
            tree.rank(Parent::Node(index), &node.children);
        }
        for (index, scene) in document.scenes.iter().enumerate() {
            tree.rank(Parent::Scene(index), &scene.nodes);
        }
        Ok(tree)
    }

    fn add_children(&mut self, parent: usize, children: &[Uint]) -> Result<()> {
        for child in children {
            if let Parent::Node(other) = child.within(&self.parents, "nodes")? {
                return Err(invalid!("nodes[{}] is a child of nodes[{other}] already", child.0));
            }
            self.parents[child.0] = Parent::Node(parent);
        }
        Ok(())
    }

    fn walk(&mut self, document: &Document) -> Result<()> {
        let count = document.nodes.len();
        self.top_down = (0..count).filter(|index| self.parent(*index).is_none()).collect();
        let mut next = 0;
        while let Some(&index) = self.top_down.get(next) {
            self.top_down.extend(document.nodes[index].children.iter().map(|child| child.0));
            next += 1;
        }
        if self.top_down.len() == count {
            return Ok(());
        }
        let reached: HashSet<_> = self.top_down.iter().collect();
        let unreached = (0..count).find(|index| !reached.contains(index));
        // Going up as many steps as there are nodes must end inside the cycle.
        let in_cycle = std::iter::successors(unreached, |index| self.parent(*index)).nth(count);
        Err(invalid!("it is its own ancestor")).at_entry("nodes", in_cycle.unwrap_or_default())
    }

    /// A scene should list only roots. UniGLTF lists the child of a node that is in no scene, and
    /// viewers then draw that child as a root.
    fn enter_scenes(&mut self, document: &Document) -> Result<()> {
        let mut listed_by = vec![None; self.parents.len()];
        for (index, scene) in document.scenes.iter().enumerate() {
            for node in &scene.nodes {
                let earlier = node.within(&listed_by, "nodes").at("nodes").at_entry("scenes", index)?;
                if earlier.is_none() || index == self.main_scene {
                    listed_by[node.0] = Some(index);
                }
            }
        }
        for &node in &self.top_down {
            match (self.parent(node).and_then(|parent| listed_by[parent]), listed_by[node]) {
                (None, Some(scene)) => self.parents[node] = Parent::Scene(scene),
                (inherited, _) => listed_by[node] = inherited,
            }
        }
        Ok(())
    }

    fn rank(&mut self, parent: Parent, listed: &[Uint]) {
        let children: Vec<_> =
            listed.iter().map(|child| child.0).filter(|child| self.parents[*child] == parent).collect();
        let mut ranks = children.clone();
        ranks.sort_unstable();
        for (child, rank) in children.into_iter().zip(ranks) {
            self.ranks[child] = rank;
        }
    }

    pub fn parent(&self, node: usize) -> Option<usize> {
        if let Some(Parent::Node(parent)) = self.parents.get(node) { Some(*parent) } else { None }
    }
}

/// Holds the nodes that the file's scenes leave out, so that they are kept and not drawn.
fn unlisted_scene() -> Id {
    Id::LEVEL.derive("unlisted nodes")
}

impl Importer<'_> {
    /// The `parent` of a node.
    pub(super) fn parent_id(&self, hierarchy: &Hierarchy, node: usize) -> Option<Id> {
        match hierarchy.parents[node] {
            Parent::Node(parent) => Some(self.ids.of(Kind::Node)[parent]),
            Parent::Scene(scene) => (scene != hierarchy.main_scene).then(|| self.ids.of(Kind::Scene)[scene]),
            // A file with no scene is a library, whose nodes are what one came for.
            Parent::Nothing => (!self.data.document.scenes.is_empty()).then(unlisted_scene),
        }
    }

    pub(super) fn scenes(&mut self, hierarchy: &Hierarchy) -> Result<()> {
        let scenes = &self.data.document.scenes;
        for index in (0..scenes.len()).filter(|index| *index != hierarchy.main_scene) {
            let mut draft = ObjectDraft::new(Kind::Scene, "scenes", index);
            draft.set(field::ORDER, order::nth(index));
            self.scene(hierarchy, &scenes[index], &mut draft).at_entry("scenes", index)?;
            self.finish(self.ids.of(Kind::Scene)[index], draft).at_entry("scenes", index)?;
        }
        if !scenes.is_empty() && hierarchy.parents.contains(&Parent::Nothing) {
            let mut draft = ObjectDraft::new(Kind::Scene, "scenes", scenes.len());
            draft.set(field::NAME, "Nodes in no scene");
            draft.note(note::UNLISTED, true);
            self.finish(unlisted_scene(), draft)?;
        }
        self.level(hierarchy)
    }

    fn scene(&mut self, hierarchy: &Hierarchy, scene: &Scene, draft: &mut ObjectDraft) -> Result<()> {
        let extras = draft.describe(&scene.name, &scene.extensions, &[], &scene.extras)?;
        if extras.get(stamp::PLACEHOLDERS).is_some() {
            return Err(invalid!(
                "it was exported with placeholders for lost or broken assets; mend those and export again, or remove the \
                 scene's custom property {} to take the placeholders as real assets",
                stamp::PLACEHOLDERS
            ));
        }
        self.base = extras.get(stamp::BASE).and_then(|stamp| Base::parse(stamp.as_str()?)).or(self.base);
        if draft.index() == hierarchy.main_scene
            && let Some(types) = extras.get(stamp::COMPONENT_TYPES)
        {
            self.component_types(types, draft);
        }
        let mut shared = Vec::new();
        for node in &scene.nodes {
            match hierarchy.parents[node.0] {
                Parent::Scene(first) if first != draft.index() => shared.push(node.0 as i64),
                Parent::Node(_) => draft.lose(Loss::LeftOut(
                    "it lists a node that has a parent, which stays below that parent only",
                )),
                _ => {}
            }
        }
        if !shared.is_empty() {
            draft.note(note::SHARED_ROOTS, Value::list(shared));
        }
        Ok(())
    }

    /// An editor may have changed what it could not hold, so a declaration that is broken is only reported.
    fn component_types(&mut self, types: &Value, draft: &mut ObjectDraft) {
        let declare = |(name, properties): &(std::sync::Arc<str>, Value)| {
            let id = Id::LEVEL.derive(Kind::ComponentType.name()).derive(&**name);
            let fields = [(field::NAME, name.clone().into()), (field::PROPERTIES, properties.clone())];
            let object = Object::new(Kind::ComponentType, fields).ok()?;
            validate(&Level::from_iter([(id, object.clone())])).is_ok().then_some((id, object))
        };
        let declared: Vec<_> = types.as_map().map_or(vec![None], |types| types.iter().map(declare).collect());
        if declared.contains(&None) {
            draft.lose(Loss::LeftOut("a component type whose declaration is broken is not read"));
        }
        self.objects.extend(declared.into_iter().flatten());
    }

    /// The level's name, extras and extensions are the main scene's. It carries the file's own too.
    fn level(&mut self, hierarchy: &Hierarchy) -> Result<()> {
        let (document, index) = (self.data.document, hierarchy.main_scene);
        let mut draft = ObjectDraft::new(Kind::Level, "scenes", index);
        if let Some(scene) = document.scenes.get(index) {
            self.scene(hierarchy, scene, &mut draft).at_entry("scenes", index)?;
        }
        if index > 0 {
            draft.note(note::MAIN_SCENE, index as i64);
        }
        let file = CarriedPart::new(&document.extensions, &[LIGHTS], document.extras.as_ref())?.into_json();
        match entries::without_lists(&file) {
            Value::Null => {}
            rest => draft.note("file", rest),
        }
        let asset = &document.asset;
        let part = CarriedPart::new(&asset.extensions, &[], asset.extras.as_ref()).at("asset")?;
        draft.carry("asset", part.with("copyright", asset.copyright.as_deref()));
        self.link_carried(&mut draft)?;
        self.note_entries(&mut draft)?;
        for (key, names) in
            [(note::USED, &document.extensions_used), (note::REQUIRED, &document.extensions_required)]
        {
            let is_carried = |name: &str| key == note::USED && self.extension_names.contains(name);
            let names = names.iter().map(String::as_str);
            let names: BTreeSet<_> =
                names.filter(|name| !is_derived(name, key) && !is_carried(name)).collect();
            if !names.is_empty() {
                draft.note(key, Value::list(names));
            }
        }
        self.finish(Id::LEVEL, draft)
    }
}

/// Whether an export can tell by itself if it should have this extension in that list.
fn is_derived(name: &str, list: &str) -> bool {
    let storage = [DRACO, QUANTIZATION, MESHOPT[0], MESHOPT[1]].contains(&name)
        || FORMATS.iter().any(|format| format.extension == Some(name));
    storage
        || list == note::USED
            && [LIGHTS, VISIBILITY, INSTANCING, TEXTURE_TRANSFORM, EMISSIVE_STRENGTH, UNLIT].contains(&name)
}
