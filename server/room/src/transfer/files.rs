//! What each kind of file comes to in a level.

use std::collections::BTreeMap;

use setdress_import::{
    Base, BlobSource, Blobs, ChosenBase, ImageImport, Imported, Merge, Placement, Plan, ShaderImport,
    ShaderMerge, file_name, merge_verbatim, places_of,
};
use setdress_model::{BlobHash, Id, Kind, Level, Object, Write, field};
use setdress_protocol::api::{Code, FileOutcome, LogQuery, Problem, problem};

use super::{
    Content,
    import::{ImportOutcome, RunningImport},
    refusal,
};
use crate::{Change, View};

/// What became of a file, and the asset that it is in the level.
pub(super) type Added = Result<(FileOutcome, Option<Id>), Problem>;

fn outcome(is_new: bool, writes: &[Write]) -> FileOutcome {
    if writes.iter().all(|write| field::IMPORTS.contains(&write.field)) {
        FileOutcome::Unchanged
    } else if is_new {
        FileOutcome::Added
    } else {
        FileOutcome::Updated
    }
}

impl RunningImport<'_> {
    pub(super) fn add(&mut self, source: &str, content: Content) -> Added {
        match content {
            Content::Model(file) => self.add_model(source, file),
            Content::Json { file, revision, state } => self.add_json(file, revision, state),
            Content::Shader(shader) => self.add_shader(shader),
            Content::Image(image) => self.add_image(source, image),
        }
    }

    /// Whether the next file would be the first of a new level.
    fn is_blank(&self) -> bool {
        self.import.view.is_none() && self.batch.level.is_empty()
    }

    /// The state that the caller says the files came from.
    fn named_base(&self) -> Result<Option<(Base, Level)>, Problem> {
        let (Some(state), Some(view)) = (&self.import.query.base, &self.import.view) else { return Ok(None) };
        let (revision, state) = view.state_at(Some(state))?;
        Ok(Some((view.base(revision), state)))
    }

    /// Says so if a file's base is not the revision that it states.
    fn warn_of_other_base(&mut self, stated: u64, base: u64) {
        if base < stated {
            self.report.warnings.push(format!(
                "the file's revision {stated} is not one that {} has now, as after a restore from a backup, so it was \
                 compared with revision {base}; --base names another",
                self.import.name
            ));
        }
    }

    fn add_json(&mut self, file: Imported, revision: u64, state: Option<Id>) -> Added {
        let query = &self.import.query;
        if query.under.is_some() || query.as_prefab.is_some() || query.separate {
            return Err(problem!(
                Invalid,
                "level JSON keeps its own ids and places; export it as .glb to place it elsewhere"
            ));
        }
        if self.is_blank() {
            self.accept(ImportOutcome::Create(file.level), &BTreeMap::new(), true)?;
            return Ok((FileOutcome::Added, None));
        }
        let base = match (self.named_base()?, &self.import.view) {
            (Some((_, base)), _) => base,
            (None, Some(view)) => {
                let (number, base) =
                    view.json_base(&file, Base { state, ..view.base(revision) })?.unwrap_or_default();
                // The first revision may be the file itself, from another level.
                if number > 1 {
                    self.warn_of_other_base(revision, number);
                }
                base
            }
            (None, None) => Level::default(),
        };
        let writes = merge_verbatim(&self.batch.level, &base, &file.level);
        let outcome = outcome(base.is_empty(), &writes);
        self.accept(
            ImportOutcome::Change(Change { base: Some(base), ..writes.into() }),
            &BTreeMap::new(),
            true,
        )?;
        Ok((outcome, None))
    }

    fn add_model(&mut self, source: &str, mut file: Imported) -> Added {
        let (places, placement) = (std::mem::take(&mut file.places), self.placement(source, &file));
        if self.is_blank() && !matches!(placement, Placement::Prefab(_)) {
            self.kit.name_textures(&mut file.level, &Level::default());
            let (level, blobs) = file.into_level(source);
            self.blobs.extend(blobs);
            self.accept(ImportOutcome::Create(level), &places, false)?;
            return Ok((FileOutcome::Added, None));
        }
        let is_guess = self.import.query.auto && placement == Placement::AsBefore;
        let mut plan = self.plan_model(source, &file, placement)?;
        // It has only its name in common with the file that the level was made from.
        if is_guess && plan.origin == ChosenBase::Unrelated {
            plan = self.plan_model(source, &file, prefab_named_after(source))?;
        }
        let is_new = plan
            .prefab
            .map_or(plan.origin == ChosenBase::Unrelated, |prefab| !self.batch.level.is_live(prefab));
        let outcome = outcome(is_new, &plan.writes);
        let spared: Vec<_> = plan.spared.iter().map(|id| self.batch.level.title(*id)).collect();
        let doubled = if is_new { self.doubled_name(&plan) } else { None };
        self.blobs.extend(plan.blobs);
        self.accept(
            ImportOutcome::Change(Change { base: Some(plan.base), ..plan.writes.into() }),
            &places,
            false,
        )?;

        let report = &mut self.report;
        if let Some(name) = doubled {
            report.warnings.push(format!(
                "the level has another prefab called {name:.200}; replace that with this one if it is a new version"
            ));
        }
        if plan.is_beside_namesake {
            let advice =
                ". To update that one instead, undo this and import with --same-file and the same placement";
            report.warnings.push(format!(
                "another file called {:.200} was imported before, and this one is added separately{}",
                file_name(source),
                if self.import.query.auto { "" } else { advice }
            ));
        }
        report.warnings.extend(plan.warnings.iter().map(ToString::to_string));
        report.prefab = plan.prefab;
        report.compared_with = (plan.origin != ChosenBase::Unrelated).then(|| plan.origin.to_string());
        report.base_unknown |= plan.origin == ChosenBase::Unknown;
        report.spared.extend(spared);
        Ok((outcome, plan.prefab))
    }

    /// The name that a plan gives its prefab, if the level has a prefab of that name already.
    fn doubled_name(&mut self, plan: &Plan) -> Option<String> {
        let level = &self.batch.level;
        let naming =
            plan.writes.iter().find(|it| Some(it.object) == plan.prefab && it.field == field::NAME)?;
        let name = naming.value.as_ref()?.as_str()?;
        let all = || level.of_kind(Kind::Prefab).iter().map(|(_, it)| it.name().to_owned()).collect();
        self.prefab_names.get_or_insert_with(all).replace(name.to_owned())
    }

    fn placement(&self, source: &str, file: &Imported) -> Placement {
        let query = &self.import.query;
        let stored = |hash| self.import.stored_blob(hash);
        let places = || places_of(&self.import.level(), &stored, source);
        let is_export = self.stamped(file).is_some();
        match (query.under, query.as_prefab.as_deref()) {
            (Some(node), _) => Placement::Under(node),
            (_, Some("")) => prefab_named_after(source),
            (_, Some(name)) => Placement::Prefab(name.to_owned()),
            _ if query.separate => Placement::Separate,
            _ if is_export || query.base.is_some() => Placement::AsBefore,
            _ if query.auto => {
                let is_scene = self.is_blank() && self.model_count == 1 || places().contains(&None);
                if is_scene { Placement::AsBefore } else { prefab_named_after(source) }
            }
            // Files that come together are not versions of each other, however much alike they are.
            _ if self.model_count > 1 && places().is_empty() => Placement::Separate,
            _ => Placement::AsBefore,
        }
    }

    /// The file's stamp, and the level that it names.
    fn stamped(&self, file: &Imported) -> Option<(Base, &View)> {
        file.base.and_then(|stamp| Some((stamp, self.import.stamped.get(&stamp.level)?)))
    }

    fn plan_model(&mut self, source: &str, file: &Imported, placement: Placement) -> Result<Plan, Problem> {
        let (import, format) = (self.import, setdress_formats::for_reading(source));
        let (mut exported_from, mut candidates) = (self.named_base()?, Vec::new());
        if let Some(view) = &import.view
            && placement == Placement::AsBefore
            && exported_from.is_none()
        {
            if let Some((stamp, stamped)) = self.stamped(file) {
                let (revision, state) = stamped.stamped_state(stamp, file, Some(format))?;
                exported_from = Some((stamped.base(revision), state));
                self.warn_of_other_base(stamp.revision, revision);
            } else {
                candidates = view.possible_bases()?;
            }
        }
        let state_of = |base: Base| {
            let mut views = import.view.iter().chain(import.stamped.values());
            let view = views.find(|it| it.record().id == base.level && base.revision <= it.revision)?;
            view.state(base.revision).ok()
        };
        let stored = |hash| import.stored_blob(hash);
        let blobs: (&dyn BlobSource, &dyn BlobSource) = (&self.blobs, &stored);
        let merge = Merge {
            level: &self.batch.level,
            blobs: &blobs,
            file,
            format,
            source,
            own_imports: &self.own_imports,
            is_same_file: self.is_same_file,
            placement,
            exported_from: exported_from.as_ref().map(|(base, level)| (*base, level)),
            maybe_exported_from: &candidates,
            state_of: &state_of,
            prune: import.query.prune,
        };
        merge.plan_in(&mut self.kit).map_err(refusal)
    }

    fn add_image(&mut self, source: &str, image: BlobHash) -> Added {
        if let Some(why) = self.form(&image)?.and_then(|form| form.check(&field::IMAGE).err()) {
            return Err(Code::Invalid.because(format_args!("it {why}")));
        }
        let stored = |hash| self.import.stored_blob(hash);
        let blobs: (&dyn BlobSource, &dyn BlobSource) = (&self.blobs, &stored);
        let level = &self.batch.level;
        let own_imports = &self.own_imports;
        // With a folder or with models, it is more likely another kit's namesake.
        let is_loose = self.model_count == 0 && self.folders.is_empty();
        let of_models = &if is_loose { self.kit.textures_of(level, own_imports) } else { Vec::new() };
        let import = ImageImport { level, blobs: &blobs, image, source, own_imports, of_models };
        // An image that is meant for one thing must not repaint others, unless that has its earlier version.
        let may_update = |texture| self.writes_using(texture).is_ok_and(|writes| writes.is_empty());
        let mut records = Blobs::new();
        let (texture, writes) = import.plan(may_update, &mut records).map_err(refusal)?;
        self.blobs.extend(records);
        self.add_asset(texture, writes)
    }

    fn add_shader(&mut self, shader: Object) -> Added {
        let level = &self.batch.level;
        let id = ShaderImport::id_for(level, shader.name());
        let kept = level.own_fields(id).without(&[field::MODULES, field::PROPERTIES]);
        let import = ShaderImport::new(level, id, kept.overlaid(&shader));
        let base = match (self.named_base()?, &self.import.view) {
            _ if !import.needs_base() => None,
            (Some((_, base)), _) => Some(base),
            (None, Some(view)) if view.level.is_live(id) => {
                Some(view.state(view.last_change_by(&self.import.author, id)?)?)
            }
            _ => {
                return Err(problem!(Invalid, "another of these files is a shader called {}", shader.name()));
            }
        };
        match import.merge(base.as_ref()) {
            ShaderMerge::Unchanged | ShaderMerge::Behind => self.add_asset(id, Vec::new()),
            ShaderMerge::Ahead(writes) | ShaderMerge::Diverged(writes) => self.add_asset(id, writes),
        }
    }

    fn add_asset(&mut self, asset: Id, writes: Vec<Write>) -> Added {
        let outcome = outcome(!self.batch.level.is_live(asset), &writes);
        self.accept(ImportOutcome::Change(self.batch.change_of(writes)), &BTreeMap::new(), false)?;
        Ok((outcome, Some(asset)))
    }
}

fn prefab_named_after(source: &str) -> Placement {
    Placement::Prefab(setdress_formats::stem(file_name(source)).to_owned())
}

impl View {
    /// The last revision in which `author` changed an object with nothing held, or else the one that made it.
    fn last_change_by(&self, author: &str, object: Id) -> Result<u64, Problem> {
        let (mut next, mut earliest) = (Some(self.revision), self.revision);
        while let Some(until) = next {
            let page = self.log(&LogQuery {
                object: Some(object),
                until: Some(until.to_string()),
                ..LogQuery::default()
            })?;
            if let Some(own) = page.entries.iter().find(|entry| *entry.author == *author && entry.held == 0) {
                return Ok(own.revision);
            }
            earliest = page.entries.last().map_or(earliest, |entry| entry.revision);
            next = page.next;
        }
        Ok(earliest)
    }
}
