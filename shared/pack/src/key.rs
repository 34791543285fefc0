//! How entries are named.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::ShaderFormat;

/// 128 bits: an object's uuid, or the hash of some content.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub [u8; 16]);

impl Id {
    /// The first half of the BLAKE3 hash of `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        blake3::hash(bytes).into()
    }
}

impl From<blake3::Hash> for Id {
    fn from(hash: blake3::Hash) -> Self {
        Self(std::array::from_fn(|index| hash.as_bytes()[index]))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let digits = format!("{:032x}", u128::from_be_bytes(self.0));
        let groups = [&digits[..8], &digits[8..12], &digits[12..16], &digits[16..20], &digits[20..]];
        formatter.write_str(&groups.join("-"))
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            self.0.serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return Deserialize::deserialize(deserializer).map(Self);
        }
        let digits = String::deserialize(deserializer)?.replace('-', "");
        u128::from_str_radix(&digits, 16).map(|number| Self(number.to_be_bytes())).map_err(de::Error::custom)
    }
}

/// What an entry holds. The position of each variant is its number in the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Settings,
    Chunk,
    Mesh,
    Material,
    Skin,
    Animation,
    Geometry,
    Texture,
    Variant(ShaderFormat),
    Stage(ShaderFormat),
    Instances,
}

impl Kind {
    /// Whether an entry's id is the hash of its bytes, so that it never changes.
    pub fn is_content_addressed(self) -> bool {
        matches!(self, Self::Geometry | Self::Texture | Self::Stage(_))
    }

    /// The kind's name, without its shader format.
    pub fn name(self) -> &'static str {
        match self {
            Self::Settings => "settings",
            Self::Chunk => "chunk",
            Self::Mesh => "mesh",
            Self::Material => "material",
            Self::Skin => "skin",
            Self::Animation => "animation",
            Self::Geometry => "geometry",
            Self::Texture => "texture",
            Self::Variant(_) => "variant",
            Self::Stage(_) => "stage",
            Self::Instances => "instances",
        }
    }

    /// The library that entries of this kind belong to.
    pub fn shader_format(self) -> Option<ShaderFormat> {
        match self {
            Self::Variant(format) | Self::Stage(format) => Some(format),
            _ => None,
        }
    }

    /// The key of the entry `id` of this kind.
    pub fn key(self, id: Id) -> Key {
        Key { kind: self, id }
    }
}

/// The name of one entry. A patch replaces or removes the entries of its bases by key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    pub kind: Kind,
    pub id: Id,
}

impl Key {
    /// The key of a level's one [`Settings`](crate::Settings) entry.
    pub const SETTINGS: Self = Self { kind: Kind::Settings, id: Id([0; 16]) };
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if let Some(format) = self.kind.shader_format() {
            write!(formatter, "{} ", format.name())?;
        }
        write!(formatter, "{} {}", self.kind.name(), self.id)
    }
}
