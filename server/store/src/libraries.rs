//! Which levels have linked which, so that a library finds them with no level opened, and which of them follow it.
//!
//! A record is made before the first revision that links a library, and stays. Only the level itself says whether it
//! still does.

use serde::{Deserialize, Serialize};
use setdress_model::{Author, Id};

use crate::{Error, LevelRecord, Result, Store, database::Row, levels};

const SPACE: &str = "libraries";

/// A level takes a library's updates by itself, for as long as this account could.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Follower {
    pub account: Author,
    /// The library's revision that was last looked at. An update that is taken back waits for a later one.
    pub seen: u64,
}

#[derive(Serialize, Deserialize)]
struct StoredLink {
    follower: Option<Follower>,
}

#[derive(Clone)]
pub struct LibraryLink {
    pub level: LevelRecord,
    pub library: Id,
    pub library_name: String,
    /// The library's newest revision.
    pub head: u64,
    pub follower: Option<Follower>,
}

impl Store {
    pub fn note_libraries(&self, level: &LevelRecord, libraries: impl IntoIterator<Item = Id>) -> Result<()> {
        for library in libraries {
            let key = library.to_string();
            // Level JSON from another server names levels that are not here.
            if self.record::<StoredLink>(level, SPACE, &key)?.is_none()
                && self.level_by_id(library)?.is_some()
            {
                self.change_record(level, SPACE, &key, |known| {
                    Ok::<_, Error>(known.unwrap_or(StoredLink { follower: None }))
                })?;
            }
        }
        Ok(())
    }

    pub fn follower(&self, level: &LevelRecord, library: Id) -> Result<Option<Follower>> {
        Ok(self.record::<StoredLink>(level, SPACE, &library.to_string())?.and_then(|stored| stored.follower))
    }

    pub fn change_follower(
        &self,
        level: &LevelRecord,
        library: Id,
        change: impl FnOnce(Option<Follower>) -> Option<Follower>,
    ) -> Result<()> {
        let change =
            |known: Option<StoredLink>| Ok(StoredLink { follower: change(known.and_then(|it| it.follower)) });
        self.change_record(level, SPACE, &library.to_string(), change).map(drop)
    }

    /// Every link that any level has had to a library that is still there.
    pub fn library_links(&self) -> Result<Vec<LibraryLink>> {
        // SQLite keeps the order of a cross join, and so reads no other records.
        let query = format!(
            "SELECT linking.*, records.key, records.value,
                 (SELECT coalesce(max(revision), 0) FROM journal WHERE journal.level = library.key), library.name
             FROM (SELECT {} FROM levels) AS linking CROSS JOIN records CROSS JOIN levels AS library
             WHERE records.level = linking.key AND records.space = ?1
                 AND library.id = records.key AND library.state <> 'deleted'",
            levels::COLUMNS
        );
        let read = |row: Row| {
            Ok(LibraryLink {
                level: levels::record(row)?,
                library: row.id(levels::COLUMN_COUNT)?,
                follower: row.json::<StoredLink>(levels::COLUMN_COUNT + 1, SPACE)?.follower,
                head: row.count(levels::COLUMN_COUNT + 2)?,
                library_name: row.get(levels::COLUMN_COUNT + 3)?,
            })
        };
        self.database.read(|it| it.all(&query, &[&SPACE], read))
    }
}
