//! Checking shaders.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use serde::Serialize;
use setdress_cook::{ShaderReport, StaleField, check_shader, shader_object};
use setdress_model::{Field, Id, Kind, Level, Seen, Write};

use super::{Context, import::wesl};
use crate::{
    output::{Progress, counted},
    source::{Source, find_object},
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
    source: Source,
    /// Check only this shader
    shader: Option<String>,
    /// Remove the stale keywords, values and textures from their materials, as one edit
    #[arg(long, conflicts_with = "at")]
    remove_stale: bool,
}

#[derive(Serialize)]
struct Verdict {
    name: String,
    batches: bool,
    error: Option<String>,
    materials: usize,
    variants: Vec<String>,
    stale: Vec<Stale>,
}

#[derive(Serialize)]
struct Stale {
    material: Id,
    name: String,
    field: Field,
    removed: bool,
}

impl Shader {
    pub async fn run(self, context: &Context) -> Result<()> {
        let Action::Check(check) = self.action;
        check.run(context).await
    }
}

impl Check {
    async fn run(self, context: &Context) -> Result<()> {
        let (level, remote, prefix) = if wesl::is_shader(Path::new(&self.source.level)) {
            let (source, id) = (wesl::read(Path::new(&self.source.level))?, Id::random());
            let (shader, _) = shader_object(&Level::default(), id, source).map_err(|why| anyhow!(why))?;
            ([(id, shader)].into_iter().collect(), None, String::new())
        } else {
            let loaded = self.source.load(context).await?;
            (loaded.level, loaded.remote, format!("revision {}: ", loaded.revision))
        };
        ensure!(remote.is_some() || !self.remove_stale, "--remove-stale needs a level on a server");

        let shaders = level.of_kind(Kind::Shader);
        let only = self
            .shader
            .as_ref()
            .map(|name| find_object(&shaders.iter().map(|(id, it)| (*id, (*it).clone())).collect(), name));
        let only = only.transpose()?;
        ensure!(
            only.is_none_or(|id| shaders.iter().any(|(it, _)| *it == id)),
            "the level has no such shader"
        );
        let progress = Progress::new("Compiling");
        let ids = shaders.iter().map(|(id, _)| *id).filter(|id| only.is_none_or(|only| only == *id));
        let mut verdicts: Vec<_> = ids.map(|id| Self::verdict(&level, id, &prefix)).collect();
        verdicts.sort_by(|first, second| first.name.cmp(&second.name));
        drop(progress);

        let removal = |Stale { material, field, .. }: &Stale| Write {
            object: *material,
            field: field.clone(),
            seen: Seen::Value(level.own(*material, field)),
            value: None,
        };
        let writes: Vec<_> = verdicts.iter().flat_map(|verdict| &verdict.stale).map(removal).collect();
        if let Some(remote) = remote.filter(|_| self.remove_stale && !writes.is_empty()) {
            let held = remote.submit("Remove what shaders no longer have", writes).await?.held;
            for stale in verdicts.iter_mut().flat_map(|verdict| &mut verdict.stale) {
                stale.removed =
                    !held.iter().any(|it| (it.object, &it.field) == (stale.material, &stale.field));
            }
        }
        context.output.print(&verdicts, |verdicts| match verdicts.is_empty() {
            true => vec!["The level has no shaders of its own. The built-in ones batch.".to_owned()],
            false => verdicts.iter().flat_map(Verdict::lines).collect(),
        })?;
        let failed = verdicts.iter().filter(|verdict| verdict.error.is_some()).count();
        ensure!(failed == 0, "{} failed the check", counted(failed, "shader"));
        Ok(())
    }

    fn verdict(level: &Level, id: Id, prefix: &str) -> Verdict {
        let ShaderReport { error, materials, variants, stale } = check_shader(level, id);
        let stale = stale.into_iter().map(|StaleField { material, field }| Stale {
            material,
            name: level.title(material),
            field,
            removed: false,
        });
        Verdict {
            name: level.title(id),
            batches: error.is_none(),
            error: error.map(|error| format!("{prefix}{error}")),
            materials,
            variants: variants.iter().map(ToString::to_string).collect(),
            stale: stale.collect(),
        }
    }
}

impl Verdict {
    fn lines(&self) -> Vec<String> {
        let (materials, variants) =
            (counted(self.materials, "material"), counted(self.variants.len(), "variant"));
        let summary =
            self.error.clone().unwrap_or_else(|| format!("compiles and batches; {materials} in {variants}"));
        let stale = self.stale.iter().map(|Stale { name, field, removed, .. }| {
            let fate = if *removed { "removed" } else { "--remove-stale removes it" };
            format!("  {name} sets {field}, which the shader does not have ({fate})")
        });
        [format!("{}: {summary}", self.name)].into_iter().chain(stale).collect()
    }
}
