//! A glTF file as a level.

mod animations;
mod draft;
mod identity;
mod materials;
mod meshes;
mod nodes;
mod scenes;
mod viewing;

use foldhash::{HashMap, HashSet};
use setdress_model::{BlobHash, Id, Kind, Level, Object, field, order};

use self::draft::Draft;
use self::identity::Identities;
use self::scenes::Hierarchy;
use crate::carried::DataList;
use crate::error::{Place, Problem, Result};
use crate::file::accessor::Data;
use crate::file::buffers::Buffers;
use crate::file::container;
use crate::file::document::{DRACO, Document, Extensions, LIGHTS, Lights, MESHOPT, Whole, extension};
use crate::file::uri::Resolver;
use crate::warning::{Loss, Warning, Warnings};
use crate::{Base, Blobs};

/// Fewer nodes are done sooner than another thread wakes.
const NODES_PER_TASK: usize = 256;

/// What a file holds.
#[derive(Debug, Default)]
pub struct Imported {
    pub level: Level,
    /// Every blob that the level names.
    pub blobs: Blobs,
    pub warnings: Vec<Warning>,
    /// The level and revision that the file says it was exported from.
    pub base: Option<Base>,
    /// The id that each stamped object claims. It is the object's own, except in a duplicate.
    pub stamps: HashMap<Id, Id>,
    /// The program that wrote the file.
    pub generator: String,
}

/// Reads a `.glb` or `.gltf`. The same file always gives the same ids.
pub fn import(file: &[u8], resolver: Resolver) -> Result<Imported> {
    // From inside the pool, each parallel part starts at once, and not when a thread has woken.
    rayon::scope(|_| import_in_pool(file, resolver))
}

fn import_in_pool(file: &[u8], resolver: Resolver) -> Result<Imported> {
    let mut warnings = Warnings::default();
    let (document, binary) = container::read(file, &mut warnings)?;
    check_storage(&document, &mut warnings)?;
    let buffers = Buffers::load(&document, binary, file.len(), resolver)?;
    let lights = extension::<Lights>(&document.extensions, LIGHTS)?.unwrap_or_default().lights;
    let hierarchy = Hierarchy::of(&document)?;
    let mut importer = Importer {
        data: Data { document: &document, buffers: &buffers },
        resolver,
        ids: Identities::assign(&document, &lights, &hierarchy),
        objects: Vec::new(),
        blobs: Blobs::new(),
        stored: HashMap::default(),
        used: HashSet::default(),
        base: None,
        warnings,
    };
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

    let Importer { objects, blobs, warnings, base, ids, .. } = importer;
    let generator = document.asset.generator.clone().unwrap_or_default();
    let (level, ()) = rayon::join(|| objects.into_iter().collect(), || drop(document));
    Ok(Imported { level, blobs, warnings: warnings.finish(), base, stamps: ids.stamps, generator })
}

struct Importer<'a> {
    data: Data<'a>,
    resolver: Resolver<'a>,
    ids: Identities,
    objects: Vec<(Id, Object)>,
    blobs: Blobs,
    /// The entries of the data lists that have become blobs.
    stored: HashMap<(DataList, Whole), BlobHash>,
    /// The accessors that were read into something else.
    used: HashSet<Whole>,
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
        mut fill: impl FnMut(&mut Self, &T, &mut Draft) -> Result<()>,
    ) -> Result<()> {
        for (index, entry) in entries.iter().enumerate() {
            let mut draft = Draft::new(kind, list, index);
            draft.fields.set_text(field::ORDER, &order::nth(index));
            let id = self.ids.of(kind)[index];
            fill(self, entry, &mut draft).and_then(|()| self.finish(id, draft)).at_entry(list, index)?;
        }
        Ok(())
    }

    fn store(&mut self, bytes: Vec<u8>) -> BlobHash {
        let hash = BlobHash::of(&bytes);
        self.blobs.insert(hash, bytes);
        hash
    }

    /// An image, accessor or buffer view as a blob of its own.
    fn store_entry(&mut self, list: DataList, index: Whole) -> Result<BlobHash> {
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

    fn view_bytes(&self, index: Whole) -> Result<Vec<u8>> {
        let view = self.data.buffers.view(index)?;
        self.data.buffers.budget.spend(view.len(), 1)?;
        Ok(view.to_vec())
    }

    fn report_unused(&mut self) {
        let document = self.data.document;
        let is_stored = |list, index| self.stored.contains_key(&(list, Whole(index)));
        let samplers: HashSet<_> = document.textures.iter().filter_map(|texture| texture.sampler).collect();
        let images = (0..document.images.len()).filter(|index| !is_stored(DataList::Images, *index));
        let accessors = (0..document.accessors.len())
            .filter(|index| !is_stored(DataList::Accessors, *index) && !self.used.contains(&Whole(*index)));
        let unused =
            (images.map(|index| ("images", index))).chain(accessors.map(|index| ("accessors", index))).chain(
                (0..document.samplers.len())
                    .filter(|index| !samplers.contains(&Whole(*index)))
                    .map(|index| ("samplers", index)),
            );
        for (list, index) in unused {
            self.warnings.add(format_args!("{list}[{index}]"), Loss::Unused);
        }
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
    let is_empty = |index: &Whole| {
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
