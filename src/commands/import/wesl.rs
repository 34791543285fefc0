//! Importing a surface shader, once or whenever its files change.

use std::path::Path;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use serde::Serialize;
use setdress_cook::shader_object;
use setdress_import::{ShaderImport, ShaderMerge};
use setdress_model::{Id, Level, one_line, shown_path};
use setdress_sdk::{Remote, api::Code};
use setdress_shader::ShaderSource;

use super::{Import, watch::watch};
use crate::{commands::Context, output::Progress};

#[derive(Serialize)]
struct Report {
    shader: Id,
    name: String,
    revision: u64,
    changed: bool,
    modules: Vec<String>,
}

pub fn read(file: &Path) -> Result<ShaderSource> {
    ShaderSource::read(file).with_context(|| format!("cannot read {}", shown_path(file)))
}

impl Import {
    fn shader(&self) -> &Path {
        &self.paths[0]
    }

    pub(super) async fn run_for_shader(&self, context: &Context) -> Result<()> {
        let places = self.under.is_some() || self.as_prefab.is_some() || self.separate;
        ensure!(
            !places && !self.prune && !self.same_file,
            "a shader takes only --level, --base, --watch, --dry-run and --label"
        );
        let (remote, source) = (context.connection.level(&self.level)?, read(self.shader())?);
        if !self.watch {
            return self.import_shader(context, &remote, source).await;
        }
        let import = async |source| self.import_shader(context, &remote, source).await;
        watch(&shown_path(self.shader()), || read(self.shader()), import).await
    }

    async fn import_shader(&self, context: &Context, remote: &Remote, source: ShaderSource) -> Result<()> {
        let progress = Progress::new("Compiling");
        let (head, level) = match remote.level_at(None).await {
            Err(error) if error.code() == Some(Code::NotFound) => (None, Level::default()),
            found => found.map(|(revision, level)| (Some(revision), level))?,
        };
        let mut revision = head.unwrap_or_default();
        let (name, modules) = (source.name.clone(), source.modules.keys().cloned().collect());
        let id = ShaderImport::id_for(&level, &name);
        let (object, error) = shader_object(&level, id, source)
            .map_err(|why| anyhow!("{}: {why}", shown_path(self.shader())))?;
        let import = ShaderImport::new(&level, id, object);
        if let Some(error) = &error
            && (import.is_new() || self.dry_run)
        {
            bail!("{error}");
        }
        let base = if import.needs_base() {
            Some(self.shader_base(context, remote, import.id, revision).await?)
        } else {
            None
        };
        let merge = import.merge(base.as_ref());
        let (changed, is_behind) =
            (matches!(merge, ShaderMerge::Ahead(_)), matches!(merge, ShaderMerge::Behind));
        let label = self.label.clone().unwrap_or_else(|| format!("Import {name}.wesl"));
        let outcome = match merge {
            ShaderMerge::Unchanged => "is unchanged".to_owned(),
            ShaderMerge::Behind => "is newer than this file, which brings no change".to_owned(),
            ShaderMerge::Ahead(_) if self.dry_run => "compiles, and would be imported".to_owned(),
            ShaderMerge::Ahead(writes) => {
                revision = if head.is_some() {
                    let answer = remote.submit(&label, writes).await?;
                    ensure!(
                        answer.held.is_empty(),
                        "some of {} was held: see `setdress conflicts`",
                        shown_path(self.shader())
                    );
                    answer.revision
                } else {
                    remote.create(&label, &[(import.id, import.object)].into_iter().collect()).await?.revision
                };
                format!("is in revision {revision}")
            }
            ShaderMerge::Diverged(writes) => {
                let clash = format!(
                    "someone has changed the shader {} in ways that this file lacks. To replace it anyway, give --base {revision}",
                    one_line(&name)
                );
                ensure!(!self.dry_run, "{clash}");
                remote.submit(&label, writes).await?;
                bail!("{clash}\nYour version is held: see `setdress conflicts`.");
            }
        };
        drop(progress);
        if let Some(error) = error
            && !is_behind
        {
            bail!(
                "revision {revision}: {error}\nUntil this is fixed, previews show the last good version and cooks fail."
            );
        }
        let line = format!("The shader {name} ({}) {outcome}.", import.id);
        context.output.print_line(&Report { shader: import.id, name, revision, changed, modules }, line)
    }

    /// The level as the caller last saw its shader.
    async fn shader_base(&self, context: &Context, remote: &Remote, shader: Id, head: u64) -> Result<Level> {
        let state = match &self.base {
            Some(state) => state.clone(),
            None => {
                let caller = context.connection.client()?.me().await?.name;
                remote.last_change_by(&caller, shader, head).await?.to_string()
            }
        };
        Ok(remote.level_at(Some(&state)).await?.1)
    }
}
