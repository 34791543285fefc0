//! A level in the terms that glTF has: no prefabs, no bases, one behaviour graph, and materials on meshes and shapes
//! only.
//!
//! An export writes this object for object, and a re-import compares a file with it.

mod graphs;
mod links;
mod variants;

use foldhash::HashMap;
use setdress_import::{AssetVariant, ExportedLevel, Warnings};
use setdress_model::{Address, Delta, Home, Id, Kind, Level, Object, PartIndex, field};
use setdress_world::SizedShape;

use self::links::Linker;
use crate::physics::with_current_settings;

pub fn flatten(level: &Level, warnings: &mut Warnings) -> ExportedLevel {
    let indirect = [field::PREFAB, field::BASE, field::PARAMETERS, field::GLTF_GRAPHS];
    let is_plain = |object: &Object| match object.kind() {
        Some(Kind::Prefab | Kind::Override) => false,
        Some(Kind::Node) if object.has(&field::MATERIALS) || with_current_settings(object) != *object => {
            false
        }
        _ => !indirect.iter().any(|field| object.has(field)),
    };
    if level.all().all(|(_, object)| is_plain(object)) {
        return ExportedLevel { level: level.clone(), ..Default::default() };
    }
    let placed =
        |id: &Id| !matches!(level.home(*id), Home::In(home) if level.kind(home) == Some(Kind::Prefab));
    let instances = level.all().map(|(id, _)| id).filter(|id| level.is_live(*id) && placed(id));
    let parts: HashMap<_, _> =
        instances.flat_map(|id| level.parts(id)).map(|part| (part.id(), part)).collect();

    let flat = &level.flattened();
    let mut flattener = Flattener { level, flat, objects: HashMap::default(), variants: HashMap::default() };
    let mut linker = Linker { level, index: &PartIndex::new(level, parts.values()), warnings };
    for (id, object) in flat.all() {
        let object = match object.kind() {
            Some(Kind::Node) => flattener.node(&with_current_settings(object), parts.get(&id)),
            Some(Kind::Animation) => linker.animation(object),
            _ => object.clone(),
        };
        flattener.objects.insert(id, linker.follow(object, parts.get(&id)));
    }
    let copies = variants::VariantCopies::of(flat, &flattener.objects, &flattener.variants);
    let animations = flattener.objects.iter().filter(|(_, object)| object.kind() == Some(Kind::Animation));
    let animations: Vec<_> = animations.map(|(id, animation)| (*id, copies.animation(animation))).collect();
    let copied = copies.sources();
    flattener.objects.extend(animations);
    let mut flat: Level = flattener.objects.into_iter().collect();
    let own = flat.own_fields(Id::LEVEL);
    if own.has(&field::GLTF_GRAPHS) {
        let joined = graphs::joined(level, &flat, &mut linker);
        flat.apply(Delta::between(Id::LEVEL, &own, &joined).as_slice());
    }
    variants::warn_of_graph(&flat, &copied, warnings);
    ExportedLevel { level: flat, variants: flattener.variants, parts }
}

struct Flattener<'a> {
    level: &'a Level,
    flat: &'a Level,
    objects: HashMap<Id, Object>,
    variants: HashMap<Id, AssetVariant>,
}

impl Flattener<'_> {
    fn node(&mut self, node: &Object, address: Option<&Address>) -> Object {
        let mut plain = node.without(&[field::MATERIALS, field::PARAMETERS]);
        let look = match node.id(&field::MESH) {
            _ if plain == *node => None,
            _ if node.has(&field::SHAPE) => {
                self.shape_material(node).map(|id| (field::MATERIALS.entry(0), id))
            }
            mesh => mesh.and_then(|mesh| self.mesh_for(node, mesh)).map(|id| (field::MESH, id)),
        };
        if let Some((field, asset)) = look {
            if let Some(variant) = self.variants.get_mut(&asset) {
                // Of several sets of overrides with one result, any will do, but always the same one.
                let overrides = node.differing(&plain);
                if variant.overrides.is_empty() || overrides.bytes() < variant.overrides.bytes() {
                    variant.overrides = overrides;
                }
            }
            plain = plain.with(field, asset);
        }
        if let Some(id) = node.id(&field::SKIN)
            && let Some(skin) = self.flat.get(id)
            && let Some(instance) = address.and_then(|part| self.level.instance_of(part))
        {
            plain = plain.with(field::SKIN, self.variant(id, self.level.skin_in(&instance, skin)));
        }
        plain
    }

    /// The material of a node's shape, with the node's parameters.
    fn shape_material(&mut self, node: &Object) -> Option<Id> {
        let (material, parameters) = self.flat.slot_material(&node.without(&[field::MESH]), 0);
        let plain = match material {
            Some(id) => self.flat.get(id)?.clone(),
            None if parameters.is_empty() => return None,
            None => SizedShape::default_material().with(field::KIND, Kind::Material),
        };
        Some(self.variant(material.unwrap_or(Id::LEVEL), plain.overlaid(&parameters)))
    }

    /// The mesh with the materials that `node` gives it.
    fn mesh_for(&mut self, node: &Object, id: Id) -> Option<Id> {
        let mesh = self.flat.get(id)?;
        let slots = (0..mesh.get(&field::GEOMETRY)?.as_list()?.len()).filter_map(|slot| {
            let (material, parameters) = self.flat.slot_material(node, slot);
            let material = match material {
                Some(id) => self.variant(id, self.flat.get(id)?.overlaid(&parameters)),
                None if parameters.is_empty() => return None,
                None => self.variant(Id::LEVEL, parameters.with(field::KIND, Kind::Material)),
            };
            Some((field::MATERIALS.entry(slot), material.into()))
        });
        let materials = slots.collect();
        Some(self.variant(id, mesh.overlaid(&materials)))
    }

    /// Equal variants share one id, which depends on nothing else unless a re-import has made it an asset's.
    fn variant(&mut self, source: Id, object: Object) -> Id {
        if self.flat.get(source) == Some(&object) {
            return source;
        }
        let mut id = source.derive(object.bytes());
        while self.flat.object(id).is_some() {
            id = id.derive(source);
        }
        self.variants.entry(id).or_insert(AssetVariant { source, overrides: Object::default() });
        self.objects.insert(id, object);
        id
    }
}
