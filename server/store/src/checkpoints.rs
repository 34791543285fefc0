//! Checkpoints: files that spare a reader most of the journal. Any of them can be lost without harm.

use std::{fs, path::PathBuf};

use crate::{
    Error, LevelRecord, Position, Result, Store, files,
    seal::{seal, unseal},
};

/// A kind of checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Series {
    /// The plain level, for history. All are kept.
    Level,
    /// The document and the rest of a room. Only the newest is of use.
    Room,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    pub series: Series,
    pub position: Position,
    /// Its size on disk.
    pub bytes: u64,
}

impl Series {
    fn extension(self) -> &'static str {
        match self {
            Self::Level => "level",
            Self::Room => "room",
        }
    }
}

fn folder(level: &LevelRecord) -> PathBuf {
    ["checkpoints", &level.id.to_string()].iter().collect()
}

fn relative_path(level: &LevelRecord, series: Series, position: Position) -> PathBuf {
    folder(level).join(format!("{}-{}.{}", position.revision, position.sequence, series.extension()))
}

impl Store {
    /// Oldest first.
    pub fn checkpoints(&self, level: &LevelRecord, series: Series) -> Result<Vec<Checkpoint>> {
        let folder = self.folder.join(folder(level));
        let entries = files::unless_missing(fs::read_dir(&folder)).map_err(files::at(&folder))?;
        let checkpoint = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let (revision, sequence) =
                name.strip_suffix(series.extension())?.strip_suffix('.')?.split_once('-')?;
            let position = Position { revision: revision.parse().ok()?, sequence: sequence.parse().ok()? };
            Some(Checkpoint { series, position, bytes: entry.metadata().ok()?.len() })
        };
        let mut found: Vec<_> = entries.into_iter().flatten().flatten().filter_map(checkpoint).collect();
        found.sort_by_key(|checkpoint| checkpoint.position);
        Ok(found)
    }

    pub fn put_checkpoint(
        &self,
        level: &LevelRecord,
        series: Series,
        position: Position,
        bytes: &[u8],
    ) -> Result<Checkpoint> {
        let sealed = seal(bytes);
        files::write(&self.folder, &relative_path(level, series, position), &sealed)?;
        if series == Series::Room {
            let older = self.checkpoints(level, series)?.into_iter().filter(|it| it.position < position);
            older.into_iter().try_for_each(|checkpoint| self.remove_checkpoint(level, &checkpoint))?;
        }
        Ok(Checkpoint { series, position, bytes: sealed.len() as u64 })
    }

    pub fn checkpoint(&self, level: &LevelRecord, checkpoint: &Checkpoint) -> Result<Vec<u8>> {
        let path = self.folder.join(relative_path(level, checkpoint.series, checkpoint.position));
        let sealed = fs::read(&path).map_err(files::at(&path))?;
        if sealed.is_empty() {
            return Err(Error::Damaged(format!("{} is empty", path.display())));
        }
        Ok(unseal(&sealed, || path.display().to_string())?.into_owned())
    }

    pub fn remove_checkpoint(&self, level: &LevelRecord, checkpoint: &Checkpoint) -> Result<()> {
        let path = self.folder.join(relative_path(level, checkpoint.series, checkpoint.position));
        files::unless_missing(fs::remove_file(&path)).map(drop).map_err(files::at(&path))
    }
}
