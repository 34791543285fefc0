//! Installed plugins. Each is a record and a blob, so backups and migrations carry them like the rest.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use setdress_model::BlobHash;
use setdress_protocol::api::{Package, Plugin, Time};

use crate::{
    Error, Result, Store, blobs,
    database::Sql,
    files,
    records::{self, RecordSpace},
};

/// No level has this key.
const INSTALLED: RecordSpace = RecordSpace { level: -1, space: "plugin" };
/// What packages are granted to. No level has this name.
pub(crate) const PACKAGES: &str = "/plugins";
/// The cache of unpacked packages, in the data folder.
const UNPACKED: &str = "plugins";

/// Removes a plugin's record, and leaves its package to be collected like an abandoned upload.
fn remove(sql: Sql, name: &str) -> Result<bool> {
    let Some(plugin) = records::get::<Plugin>(sql, INSTALLED, name)? else { return Ok(false) };
    let abandon = "UPDATE level_blobs SET state = 'uploaded', since = ?3 WHERE level = ?1 AND hash = ?2";
    blobs::for_each(sql, abandon, PACKAGES, &[plugin.package], Time::now())?;
    records::remove(sql, INSTALLED, name).map(|()| true)
}

/// Changes the list of levels of each plugin that has one.
pub(crate) fn change_limits(sql: Sql, change: impl Fn(&mut Vec<String>)) -> Result<()> {
    for mut plugin in records::all::<Plugin>(sql, INSTALLED)? {
        if let Some(levels) = &mut plugin.levels {
            change(levels);
            records::put(sql, INSTALLED, &plugin.manifest.name, &plugin)?;
        }
    }
    Ok(())
}

impl Store {
    /// In order of name.
    pub fn plugins(&self) -> Result<Vec<Plugin>> {
        let mut plugins: Vec<Plugin> = self.database.read(|it| records::all(it, INSTALLED))?;
        plugins.sort_by(|a, b| a.manifest.name.cmp(&b.manifest.name));
        Ok(plugins)
    }

    pub fn plugin(&self, name: &str) -> Result<Option<Plugin>> {
        self.database.read(|it| records::get(it, INSTALLED, name))
    }

    /// Installs a plugin whose package has been [stored](Self::put_blob), in the place of any of its name.
    pub fn put_plugin(&self, plugin: &Plugin) -> Result<()> {
        let manifest = &plugin.manifest;
        self.database.write(|it| {
            remove(it, &manifest.name)?;
            for other in records::all::<Plugin>(it, INSTALLED)?.into_iter().map(|other| other.manifest) {
                if let Some(name) = other.components.keys().find(|it| manifest.components.contains_key(*it)) {
                    let what = format!("the component type {name} of the plugin {}", other.name);
                    return Err(Error::Exists(what));
                }
            }
            blobs::keep(it, PACKAGES, &[plugin.package])?;
            records::put(it, INSTALLED, &manifest.name, plugin)
        })
    }

    /// Says whether there was such a plugin.
    pub fn remove_plugin(&self, name: &str) -> Result<bool> {
        self.database.write(|it| remove(it, name))
    }

    /// The folder on this machine that holds a package's files. It is made when it is first needed.
    pub fn unpacked(&self, package: &BlobHash) -> Result<PathBuf> {
        let cache = std::path::absolute(self.folder.join(UNPACKED)).map_err(files::at(&self.folder))?;
        let folder = cache.join(package.to_string());
        if folder.is_dir() {
            return Ok(folder);
        }
        let package = Package::parse(&self.blob(package)?).map_err(|why| Error::Damaged(why.error))?;
        let scratch = self.folder.join(files::SCRATCH);
        [&cache, &scratch].into_iter().try_for_each(|folder| files::make_private_folder(folder))?;
        let partial = tempfile::tempdir_in(&scratch).map_err(files::at(&scratch))?;
        for (path, file) in &package.files {
            write_file(&partial.path().join(path), &file.bytes, file.executable)?;
        }
        match fs::rename(partial.path(), &folder) {
            // Unless another request has unpacked it meanwhile.
            Err(error) if !folder.is_dir() => Err(files::at(&folder)(error)),
            _ => Ok(folder),
        }
    }

    /// Removes the unpacked files of packages that are no longer installed.
    pub fn sweep_unpacked(&self) -> Result<()> {
        let cache = self.folder.join(UNPACKED);
        let listing =
            files::unless_missing(fs::read_dir(&cache).and_then(Iterator::collect::<Result<Vec<_>, _>>));
        let (folders, plugins) = (listing.map_err(files::at(&cache))?.unwrap_or_default(), self.plugins()?);
        let is_used = |name: &std::ffi::OsStr| plugins.iter().any(|it| name == &*it.package.to_string());
        folders.iter().filter(|folder| !is_used(&folder.file_name())).try_for_each(|folder| {
            // In one step, so that no run can find half of it.
            let scratch = self.folder.join(files::SCRATCH);
            files::make_private_folder(&scratch)?;
            let bin = tempfile::tempdir_in(&scratch).map_err(files::at(&scratch))?;
            let moved = files::unless_missing(fs::rename(folder.path(), bin.path().join("old")));
            moved.and_then(|_| bin.close()).map_err(files::at(&folder.path()))
        })
    }
}

fn write_file(path: &Path, bytes: &[u8], executable: bool) -> Result<()> {
    path.parent().map(files::make_private_folder).transpose()?;
    let mut options = fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, if executable { 0o700 } else { 0o600 });
    let mut file = options.write(true).create_new(true).open(path).map_err(files::at(path))?;
    file.write_all(bytes).and_then(|()| file.sync_all()).map_err(files::at(path))
}
