//! Checking shaders.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use serde::Serialize;
use setdress_cook::{ShaderReport, check_shader, shader_object};
use setdress_model::{Field, Id, Kind, Level, Write};

use super::{Context, import::wesl};
use crate::{
    output::{Progress, counted, or_line},
    source::{LevelSource, find_object},
};

/// Work with a level's shaders
#[derive(clap::Args)]
pub struct Shader {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    Check(Check),
}

/// Say whether shaders compile and batch, and list what materials set that they no longer have
///
/// LEVEL may also be a .wesl file, which needs no server.
#[derive(clap::Args)]
struct Check {
    #[command(flatten)]
    source: LevelSource,
    /// Check only this shader
    shader: Option<String>,
    /// Remove the stale keywords, values and textures from their materials, as one edit
    #[arg(long, conflicts_with = "at")]
    remove_stale: bool,
}

#[derive(Serialize)]
struct Report {
    name: String,
    batches: bool,
    error: Option<String>,
    materials: usize,
    variants: Vec<String>,
    stale: Vec<StaleFieldReport>,
}

#[derive(Serialize)]
struct StaleFieldReport {
    material: Id,
    name: String,
    field: Field,
    removed: bool,
    #[serde(skip)]
    removal: Write,
}

impl Shader {
    pub async fn run(self, context: &Context) -> Result<()> {
        let Action::Check(check) = self.action;
        check.run(context).await
    }
}

impl Check {
    async fn run(self, context: &Context) -> Result<()> {
        let (level, remote, prefix) = if setdress_reader::is_shader(Path::new(&self.source.level)) {
            let (source, id) = (wesl::read(Path::new(&self.source.level))?, Id::random());
            let (shader, _) = shader_object(&Level::default(), id, source).map_err(|why| anyhow!(why))?;
            ([(id, shader)].into_iter().collect(), None, String::new())
        } else {
            let loaded = self.source.load(context).await?;
            (loaded.level, loaded.remote, format!("revision {}: ", loaded.revision))
        };
        ensure!(remote.is_some() || !self.remove_stale, "--remove-stale needs a level on a server");

        let shaders = level.of_kind(Kind::Shader);
        let mut ids: Vec<Id> = shaders.iter().map(|(id, _)| *id).collect();
        if let Some(name) = &self.shader {
            let only = find_object(&shaders.into_iter().map(|(id, it)| (id, it.clone())).collect(), name)?;
            ensure!(ids.contains(&only), "the level has no such shader");
            ids = vec![only];
        }
        let progress = Progress::new("Compiling");
        let mut reports: Vec<_> = ids.into_iter().map(|id| Self::report(&level, id, &prefix)).collect();
        reports.sort_by(|first, second| first.name.cmp(&second.name));
        drop(progress);

        let stale = reports.iter().flat_map(|report| &report.stale);
        let writes: Vec<_> = stale.map(|stale| stale.removal.clone()).collect();
        if let Some(remote) = remote
            && self.remove_stale
            && !writes.is_empty()
        {
            let held = remote.submit("Remove what shaders no longer have", writes).await?.held;
            for stale in reports.iter_mut().flat_map(|report| &mut report.stale) {
                stale.removed =
                    !held.iter().any(|it| (it.object, &it.field) == (stale.material, &stale.field));
            }
        }
        context.output.print(&reports, |reports| {
            let lines = reports.iter().flat_map(Report::lines).collect();
            or_line(lines, "The level has no shaders of its own. The built-in ones batch.")
        })?;
        let failed = reports.iter().filter(|report| report.error.is_some()).count();
        ensure!(failed == 0, "{} failed the check", counted(failed, "shader"));
        Ok(())
    }

    fn report(level: &Level, id: Id, prefix: &str) -> Report {
        let ShaderReport { error, materials, variants, stale } = check_shader(level, id);
        let stale = stale.into_iter().map(|stale| StaleFieldReport {
            removal: stale.removal(level),
            material: stale.material,
            name: level.title(stale.material),
            field: stale.field,
            removed: false,
        });
        Report {
            name: level.title(id),
            batches: error.is_none(),
            error: error.map(|error| format!("{prefix}{error}")),
            materials,
            variants: variants.iter().map(ToString::to_string).collect(),
            stale: stale.collect(),
        }
    }
}

impl Report {
    fn lines(&self) -> Vec<String> {
        let (materials, variants) =
            (counted(self.materials, "material"), counted(self.variants.len(), "variant"));
        let summary =
            self.error.clone().unwrap_or_else(|| format!("compiles and batches; {materials} in {variants}"));
        let stale = self.stale.iter().map(|StaleFieldReport { name, field, removed, .. }| {
            let remedy = if *removed { "removed" } else { "--remove-stale removes it" };
            format!("  {name} sets {field}, which the shader does not have ({remedy})")
        });
        [format!("{}: {summary}", self.name)].into_iter().chain(stale).collect()
    }
}
