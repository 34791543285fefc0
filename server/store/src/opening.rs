//! Opening a store, wherever its database and its blobs are.

use std::{
    fmt,
    fs::{self, File, TryLockError},
    path::Path,
};

use serde::{Deserialize, Serialize};
use setdress_model::Id;

use crate::{
    Error, Result, Store,
    database::{self, Database, Postgres, Sqlite},
    files,
    objects::Objects,
    records::{self, RecordSpace},
};

/// The object that says which database a place for blobs belongs to.
const MARK: &str = "setdress.id";
pub(crate) const PAIRING: RecordSpace = RecordSpace { level: 0, space: "store" };

/// What is kept somewhere else than in the data folder.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Urls {
    /// `postgres://…`
    pub database: Option<String>,
    /// `s3://…` or `file://…`
    pub blobs: Option<String>,
}

/// They may hold passwords.
impl fmt::Debug for Urls {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Urls").finish_non_exhaustive()
    }
}

#[derive(Serialize, Deserialize)]
struct Pairing {
    id: Id,
    /// Whether the mark has been written.
    marked: bool,
}

fn lock(folder: &Path) -> Result<File> {
    let path = folder.join("lock");
    let lock = File::create(&path).map_err(files::at(&path))?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => return Err(Error::InUse(folder.to_owned())),
        Err(TryLockError::Error(error)) => return Err(files::at(&path)(error)),
        Ok(()) => {}
    }
    // Files that a crash left half written.
    let scratch = folder.join(files::SCRATCH);
    files::unless_missing(fs::remove_dir_all(&scratch)).map_err(files::at(&scratch))?;
    Ok(lock)
}

impl Store {
    /// Opens a data folder, or makes one, for this process alone.
    pub fn open(folder: &Path) -> Result<Self> {
        Self::open_with(folder, &Urls::default())
    }

    /// The same, with parts of it elsewhere. Any number of processes may open one PostgreSQL database.
    pub fn open_with(folder: &Path, urls: &Urls) -> Result<Self> {
        files::make_private_folder(folder)?;
        let (database, lock) = match &urls.database {
            Some(url) => (Database::Postgres(Postgres::open(url, true)?.into()), None),
            None => {
                let (lock, sqlite) = (lock(folder)?, Sqlite::open(folder)?);
                sqlite.keep_log(true)?;
                (Database::Sqlite(sqlite), Some(lock))
            }
        };
        database.upgrade()?;
        files::make_private_folder(&folder.join(files::SCRATCH))?;
        Self::assemble(folder, urls, database, lock)
    }

    /// Opens an existing data folder beside the server that may be using it, to read or to add a token.
    pub fn open_beside(folder: &Path) -> Result<Self> {
        Self::open_beside_with(folder, &Urls::default())
    }

    pub fn open_beside_with(folder: &Path, urls: &Urls) -> Result<Self> {
        let database = match &urls.database {
            Some(url) => Database::Postgres(Postgres::open(url, false)?.into()),
            None if fs::metadata(folder.join(database::FILE)).is_ok_and(|file| file.len() > 0) => {
                Database::Sqlite(Sqlite::open_existing(folder)?)
            }
            None => return Err(Error::NoData(folder.to_owned())),
        };
        Self::assemble(folder, urls, database, None)
    }

    pub(crate) fn unpaired(folder: &Path, database: Database, lock: Option<File>) -> Self {
        let (objects, folder) = (Objects::Folder(folder.to_owned()), folder.to_owned());
        Self { folder, database, objects, commits: Default::default(), _lock: lock }
    }

    fn assemble(folder: &Path, urls: &Urls, database: Database, lock: Option<File>) -> Result<Self> {
        let mut store = Self::unpaired(folder, database, lock);
        if let Some(url) = &urls.blobs {
            store.objects = Objects::at(url)?;
        }
        store.pair(*urls != Urls::default()).map(|()| store)
    }

    /// Ties a database to one place for its blobs, for good. With another place, levels would lack blobs
    /// on some servers. With another database, collection would take that one's blobs for abandoned.
    fn pair(&self, apart: bool) -> Result<()> {
        let refuse = |why: &str| Err(Error::Invalid(why.to_owned()));
        let recorded = |sql: database::Sql| records::get::<Pairing>(sql, PAIRING, MARK);
        let known = self.database.read(recorded)?;
        if !apart && !known.as_ref().is_some_and(|pairing| pairing.marked) {
            return Ok(());
        }
        let record = |sql: database::Sql| {
            let pairing = recorded(sql)?.unwrap_or(Pairing { id: Id::random(), marked: false });
            records::put(sql, PAIRING, MARK, &pairing).map(|()| pairing)
        };
        let Pairing { id, marked } = known.map_or_else(|| self.database.write(record), Ok)?;
        let has_blobs = self.database.read(|it| it.exists("SELECT 1 FROM level_blobs LIMIT 1", &[]))?;
        let mark = format!("1 {id}\n").into_bytes();
        match self.objects.get(MARK)? {
            Some(found) if found.to_vec()? == mark => {}
            Some(_) => return refuse("the place given for blobs belongs to another database"),
            None if marked => {
                return refuse("this database keeps its blobs elsewhere; give --blobs as it was first given");
            }
            None if has_blobs => {
                return refuse("this data folder has blobs; move it with `setdress migrate`");
            }
            // Another server may be starting too, but it uploads nothing before the mark is there.
            None if !self.objects.list("blobs")?.is_empty() && self.objects.get(MARK)?.is_none() => {
                return refuse("the place given for blobs holds those of a data folder; choose an empty one");
            }
            None => self.objects.put(MARK, &mark.into())?,
        }
        if !marked {
            self.database.write(|it| records::put(it, PAIRING, MARK, &Pairing { id, marked: true }))?;
        }
        Ok(())
    }
}
