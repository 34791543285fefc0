//! What a glTF file changes in a level.

use std::io;

use anyhow::{Context as _, Result, ensure};
use setdress_gltf::{Base, Blobs, Imported, Merge, Origin, Placement};
use setdress_model::{Context, Id, Kind, Level, field, rule};
use setdress_sdk::api::Code;

use super::{Change, Import, Report, Target};
use crate::{commands::export::exported_revisions, level_file, output::Progress, source::find_object};

impl Import {
    pub(super) async fn plan_gltf(
        &self,
        mut file: Imported,
        target: Option<&Target>,
        report: &mut Report,
    ) -> Result<(Change, Blobs)> {
        report.warn(&file.warnings);
        let (source, empty) = (self.source()?, Level::default());
        let level = target.map_or(&empty, |target| &target.level);
        let placement = self.placement(level)?;
        let (mut exported_from, mut candidates, mut fetched) = (None, Vec::new(), Blobs::new());
        match target {
            None if self.as_prefab.is_none() => {
                let (level, blobs) = file.into_level(&source);
                return Ok((Change::Create(level), blobs));
            }
            Some(target) if placement == Placement::AsBefore => {
                let _progress = Progress::new("Fetching the file's base");
                exported_from = self.stated_base(target, &file).await?;
                if exported_from.is_none() {
                    candidates = possible_bases(target).await?;
                }
                fetched = geometry_to_compare(target, &file).await?;
            }
            _ => {}
        }
        let runtime = tokio::runtime::Handle::current();
        let fetch = |hash| match (fetched.get(&hash), target) {
            (Some(bytes), _) => Ok(bytes.clone()),
            (None, None) => Err(io::ErrorKind::NotFound.into()),
            (None, Some(target)) => {
                runtime.block_on(target.remote.blob(hash)).map(Vec::from).map_err(|error| {
                    let kind = if error.code() == Some(Code::NotFound) {
                        io::ErrorKind::NotFound
                    } else {
                        io::ErrorKind::Other
                    };
                    io::Error::new(kind, error)
                })
            }
        };
        let merge = Merge {
            level,
            blobs: &fetch,
            file: &file,
            source: &source,
            placement,
            exported_from: exported_from.as_ref().map(|(base, level)| (*base, level)),
            maybe_exported_from: &candidates,
            prune: self.prune,
        };
        let progress = Progress::new("Comparing");
        let plan = tokio::task::block_in_place(|| merge.plan())?;
        drop(progress);
        level_file::warn(&plan.warnings);
        report.warn(&plan.warnings);
        report.compared_with = (plan.origin != Origin::Unrelated).then(|| plan.origin.to_string());
        report.is_base_unknown = plan.origin == Origin::Unknown;
        report.spared = plan.spared.iter().map(|id| level.title(*id)).collect();
        file.blobs.extend(plan.blobs);
        if target.is_some() {
            return Ok((Change::Write(plan.writes), file.blobs));
        }
        let mut level = Level::default();
        rule(&mut level, plan.writes, &Context::open());
        Ok((Change::Create(level), file.blobs))
    }

    /// What the level remembers the file by. With its folder's name it is told from the many other
    /// `scene.gltf`s, and is still the same in a colleague's checkout.
    fn source(&self) -> Result<String> {
        let path = std::fs::canonicalize(&self.file).or_else(|_| std::path::absolute(&self.file))?;
        let folder = path.parent().and_then(|folder| folder.file_name()).unwrap_or_default();
        Ok(format!("{}/{}", folder.to_string_lossy(), self.file_name()))
    }

    fn placement(&self, level: &Level) -> Result<Placement> {
        Ok(match (&self.under, self.as_prefab.as_deref()) {
            (Some(text), _) => {
                let id = find_object(level, text)?;
                ensure!(level.is_live(id), "{text:?} is deleted, or was never made");
                let kind = level.kind(id).unwrap_or(Kind::Level);
                ensure!(kind.holds_nodes(), "{text:?} is a {kind}, and --under needs a node");
                Placement::Under(id)
            }
            (_, Some("")) => {
                let name = self.file_name();
                let stem = [".glb", ".gltf"]
                    .iter()
                    .fold(name.as_str(), |name, ending| name.trim_end_matches(ending));
                Placement::Prefab(stem.to_owned())
            }
            (_, Some(name)) => Placement::Prefab(name.to_owned()),
            _ if self.separate => Placement::Separate,
            _ => Placement::AsBefore,
        })
    }

    /// The state that `--base` or the file's stamp names, if that is of this level, its origin or its branch.
    async fn stated_base(&self, target: &Target, file: &Imported) -> Result<Option<(Base, Level)>> {
        if let Some(state) = &self.base {
            let (revision, level) = target.remote.level_at(Some(state)).await?;
            return Ok(Some((Base { level: target.info.id, revision }, level)));
        }
        let Some(base) = file.base else { return Ok(None) };
        let remote = if base.level == target.info.id {
            target.remote.clone()
        } else {
            let levels = target.remote.client().levels().await?;
            let root = |id: Id| {
                let origins = std::iter::successors(Some(id), |id| {
                    Some(levels.iter().find(|level| level.id == *id)?.fork?.level)
                });
                origins.take(levels.len() + 1).last()
            };
            let relative =
                levels.iter().find(|level| level.id == base.level && root(level.id) == root(target.info.id));
            let Some(relative) = relative else { return Ok(None) };
            target.remote.client().level(&relative.name)
        };
        let state = remote.level_at(Some(&base.revision.to_string())).await;
        let (_, level) = state.with_context(|| {
            format!("the file was exported from revision {}; name another with --base", base.revision)
        })?;
        Ok(Some((base, level)))
    }
}

/// The latest exports. A level that no file made has its first state in place of a first import.
async fn possible_bases(target: &Target) -> Result<Vec<(Base, Level)>> {
    let mut revisions = exported_revisions(&target.remote).await?;
    if target.level.own(Id::LEVEL, &field::IMPORTS).is_none() && !revisions.contains(&1) {
        revisions.push(1);
    }
    let mut bases = Vec::new();
    for revision in revisions.into_iter().filter(|revision| *revision <= target.info.revision) {
        let level = match revision == target.info.revision {
            true => target.level.clone(),
            false => target.remote.level_at(Some(&revision.to_string())).await?.1,
        };
        bases.push((Base { level: target.info.id, revision }, level));
    }
    Ok(bases)
}

/// An editor rewrites every mesh of a whole level, and fetching the old ones one by one would be slow.
async fn geometry_to_compare(target: &Target, file: &Imported) -> Result<Blobs> {
    let geometry = |level: &Level| {
        level
            .of_kind(Kind::Mesh)
            .iter()
            .flat_map(|(_, mesh)| mesh.blobs())
            .collect::<std::collections::BTreeSet<_>>()
    };
    let (old, new) = (geometry(&target.level), geometry(&file.level));
    let wanted = if new.difference(&old).count() * 2 > old.len() {
        old.difference(&new).copied().collect()
    } else {
        Vec::new()
    };
    Ok(target
        .remote
        .blobs(wanted, |_, _| ())
        .await?
        .into_iter()
        .map(|(hash, bytes)| (hash, bytes.into()))
        .collect())
}
