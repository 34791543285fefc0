//! The state of one import, and what objects of every kind have.

use foldhash::HashMap;
use setdress_import::search::Search;
use setdress_import::{AtPlace, Budget, Draft, Identities, Imported, Result, Warnings, invalid};
use setdress_model::{BlobHash, Id, Kind, Object, field, order};
use ufbx::Element;

use crate::images::Images;
use crate::materials::FbxMaterial;
use crate::meshes::Meshes;
use crate::nodes::NodePlace;
use crate::rig::Rig;

pub struct Importer<'a> {
    pub scene: &'a ufbx::Scene,
    /// The file's, with no ending.
    file_name: &'a str,
    pub budget: Budget,
    pub warnings: Warnings,
    pub ids: Identities,
    pub images: Images<'a>,
    /// In the scene's order. Its root is no node of the level.
    pub nodes: Vec<Option<NodePlace>>,
    /// Whether each of the scene's meshes has its geometric transform baked in.
    pub baked: Vec<bool>,
    /// The skin of each.
    pub rigs: Vec<Option<Rig<'a>>>,
    pub meshes: Meshes,
    /// By their index in the scene, and the UV set of each of their textures.
    pub materials: HashMap<(u32, Vec<usize>), FbxMaterial>,
    /// Lights and cameras, by their element's index.
    pub attributes: HashMap<u32, Id>,
    /// By their image and whether they clamp U and V.
    pub textures: HashMap<(BlobHash, [bool; 2]), Id>,
    pub imported: Imported,
    objects: Vec<(Id, Object)>,
    counts: HashMap<Kind, usize>,
}

impl<'a> Importer<'a> {
    pub fn new(scene: &'a ufbx::Scene, search: Search<'a>, budget: Budget, warnings: Warnings) -> Self {
        Self {
            scene,
            file_name: search.stem,
            budget,
            warnings,
            ids: Identities::default(),
            images: Images::new(search),
            nodes: Vec::new(),
            baked: Vec::new(),
            rigs: scene.meshes.iter().map(|mesh| Rig::of(mesh)).collect(),
            meshes: Meshes::default(),
            materials: HashMap::default(),
            attributes: HashMap::default(),
            textures: HashMap::default(),
            imported: Imported::default(),
            objects: Vec::new(),
            counts: HashMap::default(),
        }
    }

    pub fn run(mut self) -> Result<Imported> {
        self.add_nodes()?;
        for stack in &self.scene.anim_stacks {
            self.add_animation(stack).at(place(Kind::Animation, &stack.element.name))?;
        }
        let level = self.objects.into_iter().collect();
        Ok(Imported { level, warnings: self.warnings.finish(), ..self.imported })
    }

    pub fn is_from_blender(&self) -> bool {
        matches!(self.scene.metadata.exporter, ufbx::Exporter::BlenderBinary | ufbx::Exporter::BlenderAscii)
    }

    /// An OBJ need not name its one object.
    pub fn node_name<'n>(&self, node: &'n ufbx::Node) -> &'n str
    where
        'a: 'n,
    {
        if node.element.name.is_empty() { self.file_name } else { &node.element.name }
    }

    /// That of a node's mesh, light or camera. Maya and 3ds Max name only the node.
    pub fn attribute_name<'n>(&self, attribute: &'n Element, node: &'n ufbx::Node) -> &'n str
    where
        'a: 'n,
    {
        let owner =
            node.parent.as_deref().filter(|_| node.is_geometry_transform_helper || node.is_scale_helper);
        if attribute.name.is_empty() { self.node_name(owner.unwrap_or(node)) } else { &attribute.name }
    }

    /// The id derives from the name. The file's own ids change with every save.
    pub fn add_asset(&mut self, kind: Kind, name: &str, draft: Draft) -> Result<Id> {
        let id = self.ids.fresh(Id::LEVEL.derive(kind.name()), name);
        self.add(id, kind, name, draft)?;
        Ok(id)
    }

    pub fn add(&mut self, id: Id, kind: Kind, name: &str, mut draft: Draft) -> Result<()> {
        let count = self.counts.entry(kind).or_default();
        draft.set(field::ORDER, order::nth(*count));
        *count += 1;
        draft.set(field::NAME, (!name.is_empty()).then_some(name));
        for loss in draft.losses {
            self.warnings.add(place(kind, name), loss);
        }
        let object = Object::new(kind, draft.fields).map_err(|why| invalid!("{why}"))?;
        self.objects.push((id, object));
        Ok(())
    }

    pub fn store(&mut self, bytes: Vec<u8>) -> BlobHash {
        let hash = BlobHash::of(&bytes);
        self.imported.blobs.insert(hash, bytes);
        hash
    }
}

/// An object, for messages.
pub fn place(kind: Kind, name: &str) -> String {
    format!("{kind} {:?}", excerpt(name))
}

/// As much of a file's text as a message shows.
pub fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(200)]
}
