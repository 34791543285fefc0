//! Checkpoints, which spare a reader most of the journal. Any of them can be lost without harm.
//!
//! They are files beside SQLite, and rows in PostgreSQL, where the next owner of a level finds them.

use std::{
    fs,
    path::{Path, PathBuf},
};

use setdress_model::Id;

use crate::{
    Error, LevelRecord, Position, Result, Store,
    database::{Parameters, Row, Sql, signed},
    files,
    journal::position,
    lifecycle,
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

const ROW: &str = "checkpoints WHERE level = ?1 AND series = ?2 AND revision = ?3 AND sequence = ?4";

/// Call it in the write that starts the level's next generation. No earlier one can add a checkpoint after that.
pub(crate) fn remove_all(sql: Sql, root: &Path, level: &LevelRecord) -> Result<()> {
    if let Sql::Postgres(_) = sql {
        return sql.execute("DELETE FROM checkpoints WHERE level = ?1", &[&level.key]).map(drop);
    }
    let folder = root.join(folder(level));
    let removed = files::unless_missing(fs::remove_dir_all(&folder)).map_err(files::at(&folder))?;
    removed.map_or(Ok(()), |()| files::sync_folder(folder.parent().unwrap_or(root)))
}

impl Store {
    fn put_checkpoint_file(&self, level: &LevelRecord, name: &Path, sealed: &[u8]) -> Result<()> {
        let draft = Path::new(files::SCRATCH).join(Id::random().to_string());
        files::write(&self.folder, &draft, sealed)?;
        let (draft, path) = (self.folder.join(draft), self.folder.join(name));
        let named = self.database.write(|it| {
            lifecycle::require_current(it, level)?;
            files::make_private_folder(&self.folder.join(folder(level)))?;
            fs::rename(&draft, &path).map_err(files::at(&path))
        });
        named.inspect_err(|_| drop(fs::remove_file(&draft)))
    }

    /// Oldest first.
    pub fn checkpoints(&self, level: &LevelRecord, series: Series) -> Result<Vec<Checkpoint>> {
        if self.database.postgres().is_some() {
            let query = "SELECT revision, sequence, length(sealed)::bigint FROM checkpoints
                         WHERE level = ?1 AND series = ?2 ORDER BY revision, sequence";
            let read = |row: Row| Ok(Checkpoint { series, position: position(row)?, bytes: row.count(2)? });
            return self.database.read(|it| it.all(query, &[&level.key, &series.extension()], read));
        }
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
        if self.database.postgres().is_some() {
            let insert =
                "INSERT INTO checkpoints SELECT ?1::bigint, ?2::text, ?3::bigint, ?4::bigint, ?5::bytea
                          WHERE EXISTS (SELECT FROM levels WHERE key = ?1 AND generation = ?6 FOR SHARE)
                          ON CONFLICT DO NOTHING";
            let generation = signed(level.generation);
            let (revision, sequence) = (signed(position.revision), signed(position.sequence));
            self.database.read(|it| {
                it.execute(
                    insert,
                    &[&level.key, &series.extension(), &revision, &sequence, &sealed, &generation],
                )
            })?;
        } else {
            self.put_checkpoint_file(level, &relative_path(level, series, position), &sealed)?;
        }
        if series == Series::Room {
            let older = self.checkpoints(level, series)?.into_iter().filter(|it| it.position < position);
            older.into_iter().try_for_each(|checkpoint| self.remove_checkpoint(level, &checkpoint))?;
        }
        Ok(Checkpoint { series, position, bytes: sealed.len() as u64 })
    }

    pub fn checkpoint(&self, level: &LevelRecord, checkpoint: &Checkpoint) -> Result<Vec<u8>> {
        let Checkpoint { series, position, .. } = *checkpoint;
        let name = relative_path(level, series, position);
        let sealed = if self.database.postgres().is_some() {
            let (revision, sequence) = (signed(position.revision), signed(position.sequence));
            let query = format!("SELECT sealed FROM {ROW}");
            let key: &Parameters = &[&level.key, &series.extension(), &revision, &sequence];
            self.database.read(|it| it.one(&query, key, |row| row.get(0)))?.unwrap_or_default()
        } else {
            let path = self.folder.join(&name);
            fs::read(&path).map_err(files::at(&path))?
        };
        if sealed.is_empty() {
            return Err(Error::Damaged(format!("{} is empty", name.display())));
        }
        Ok(unseal(&sealed, || name.display().to_string())?.into_owned())
    }

    pub fn remove_checkpoint(&self, level: &LevelRecord, checkpoint: &Checkpoint) -> Result<()> {
        let Checkpoint { series, position, .. } = *checkpoint;
        if self.database.postgres().is_some() {
            let (revision, sequence) = (signed(position.revision), signed(position.sequence));
            let delete = format!("DELETE FROM {ROW}");
            let key: &Parameters = &[&level.key, &series.extension(), &revision, &sequence];
            return self.database.read(|it| it.execute(&delete, key).map(drop));
        }
        let path = self.folder.join(relative_path(level, series, position));
        files::unless_missing(fs::remove_file(&path)).map(drop).map_err(files::at(&path))
    }
}
