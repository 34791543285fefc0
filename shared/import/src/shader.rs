//! Whether a shader's file may replace what the level has.
//!
//! Three versions are compared: the file, the level's shader, and the base that the file's author last saw.
//! Texts are never merged. The file lands whole, or is held whole as a conflict.

use std::collections::HashMap;

use setdress_model::{Delta, Id, Kind, Level, Object, Seen, Write, field};

/// A shader's file, compiled and matched by name to the level's shader.
pub struct ShaderImport {
    pub id: Id,
    /// The shader as the file would make it.
    pub object: Object,
    /// Empty if the level has no such shader.
    current: Object,
}

/// What importing a shader's file comes to.
#[derive(Clone, Debug)]
pub enum ShaderMerge {
    Unchanged,
    /// The file is still the base, and the level has moved on.
    Behind,
    /// The file has all that the level's shader gained since the base.
    Ahead(Vec<Write>),
    /// Both have changed. The writes are marked as stale, so that the server holds them.
    Diverged(Vec<Write>),
}

impl ShaderImport {
    /// The id of the level's shader of this name, or else a new one.
    pub fn id_for(level: &Level, name: &str) -> Id {
        let mut shaders = level.of_kind(Kind::Shader).into_iter();
        shaders.find(|(_, shader)| shader.name() == name).map_or_else(Id::random, |(id, _)| id)
    }

    pub fn new(level: &Level, id: Id, object: Object) -> Self {
        Self { id, object, current: level.own_fields(id) }
    }

    pub fn is_new(&self) -> bool {
        self.current.is_empty()
    }

    /// Whether it would change a shader that the level has, so that [`Self::merge`] needs a base.
    pub fn needs_base(&self) -> bool {
        !self.is_new() && self.object != self.current
    }

    /// `base` is the level as the file's author last saw it.
    pub fn merge(&self, base: Option<&Level>) -> ShaderMerge {
        let Some(delta) = Delta::between(self.id, &self.current, &self.object) else {
            return ShaderMerge::Unchanged;
        };
        let writes = Write::of(&delta);
        let Some(base) = base else { return ShaderMerge::Ahead(writes.collect()) };
        let base = base.own_fields(self.id);
        let [base, level, file] = [&base, &self.current, &self.object].map(texts);
        if level != base && file == base {
            ShaderMerge::Behind
        } else if level == base || has_same_changes([&base, &level, &file]) {
            ShaderMerge::Ahead(writes.collect())
        } else {
            ShaderMerge::Diverged(writes.map(|write| Write { seen: Seen::Stale, ..write }).collect())
        }
    }
}

/// A shader's source and each module's, by path.
type Texts = Vec<(String, String)>;

fn texts(shader: &Object) -> Texts {
    let modules = shader.entries(&field::MODULES).into_iter().map(|(path, text)| (path.to_string(), text));
    let all = modules.chain([(String::new(), shader.value(&field::SOURCE))]);
    all.map(|(path, text)| (path, text.as_str().unwrap_or_default().replace("\r\n", "\n"))).collect()
}

/// Colleagues usually share their changes through version control as well, so a file that has gained and
/// lost the same lines as the level counts as having seen them. The order is base, level, file.
fn has_same_changes(versions: [&Texts; 3]) -> bool {
    let mut counts = HashMap::<_, [usize; 3]>::new();
    for (version, texts) in versions.into_iter().enumerate() {
        for (path, text) in texts {
            for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
                counts.entry((path, line)).or_default()[version] += 1;
            }
        }
    }
    counts.retain(|_, [base, level, _]| level != base);
    // With no line gained or lost, the level's lines were only moved, which counting cannot follow.
    !counts.is_empty() && counts.values().all(|[base, level, file]| file.cmp(base) == level.cmp(base))
}
