//! A glTF file as a level.

mod animations;
mod draft;
mod empties;
mod entries;
mod lights_cameras;
mod links;
mod materials;
mod meshes;
mod nodes;
mod origins;
mod scenes;

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use setdress_import::{
    AtPlace, Base, Blobs, Identities, Imported, Loss, Problem, Resolver, Result, Warnings,
};
use setdress_model::{BlobHash, Id, Kind, Object, field, order};

use self::draft::ObjectDraft;
use self::entries::EntryReader;
use self::origins::Origins;
use self::scenes::Hierarchy;
use crate::carried::DataList;
use crate::file::accessor::Data;
use crate::file::buffers::Buffers;
use crate::file::container;
use crate::file::document::{
    DRACO, Document, Extensions, LIGHTS, Light, Lights, MESHOPT, Raw, Uint, extension,
};
use crate::rewrite::Rewrite;
use crate::{physics, shapes};

/// Reads a `.glb` or `.gltf`. The same file always gives the same ids.
pub fn import(file: &[u8], resolver: Resolver) -> Result<Imported> {
    let mut warnings = Warnings::default();
    let (document, binary) = container::read(file, &mut warnings)?;
    check_storage(&document, &mut warnings)?;
    let buffers = Buffers::load(&document, binary, file.len(), resolver)?;
    let lights = extension::<Lights>(&document.extensions, LIGHTS)?.unwrap_or_default().lights;
    let hierarchy = Hierarchy::of(&document)?;
    let mut importer = Importer {
        data: Data { document: &document, buffers: &buffers },
        resolver,
        ids: identities(&document, &lights, &hierarchy),
        objects: Vec::new(),
        blobs: Blobs::new(),
        stored: HashMap::default(),
        used: HashSet::default(),
        skipped: HashSet::default(),
        entries: EntryReader::read(&document.extensions)?,
        extension_names: BTreeSet::new(),
        origins: Origins::default(),
        base: None,
        warnings,
    };
    importer.skip_empties();
    importer.add_origins(&hierarchy)?;
    importer.import_all(Kind::Texture, "textures", &document.textures, Importer::texture)?;
    importer.import_all(Kind::Material, "materials", &document.materials, Importer::material)?;
    importer.meshes()?;
    importer.import_all(Kind::Light, "extensions.KHR_lights_punctual.lights", &lights, Importer::light)?;
    importer.import_all(Kind::Camera, "cameras", &document.cameras, Importer::camera)?;
    importer.import_all(Kind::Skin, "skins", &document.skins, Importer::skin)?;
    importer.import_all(Kind::Animation, "animations", &document.animations, Importer::animation)?;
    importer.nodes(&hierarchy)?;
    importer.scenes(&hierarchy)?;
    importer.report_unused();

    let places = importer.image_places();
    let Importer { objects, blobs, warnings, base, ids, .. } = importer;
    let generator = document.asset.generator.clone().unwrap_or_default();
    drop(document);
    let (mut file, mut stamps) = (Rewrite { level: objects.into_iter().collect(), blobs }, ids.stamps);
    let before = file.level.clone();
    physics::import(&mut file);
    shapes::import(&mut file);
    let Rewrite { level, mut blobs } = file;
    if level != before {
        let named = level.blobs();
        blobs.retain(|hash, _| named.contains(hash));
        stamps.retain(|id, _| level.object(*id).is_some() || before.object(*id).is_none());
    }
    Ok(Imported {
        level,
        blobs,
        warnings: warnings.finish(),
        base,
        stamps,
        generator,
        places,
        unknown: Vec::new(),
    })
}

fn identities(document: &Document, lights: &[Light], hierarchy: &Hierarchy) -> Identities {
    macro_rules! labels {
        ($($kind:ident: $list:expr),*) => {[$({
            let labels = $list.iter().map(|entry| (entry.name.as_deref().unwrap_or(""), stamp_in(&entry.extras)));
            (Kind::$kind, labels.collect())
        }),*]};
    }
    let lists = labels! {
        Node: document.nodes, Mesh: document.meshes, Material: document.materials, Texture: document.textures,
        Light: lights, Camera: document.cameras, Skin: document.skins, Animation: document.animations,
        Scene: document.scenes
    };
    Identities::assign(&lists, &hierarchy.top_down, |node| hierarchy.parent(node))
}

/// A stamp that is not an id counts as none, as when someone has cleared it to make a new object.
fn stamp_in(extras: &Option<Raw>) -> Option<Id> {
    #[derive(serde::Deserialize)]
    struct Stamped {
        setdress_id: Id,
    }
    let stamped: Stamped = serde_json::from_str(extras.as_ref()?.get()).ok()?;
    Some(stamped.setdress_id).filter(|id| *id != Id::LEVEL)
}

struct Importer<'a> {
    data: Data<'a>,
    resolver: Resolver<'a>,
    ids: Identities,
    objects: Vec<(Id, Object)>,
    blobs: Blobs,
    /// The entries of the data lists that have become blobs.
    stored: HashMap<(DataList, Uint), BlobHash>,
    /// The accessors that were read into something else.
    used: HashSet<Uint>,
    /// The empty meshes, skins and animations, which become no objects.
    skipped: HashSet<Id>,
    entries: EntryReader,
    /// The extensions that something carries.
    extension_names: BTreeSet<String>,
    origins: Origins,
    base: Option<Base>,
    warnings: Warnings,
}

impl Importer<'_> {
    /// Makes an object of each entry of a list of assets.
    fn import_all<T>(
        &mut self,
        kind: Kind,
        list: &'static str,
        entries: &[T],
        mut fill: impl FnMut(&mut Self, &T, &mut ObjectDraft) -> Result<()>,
    ) -> Result<()> {
        for (index, entry) in entries.iter().enumerate() {
            let id = self.ids.of(kind)[index];
            if self.skipped.contains(&id) {
                continue;
            }
            let mut draft = ObjectDraft::new(kind, list, index);
            draft.set(field::ORDER, order::nth(index));
            fill(self, entry, &mut draft).and_then(|()| self.finish(id, draft)).at_entry(list, index)?;
        }
        Ok(())
    }

    /// The id of entry `index` of the list that the file calls `list`.
    fn id(&self, kind: Kind, list: &str, index: Uint) -> Result<Id> {
        index.within(self.ids.of(kind), list).copied()
    }

    fn optional_id(&self, kind: Kind, list: &str, index: Option<Uint>) -> Result<Option<Id>> {
        let id = index.map(|index| self.id(kind, list, index)).transpose()?;
        Ok(id.filter(|id| !self.skipped.contains(id)))
    }

    fn store(&mut self, bytes: Vec<u8>) -> BlobHash {
        let hash = BlobHash::of(&bytes);
        self.blobs.insert(hash, bytes);
        hash
    }

    /// An image, accessor or buffer view as a blob of its own.
    fn store_entry(&mut self, list: DataList, index: Uint) -> Result<BlobHash> {
        if let Some(hash) = self.stored.get(&(list, index)) {
            return Ok(*hash);
        }
        let bytes = match list {
            DataList::Images => self.image_bytes(index)?,
            DataList::Accessors => self.data.array(index)?.encode()?,
            DataList::BufferViews => self.view_bytes(index)?,
        };
        let hash = self.store(bytes);
        self.stored.insert((list, index), hash);
        Ok(hash)
    }

    fn view_bytes(&self, index: Uint) -> Result<Vec<u8>> {
        let view = self.data.buffers.view(index)?;
        self.data.buffers.budget.spend(view.len(), 1)?;
        Ok(view.to_vec())
    }

    fn report_unused(&mut self) {
        let document = self.data.document;
        let is_stored = |list, index| self.stored.contains_key(&(list, index));
        let samplers: HashSet<_> = document.textures.iter().filter_map(|texture| texture.sampler).collect();
        let mut report = |list: &str, length: usize, is_used: &dyn Fn(Uint) -> bool| {
            for index in (0..length).filter(|index| !is_used(Uint(*index))) {
                self.warnings.add(format_args!("{list}[{index}]"), Loss::Unused);
            }
        };
        let is_read = |index| {
            is_stored(DataList::Accessors, index) || self.used.contains(&index) || self.data.is_empty(index)
        };
        report("images", document.images.len(), &|index| is_stored(DataList::Images, index));
        report("accessors", document.accessors.len(), &is_read);
        report("samplers", document.samplers.len(), &|index| samplers.contains(&index));
    }
}

/// Unknown extensions travel through, but one that says how data is stored has to be understood.
fn check_storage(document: &Document, warnings: &mut Warnings) -> Result<()> {
    let is_required = |name: &String| document.extensions_required.contains(name);
    let unsupported = |name| {
        Err(Problem::Unsupported(format!(
            "its data needs the extension {name}, which Setdress cannot decode"
        )))
    };
    let mut check = |list: &str, index: usize, extensions: &Extensions| {
        for name in extensions.keys().filter(|name| !MESHOPT.contains(&name.as_str())) {
            if is_required(name) {
                return unsupported(name.clone()).at_entry(list, index);
            }
            warnings.add(format_args!("{list}[{index}]"), Loss::Extension(name.clone()));
        }
        Ok(())
    };
    for (index, buffer) in document.buffers.iter().enumerate() {
        check("buffers", index, &buffer.extensions)?;
    }
    for (index, view) in document.buffer_views.iter().enumerate() {
        check("bufferViews", index, &view.extensions)?;
    }
    let is_empty = |index: &Uint| {
        document.accessors.get(index.0).is_some_and(|it| it.buffer_view.is_none() && it.sparse.is_none())
    };
    for (index, mesh) in document.meshes.iter().enumerate() {
        for primitive in mesh.primitives.iter().filter(|primitive| !primitive.extensions.contains_key(DRACO))
        {
            if let Some(name) = primitive.extensions.keys().find(|name| is_required(name))
                && primitive.attributes.values().all(is_empty)
            {
                return unsupported(name.clone()).at_entry("meshes", index);
            }
        }
    }
    Ok(())
}
