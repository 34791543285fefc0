//! Level JSON: sorted and stable, so that it diffs well.

use std::{collections::BTreeMap, io};

use serde::Deserialize;

use super::Level;
use crate::{Field, Id, JsonError, Object, Value, field, from_json, schema::Type, validate};

/// The version of level JSON that this build writes.
pub const JSON_FORMAT: u64 = 1;

#[derive(Debug, thiserror::Error)]
pub enum LevelError {
    #[error(transparent)]
    Json(#[from] JsonError),
    #[error("the level has format {0}, and this version of Setdress reads format {JSON_FORMAT}")]
    Format(u64),
    #[error("object {id}, field {field}: {why}")]
    Invalid { id: Id, field: Field, why: String },
}

/// A level at a revision, as a JSON document holds it.
#[derive(Debug, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LevelJson {
    #[serde(deserialize_with = "count")]
    pub format: u64,
    #[serde(default, deserialize_with = "count")]
    pub revision: u64,
    /// In an exported file, the fingerprint of the state that it was written from.
    #[serde(default)]
    pub state: Option<Id>,
    /// The level's own fields.
    #[serde(default)]
    pub level: Object,
    pub objects: BTreeMap<Id, Object>,
}

/// Some JSON writers have only floats, and write 1 as `1.0`.
fn count<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    let whole = Type::Integer { min: 0, max: i64::MAX }.fit(&Value::deserialize(deserializer)?);
    Ok(whole.map_err(serde::de::Error::custom)?.as_int().unwrap_or_default().unsigned_abs())
}

impl Level {
    /// Reads and validates level JSON. Gives the revision that it states, too.
    pub fn from_json(bytes: &[u8]) -> Result<(Self, u64), LevelError> {
        Self::from_stamped_json(bytes).map(|(level, revision, _)| (level, revision))
    }

    /// The same, with the [fingerprint](Self::fingerprint) that it states.
    pub fn from_stamped_json(bytes: &[u8]) -> Result<(Self, u64, Option<Id>), LevelError> {
        #[derive(Deserialize)]
        struct Version {
            #[serde(deserialize_with = "count")]
            format: u64,
        }
        // A later format may not parse as this one, so its version is read first.
        match from_json::<Version>(bytes)?.format {
            JSON_FORMAT => {}
            other => return Err(LevelError::Format(other)),
        }
        let LevelJson { revision, state, level, objects, .. } = from_json(bytes)?;
        let level = objects.into_iter().chain([(Id::LEVEL, level)]).collect();
        validate(&level)?;
        Ok((level, revision, state))
    }

    /// Tells this state from any other of the same number, as there are once a level has been restored from a backup.
    pub fn fingerprint(&self) -> Id {
        let mut hasher = blake3::Hasher::new();
        for (id, object) in self.live() {
            // An export leaves out the records of imports.
            let content = if id == Id::LEVEL { &object.without(&[field::IMPORTS]) } else { object };
            if !content.is_empty() {
                hasher.update(id.as_bytes()).update(content.bytes());
            }
        }
        Id::LEVEL.derive(hasher.finalize().as_bytes())
    }

    /// Writes the live objects, a line for each field.
    pub fn write_json(&self, revision: u64, state: Option<Id>, out: &mut impl io::Write) -> io::Result<()> {
        write!(out, "{{\n  \"format\": {JSON_FORMAT},\n  \"revision\": {revision},\n")?;
        if let Some(state) = state {
            writeln!(out, "  \"state\": \"{state}\",")?;
        }
        if let Some(own) = self.object(Id::LEVEL) {
            write_object(out, "  ", "level", own)?;
            out.write_all(b",\n")?;
        }
        out.write_all(b"  \"objects\": {")?;
        let mut separator = "\n";
        for (id, object) in self.live().into_iter().filter(|(id, _)| *id != Id::LEVEL) {
            out.write_all(std::mem::replace(&mut separator, ",\n").as_bytes())?;
            let lifted = self.is_lifted(id).then(|| object.without(&[field::PARENT]));
            write_object(out, "    ", id, lifted.as_ref().unwrap_or(object))?;
        }
        out.write_all(b"\n  }\n}\n")
    }

    pub fn to_json(&self, revision: u64) -> Vec<u8> {
        let mut json = Vec::new();
        self.write_json(revision, None, &mut json).expect("a vector takes any bytes");
        json
    }
}

fn write_object(
    out: &mut impl io::Write,
    indent: &str,
    key: impl std::fmt::Display,
    object: &Object,
) -> io::Result<()> {
    write!(out, "{indent}\"{key}\": {{")?;
    let mut separator = "";
    for (field, value) in object.nested().into_iter().filter(|(field, _)| *field != field::DELETED) {
        write!(out, "{}\n{indent}  \"{field}\": ", std::mem::replace(&mut separator, ","))?;
        serde_json::to_writer(&mut *out, &value)?;
    }
    write!(out, "\n{indent}}}")
}
