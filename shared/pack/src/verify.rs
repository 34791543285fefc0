//! The check that a level is whole: every entry decodes and every reference leads somewhere.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;

use crate::level::damaged;
use crate::*;

impl Pack {
    /// Checks each entry against its hash, even those that a later patch replaces.
    pub fn verify(&self) -> Result<(), PackError> {
        for (key, entry) in self.entries() {
            entry.bytes().map_err(damaged(key))?;
        }
        Ok(())
    }
}

impl CookedLevel {
    /// Decodes every entry and follows every reference, to each material's shader in each format.
    pub fn verify(&self) -> Result<(), PackError> {
        let settings = self.settings()?;
        self.require(&"the level", Kind::Material, [settings.default_material])?;
        for (key, entry) in self.entries() {
            if key.kind.is_content_addressed() && key.id != entry.hash() {
                return Err(damaged(key)("its id is not its hash"));
            }
            self.verify_entry(key, &settings)?;
        }
        self.verify_nodes()
    }

    fn verify_entry(&self, key: Key, settings: &Settings) -> Result<(), PackError> {
        match key.kind {
            Kind::Settings | Kind::Chunk => {}
            Kind::Mesh => {
                let Mesh { name, primitives, .. } = self.mesh(key.id)?;
                let user = format_args!("mesh {name:?}");
                self.require(&user, Kind::Geometry, primitives.iter().map(|primitive| primitive.geometry))?;
                let materials = primitives.iter().flat_map(|primitive| primitive.material);
                self.require(&user, Kind::Material, materials)?;
            }
            Kind::Material => {
                let Material { name, textures, variant, .. } = self.material(key.id)?;
                let textures = textures.iter().map(|binding| binding.texture);
                self.require(&format_args!("material {name:?}"), Kind::Texture, textures)?;
                for &format in &settings.shader_formats {
                    if self.entry(Kind::Variant(format).key(variant)).is_none() {
                        return Err(PackError::MissingShader { material: name, format, variant });
                    }
                }
            }
            Kind::Variant(format) => {
                self.require(&key, Kind::Stage(format), self.variant(format, key.id)?.stages())?;
            }
            Kind::Skin => {
                let skin = self.skin(key.id)?;
                if skin.joints.len() != skin.inverse_bind_matrices.len() {
                    return Err(damaged(key)("it does not have one matrix for each joint"));
                }
            }
            Kind::Animation => drop(self.animation(key.id)?),
            Kind::Geometry => drop(self.geometry(key.id)?),
            Kind::Instances => drop(self.instances(key.id)?),
            Kind::Texture => drop(self.texture(key.id)?),
            Kind::Stage(format) => drop(self.stage(format, key.id)?),
        }
        Ok(())
    }

    fn verify_nodes(&self) -> Result<(), PackError> {
        let mut parents = HashMap::new();
        for chunk in self.ids(Kind::Chunk) {
            for node in self.chunk(chunk)?.nodes {
                let user = format_args!("node {:?}", node.name);
                self.require(&user, Kind::Mesh, node.mesh)?;
                self.require(&user, Kind::Mesh, node.gameplay()?.collider.and_then(|it| it.shape.mesh()))?;
                self.require(&user, Kind::Skin, node.skin)?;
                self.require(&user, Kind::Instances, node.instances)?;
                self.require(&user, Kind::Material, node.materials.iter().map(|slot| slot.material))?;
                if parents.insert(node.id, node.parent).is_some() {
                    return Err(damaged(Kind::Chunk.key(chunk))(format!("node {} comes twice", node.id)));
                }
            }
        }
        let mut ids: Vec<_> = parents.keys().copied().collect();
        ids.sort_unstable();
        let mut rooted = HashSet::new();
        for id in ids {
            let mut path = vec![id];
            while let Some(&last) = path.last()
                && let Some(parent) = parents[&last].filter(|parent| !rooted.contains(parent))
            {
                if !parents.contains_key(&parent) {
                    let (user, missing) = (format!("node {last}"), format!("parent {parent}"));
                    return Err(PackError::Dangling { user, missing });
                }
                if path.len() > parents.len() {
                    return Err(PackError::Damaged(format!("node {parent} is its own ancestor")));
                }
                path.push(parent);
            }
            rooted.extend(path);
        }
        Ok(())
    }

    fn require(
        &self,
        user: &dyn Display,
        kind: Kind,
        ids: impl IntoIterator<Item = Id>,
    ) -> Result<(), PackError> {
        match ids.into_iter().map(|id| kind.key(id)).find(|&key| self.entry(key).is_none()) {
            Some(key) => Err(PackError::Dangling { user: user.to_string(), missing: key.to_string() }),
            None => Ok(()),
        }
    }
}
