//! Installing and removing plugins. Only an owner's request leads here, and never a level's content.

use std::{env, path::Path};

use setdress_model::Author;
use setdress_protocol::api::{
    MANIFEST_FILE, Package, Plugin, Problem, Time, check_name, problem, to_msgpack,
};
use setdress_store::blocking;

use crate::Plugins;

impl Plugins {
    /// Refuses if this server takes no plugins.
    pub fn require_enabled(&self) -> Result<(), Problem> {
        self.supervisor().map(drop)
    }

    /// Installs a package, in the place of any plugin of the same name.
    pub async fn install(
        &self,
        installed_by: Author,
        package: Vec<u8>,
        levels: Option<Vec<String>>,
    ) -> Result<Plugin, Problem> {
        self.require_enabled()?;
        levels.iter().flatten().try_for_each(|level| check_name("level", level))?;
        let store = self.store.clone();
        let plugin = blocking(move || {
            let mut package = Package::parse(&package)?;
            let mut manifest = package.manifest()?;
            manifest.command[0] = find_program(&manifest.command[0], &mut package)?;
            let package = store.put_blob(&to_msgpack(&package).into())?;
            // Files that cannot be written here are found out now, and not at the next cook.
            store.unpacked(&package)?;
            let plugin = Plugin { manifest, package, levels, installed_by, installed: Time::now() };
            store.put_plugin(&plugin)?;
            Ok(plugin)
        })
        .await?;
        self.end_runs(&plugin.manifest.name, Some(&plugin)).await;
        Ok(plugin)
    }

    pub async fn remove(&self, name: &str) -> Result<(), Problem> {
        let (store, wanted) = (self.store.clone(), name.to_owned());
        if !blocking(move || Ok(store.remove_plugin(&wanted)?)).await? {
            return Err(problem!(NotFound, "there is no plugin {name:?}"));
        }
        self.end_runs(name, None).await;
        Ok(())
    }

    /// Revokes the tokens of what was installed under this name, and clears its files away.
    async fn end_runs(&self, name: &str, successor: Option<&Plugin>) {
        for (_, (plugin, revoked)) in self.running.lock().iter() {
            if plugin.manifest.name == name && Some(plugin) != successor {
                revoked.cancel();
            }
        }
        if let Err(problem) = self.store.run(|store| store.sweep_unpacked()).await {
            tracing::warn!(%problem, "the files of an earlier plugin are still there");
        }
    }
}

/// How to start the program from the plugin's folder: it is one of the plugin's files, or this machine's.
fn find_program(program: &str, package: &mut Package) -> Result<String, Problem> {
    let inside = program.strip_prefix("./").unwrap_or(program);
    let with_suffix = |name: &str| [name.to_owned(), format!("{name}{}", env::consts::EXE_SUFFIX)];
    for path in with_suffix(inside) {
        if let Some(file) = package.files.get_mut(&path) {
            // The flag is lost in a zip file, and on Windows.
            file.executable = true;
            return Ok(format!("./{path}"));
        }
    }
    let path = env::var_os("PATH").unwrap_or_default();
    let may_be_outside = Path::new(program).is_absolute() || !program.contains('/');
    let has = |folder: &Path| with_suffix(program).iter().any(|name| folder.join(name).is_file());
    if may_be_outside && env::split_paths(&path).any(|folder| has(&folder)) {
        return Ok(program.to_owned());
    }
    Err(problem!(
        Invalid,
        "{MANIFEST_FILE}: command: {program:?} is neither one of the plugin's files nor a program on the server"
    ))
}
