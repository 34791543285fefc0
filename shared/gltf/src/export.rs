//! A level as a glTF file.

mod animations;
mod carried;
mod entries;
mod indices;
mod lights_cameras;
mod materials;
mod meshes;
mod nodes;
mod release_0_1;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::io;

use foldhash::HashMap;
use setdress_blob::{LostBlobs, NO_DATA, Payload};
use setdress_import::{
    AtPlace, Base, BlobSource, Blobs, Exported, Loss, Result, Warning, Warnings, invalid, stamp,
};
use setdress_model::{BlobHash, Delta, Field, Id, Kind, Level, Object, PROVENANCE, Value, field};
use setdress_world::Baker;

use self::entries::EntryWriter;
use self::indices::Indices;
pub(crate) use self::indices::why_unwritable;
use crate::carried::{DataList, note};
use crate::fields::is_expressed;
use crate::file::document::{Asset, Buffer, LIGHTS, Lights, Primitive, Raw, Scene, Uint, to_raw};
use crate::file::writer::BufferWriter;
use crate::file::{container, uri};
use crate::flatten::flatten;
use crate::rewrite::Rewrite;
use crate::{physics, shapes};

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Container {
    /// One binary file.
    #[default]
    Glb,
    /// JSON text, with `STEM.bin` and the images in `STEM.images/` beside it.
    Gltf { stem: String },
}

#[derive(Debug, Clone, Default)]
pub struct ExportOptions {
    pub container: Container,
    /// Stamps this and every object's id into `extras`, for a later import to merge by.
    pub stamp: Option<Base>,
}

/// Writes the level with its prefabs, bases and overrides resolved, and its terrain and scatter baked. Equal
/// levels give equal bytes. A blob that `source` does not have gets a placeholder.
pub fn export(original: &Level, source: &dyn BlobSource, options: &ExportOptions) -> Result<Exported> {
    let (mut baker, blobs) = (Baker::default(), &EmptyIfLost { source, lost: LostBlobs::default() });
    let lost = &blobs.lost;
    let stored = |hash| blobs.blob(hash).map(Cow::into_owned);
    let baked = baker.bake(original, &stored);
    let level = &baked.map_err(|error| invalid!("{error}"))?;
    let baked_blobs = |hash| baker.blob(hash, &stored).unwrap_or_else(|| Err(io::ErrorKind::NotFound.into()));
    let blobs: &(&dyn BlobSource, &dyn BlobSource) = &(&baked_blobs, blobs);
    let mut warnings = Warnings::default();
    let level = &release_0_1::repaired(level, source, &mut warnings);
    let mut flat = flatten(level, &mut warnings).level;
    remove_prefab_skins(&mut flat, level);
    let is_unused = |(id, _): &(Id, _)| level.users(*id).next().is_none();
    for (prefab, _) in level.of_kind(Kind::Prefab).into_iter().filter(is_unused) {
        warnings.add(level.title(prefab), Loss::LeftOut("a prefab with no instance is not exported"));
    }
    let world = baker.world();
    for id in world.terrains().map(|it| it.id).chain(world.scatters().map(|it| it.id)) {
        let reason = "it is baked to meshes; level JSON keeps its strokes and rules";
        warnings.add(level.title(id), Loss::LeftOut(reason));
    }
    for warning in baker.warnings() {
        warnings.add("the level", Loss::Unbaked(warning.clone()));
    }
    for (id, field) in inexpressible(&flat) {
        warnings.add(flat.title(id), Loss::Inexpressible { format: "glTF", field });
    }
    let mut file = Rewrite { level: flat, blobs: Blobs::new() };
    shapes::export(&mut file);
    physics::export(&mut file, blobs, &mut warnings)?;
    let (flat, blobs): (_, &(&dyn BlobSource, &dyn BlobSource)) = (file.level, &(&file.blobs, blobs));
    let indices = Indices::of(&flat, &mut warnings);
    let mut exporter = Exporter {
        level: &flat,
        indices: &indices,
        blobs,
        options,
        writer: BufferWriter::default(),
        primitives: HashMap::default(),
        written: HashMap::default(),
        samplers: HashMap::default(),
        entries: EntryWriter::default(),
        dropped_animations: Vec::new(),
        used: BTreeSet::new(),
        companions: Vec::new(),
        warnings,
    };
    exporter.lists()?;
    let mut exported = exporter.finish(lost)?;
    exported.warnings.splice(..0, Warning::of_lost(lost, original));
    Ok(exported)
}

struct EmptyIfLost<'a> {
    source: &'a dyn BlobSource,
    lost: LostBlobs,
}

impl BlobSource for EmptyIfLost<'_> {
    fn blob(&self, hash: BlobHash) -> io::Result<Cow<'_, [u8]>> {
        let read = self.source.blob(hash);
        if self.lost.note(hash, &read) { Ok(Cow::default()) } else { read }
    }
}

/// Extras that are not a map give way.
fn stamp_placeholders(scene: &mut Scene) {
    let keyed = scene.extras.as_ref().and_then(|raw| serde_json::from_str(raw.get()).ok());
    let mut extras: BTreeMap<String, Raw> = keyed.unwrap_or_default();
    extras.insert(stamp::PLACEHOLDERS.to_owned(), to_raw(&true));
    scene.extras = Some(to_raw(&extras));
}

/// A prefab's skin is in the file as the copies that its instances have, so nothing is lost with it.
fn remove_prefab_skins(flat: &mut Level, level: &Level) {
    let mut skins = flat.of_kind(Kind::Skin);
    skins.retain(|(id, skin)| {
        let mut joints = skin.references().peekable();
        let is_in_prefab =
            joints.peek().is_some() && joints.all(|it| level.prefab_around(Some(it)).is_some());
        is_in_prefab && flat.users(*id).next().is_none()
    });
    let removals: Vec<_> =
        skins.into_iter().filter_map(|(id, skin)| Delta::between(id, skin, &Object::default())).collect();
    flat.apply(&removals);
}

/// Each set field that the file will lack, in order of id.
fn inexpressible(level: &Level) -> Vec<(Id, &'static str)> {
    // These show in other ways, or say nothing about what the level looks like.
    let implied = {
        use field::*;
        [
            KIND,
            DELETED,
            ORDER,
            FOLDER,
            IMPORTS,
            GLTF_GRAPHS,
            PREFAB,
            PARAMETERS,
            BASE,
            TERRAIN,
            INSTANCES,
            LIBRARIES,
        ]
    };
    let lacking = |kind: &Kind| {
        let fields = kind.spec().lineage().flat_map(|spec| spec.fields);
        let is_lost =
            |field: &&_| !is_expressed(field) && !implied.contains(field) && !PROVENANCE.contains(field);
        (*kind, fields.filter(is_lost).collect::<Vec<_>>())
    };
    let kinds = Kind::ALL.iter().filter(|kind| **kind != Kind::ComponentType && !kind.is_world());
    let lacking: HashMap<_, _> = kinds.map(lacking).collect();
    let mut found = Vec::new();
    for (id, object) in level.all() {
        let fields = lacking.get(&object.kind().unwrap_or(Kind::Level)).into_iter().flatten();
        let set = fields.filter(|field| object.has(field) && level.is_live(id));
        found.extend(set.filter_map(|field| Some((id, field.spec()?.name))));
    }
    found.sort_unstable();
    found
}

struct Exporter<'a> {
    level: &'a Level,
    indices: &'a Indices<'a>,
    blobs: &'a dyn BlobSource,
    options: &'a ExportOptions,
    writer: BufferWriter,
    /// Each geometry is written once, however many meshes have it.
    primitives: HashMap<BlobHash, Primitive>,
    written: HashMap<(DataList, BlobHash), Uint>,
    /// By their JSON.
    samplers: HashMap<String, Uint>,
    entries: EntryWriter,
    /// The sorted indices of the animations that turned out to have no channel left.
    dropped_animations: Vec<usize>,
    used: BTreeSet<String>,
    companions: Vec<(String, Payload)>,
    warnings: Warnings,
}

impl Exporter<'_> {
    /// Nodes and animations come after the meshes, since they check what those have. What may name an animation
    /// comes after those.
    fn lists(&mut self) -> Result<()> {
        self.start_entries()?;
        self.writer.document.textures = self.export_all(Kind::Texture, Self::texture)?;
        self.writer.document.materials = self.export_all(Kind::Material, Self::material)?;
        self.writer.document.meshes = self.export_all(Kind::Mesh, Self::mesh)?;
        self.writer.document.cameras = self.export_all(Kind::Camera, Self::camera)?;
        self.writer.document.skins = self.export_all(Kind::Skin, Self::skin)?;
        for (index, animation) in self.export_all(Kind::Animation, Self::animation)?.into_iter().enumerate() {
            match animation {
                Some(animation) => self.writer.document.animations.push(animation),
                None => self.dropped_animations.push(index),
            }
        }
        self.writer.document.nodes = self.export_all(Kind::Node, Self::node)?;
        self.scenes()
    }

    fn export_all<T>(
        &mut self,
        kind: Kind,
        convert: fn(&mut Self, Id, &Object) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut entries = Vec::new();
        for (id, object) in self.indices.list(kind) {
            match convert(self, *id, object) {
                Ok(entry) => entries.push(entry),
                Err(error) => return Err(error).at(format_args!("{kind} {:?}", self.level.title(*id))),
            }
        }
        Ok(entries)
    }

    fn warn(&mut self, id: Id, loss: Loss) {
        self.warnings.add(self.level.title(id), loss);
    }

    /// What a blob of an object's decodes to. One that is not what its field needs costs only that object.
    fn decoded<T>(
        &mut self,
        id: Id,
        hash: BlobHash,
        decode: fn(&[u8]) -> Result<T, setdress_geometry::Error>,
    ) -> Result<Option<T>> {
        let bytes = self.blobs.fetch(hash)?;
        let decoded = if bytes.is_empty() {
            Err(NO_DATA.to_owned())
        } else {
            decode(&bytes).map_err(|why| why.to_string())
        };
        Ok(decoded.map_err(|why| self.warn(id, Loss::Unreadable(why))).ok())
    }

    fn finish(mut self, lost: &LostBlobs) -> Result<Exported> {
        let carried = self.carried_json(Id::LEVEL, &self.level.own_fields(Id::LEVEL)).without_lists();
        let (mut file, asset) = (self.part(&carried, "file")?, self.part(&carried, "asset")?);
        let lights = self.export_all(Kind::Light, Self::light)?;
        if !lights.is_empty() {
            self.extend(&mut file.extensions, LIGHTS, &Lights { lights });
        }
        self.finish_entries(&mut file.extensions)?;
        let noted = |key| {
            carried.note(key).and_then(Value::as_list).unwrap_or_default().iter().filter_map(Value::as_str)
        };
        let BufferWriter { mut document, binary, failure, mut required } = self.writer;
        failure.map_or(Ok(()), Err)?;
        if lost.count() > 0 || self.warnings.has_unreadable() {
            stamp_placeholders(&mut document.scenes[document.scene.unwrap_or_default().0]);
        }
        self.used.extend(noted(note::USED).map(str::to_owned).chain(required.iter().cloned()));
        required.extend(noted(note::REQUIRED).filter(|name| self.used.contains(*name)).map(str::to_owned));
        document.extensions_used = self.used.into_iter().collect();
        document.extensions_required = required.into_iter().collect();
        (document.extensions, document.extras) = (file.extensions, file.extras);
        let copyright = carried.note("asset").and_then(|asset| asset.get("copyright")?.as_str());
        document.asset = Asset {
            version: "2.0".to_owned(),
            min_version: None,
            generator: Some(concat!("Setdress ", env!("CARGO_PKG_VERSION")).to_owned()),
            copyright: copyright.map(str::to_owned),
            extensions: asset.extensions,
            extras: asset.extras,
        };

        let binary_path = match &self.options.container {
            Container::Glb => None,
            Container::Gltf { stem } => Some(format!("{stem}.bin")),
        };
        if binary.size() > 0 {
            let uri = binary_path.as_deref().map(uri::encode);
            document.buffers.push(Buffer {
                byte_length: Uint(binary.size() as usize),
                uri,
                ..Default::default()
            });
        }
        let json = Box::<str>::from(to_raw(&document)).into_string().into_bytes();
        drop(document);
        let file = match binary_path {
            None => container::write_glb(&json, binary)?,
            Some(path) => {
                if binary.size() > 0 {
                    self.companions.push((path, binary.finish()?));
                }
                json.into()
            }
        };
        Ok(Exported { file, companions: self.companions, warnings: self.warnings.finish() })
    }
}

/// The fields that are set, as glTF's optional properties.
trait OwnFields {
    fn stored_number(&self, field: &Field) -> Option<f32>;
    fn own_floats<const COUNT: usize>(&self, field: &Field) -> Option<[f32; COUNT]>;
    fn list(&self, field: &Field) -> Vec<Value>;
    fn weights(&self) -> Vec<f32> {
        self.list(&field::WEIGHTS).iter().filter_map(Value::as_f32).collect()
    }
}

impl OwnFields for Object {
    fn stored_number(&self, field: &Field) -> Option<f32> {
        self.get(field)?.as_f32()
    }

    fn own_floats<const COUNT: usize>(&self, field: &Field) -> Option<[f32; COUNT]> {
        self.get(field)?.as_floats()
    }

    fn list(&self, field: &Field) -> Vec<Value> {
        self.get(field).as_ref().and_then(Value::as_list).unwrap_or_default().to_vec()
    }
}
