//! The files that a folder no longer has.

use setdress_import::imported_ids;
use setdress_model::{Id, Kind, Level, shown_path};
use setdress_protocol::api::{ImportReport, Problem};

use super::Folders;
use crate::{
    transfer::{Import, refusal},
    unused::{delete_with_unused, deletion, is_unused},
};

impl Folders {
    /// Reports the files that are gone and whose objects stay. With `prune`, the assets that nothing uses are deleted.
    pub fn settle_gone(
        &mut self,
        import: &Import,
        level: &Level,
        report: &mut ImportReport,
    ) -> Result<(), Problem> {
        let mut level = level.clone();
        for (folder, path) in &self.gone {
            let manifest = self.manifests.entry(folder.clone()).or_default();
            let (file, full_path) = (&manifest.files[path], format!("{folder}/{path}"));
            let own_ids = |level: &Level| {
                imported_ids(level, &|hash| import.stored_blob(hash), &file.source).map_err(refusal)
            };
            let was_seen = file.importers.is_empty() || file.importers.contains(&self.author);
            let may_prune = import.query.prune && (was_seen || import.query.same_file);
            if let Some(asset) = file.asset.filter(|asset| may_prune && is_unused(&level, *asset)) {
                if let Some(users) = import.used_elsewhere.get(&asset) {
                    let (path, users) = (shown_path(&full_path), import.level_names(users));
                    report
                        .warnings
                        .push(format!("{path} is gone, but its asset stays: it is in use in {users}"));
                } else {
                    let own = own_ids(&level)?;
                    let may_go =
                        |_: &Level, id: Id| own.contains(&id) && !import.used_elsewhere.contains_key(&id);
                    self.writes.push(deletion(asset));
                    self.writes.extend(delete_with_unused(&mut level, asset, may_go));
                }
            }
            let stays = match file.asset {
                Some(asset) => level.is_live(asset),
                None => own_ids(&level)?
                    .iter()
                    .any(|id| level.kind(*id) == Some(Kind::Node) && level.is_live(*id)),
            };
            if stays {
                report.missing.push(full_path);
            } else {
                manifest
                    .pruned
                    .extend(manifest.files.remove_entry(path).filter(|(_, it)| it.asset.is_some()));
            }
        }
        Ok(())
    }
}

impl Import {
    /// Those that the caller may not open are only counted.
    fn level_names(&self, ids: &[Id]) -> String {
        let known = self.levels.iter().filter(|level| ids.contains(&level.id));
        let mut names: Vec<_> = known.map(|level| level.name.clone()).collect();
        match ids.len() - names.len() {
            0 => {}
            1 => names.push("a level that you may not open".to_owned()),
            count => names.push(format!("{count} levels that you may not open")),
        }
        names.join(", ")
    }
}
