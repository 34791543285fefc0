//! A level and the patches over it.

use crate::{CookedLevel, Manifest, Pack, PackError};

/// A stack of packs: one whole level, then its patches.
#[derive(Clone, Debug, Default)]
pub struct Mounts {
    level: CookedLevel,
    /// Each mounted pack, with the level as it was before it.
    stack: Vec<(Manifest, CookedLevel)>,
}

impl Mounts {
    /// What the mounted packs add up to.
    pub fn level(&self) -> &CookedLevel {
        &self.level
    }

    /// The mounted packs, the whole level first.
    pub fn manifests(&self) -> impl Iterator<Item = &Manifest> {
        self.stack.iter().map(|(manifest, _)| manifest)
    }

    /// Mounts a pack and opens its shader libraries. If it fails, nothing has changed.
    pub fn mount(&mut self, pack: &Pack) -> Result<(), PackError> {
        let manifest = &pack.manifest;
        match (manifest.base, self.manifests().last().map(|top| top.content)) {
            (None, Some(_)) => return Err(PackError::NotAPatch),
            (Some(expected), None) => return Err(PackError::NoBase(expected)),
            (Some(expected), Some(found)) if expected != found => {
                return Err(PackError::WrongBase { expected, found });
            }
            _ => {}
        }
        if let Some(name) = &manifest.library
            && self.manifests().any(|mounted| mounted.library.as_ref() == Some(name))
        {
            return Err(PackError::LibraryClash(name.to_string()));
        }
        let mut level = self.level.clone();
        for &key in &manifest.removed {
            level.remove(key);
        }
        for (key, entry) in pack.entries() {
            level.insert(key, entry);
        }
        if level.content() != manifest.content {
            return Err(PackError::Damaged("it does not give the content that its manifest names".into()));
        }
        self.stack.push((manifest.clone(), std::mem::replace(&mut self.level, level)));
        Ok(())
    }

    /// Rolls back the last pack mounted, if there is one.
    pub fn unmount(&mut self) -> Option<Manifest> {
        let (manifest, before) = self.stack.pop()?;
        self.level = before;
        Some(manifest)
    }
}
