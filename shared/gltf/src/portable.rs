//! A level in the terms that glTF has: no prefabs, no bases, and materials on meshes only.
//!
//! An export writes this object for object, and a re-import compares a file with it.

use foldhash::HashMap;
use setdress_model::{Address, Home, Id, Kind, Level, Object, Value, field};

pub struct Portable {
    pub level: Level,
    /// The assets that were made for a node's overrides or for an instance.
    pub variants: HashMap<Id, Variant>,
    /// The address of each node that is a part of an instance.
    pub parts: HashMap<Id, Address>,
}

pub struct Variant {
    pub source: Id,
    /// For a mesh, the fields of a node that turn the source into this.
    pub overrides: Object,
}

impl Portable {
    pub fn of(level: &Level) -> Self {
        let indirect = [field::PREFAB, field::BASE, field::PARAMETERS];
        let is_plain = |object: &Object| match object.kind() {
            Some(Kind::Prefab | Kind::Override) => false,
            Some(Kind::Node) if object.has(&field::MATERIALS) => false,
            _ => !indirect.iter().any(|field| object.has(field)),
        };
        if level.all().all(|(_, object)| is_plain(object)) {
            return Self { level: level.clone(), variants: HashMap::default(), parts: HashMap::default() };
        }
        let placed =
            |id: &Id| !matches!(level.home(*id), Home::In(home) if level.kind(home) == Some(Kind::Prefab));
        let instances = level.all().map(|(id, _)| id).filter(|id| level.is_live(*id) && placed(id));
        let parts: HashMap<_, _> =
            instances.flat_map(|id| level.parts(id)).map(|part| (part.id(), part)).collect();

        let flat = level.flattened();
        let mut maker = Maker { flat: &flat, objects: HashMap::default(), variants: HashMap::default() };
        let mut copies = HashMap::<Id, Vec<Id>>::default();
        for (id, part) in &parts {
            copies.entry(*part.part.last().unwrap_or(id)).or_default().push(*id);
        }
        for (id, object) in flat.all() {
            let object = match object.kind() {
                Some(Kind::Node) => maker.node(object, parts.get(&id)),
                Some(Kind::Animation) => for_each_copy(object, &copies),
                _ => object.clone(),
            };
            maker.objects.insert(id, object);
        }
        Self { level: maker.objects.into_iter().collect(), variants: maker.variants, parts }
    }
}

struct Maker<'a> {
    flat: &'a Level,
    objects: HashMap<Id, Object>,
    variants: HashMap<Id, Variant>,
}

impl Maker<'_> {
    fn node(&mut self, node: &Object, address: Option<&Address>) -> Object {
        let mut portable = node.without(&[field::MATERIALS, field::PARAMETERS]);
        if portable != *node
            && let Some(mesh) = node.id(&field::MESH).and_then(|mesh| self.mesh_for(node, mesh))
        {
            if let Some(variant) = self.variants.get_mut(&mesh) {
                // Of several sets of overrides with one result, any will do, but always the same one.
                let overrides = node.differing(&portable);
                if variant.overrides.is_empty() || overrides.bytes() < variant.overrides.bytes() {
                    variant.overrides = overrides;
                }
            }
            portable = portable.with(field::MESH, mesh);
        }
        match address.zip(node.id(&field::SKIN)).and_then(|(address, skin)| self.skin_for(address, skin)) {
            Some(skin) => portable.with(field::SKIN, skin),
            None => portable,
        }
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

    /// The skin with the joints of the instance that `address` is in.
    fn skin_for(&mut self, address: &Address, id: Id) -> Option<Id> {
        let (_, path) = address.part.split_last()?;
        let skin = self.flat.get(id)?.map_ids(|joint| {
            let copy = Address { object: address.object, part: [path, &[joint]].concat() }.id();
            if self.flat.is_live(copy) { copy } else { joint }
        });
        Some(self.variant(id, skin))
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
        self.variants.entry(id).or_insert(Variant { source, overrides: Object::default() });
        self.objects.insert(id, object);
        id
    }
}

/// Makes the channels that drive a prefab's node drive it in every instance.
fn for_each_copy(animation: &Object, copies: &HashMap<Id, Vec<Id>>) -> Object {
    let Some(Value::List(channels)) = animation.get(&field::CHANNELS) else { return animation.clone() };
    // The original channels keep their positions, which carried extensions refer to.
    let mut all = channels.to_vec();
    for channel in channels.iter() {
        let mut nodes =
            channel.get("node").and_then(|node| copies.get(&node.as_id()?)).cloned().unwrap_or_default();
        nodes.sort_unstable();
        all.extend(nodes.into_iter().map(|node| channel.map_ids(|_| node)));
    }
    animation.with(field::CHANNELS, Value::list(all))
}
