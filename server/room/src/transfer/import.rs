//! One import: its base, its changes and its blobs. All of it blocks.

use std::{collections::BTreeSet, sync::Arc};

use setdress_import::{Base, Blobs, Imported, Merge, Origin, Placement, merge_verbatim};
use setdress_model::{Author, Context, Delta, Id, Level, Object, Write, field, rule};
use setdress_protocol::api::{Code, ImportQuery, ImportReport, Problem};
use setdress_store::{LevelRecord, Store};

use super::{
    Upload, refusal,
    report::{count, preview},
};
use crate::{View, create};

enum Change {
    Create(Level),
    Write(Vec<Write>),
}

pub struct Import {
    pub store: Arc<Store>,
    pub name: String,
    pub query: ImportQuery,
    /// The file's name as the client gave it, with its folders.
    pub source: String,
    /// The level, if it exists.
    pub view: Option<View>,
    /// The level that the file's stamp names.
    pub stamped: Option<View>,
    /// The levels that the caller may read.
    pub levels: Vec<LevelRecord>,
}

impl Import {
    /// Makes the level if it is new. Otherwise it gives the writes to submit, with their blobs stored.
    pub fn run(&self, upload: Upload, author: Author) -> Result<(ImportReport, Vec<Write>), Problem> {
        let mut report = ImportReport {
            revision: self.view.as_ref().map_or(0, |view| view.revision),
            ..Default::default()
        };
        let (mut change, blobs) = self.plan(upload, &mut report)?;
        self.keep_blobs(&mut change, &blobs)?;
        match change {
            Change::Create(level) => {
                (report.created, report.changed) = (true, true);
                level.all().filter_map(|(_, object)| object.kind()).for_each(|kind| count(&mut report, kind));
                if !self.query.dry_run {
                    create(&self.store, &self.name, None, author, self.label(), &level)?;
                    report.revision = 1;
                }
                Ok((report, Vec::new()))
            }
            Change::Write(writes) => {
                preview(&self.level(), writes.clone(), &mut report);
                Ok((report, if self.query.dry_run { Vec::new() } else { writes }))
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

    fn plan(&self, upload: Upload, report: &mut ImportReport) -> Result<(Change, Blobs), Problem> {
        let (Upload { mut file, json_revision, .. }, level) = (upload, self.level());
        let placement = self.placement(&level)?;
        report.warnings.extend(file.warnings.iter().map(ToString::to_string));
        let named_base = match (&self.query.base, &self.view) {
            (Some(_), None) => {
                return Err(Code::NotFound
                    .because(format_args!("there is no level {} yet to have a base", self.name)));
            }
            (Some(state), Some(view)) => Some((view.record().id, view.state_at(Some(state))?)),
            (None, _) => None,
        };
        let named_base = named_base.map(|(id, (revision, state))| (Base { level: id, revision }, state));
        let (exported_from, candidates) = match (&self.view, json_revision) {
            (_, Some(_)) if placement != Placement::AsBefore => {
                return Err(Code::Invalid.because(
                    "level JSON keeps its own ids and places; export it as .glb to place it elsewhere",
                ));
            }
            (None, Some(_)) => return Ok((Change::Create(file.level), file.blobs)),
            (Some(view), Some(revision)) => {
                let base = named_base
                    .map_or_else(|| json_base(view, &file.level, revision), |(_, base)| Ok(base))?;
                return Ok((Change::Write(merge_verbatim(&level, &base, &file.level)), file.blobs));
            }
            (None, None) if !matches!(placement, Placement::Prefab(_)) => {
                let (level, blobs) = file.into_level(&self.source);
                return Ok((Change::Create(level), blobs));
            }
            (Some(view), None) if placement == Placement::AsBefore => {
                match named_base.map_or_else(|| self.stamped_base(&file), |base| Ok(Some(base)))? {
                    Some(base) => (Some(base), Vec::new()),
                    None => (None, possible_bases(view)?),
                }
            }
            _ => (None, Vec::new()),
        };
        let merge = Merge {
            level: &level,
            blobs: &|hash| self.store.granted_blob(&self.name, hash),
            file: &file,
            format: setdress_formats::for_reading(&self.source),
            source: &self.source,
            placement,
            exported_from: exported_from.as_ref().map(|(base, level)| (*base, level)),
            maybe_exported_from: &candidates,
            prune: self.query.prune,
        };
        let plan = merge.plan().map_err(refusal)?;
        report.warnings.extend(plan.warnings.iter().map(ToString::to_string));
        report.compared_with = (plan.origin != Origin::Unrelated).then(|| plan.origin.to_string());
        report.base_unknown = plan.origin == Origin::Unknown;
        report.spared = plan.spared.iter().map(|id| level.title(*id)).collect();
        file.blobs.extend(plan.blobs);
        if self.view.is_some() {
            return Ok((Change::Write(plan.writes), file.blobs));
        }
        let mut level = level;
        rule(&mut level, plan.writes, &Context::open());
        Ok((Change::Create(level), file.blobs))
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

    fn stamped_base(&self, file: &Imported) -> Result<Option<(Base, Level)>, Problem> {
        let Some((view, base)) = self.stamped.as_ref().zip(file.base) else { return Ok(None) };
        if base.revision > view.revision {
            let name = &view.record().name;
            return Err(Code::Conflict.because(format_args!(
                "the file is stamped with revision {}, which {name} does not have; name its base",
                base.revision
            )));
        }
        Ok(Some((base, view.state(base.revision)?)))
    }

    /// Stores and grants the blobs that the change names. Level JSON from `show` comes with none, and
    /// finds them in the caller's other levels.
    fn keep_blobs(&self, change: &mut Change, blobs: &Blobs) -> Result<(), Problem> {
        let mut named: BTreeSet<_> = match change {
            Change::Create(level) => level.all_blobs(),
            Change::Write(writes) => writes.iter().flat_map(Write::blobs).collect(),
        };
        let mut missing = BTreeSet::new();
        for hash in named.iter().filter(|hash| !blobs.contains_key(hash)) {
            let holders = [&self.name].into_iter().chain(self.levels.iter().map(|level| &level.name));
            let found =
                holders.map(|level| self.store.has_blob(level, hash)).find(|has| !matches!(has, Ok(false)));
            missing.extend(found.transpose()?.is_none().then_some(*hash));
        }
        // A level is whole without the records of its imports.
        if let Change::Create(level) = change {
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
        if !self.query.dry_run {
            named
                .iter()
                .filter_map(|hash| blobs.get(hash))
                .try_for_each(|bytes| self.store.put_blob(bytes).map(drop))?;
            self.store.grant_blobs(&self.name, named)?;
        }
        Ok(())
    }
}

/// The latest exports. A level that no file made has its first state in place of a first import.
fn possible_bases(view: &View) -> Result<Vec<(Base, Level)>, Problem> {
    let mut revisions = view.exported_revisions()?;
    if view.level.own(Id::LEVEL, &field::IMPORTS).is_none() && !revisions.contains(&1) {
        revisions.push(1);
    }
    let known = revisions.into_iter().filter(|revision| *revision <= view.revision);
    known.map(|revision| Ok((Base { level: view.record().id, revision }, view.state(revision)?))).collect()
}

/// Level JSON states a revision, but not of which level. If it made this one, its base is the first.
fn json_base(view: &View, file: &Level, revision: u64) -> Result<Level, Problem> {
    let revisions = [revision, 1].into_iter().filter(|revision| (1..=view.revision).contains(revision));
    let mut bases = revisions.map(|revision| view.state(revision)).collect::<Result<Vec<_>, _>>()?;
    // A file that shares no object with the level adds to it, and deletes nothing.
    bases.retain(|base| file.all().any(|(id, _)| id != Id::LEVEL && base.is_live(id)));
    Ok(bases.into_iter().min_by_key(|base| merge_verbatim(base, base, file).len()).unwrap_or_default())
}

/// The level of the id `stamped`, if that is `own` or another branch of the same tree.
pub fn related_level(levels: &[LevelRecord], own: Id, stamped: Id) -> Option<&LevelRecord> {
    let find = |id: Id| levels.iter().find(|level| level.id == id);
    let root =
        |id| std::iter::successors(Some(id), |id| Some(find(*id)?.fork?.level)).take(levels.len() + 1).last();
    find(stamped).filter(|_| root(own) == root(stamped))
}
