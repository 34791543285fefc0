//! Reading a level, with a note of what was read.

use setdress_model::{Address, Field, Home, Id, Instance, Kind, Level, Object, Value, field};
use setdress_pack as pack;
use smallvec::SmallVec;

/// The objects that a result depends on.
pub(crate) type Reads = SmallVec<[Id; 2]>;

/// The only way in which a node or an asset sees other objects, so that none of its inputs goes unnoted.
pub(crate) struct LevelReader<'a> {
    level: &'a Level,
    pub reads: Reads,
    shaders: Option<Vec<(Id, &'a Object)>>,
}

impl<'a> LevelReader<'a> {
    pub fn new(level: &'a Level) -> Self {
        Self { level, reads: Reads::new(), shaders: None }
    }

    /// The object's own fields, if it is live and of this kind.
    pub fn get(&mut self, id: Id, kind: Kind) -> Option<&'a Object> {
        if self.reads.last() != Some(&id) {
            self.reads.push(id);
        }
        let is_live = |object: &&Object| object.kind() == Some(kind) && self.level.home(id) != Home::Deleted;
        self.level.object(id).filter(|object| id == Id::LEVEL || is_live(object))
    }

    /// Whether a node is a root in spite of its `parent`. A node is cooked again when that changes.
    pub fn is_lifted(&self, node: Id) -> bool {
        self.level.is_lifted(node)
    }

    /// The instance that a resolved node is a part of.
    pub fn instance_of(&self, node: &Object) -> Option<Instance> {
        let part = node.get(&field::PART)?.as_list()?.iter().filter_map(Value::as_id).collect();
        self.level.instance_of(&Address { object: node.id(&field::INSTANCE)?, part })
    }

    /// The skin with an instance's joints. It is cooked again when one enters or leaves the prefab.
    pub fn skin_in(&self, instance: &Instance, skin: &Object) -> Object {
        self.level.skin_in(instance, skin)
    }

    /// Where a node is in the main scene. The animations that name it are cooked again when that changes.
    pub fn appearances(&self, node: Id) -> Vec<Id> {
        self.level.appearances(node)
    }

    /// The object with all that it inherits.
    pub fn resolve(&mut self, id: Id, kind: Kind) -> Option<Object> {
        self.get(id, kind)?;
        Some(self.level.resolve(&id.into())?.object)
    }

    /// The live object that a field of `object` names.
    pub fn follow(&mut self, object: &Object, field: &Field, kind: Kind) -> Option<(Id, &'a Object)> {
        let id = object.id(field)?;
        Some((id, self.get(id, kind)?))
    }

    /// [`Level::slot_material`] of a node or a mesh. A material that is not live counts as read too.
    pub fn slot_material(&mut self, holder: &Object, slot: usize) -> (Option<Id>, Object) {
        self.reads.extend(self.level.slot_choices(holder, slot));
        self.level.slot_material(holder, slot)
    }

    /// The component type called `name`. Any type could take the name, so this reads the level as a whole.
    pub fn component_type(&mut self, name: &str) -> Option<Object> {
        self.reads.push(Id::LEVEL);
        self.resolve(self.level.component_type(name)?, Kind::ComponentType)
    }

    /// What to call an object that has been read.
    pub fn title(&self, id: Id) -> String {
        self.level.title(id)
    }

    /// The shader called `name`, which likewise reads the level as a whole.
    pub fn shader_named(&mut self, name: &str) -> Option<(Id, &'a Object)> {
        self.reads.push(Id::LEVEL);
        let shaders = self.shaders.get_or_insert_with(|| self.level.of_kind(Kind::Shader));
        shaders.iter().copied().find(|(_, shader)| shader.name() == name)
    }

    /// The UV set of a material's normal map, if it has one.
    pub fn normal_map_uv_set(&mut self, material: Option<Id>, parameters: &Object) -> Option<usize> {
        let material = material.and_then(|id| self.resolve(id, Kind::Material)).unwrap_or_default();
        let material = material.overlaid(parameters);
        self.follow(&material, &field::NORMAL_TEXTURE, Kind::Texture)?;
        let set = material.get(&field::NORMAL_UV).and_then(|uv| uv.get("set")?.as_int());
        Some(set.unwrap_or(0) as usize)
    }
}

/// An object's id in a pack.
pub(crate) fn pack_id(id: Id) -> pack::Id {
    pack::Id(*id.as_bytes())
}

/// A number, or those of a list.
pub(crate) fn numbers(value: &Value) -> Vec<f32> {
    let mut numbers = Vec::new();
    value.for_each_leaf(&mut |leaf| numbers.extend(leaf.as_f32()));
    numbers
}
