//! A level as a glTF file.

mod animations;
mod carried;
mod catalogue;
mod materials;
mod meshes;
mod nodes;
mod viewing;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io;

use foldhash::HashMap;
use setdress_model::{BlobHash, Field, Id, Kind, Level, Object, Value, field};
use setdress_world::Baker;

use self::catalogue::Catalogue;
use crate::Base;
use crate::blobs::BlobSource;
use crate::carried::{DataList, note};
use crate::error::{Place, Result, invalid};
use crate::file::document::{Asset, Buffer, LIGHTS, Lights, Primitive, Whole, to_raw};
use crate::file::writer::Writer;
use crate::file::{container, uri};
use crate::names::is_expressed;
use crate::portable::Portable;
use crate::warning::{Loss, Warning, Warnings};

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

#[derive(Debug)]
pub struct Exported {
    pub file: Vec<u8>,
    /// The files that it names, by relative path.
    pub companions: Vec<(String, Vec<u8>)>,
    pub warnings: Vec<Warning>,
}

/// A baker's blobs, and behind them the level's.
struct Baked<'a>(&'a Baker, &'a dyn BlobSource);

impl BlobSource for Baked<'_> {
    fn blob(&self, hash: BlobHash) -> io::Result<Cow<'_, [u8]>> {
        self.0.blob(hash).map_or_else(|| self.1.blob(hash), |bytes| bytes.map(Cow::from))
    }
}

/// Writes the level with its prefabs, bases and overrides resolved, and its terrain and scatter baked. Equal
/// levels give equal bytes.
pub fn export(level: &Level, blobs: &dyn BlobSource, options: &ExportOptions) -> Result<Exported> {
    let mut baker = Baker::default();
    let baked = baker.bake(level, &|hash| blobs.blob(hash).map(Cow::into_owned));
    let level = &baked.map_err(|error| invalid!("{error}"))?;
    let blobs = &Baked(&baker, blobs);
    let portable = Portable::of(level);
    let mut warnings = Warnings::default();
    for (prefab, _) in
        level.of_kind(Kind::Prefab).into_iter().filter(|(id, _)| level.users(*id).next().is_none())
    {
        warnings.add(level.title(prefab), Loss::LeftOut("a prefab with no instance is not exported"));
    }
    let world = baker.world();
    for id in world.terrains().map(|it| it.id).chain(world.scatters().map(|it| it.id)) {
        warnings.add(
            level.title(id),
            Loss::LeftOut("it is baked to meshes; level JSON keeps its strokes and rules"),
        );
    }
    baker.warnings().iter().for_each(|warning| warnings.add("the level", Loss::Unbaked(warning.clone())));
    for (id, field) in inexpressible(&portable.level) {
        warnings.add(portable.level.title(id), Loss::Inexpressible { field });
    }
    let catalogue = Catalogue::of(&portable.level, &mut warnings);
    let mut exporter = Exporter {
        level: &portable.level,
        catalogue: &catalogue,
        blobs,
        options,
        writer: Writer::default(),
        primitives: HashMap::default(),
        written: HashMap::default(),
        samplers: HashMap::default(),
        used: BTreeSet::new(),
        companions: Vec::new(),
        warnings,
    };
    exporter.lists()?;
    exporter.finish()
}

/// Each set field that the file will lack, in order of id.
fn inexpressible(level: &Level) -> Vec<(Id, &'static str)> {
    // These show in other ways, or say nothing about what the level looks like.
    let implied = [
        field::KIND,
        field::DELETED,
        field::ORDER,
        field::IMPORTS,
        field::PREFAB,
        field::PARAMETERS,
        field::BASE,
        field::TERRAIN,
        field::INSTANCES,
    ];
    let lacking = |kind: &Kind| {
        let fields = kind.spec().lineage().flat_map(|spec| spec.fields);
        (*kind, fields.filter(|field| !is_expressed(field) && !implied.contains(field)).collect::<Vec<_>>())
    };
    let lacking: HashMap<_, _> = Kind::ALL
        .iter()
        .filter(|kind| **kind != Kind::ComponentType && !kind.is_world())
        .map(lacking)
        .collect();
    let mut found = Vec::new();
    for (id, object) in level.all() {
        let fields = lacking.get(&object.kind().unwrap_or(Kind::Level)).into_iter().flatten();
        found.extend(
            fields
                .filter(|field| object.has(field) && level.is_live(id))
                .filter_map(|field| Some((id, field.spec()?.name))),
        );
    }
    found.sort_unstable();
    found
}

struct Exporter<'a> {
    level: &'a Level,
    catalogue: &'a Catalogue<'a>,
    blobs: &'a dyn BlobSource,
    options: &'a ExportOptions,
    writer: Writer,
    /// Each geometry is written once, however many meshes have it.
    primitives: HashMap<BlobHash, Primitive>,
    written: HashMap<(DataList, BlobHash), Whole>,
    /// By their JSON.
    samplers: HashMap<String, Whole>,
    used: BTreeSet<String>,
    companions: Vec<(String, Vec<u8>)>,
    warnings: Warnings,
}

impl Exporter<'_> {
    /// Nodes and animations come after the meshes, since they check what those have.
    fn lists(&mut self) -> Result<()> {
        self.writer.document.textures = self.export_all(Kind::Texture, Self::texture)?;
        self.writer.document.materials = self.export_all(Kind::Material, Self::material)?;
        self.writer.document.meshes = self.export_all(Kind::Mesh, Self::mesh)?;
        self.writer.document.cameras = self.export_all(Kind::Camera, Self::camera)?;
        self.writer.document.skins = self.export_all(Kind::Skin, Self::skin)?;
        self.writer.document.nodes = self.export_all(Kind::Node, Self::node)?;
        self.writer.document.animations =
            self.export_all(Kind::Animation, Self::animation)?.into_iter().flatten().collect();
        self.scenes()
    }

    fn export_all<T>(
        &mut self,
        kind: Kind,
        convert: fn(&mut Self, Id, &Object) -> Result<T>,
    ) -> Result<Vec<T>> {
        let objects = self.catalogue.list(kind).iter();
        objects
            .map(|(id, object)| {
                convert(self, *id, object)
                    .or_else(|error| Err(error).at(format_args!("{kind} {:?}", self.level.title(*id))))
            })
            .collect()
    }

    fn warn(&mut self, id: Id, loss: Loss) {
        self.warnings.add(self.level.title(id), loss);
    }

    fn finish(mut self) -> Result<Exported> {
        let own = self.level.object(Id::LEVEL).cloned().unwrap_or_default();
        let carrier = self.carrier(Id::LEVEL, &own);
        let (mut file, asset) = (self.part(&carrier, "file")?, self.part(&carrier, "asset")?);
        let lights = self.export_all(Kind::Light, Self::light)?;
        if !lights.is_empty() {
            self.extend(&mut file.extensions, LIGHTS, &Lights { lights });
        }
        let noted = |key| {
            carrier.note(key).and_then(Value::as_list).unwrap_or_default().iter().filter_map(Value::as_str)
        };
        let Writer { mut document, binary, mut required } = self.writer;
        self.used.extend(noted(note::USED).map(str::to_owned).chain(required.iter().cloned()));
        required.extend(noted(note::REQUIRED).filter(|name| self.used.contains(*name)).map(str::to_owned));
        document.extensions_used = self.used.into_iter().collect();
        document.extensions_required = required.into_iter().collect();
        (document.extensions, document.extras) = (file.extensions, file.extras);
        document.asset = Asset {
            version: "2.0".to_owned(),
            min_version: None,
            generator: Some(concat!("Setdress ", env!("CARGO_PKG_VERSION")).to_owned()),
            copyright: carrier
                .note("asset")
                .and_then(|asset| asset.get("copyright")?.as_str())
                .map(str::to_owned),
            extensions: asset.extensions,
            extras: asset.extras,
        };

        let binary_path = match &self.options.container {
            Container::Glb => None,
            Container::Gltf { stem } => Some(format!("{stem}.bin")),
        };
        if !binary.is_empty() {
            let uri = binary_path.as_deref().map(uri::encode);
            document.buffers.push(Buffer { byte_length: Whole(binary.len()), uri, ..Default::default() });
        }
        let json = Box::<str>::from(to_raw(&document)).into_string().into_bytes();
        drop(document);
        let file = match binary_path {
            None => container::write_glb(&json, &binary)?,
            Some(path) => {
                self.companions.extend((!binary.is_empty()).then_some((path, binary)));
                json
            }
        };
        Ok(Exported { file, companions: self.companions, warnings: self.warnings.finish() })
    }
}

/// The fields that are set, as glTF's optional properties.
trait Properties {
    fn stored_number(&self, field: &Field) -> Option<f32>;
    fn numbers<const COUNT: usize>(&self, field: &Field) -> Option<[f32; COUNT]>;
    fn list(&self, field: &Field) -> Vec<Value>;
    fn weights(&self) -> Vec<f32> {
        self.list(&field::WEIGHTS).iter().filter_map(Value::as_f32).collect()
    }
}

impl Properties for Object {
    fn stored_number(&self, field: &Field) -> Option<f32> {
        self.get(field)?.as_f32()
    }

    fn numbers<const COUNT: usize>(&self, field: &Field) -> Option<[f32; COUNT]> {
        self.get(field)?.as_floats()
    }

    fn list(&self, field: &Field) -> Vec<Value> {
        self.get(field).as_ref().and_then(Value::as_list).unwrap_or_default().to_vec()
    }
}
