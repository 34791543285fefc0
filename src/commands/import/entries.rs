//! Finding the files that an import's paths stand for.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use setdress_model::{one_line, shown_path};
use setdress_reader::{self as reader, ImportPath};
use walkdir::WalkDir;

use super::Import;

impl Import {
    /// The named files, and those in and below the named folders.
    pub(super) fn entries(&self, warn: impl Fn(&[String])) -> Result<Vec<ImportPath>> {
        let (mut entries, mut seen) = (Vec::new(), HashSet::new());
        for named in &self.paths {
            let (mut paths, mut folder) = (Vec::new(), None);
            if named != Path::new("-")
                && fs::metadata(named).with_context(|| format!("cannot read {}", shown_path(named)))?.is_dir()
            {
                folder = Some(self.folder_name(named)?);
                let walk = WalkDir::new(named).follow_links(true).sort_by_file_name().into_iter();
                for found in walk.filter_entry(|it| it.depth() == 0 || !reader::is_hidden(it.file_name())) {
                    match found {
                        Ok(found) if found.file_type().is_file() => paths.push(found.into_path()),
                        Ok(_) => {}
                        // What is in a folder that cannot be listed would count as gone.
                        Err(error) if self.prune => {
                            bail!("--prune needs the whole folder: {}", one_line(&error.to_string()))
                        }
                        Err(error) => warn(&[one_line(&error.to_string())]),
                    }
                    reader::check_count(entries.len() + paths.len())?;
                }
            } else {
                paths.push(named.clone());
            }
            for path in paths {
                let full_path = fs::canonicalize(&path).or_else(|_| std::path::absolute(&path))?;
                if seen.insert(full_path.clone()) {
                    let inside = folder.as_ref().zip(path.strip_prefix(named).ok());
                    let path_in_folder =
                        inside.map(|(folder, rest)| reader::with_slashes(&folder.join(rest)));
                    entries.push(ImportPath { path, full_path, path_in_folder });
                }
            }
        }
        Ok(entries)
    }

    /// A folder's own name or, beside a namesake, that with the name of the one above it.
    fn folder_name(&self, folder: &Path) -> Result<PathBuf> {
        let path = fs::canonicalize(folder)?;
        let mut others = self.paths.iter().filter_map(|other| fs::canonicalize(other).ok());
        let has_namesake = others.any(|other| other != path && other.file_name() == path.file_name());
        let name =
            |path: &Path| path.file_name().map_or("root".into(), |it| it.to_string_lossy().into_owned());
        Ok(match path.parent() {
            Some(parent) if has_namesake => format!("{} {}", name(parent), name(&path)).into(),
            _ => name(&path).into(),
        })
    }
}
