//! A level with a history, standing in for the server.

use std::collections::BTreeMap;

use serde_json::Value as Json;
use setdress_gltf::{ExportOptions, export, import};
use setdress_import::{Base, Blobs, Imported, Merge, Placement, Plan, no_files};
use setdress_model::merge::Merge as ThreeWay;
use setdress_model::{
    Command, Context, Edit, Field, Id, Kind, Level, Op, Ruling, Value, field, rule, validate,
};

use crate::sample::json_of;
use crate::tools::{BASE, compare, write};

pub fn load(file: &Json) -> Imported {
    import(file.to_string().as_bytes(), &no_files).unwrap()
}

pub struct FakeServer {
    pub level: Level,
    pub blobs: Blobs,
    /// Who is importing.
    pub author: &'static str,
    /// Who last wrote each record. The level's maker is Ann.
    importers: BTreeMap<String, &'static str>,
    exports: Vec<(Base, Level)>,
}

pub struct Outcome {
    pub plan: Plan,
    pub ruling: Ruling,
    /// Each change as `name.field`, `+name` or `-name`, sorted.
    pub changes: Vec<String>,
    /// Each conflict as `name.field`.
    pub held: Vec<String>,
}

impl FakeServer {
    pub fn new(file: Imported, source: &str) -> Self {
        let (level, blobs) = file.into_level(source);
        Self::without_record(level, blobs)
    }

    pub fn of(file: &Json) -> Self {
        Self::new(load(file), "level")
    }

    pub fn without_record(level: Level, blobs: Blobs) -> Self {
        Self { level, blobs, author: "Ann", importers: BTreeMap::new(), exports: Vec::new() }
    }

    pub fn find(&self, kind: Kind, name: &str) -> Id {
        let found: Vec<_> =
            self.level.of_kind(kind).into_iter().filter(|(_, object)| object.name() == name).collect();
        assert_eq!(found.len(), 1, "{kind} {name}");
        found[0].0
    }

    pub fn node(&self, name: &str) -> Id {
        self.find(Kind::Node, name)
    }

    /// Where a node is in the world.
    pub fn place(&self, node: Id) -> [f32; 3] {
        self.level.world_matrix(node, &mut Default::default()).translation.as_vec3().to_array()
    }

    pub fn edit(&mut self, commands: impl IntoIterator<Item = Command>) {
        let plan = Edit::new("Edit", commands).plan(&mut self.level).unwrap();
        assert_eq!(rule(&mut self.level, plan.writes, &Context::open()).held, []);
    }

    pub fn set(&mut self, id: Id, field: Field, value: impl Into<Value>) {
        self.edit([Command::update(id).set(field, value)]);
    }

    /// Declares a component with properties of several types, and gives it to `node`.
    pub fn add_door(&mut self, node: Id, opens: Id) {
        let json = |text: &str| text.parse::<Value>().unwrap();
        let properties = r#"{"locked": {"type": "boolean"}, "speed": {"type": "number", "default": 1.5},
            "opens": {"type": "reference"}, "hinge": {"type": "vector"}}"#;
        let door = format!(
            r#"{{"door": {{"locked": true, "speed": 0.1, "opens": "{opens}", "hinge": [0, 0.5, 1]}}}}"#
        );
        self.edit([
            Command::add(Kind::ComponentType)
                .set(field::NAME, "door")
                .set(field::PROPERTIES, json(properties)),
            Command::update(node).set(field::COMPONENTS, json(&door)),
        ]);
    }

    pub fn export(&mut self) -> Vec<u8> {
        let base = Base { revision: self.exports.len() as u64 + 1, ..BASE };
        self.exports.insert(0, (base, self.level.clone()));
        export(&self.level, &self.blobs, &ExportOptions { stamp: Some(base), ..Default::default() })
            .unwrap()
            .file
            .to_vec()
            .unwrap()
    }

    pub fn export_json(&mut self) -> Json {
        json_of(&self.export())
    }

    pub fn export_warnings(&self) -> Vec<String> {
        let warnings = export(&self.level, &self.blobs, &ExportOptions::default()).unwrap().warnings;
        warnings.iter().map(ToString::to_string).collect()
    }

    pub fn assert_valid(&self) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("level.glb");
        write(&self.level, &self.blobs, &path);
        compare(&[["-".into(), path]]);
    }

    /// Asserts that an export, imported untouched, makes no revision.
    #[track_caller]
    pub fn assert_stable(&mut self) {
        let file = self.export();
        assert_eq!(self.import(&file, "export").plan.writes, []);
    }

    pub fn place_under(&mut self, file: &Json, source: &str, parent: &str) -> Outcome {
        let outcome = self.merge(load(file), source, Placement::Under(self.node(parent)), false);
        assert_eq!(outcome.held, [""; 0]);
        outcome
    }

    /// Makes a prefab of the node, and gives it.
    pub fn make_prefab(&mut self, name: &str) -> Id {
        self.edit([Command::new(Op::MakePrefab, [self.node(name)])]);
        self.find(Kind::Prefab, name)
    }

    pub fn add_instance(&mut self, prefab: Id, name: &str) {
        self.edit([Command::add(Kind::Node).set(field::NAME, name).set(field::PREFAB, prefab)]);
    }

    pub fn delete(&mut self, kind: Kind, name: &str) {
        self.edit([Command::delete(self.find(kind, name)).force()]);
    }

    pub fn import(&mut self, file: &[u8], source: &str) -> Outcome {
        self.import_with(file, source, Placement::AsBefore, false)
    }

    pub fn import_with(&mut self, file: &[u8], source: &str, placement: Placement, prune: bool) -> Outcome {
        self.merge(import(file, &no_files).unwrap(), source, placement, prune)
    }

    pub fn merge(&mut self, file: Imported, source: &str, placement: Placement, prune: bool) -> Outcome {
        let exported_from = self
            .exports
            .iter()
            .find(|(base, _)| Some(*base) == file.base)
            .map(|(base, level)| (*base, level));
        let records = self.level.object(Id::LEVEL).map(|it| it.entries(&field::IMPORTS)).unwrap_or_default();
        let mut own_imports: Vec<String> = records.iter().map(|(key, _)| key.to_string()).collect();
        own_imports.retain(|key| *self.importers.get(key).unwrap_or(&"Ann") == self.author);
        let state_of = |base: Base| {
            self.exports.iter().find(|(it, _)| it.revision == base.revision).map(|it| it.1.clone())
        };
        let merge = Merge {
            level: &self.level,
            blobs: &self.blobs,
            file: &file,
            format: &setdress_gltf::GLB,
            source,
            own_imports: &own_imports,
            is_same_file: false,
            state_of: &state_of,
            placement,
            exported_from,
            maybe_exported_from: &self.exports,
            prune,
        };
        let plan = merge.plan().unwrap();
        self.blobs.extend(file.blobs.into_iter().chain(plan.blobs.clone()));
        let check_blob = |_: &_, hash: &_| self.blobs.get(hash).map(drop).ok_or("no such blob".to_owned());
        let context = Context { check_blob: &check_blob, ..Context::open() };
        let ruling =
            ThreeWay::new(Some(&plan.base), &context).run(&mut self.level, plan.writes.clone()).ruling;
        for write in plan.writes.iter().filter(|it| it.field.whole() == field::IMPORTS) {
            self.importers.insert(write.field.key().unwrap().to_owned(), self.author);
        }
        validate(&self.level).unwrap();

        let mut changes = Vec::new();
        for delta in &ruling.accepted {
            let title = self.level.title(delta.id);
            match (delta.creates() && self.level.kind(delta.id) != Some(Kind::Override), delta.deletes()) {
                (true, _) => changes.push(format!("+{title}")),
                (_, true) => changes.push(format!("-{title}")),
                _ => {
                    let hidden = [field::IMPORTS, field::ORDER, field::KIND, field::INSTANCE, field::PART];
                    let fields = delta
                        .changes()
                        .map(|(field, ..)| field)
                        .filter(|field| !hidden.contains(&field.whole()));
                    changes.extend(fields.map(|field| format!("{title}.{field}")));
                }
            }
        }
        changes.sort();
        let held = ruling
            .held
            .iter()
            .map(|held| format!("{}.{}", self.level.title(held.object), held.field))
            .collect();
        Outcome { plan, ruling, changes, held }
    }
}
