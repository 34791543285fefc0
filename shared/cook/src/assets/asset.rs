//! One asset, cooked on its own.

use std::collections::BTreeSet;

use setdress_model::{BlobHash, Id, Kind, Level, Object, Value, field};
use setdress_pack::{self as pack, Entry, Key, Settings};
use setdress_shader::Shader;

use super::{MaterialUse, ShapeUse, SkinUse, Tangents};
use crate::Cause;
use crate::reader::{LevelReader, Reads, pack_id};
use crate::shading::Shaders;
use crate::step::{CheckedBlobs, CookStep, CookSteps, VariantStep};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Asset {
    Settings,
    Mesh(Id),
    Shape(ShapeUse),
    CollisionMesh(Id),
    Material(MaterialUse),
    Skin(SkinUse),
    Animation(Id),
    Instances(BlobHash),
}

pub(super) struct CookedAsset {
    pub entry: Entry,
    pub reads: Reads,
    pub needs: Vec<Asset>,
    /// Each with the object to blame if it fails.
    pub steps: Vec<(CookStep, Id)>,
    pub warnings: Vec<String>,
}

/// What all assets draw on, beside the level.
#[derive(Clone, Copy)]
pub(super) struct AssetInputs<'a> {
    pub blobs: &'a CheckedBlobs<'a>,
    pub steps: &'a CookSteps,
    pub shaders: &'a Shaders,
    /// What nodes ask of the meshes whose materials they override.
    pub tangents: &'a BTreeSet<Tangents>,
}

/// What an asset is cooked with. It notes all that the asset reads and needs.
pub(super) struct AssetCooker<'a> {
    pub reader: LevelReader<'a>,
    pub inputs: AssetInputs<'a>,
    needs: Vec<Asset>,
    steps: Vec<(CookStep, Id)>,
    pub warnings: Vec<String>,
}

impl AssetCooker<'_> {
    /// The id of what `step` makes. If it has not run, the asset is cooked again once it has.
    pub fn require_step(&mut self, step: CookStep, owner: Id) -> pack::Id {
        let id = self.inputs.steps.id(&step).unwrap_or_default();
        if let Some(cause) = self.inputs.steps.placeholders.get(&step) {
            self.warn_of_placeholder(owner, cause);
        }
        self.steps.push((step, owner));
        id
    }

    fn warn_of_placeholder(&mut self, asset: Id, cause: impl std::fmt::Display) {
        let title = self.reader.title(asset);
        self.warnings.push(format!("{title} ({asset}): {cause}; previews show a placeholder"));
    }

    /// Previews are drawn at rest, and so can do without a skin or an animation that is broken.
    fn or_default<T: Default>(&mut self, asset: Id, cooked: Result<T, Cause>) -> Result<T, Cause> {
        match cooked {
            Err(cause) if self.inputs.steps.for_previews && cause.is_broken_asset() => {
                self.warn_of_placeholder(asset, cause);
                Ok(T::default())
            }
            other => other,
        }
    }

    /// The variant's id, unless it is known not to compile.
    pub fn variant(&mut self, variant: VariantStep, owner: Id) -> setdress_shader::Result<pack::Id> {
        let result = match self.inputs.steps.failure(&variant) {
            Some(error) => Err(error.clone()),
            None => Ok(variant.id),
        };
        self.require_step(CookStep::Variant(variant), owner);
        result
    }

    /// Asks for a variant that the level lists, such as `water+FOAM`.
    fn listed_variant(&mut self, text: &str) -> Result<(), Cause> {
        let mut words = text.split('+').map(str::trim);
        let name = words.next().unwrap_or_default();
        let unknown = |what: String| Cause::ListedVariant { variant: text.to_owned(), what };
        let (origin, shader) = match self.reader.shader_named(name) {
            Some((id, object)) => (Some(id), self.inputs.shaders.versions(id, object).remove(0)?),
            None => {
                let built_in = [Shader::pbr(), Shader::unlit(), Shader::grid(), Shader::unlit_grid()]
                    .into_iter()
                    .find(|shader| shader.name() == name);
                (None, built_in.ok_or_else(|| unknown(format!("shader {name:?}")))?.clone())
            }
        };
        let variant = shader.variant(words).map_err(|keyword| unknown(format!("keyword {keyword:?}")))?;
        self.variant(VariantStep::new(origin, &shader, variant), Id::LEVEL)?;
        Ok(())
    }

    pub fn material(&mut self, material: MaterialUse) -> pack::Id {
        let id = material.id();
        self.needs.push(Asset::Material(material));
        id
    }

    pub fn object(&mut self, id: Id, kind: Kind) -> Object {
        self.reader.get(id, kind).cloned().unwrap_or_default()
    }

    fn settings(&mut self) -> Result<Settings, Cause> {
        let level = self.object(Id::LEVEL, Kind::Level);
        let profile = self.inputs.steps.profile;
        if !self.inputs.steps.for_previews {
            let listed = level.value(&field::VARIANTS);
            for variant in listed.as_list().unwrap_or_default().iter().filter_map(Value::as_str) {
                self.listed_variant(variant)?;
            }
        }
        Ok(Settings {
            name: level.name().to_owned(),
            extras: level.json(&field::EXTRAS),
            profile: profile.name.to_owned(),
            shader_formats: self.inputs.steps.shader_formats(),
            default_material: self.material(MaterialUse::default()),
            environment: pack::Environment {
                sky_color: level.vector(&field::SKY_COLOR),
                ground_color: level.vector(&field::GROUND_COLOR),
                ambient_intensity: level.float(&field::AMBIENT_INTENSITY),
                exposure: level.float(&field::EXPOSURE),
            },
        })
    }
}

impl Asset {
    pub fn key(&self) -> Key {
        match self {
            Self::Settings => Key::SETTINGS,
            Self::Mesh(id) => pack::Kind::Mesh.key(pack_id(*id)),
            Self::Shape(shape) => pack::Kind::Mesh.key(pack_id(shape.id())),
            Self::CollisionMesh(id) => pack::Kind::Mesh.key(pack_id(id.derive("collision"))),
            Self::Material(material) => pack::Kind::Material.key(material.id()),
            Self::Skin(skin) => pack::Kind::Skin.key(skin.id()),
            Self::Animation(id) => pack::Kind::Animation.key(pack_id(*id)),
            Self::Instances(blob) => pack::Kind::Instances.key(pack::Id::of(&blob.0)),
        }
    }

    pub fn object(&self) -> Id {
        match self {
            Self::Settings | Self::Shape(_) | Self::Instances(_) => Id::LEVEL,
            Self::Material(material) => material.material.unwrap_or(Id::LEVEL),
            Self::Mesh(id)
            | Self::CollisionMesh(id)
            | Self::Skin(SkinUse { skin: id, .. })
            | Self::Animation(id) => *id,
        }
    }

    pub(super) fn cook(&self, level: &Level, inputs: AssetInputs) -> Result<CookedAsset, Cause> {
        let reader = LevelReader::new(level);
        let mut cooker =
            AssetCooker { reader, inputs, needs: Vec::new(), steps: Vec::new(), warnings: Vec::new() };
        let entry = match self {
            Self::Settings => Entry::encode(&cooker.settings()?),
            Self::Mesh(id) => Entry::encode(&cooker.mesh(*id)),
            Self::Shape(shape) => Entry::encode(&cooker.shape(*shape)),
            Self::CollisionMesh(id) => Entry::encode(&cooker.collision_mesh(*id)),
            Self::Material(material) => Entry::encode(&material.cook(&mut cooker)?),
            Self::Skin(skin) => {
                let cooked = cooker.skin(skin);
                Entry::encode(&cooker.or_default(skin.skin, cooked)?)
            }
            Self::Animation(id) => {
                let cooked = cooker.animation(*id);
                Entry::encode(&cooker.or_default(*id, cooked)?)
            }
            Self::Instances(blob) => Entry::encode(&cooker.instances(*blob)?),
        };
        let AssetCooker { reader, needs, steps, warnings, .. } = cooker;
        Ok(CookedAsset { entry, reads: reader.reads, needs, steps, warnings })
    }
}
