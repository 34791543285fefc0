//! The files that a folder no longer has.

use foldhash::HashSet;
use setdress_import::imported_ids;
use setdress_model::{Delta, Id, Kind, Level, Object, Seen, Write, field};
use setdress_protocol::api::Problem;

use super::Folders;
use crate::transfer::{Import, refusal};

impl Folders {
    /// Gives the files that are gone and whose objects stay. With `prune`, the assets that nothing uses are deleted.
    pub fn settle_gone(&mut self, import: &Import, level: &Level) -> Result<Vec<String>, Problem> {
        let (mut level, mut missing) = (level.clone(), Vec::new());
        for (folder, path) in &self.gone {
            let files = &mut self.manifests.entry(folder.clone()).or_default().files;
            let file = &files[path];
            let own_ids = |level: &Level| {
                imported_ids(level, &|hash| import.stored_blob(hash), &file.source).map_err(refusal)
            };
            let was_seen = file.importers.is_empty() || file.importers.contains(&self.author);
            if let Some(asset) =
                file.asset.filter(|_| import.query.prune && (was_seen || import.query.same_file))
            {
                let own = own_ids(&level)?;
                self.writes.extend(delete_unused(&mut level, asset, &own));
            }
            let stays = match file.asset {
                Some(asset) => level.is_live(asset),
                None => own_ids(&level)?
                    .iter()
                    .any(|id| level.kind(*id) == Some(Kind::Node) && level.is_live(*id)),
            };
            if stays {
                missing.push(format!("{folder}/{path}"));
            } else {
                files.remove(path);
            }
        }
        Ok(missing)
    }
}

/// Deletes a file's asset unless it is in use, and then those of the file's `own` assets that only it used.
fn delete_unused(level: &mut Level, asset: Id, own: &HashSet<Id>) -> Vec<Write> {
    let (mut pending, mut writes) = (vec![asset], Vec::new());
    while let Some(id) = pending.pop() {
        if level.is_live(id) && level.dependants(id).next().is_none() {
            let inside = level.descendants(id).into_iter().chain([id]);
            let used = inside.flat_map(|it| level.own_fields(it).uses()).map(|(_, used)| used);
            pending.extend(used.filter(|it| own.contains(it) && level.kind(*it).is_some_and(Kind::is_asset)));
            level.apply(&[Delta::creating(id, Object::default().with(field::DELETED, true))]);
            writes.push(Write {
                object: id,
                field: field::DELETED,
                seen: Seen::Value(None),
                value: Some(true.into()),
            });
        }
    }
    writes
}
