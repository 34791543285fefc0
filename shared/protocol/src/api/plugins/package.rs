//! A plugin's folder, as it travels and as it is stored.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{MANIFEST_FILE, Manifest, PLUGIN_FORMAT};
use crate::api::{Problem, from_msgpack, problem};

pub const MAX_PACKAGE_BYTES: usize = 256 << 20;
pub const MAX_PACKAGE_FILES: usize = 20_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Package {
    pub format: u64,
    /// By path within the folder, with `/` between names.
    pub files: BTreeMap<String, PackagedFile>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PackagedFile {
    pub executable: bool,
    pub bytes: Bytes,
}

impl Package {
    /// Reads a package from its MessagePack. No path in it leads out of its folder.
    pub fn parse(bytes: &[u8]) -> Result<Self, Problem> {
        let package: Self = from_msgpack(bytes)?;
        let is_name = |name: &str| !matches!(name, "" | "." | "..") && !name.contains(['\\', ':', '\0']);
        if package.format != PLUGIN_FORMAT {
            Err(problem!(Invalid, "a package of format {} is not known", package.format))
        } else if package.files.len() > MAX_PACKAGE_FILES {
            Err(problem!(TooLarge, "a plugin has at most {MAX_PACKAGE_FILES} files"))
        } else if let Some(path) = package.files.keys().find(|path| !path.split('/').all(is_name)) {
            Err(problem!(Invalid, "{path:?} is no plain path inside the plugin's folder"))
        } else {
            Ok(package)
        }
    }

    pub fn manifest(&self) -> Result<Manifest, Problem> {
        let missing = || problem!(Invalid, "the plugin has no {MANIFEST_FILE}");
        Manifest::parse(&self.files.get(MANIFEST_FILE).ok_or_else(missing)?.bytes)
    }
}
