//! One import: its base, its changes and its blobs. All of it blocks.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use setdress_blob::{Form, Payload};
use setdress_import::{Base, Blobs, Merge, Origin, Placement, merge_verbatim};
use setdress_model::{
    Author, BlobHash, Context, Delta, Id, Level, Locks, Object, Write, field, merge::ChangeKind,
};
use setdress_protocol::api::{Code, ImportQuery, ImportReport, Problem};
use setdress_store::{LevelRecord, Store};

use super::{
    Upload, refusal,
    report::{count, preview},
};
use crate::{Change, View, create};

enum Outcome {
    Create(Level),
    Change(Change),
}

pub struct Import {
    pub store: Arc<Store>,
    pub name: String,
    pub author: Author,
    pub query: ImportQuery,
    /// The file's name as the client gave it, with its folders.
    pub source: String,
    /// The level, if it exists.
    pub view: Option<View>,
    pub locks: Locks,
    /// The level that the file's stamp names.
    pub stamped: Option<View>,
    /// The levels that the caller may read.
    pub levels: Vec<LevelRecord>,
}

impl Import {
    /// Makes the level if it is new. Otherwise it gives the change to submit, with its blobs stored.
    pub fn run(&self, mut upload: Upload) -> Result<(ImportReport, Option<Change>), Problem> {
        let mut report = ImportReport {
            revision: self.view.as_ref().map_or(0, |view| view.revision),
            ..Default::default()
        };
        let is_stored_level = upload.json_revision.is_some();
        let places = std::mem::take(&mut upload.file.places);
        let (mut outcome, blobs) = self.plan(upload, &mut report)?;
        let named = self.named_blobs(&mut outcome, &blobs)?;
        let mut forms = BTreeMap::new();
        for (hash, blob) in blobs.into_iter().map(|(hash, bytes)| (hash, Payload::from(bytes))) {
            // One that the level has already is sent along if its stored copy is lost.
            if named.contains(&hash) || self.store.has_blob(&self.name, &hash)? {
                forms.insert(hash, (Form::of(&blob).map_err(setdress_store::Error::from)?, blob));
            }
        }
        let form =
            |hash: &_| forms.get(hash).map_or_else(|| self.store.form(hash), |it| Ok(Some(it.0.clone())));
        let faults = match &outcome {
            Outcome::Create(level) => {
                placed_faults(level.all().map(|(id, it)| (id, it.clone())), form, &places)?
            }
            Outcome::Change(change) => {
                placed_faults(written_assets(&self.level(), &change.writes), form, &places)?
            }
        };
        // Level JSON may be a studio's only copy of a level, and opens with whatever that had.
        if let Some(fault) = faults.first().filter(|_| !is_stored_level) {
            return Err(Code::Invalid.because(fault));
        }
        report.warnings.extend(faults);
        if !self.query.dry_run {
            forms.values().try_for_each(|(_, blob)| self.store.put_blob(blob).map(drop))?;
            self.store
                .admit_blobs(&self.name, &Vec::from_iter(forms.into_iter().map(|(hash, it)| (hash, it.0))))?;
            self.store.grant_blobs(&self.name, named)?;
        }
        match outcome {
            Outcome::Create(level) => {
                (report.created, report.changed) = (true, true);
                level.all().filter_map(|(_, object)| object.kind()).for_each(|kind| count(&mut report, kind));
                if !self.query.dry_run {
                    create(&self.store, &self.name, None, self.author.clone(), self.label(), &level)?;
                    report.revision = 1;
                }
                Ok((report, None))
            }
            Outcome::Change(change) => {
                let change = Change { kind: ChangeKind::Unchecked, ..change };
                let context = Context::trial(&self.author, &self.locks);
                preview(&self.level(), change.clone(), &context, &mut report);
                let is_due = report.changed && !self.query.dry_run;
                Ok((report, is_due.then_some(change)))
            }
        }
    }

    fn file_name(&self) -> &str {
        self.source.rsplit(['/', '\\']).next().unwrap_or_default()
    }

    pub fn label(&self) -> String {
        self.query.label.clone().unwrap_or_else(|| format!("Import {:.200}", self.file_name()))
    }

    fn level(&self) -> Level {
        self.view.as_ref().map(|view| view.level.clone()).unwrap_or_default()
    }

    fn plan(&self, upload: Upload, report: &mut ImportReport) -> Result<(Outcome, Blobs), Problem> {
        let (Upload { mut file, json_revision, json_state, warnings }, level) = (upload, self.level());
        let placement = self.placement(&level)?;
        report.warnings.extend(warnings);
        let named_base = match (&self.query.base, &self.view) {
            (Some(_), None) => {
                return Err(Code::NotFound
                    .because(format_args!("there is no level {} yet to have a base", self.name)));
            }
            (Some(state), Some(view)) => {
                let (revision, state) = view.state_at(Some(state))?;
                Some((view.base(revision), state))
            }
            (None, _) => None,
        };
        let format = setdress_formats::for_reading(&self.source);
        let (exported_from, candidates) = match (&self.view, json_revision) {
            (_, Some(_)) if placement != Placement::AsBefore => {
                return Err(Code::Invalid.because(
                    "level JSON keeps its own ids and places; export it as .glb to place it elsewhere",
                ));
            }
            (None, Some(_)) => return Ok((Outcome::Create(file.level), file.blobs)),
            (Some(view), Some(revision)) => {
                let base = match named_base {
                    Some((_, base)) => base,
                    None => {
                        let found =
                            view.json_base(&file, Base { state: json_state, ..view.base(revision) })?;
                        let (number, base) = found.unwrap_or_default();
                        // The first revision may be the file itself, from another level.
                        report.warnings.extend(self.other_base(revision, number).filter(|_| number > 1));
                        base
                    }
                };
                let writes = merge_verbatim(&level, &base, &file.level);
                return Ok((Outcome::Change(Change { base: Some(base), ..writes.into() }), file.blobs));
            }
            (None, None) if !matches!(placement, Placement::Prefab(_)) => {
                let (level, blobs) = file.into_level(&self.source);
                return Ok((Outcome::Create(level), blobs));
            }
            (Some(view), None) if placement == Placement::AsBefore => {
                match (named_base, self.stamped.as_ref().zip(file.base)) {
                    (Some(base), _) => (Some(base), Vec::new()),
                    (None, Some((stamped, stamp))) => {
                        let (revision, state) = stamped.stamped_state(stamp, &file, Some(format))?;
                        report.warnings.extend(self.other_base(stamp.revision, revision));
                        (Some((stamped.base(revision), state)), Vec::new())
                    }
                    (None, None) => (None, view.possible_bases()?),
                }
            }
            _ => (None, Vec::new()),
        };
        let state_of = |base: Base| {
            let mut views = [&self.view, &self.stamped].into_iter().flatten();
            views
                .find(|it| it.record().id == base.level && base.revision <= it.revision)?
                .state(base.revision)
                .ok()
        };
        let merge = Merge {
            level: &level,
            blobs: &|hash| self.store.granted_blob(&self.name, hash),
            file: &file,
            format,
            source: &self.source,
            own_imports: &self.own_imports()?,
            is_same_file: self.query.same_file,
            placement,
            exported_from: exported_from.as_ref().map(|(base, level)| (*base, level)),
            maybe_exported_from: &candidates,
            state_of: &state_of,
            prune: self.query.prune,
        };
        let plan = merge.plan().map_err(refusal)?;
        if plan.is_beside_namesake {
            report.warnings.push(format!(
                "another file called {:.200} was imported before, and this one is added separately. To update that one \
                 instead, undo this and import with --same-file and the same placement",
                self.file_name()
            ));
        }
        report.prefab = plan.prefab;
        report.warnings.extend(plan.warnings.iter().map(ToString::to_string));
        report.compared_with = (plan.origin != Origin::Unrelated).then(|| plan.origin.to_string());
        report.base_unknown = plan.origin == Origin::Unknown;
        report.spared = plan.spared.iter().map(|id| level.title(*id)).collect();
        file.blobs.extend(plan.blobs);
        let change = Change { base: Some(plan.base), ..plan.writes.into() };
        if self.view.is_some() {
            return Ok((Outcome::Change(change), file.blobs));
        }
        let mut level = level;
        change.merge_into(&mut level, &Context::open());
        Ok((Outcome::Create(level), file.blobs))
    }

    /// Says so if a file's base is not the revision that it states.
    fn other_base(&self, stated: u64, base: u64) -> Option<String> {
        (base < stated).then(|| {
            format!(
                "the file's revision {stated} is not one that {} has now, as after a restore from a backup, so it was \
                 compared with revision {base}; --base names another",
                self.name
            )
        })
    }

    /// The records that the caller's own imports made.
    fn own_imports(&self) -> Result<Vec<String>, Problem> {
        let Some(view) = self.view.as_ref().filter(|view| view.level.object(Id::LEVEL).is_some()) else {
            return Ok(Vec::new());
        };
        let writes = view.blame(Id::LEVEL, None)?.into_iter();
        let own = writes.filter(|it| *it.author == *self.author && it.field.whole() == field::IMPORTS);
        Ok(own.filter_map(|it| it.field.key().map(str::to_owned)).collect())
    }

    fn placement(&self, level: &Level) -> Result<Placement, Problem> {
        Ok(match (self.query.under, self.query.as_prefab.as_deref()) {
            (Some(id), _) => match level.get(id).and_then(Object::kind) {
                Some(kind) if kind.holds_nodes() => Placement::Under(id),
                Some(kind) => {
                    return Err(Code::Invalid
                        .because(format_args!("{} is a {kind}, which cannot hold nodes", level.title(id))));
                }
                None => {
                    return Err(Code::NotFound.because(format_args!("{} has no live node {id}", self.name)));
                }
            },
            (_, Some("")) => Placement::Prefab(setdress_formats::stem(self.file_name()).to_owned()),
            (_, Some(name)) => Placement::Prefab(name.to_owned()),
            _ if self.query.separate => Placement::Separate,
            _ => Placement::AsBefore,
        })
    }

    /// The blobs that the change names. Level JSON from `show` comes with none, and finds them in the caller's
    /// other levels.
    fn named_blobs(&self, outcome: &mut Outcome, blobs: &Blobs) -> Result<BTreeSet<BlobHash>, Problem> {
        let mut named: BTreeSet<_> = match outcome {
            Outcome::Create(level) => level.all_blobs(),
            Outcome::Change(change) => change.writes.iter().flat_map(Write::blobs).collect(),
        };
        let mut missing = BTreeSet::new();
        for hash in named.iter().filter(|hash| !blobs.contains_key(hash)) {
            let holders = [&self.name].into_iter().chain(self.levels.iter().map(|level| &level.name));
            let found =
                holders.map(|level| self.store.has_blob(level, hash)).find(|has| !matches!(has, Ok(false)));
            missing.extend(found.transpose()?.is_none().then_some(*hash));
        }
        // A level is whole without the records of its imports.
        if let Outcome::Create(level) = outcome {
            let fields = level.object(Id::LEVEL).into_iter().flat_map(Object::fields);
            let lost = fields.filter(|(field, value)| {
                field::IMPORTS.contains(field)
                    && value.as_blob().is_some_and(|hash| missing.remove(&hash) && named.remove(&hash))
            });
            level.unapply(&[Delta::creating(Id::LEVEL, lost.collect())]);
        }
        if let Some(first) = missing.first() {
            return Err(Code::Invalid.because(format_args!(
                "the file names blob {first} and {} more that neither came with it nor are on the server; `export` writes them to FILE.blobs",
                missing.len() - 1
            )));
        }
        Ok(named)
    }
}

/// What the writes make of each asset that they give a blob.
fn written_assets(level: &Level, writes: &[Write]) -> impl Iterator<Item = (Id, Object)> + use<> {
    let mut assets = BTreeMap::<Id, Object>::new();
    for write in writes.iter().filter(|write| Form::is_needed_by(&write.field)) {
        assets.insert(write.object, level.own_fields(write.object).only(&[field::KIND, field::NAME]));
    }
    for write in writes {
        if let Some((asset, value)) = assets.get_mut(&write.object).zip(write.value.clone()) {
            *asset = asset.with(write.field.clone(), value);
        }
    }
    assets.into_iter()
}

/// What is wrong with the blobs of these objects, each under its object's name.
pub fn blob_faults(
    objects: impl Iterator<Item = (Id, Object)>,
    form: impl Fn(&BlobHash) -> setdress_store::Result<Option<Form>>,
) -> Result<Vec<String>, Problem> {
    placed_faults(objects, form, &BTreeMap::new())
}

/// The same, after each blob's place in the file if that is known.
fn placed_faults(
    objects: impl Iterator<Item = (Id, Object)>,
    form: impl Fn(&BlobHash) -> setdress_store::Result<Option<Form>>,
    places: &BTreeMap<BlobHash, String>,
) -> Result<Vec<String>, Problem> {
    let mut faults = Vec::new();
    for (id, object) in objects.filter(|(_, object)| object.kind() != Some(setdress_model::Kind::Node)) {
        for (field, value) in object.fields().filter(|(field, _)| Form::is_needed_by(field)) {
            let mut hashes = Vec::new();
            value.for_each_leaf(&mut |leaf| hashes.extend(leaf.as_blob()));
            for hash in hashes {
                if let Some(why) = form(&hash)?.and_then(|form| form.check(&field).err()) {
                    let kind = object.kind().map_or("object", setdress_model::Kind::name);
                    faults.push(match (places.get(&hash), object.name()) {
                        (Some(place), "") => format!("{place} {why}"),
                        (Some(place), name) => format!("{place} of the {kind} {name:?} {why}"),
                        (None, "") => format!("the {field} of the {kind} {id} {why}"),
                        (None, name) => format!("the {field} of the {kind} {name:?} {why}"),
                    });
                }
            }
        }
    }
    faults.sort_unstable();
    Ok(faults)
}
