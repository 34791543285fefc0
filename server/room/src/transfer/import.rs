//! One import: its files in turn, their blobs, and the one change that they come to. All of it blocks.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    io,
    sync::Arc,
};

use foldhash::HashSet;
use setdress_blob::{Form, Payload};
use setdress_import::{Blobs, Kit};
use setdress_model::{
    Author, BlobHash, Context, Delta, Edit, Id, Kind, Level, Locks, Object, Op, Write, field,
    merge::{self, ChangeKind},
    shown_path,
};
use setdress_protocol::api::{
    Code, FileOutcome, ImportQuery, ImportReport, ImportedFile, Problem, Uses, problem,
};
use setdress_store::{LevelRecord, Store};

use super::{
    Content, Upload, UploadedFile,
    batch::ImportBatch,
    faults::{placed_faults, written_assets},
    files::Added,
    folders::Folders,
    report::{count, fold_warnings, preview},
};
use crate::{Change, View, create};

/// How many causes a refusal of all the files gives.
const LISTED_FAILURES: usize = 5;

pub struct Import {
    pub store: Arc<Store>,
    pub name: String,
    pub author: Author,
    pub label: String,
    pub query: ImportQuery,
    /// The level, if it exists.
    pub view: Option<View>,
    pub locks: Locks,
    /// The levels that the files' stamps name, by id.
    pub stamped: BTreeMap<Id, View>,
    /// The levels that the caller may read.
    pub levels: Vec<LevelRecord>,
    /// For `prune`: the levels that link each asset and use it.
    pub used_elsewhere: BTreeMap<Id, Vec<Id>>,
}

pub(super) enum ImportOutcome {
    Create(Level),
    Change(Change),
}

/// An import under way.
pub(super) struct RunningImport<'a> {
    pub import: &'a Import,
    pub batch: ImportBatch,
    pub kit: Kit,
    /// Those that came with the files, and the records that the import has made.
    pub blobs: Blobs,
    /// The keys of the records that the caller's own imports made.
    pub own_imports: Vec<String>,
    pub model_count: usize,
    /// Whether the file in hand is known to be the one that was imported under its source before.
    pub is_same_file: bool,
    /// Its `texture` is empty unless the import is of one file.
    pub uses: Uses,
    pub report: ImportReport,
    pub folders: Folders,
    /// The names of the level's prefabs, once a new one has asked for them.
    pub prefab_names: Option<HashSet<String>>,
    /// The objects that the file in hand has made.
    created: Vec<Id>,
    forms: RefCell<BTreeMap<BlobHash, Form>>,
    /// The blobs that the changes name.
    named: BTreeSet<BlobHash>,
    /// A lone file's change, which no other has to see.
    only_change: Option<Change>,
    is_lone: bool,
}

impl Import {
    /// Makes the level if it is new. Otherwise it gives the change to submit, with its blobs stored.
    ///
    /// A file that fails is left out. If all do, that is the error.
    pub fn run(&self, upload: Upload) -> Result<(ImportReport, Option<Change>), Problem> {
        self.check_query(&upload)?;
        let (mut importer, files) = RunningImport::new(self, upload)?;
        let (is_one, mut failures, mut file_warnings) = (files.len() == 1, Vec::new(), Vec::new());
        for UploadedFile { path, source, content, warnings, path_in_folder } in files {
            let earlier_warnings = importer.report.warnings.len();
            let of_reading = warnings.len();
            importer.report.warnings.extend(warnings);
            let added = content.and_then(|it| importer.add_from(path_in_folder.as_deref(), &source, it));
            let (outcome, asset, error) = match added {
                Ok((outcome, asset)) => (outcome, asset, None),
                // It is the server's trouble, and the next file would have it too.
                Err(problem) if matches!(problem.code, Code::Unavailable | Code::Failed) => {
                    return Err(problem);
                }
                Err(problem) => {
                    importer.report.warnings.truncate(earlier_warnings);
                    let error = format!("{}: {problem}", shown_path(&path));
                    failures.push((path.clone(), problem));
                    (FileOutcome::Failed, None, Some(error))
                }
            };
            if !is_one {
                // What reading it could not keep was said when it came in.
                if outcome == FileOutcome::Unchanged {
                    importer.report.warnings.drain(earlier_warnings..earlier_warnings + of_reading);
                }
                let warnings = importer.report.warnings.drain(earlier_warnings..);
                file_warnings.extend(warnings.map(|warning| (shown_path(&path), warning)));
                (importer.report.prefab, importer.report.compared_with) = (None, None);
            }
            importer.report.files.push(ImportedFile { path, outcome, asset, error });
        }
        if failures.len() == importer.report.files.len() {
            return Err(failure_of_all(failures));
        }
        importer.report.warnings.extend(fold_warnings(&file_warnings));
        if let Some(asset) = importer.asset_to_use() {
            importer.use_asset(asset)?;
        }
        importer.finish_folders()?;
        importer.finish()
    }

    pub(super) fn level(&self) -> Level {
        self.view.as_ref().map(|view| view.level.clone()).unwrap_or_default()
    }

    fn check_query(&self, upload: &Upload) -> Result<(), Problem> {
        let ImportQuery { under, as_prefab, base, .. } = &self.query;
        if as_prefab.as_ref().is_some_and(|name| !name.is_empty()) && upload.models().count() > 1 {
            return Err(problem!(
                Invalid,
                "several models cannot have one prefab name; leave it out to use their files'"
            ));
        }
        if base.is_some() && self.view.is_none() {
            return Err(problem!(NotFound, "there is no level {} yet to have a base", self.name));
        }
        let (Some(id), level) = (under, self.level()) else { return Ok(()) };
        match level.get(*id).and_then(Object::kind) {
            Some(kind) if kind.holds_nodes() => Ok(()),
            Some(kind) => Err(problem!(Invalid, "{} is a {kind}, which cannot hold nodes", level.title(*id))),
            None => Err(problem!(NotFound, "{} has no live node {id}", self.name)),
        }
    }

    fn own_imports(&self) -> Result<Vec<String>, Problem> {
        let Some(view) = self.view.as_ref().filter(|view| view.level.object(Id::LEVEL).is_some()) else {
            return Ok(Vec::new());
        };
        let writes = view.blame(Id::LEVEL, None)?.into_iter();
        let own = writes.filter(|it| *it.author == *self.author && it.field.whole() == field::IMPORTS);
        Ok(own.filter_map(|it| it.field.key().map(str::to_owned)).collect())
    }

    pub(super) fn stored_blob(&self, hash: BlobHash) -> io::Result<Vec<u8>> {
        self.store.granted_blob(&self.name, hash)
    }
}

/// The refusal of an import in which no file could be taken. Each failure comes with its file's path.
pub fn failure_of_all(failures: Vec<(String, Problem)>) -> Problem {
    let Some((_, first)) = failures.first() else {
        return problem!(Invalid, "there is no model, image, shader or level among these files");
    };
    let listed = failures
        .iter()
        .take(LISTED_FAILURES)
        .map(|(path, problem)| format!("{}: {problem}", shown_path(path)));
    let mut causes: Vec<_> = listed.collect();
    if failures.len() > LISTED_FAILURES {
        causes.push(format!("and {} more files", failures.len() - LISTED_FAILURES));
    }
    first.code.because(causes.join("; "))
}

impl<'a> RunningImport<'a> {
    fn new(import: &'a Import, mut upload: Upload) -> Result<(Self, Vec<UploadedFile>), Problem> {
        let (level, image_names) = (import.level(), std::mem::take(&mut upload.image_names));
        let own_imports = import.own_imports()?;
        let folders = Folders::new(import, &level, &own_imports, &mut upload)?;
        let models = upload.models().map(|(source, model)| (source, &model.level));
        let mut kit = Kit::new(&level, &|hash| import.stored_blob(hash), models, image_names);
        kit.absent.extend(folders.absent_sources());
        let model_count = upload.models().count();
        let Upload { mut files, blobs, skipped, mut uses, .. } = upload;
        // A level JSON is a whole level, which the other files then add to.
        files.sort_by_key(|file| !matches!(file.content, Ok(Content::Json { .. })));
        if files.len() > 1 {
            uses.texture.clear();
        }
        let revision = import.view.as_ref().map_or(0, |view| view.revision);
        let importer = Self {
            import,
            batch: ImportBatch::new(level),
            kit,
            blobs,
            own_imports,
            model_count,
            is_same_file: false,
            folders,
            prefab_names: None,
            created: Vec::new(),
            is_lone: files.len() == 1
                && files[0].path_in_folder.is_none()
                && import.view.is_some()
                && uses.prefab.is_empty()
                && uses.texture.is_empty(),
            uses,
            report: ImportReport { revision, skipped, ..ImportReport::default() },
            forms: RefCell::default(),
            named: BTreeSet::new(),
            only_change: None,
        };
        Ok((importer, files))
    }

    /// Adds a file, with what is known of it if it comes in a folder.
    fn add_from(&mut self, path_in_folder: Option<&str>, source: &str, content: Content) -> Added {
        self.is_same_file = self.import.query.same_file;
        let Some((path, file)) = path_in_folder.and_then(|path| Some((path, self.folders.file(path)?)))
        else {
            return self.add(source, content);
        };
        if matches!(content, Content::Image(image) if self.folders.is_of_broken_model(file, image, &self.batch.level))
        {
            return Ok((FileOutcome::Unchanged, None));
        } else if let Some(reason) = file.reason_to_pass {
            self.report.warnings.push(reason.to_owned());
            return Ok((FileOutcome::Unchanged, None));
        }
        let deleted = file.asset().filter(|asset| !self.batch.level.is_live(*asset));
        // Its place in the folder says which file it is, whoever brings it.
        if file.is_same_file {
            self.is_same_file = true;
            self.own_imports.push(source.to_owned());
        }
        self.created.clear();
        let (outcome, asset) = match deleted {
            Some(asset) => self.bring_back(asset, source, content)?,
            None => self.add(source, content)?,
        };
        let has_moved = self.folders.note(path, source, asset, &self.created, &self.batch.level);
        Ok((
            if has_moved && outcome == FileOutcome::Unchanged { FileOutcome::Updated } else { outcome },
            asset,
        ))
    }

    /// Restores a file's deleted asset and then updates it, since the levels that link it know it by its id.
    fn bring_back(&mut self, deleted: Id, source: &str, content: Content) -> Added {
        let change = self.batch.change_of(merge::restore(&self.batch.level, &[deleted]));
        let savepoint = self.batch.savepoint_before(&change);
        self.accept(ImportOutcome::Change(change), &BTreeMap::new(), false)?;
        let (_, asset) = self.add(source, content).inspect_err(|_| self.batch.roll_back(savepoint))?;
        self.report.warnings.push("it was deleted in the level, and this import brings it back".to_owned());
        Ok((FileOutcome::Added, asset))
    }

    fn finish_folders(&mut self) -> Result<(), Problem> {
        let mut folders = std::mem::take(&mut self.folders);
        folders.settle_gone(self.import, &self.batch.level, &mut self.report)?;
        let is_change =
            |file: &ImportedFile| matches!(file.outcome, FileOutcome::Added | FileOutcome::Updated);
        let writes = folders.finish(self.report.files.iter().any(is_change), &mut self.blobs);
        if writes.is_empty() {
            return Ok(());
        }
        self.accept(ImportOutcome::Change(self.batch.change_of(writes)), &BTreeMap::new(), false)
    }

    /// Checks the blobs of what a file comes to, and takes it in. `places` says where the file has them.
    pub fn accept(
        &mut self,
        mut outcome: ImportOutcome,
        places: &BTreeMap<BlobHash, String>,
        is_stored_level: bool,
    ) -> Result<(), Problem> {
        let named = self.named_blobs(&mut outcome)?;
        let form = |hash: &_| self.form(hash);
        let faults = match &outcome {
            ImportOutcome::Create(level) => {
                placed_faults(level.all().map(|(id, it)| (id, it.clone())), form, places)?
            }
            ImportOutcome::Change(change) => {
                placed_faults(written_assets(&self.batch.level, &change.writes), form, places)?
            }
        };
        // Level JSON may be a studio's only copy of a level, and opens with whatever that had.
        if let Some(fault) = faults.first().filter(|_| !is_stored_level) {
            return Err(Code::Invalid.because(fault));
        }
        self.report.warnings.extend(faults);
        self.created = match &outcome {
            // Level JSON has its own folders.
            _ if is_stored_level => Vec::new(),
            ImportOutcome::Create(level) => level.all().map(|(id, _)| id).collect(),
            ImportOutcome::Change(change) => {
                let made = change.writes.iter().filter(|write| write.field == field::KIND);
                made.map(|write| write.object).filter(|id| self.batch.level.object(*id).is_none()).collect()
            }
        };
        match outcome {
            ImportOutcome::Create(level) => self.batch = ImportBatch::new(level),
            ImportOutcome::Change(change) if self.is_lone => self.only_change = Some(change),
            ImportOutcome::Change(change) => {
                self.batch.add(change, &Context::trial(&self.import.author, &self.import.locks))?
            }
        }
        self.named.extend(named);
        Ok(())
    }

    pub fn form(&self, hash: &BlobHash) -> setdress_store::Result<Option<Form>> {
        let Some(bytes) = self.blobs.get(hash) else { return self.import.store.form(hash) };
        let mut forms = self.forms.borrow_mut();
        if !forms.contains_key(hash) {
            forms.insert(*hash, Form::of(&bytes.clone().into())?);
        }
        Ok(forms.get(hash).cloned())
    }

    /// The writes by which the caller wants the import's one asset used. What they add with no name is named after it.
    pub fn writes_using(&self, asset: Id) -> Result<Vec<Write>, Problem> {
        let mut level = self.batch.level.clone();
        let mut commands = match level.kind(asset) {
            Some(Kind::Prefab) => self.uses.prefab.clone(),
            Some(Kind::Texture) => self.uses.texture.clone(),
            _ => Vec::new(),
        };
        for command in &mut commands {
            for value in command.set.values_mut().filter(|value| value.as_str() == Some(Uses::ASSET)) {
                *value = asset.into();
            }
            if command.op == Op::Add {
                command.set.entry(field::NAME).or_insert_with(|| level.name(asset).into());
            }
        }
        let plan = Edit::new("", commands).plan(&mut level).map_err(|error| Code::Invalid.because(error))?;
        Ok(plan
            .writes
            .into_iter()
            .filter(|write| write.value != level.own(write.object, &write.field))
            .collect())
    }

    /// The asset of a lone file, or else the only prefab that the files came to.
    fn asset_to_use(&self) -> Option<Id> {
        let files = &self.report.files;
        let is_candidate = |id: &Id| files.len() == 1 || self.batch.level.kind(*id) == Some(Kind::Prefab);
        let candidates: BTreeSet<Id> =
            files.iter().filter_map(|file| file.asset).filter(is_candidate).collect();
        candidates.first().copied().filter(|_| candidates.len() == 1)
    }

    fn use_asset(&mut self, asset: Id) -> Result<(), Problem> {
        let writes = self.writes_using(asset)?;
        if writes.is_empty() {
            return Ok(());
        }
        self.accept(ImportOutcome::Change(self.batch.change_of(writes)), &BTreeMap::new(), false)
    }

    fn finish(mut self) -> Result<(ImportReport, Option<Change>), Problem> {
        let Import { store, name, author, label, query, view, locks, .. } = self.import;
        if !query.dry_run {
            self.store_blobs()?;
        }
        let Self { mut report, batch, only_change, .. } = self;
        let Some(view) = view else {
            (report.created, report.changed) = (true, true);
            batch
                .level
                .all()
                .filter_map(|(_, object)| object.kind())
                .for_each(|kind| count(&mut report, kind));
            if !query.dry_run {
                create(store, name, None, author.clone(), label.clone(), &batch.level)?;
                report.revision = 1;
            }
            return Ok((report, None));
        };
        let change = Change { kind: ChangeKind::Unchecked, ..only_change.unwrap_or_else(|| batch.finish()) };
        preview(&view.level, change.clone(), &Context::trial(author, locks), &mut report);
        let is_due = report.changed && !query.dry_run;
        Ok((report, is_due.then_some(change)))
    }

    fn store_blobs(&mut self) -> Result<(), Problem> {
        let Import { store, name, .. } = self.import;
        let (mut known, mut forms, mut blobs) = (self.forms.take(), Vec::new(), Vec::new());
        for (hash, bytes) in std::mem::take(&mut self.blobs) {
            // One that the level has already is sent along if its stored copy is lost.
            if self.named.contains(&hash) || store.has_blob(name, &hash)? {
                let blob = Payload::from(bytes);
                let form = known.remove(&hash).map_or_else(|| Form::of(&blob), Ok);
                forms.push((hash, form.map_err(setdress_store::Error::from)?));
                blobs.push(blob);
            }
        }
        store.put_blobs(&blobs)?;
        store.admit_blobs(name, &forms)?;
        Ok(store.grant_blobs(name, std::mem::take(&mut self.named))?)
    }

    /// The blobs that the change names. Level JSON from `show` comes with none, and finds them in the caller's
    /// other levels.
    fn named_blobs(&self, outcome: &mut ImportOutcome) -> Result<BTreeSet<BlobHash>, Problem> {
        let Import { store, name, levels, .. } = self.import;
        let mut named: BTreeSet<_> = match outcome {
            ImportOutcome::Create(level) => level.all_blobs(),
            ImportOutcome::Change(change) => change.writes.iter().flat_map(Write::blobs).collect(),
        };
        let mut missing = BTreeSet::new();
        for hash in named.iter().filter(|hash| !self.blobs.contains_key(hash)) {
            let holders = [name].into_iter().chain(levels.iter().map(|level| &level.name));
            let found =
                holders.map(|level| store.has_blob(level, hash)).find(|has| !matches!(has, Ok(false)));
            missing.extend(found.transpose()?.is_none().then_some(*hash));
        }
        // A level is whole without the records of its imports.
        if let ImportOutcome::Create(level) = outcome {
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
