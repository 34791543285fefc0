//! The names of shader libraries.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::PackError;

const MAX_NAME_BYTES: usize = 200;

/// A mount point and a name, such as `shaders/harbour-12`. No two mounted packs may share one.
///
/// It is safe as a relative path, and is the same path where a file system ignores case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct LibraryName(String);

impl TryFrom<String> for LibraryName {
    type Error = PackError;

    fn try_from(name: String) -> Result<Self, PackError> {
        let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | b'.');
        let is_segment = |text: &str| text.bytes().all(is_allowed) && text.bytes().any(|byte| byte != b'.');
        let is_valid = name.len() <= MAX_NAME_BYTES && name.split('/').all(is_segment);
        if is_valid { Ok(Self(name)) } else { Err(PackError::LibraryName(name)) }
    }
}

impl fmt::Display for LibraryName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
