//! Renaming, archiving, protecting and deleting levels.
//!
//! Each such change, and each purge, starts a new **generation** of the level. A room of an earlier one can commit
//! nothing more, on whichever server it runs. So its clients send their edits again, to a room that knows of the change.

use setdress_model::{Author, Id};
use setdress_protocol::api::{AuditAction, AuditEntry, Tag, Time};

use crate::{
    Error, LevelRecord, Result, Store, audit, checkpoints,
    database::{Row, Sql, require_key, signed},
    plugins,
    records::{self, RecordSpace, TAGS},
    tokens,
};

/// A level that has begun a new generation.
pub struct ChangedLevel {
    pub id: Id,
    pub generation: u64,
    /// All that it has had.
    pub names: Vec<String>,
}

pub(crate) fn require_current(sql: Sql, level: &LevelRecord) -> Result<()> {
    let query = "SELECT 1 FROM levels WHERE key = ?1 AND generation = ?2";
    let is_current = sql.exists(query, &[&level.key, &signed(level.generation)])?;
    if is_current { Ok(()) } else { Err(Error::Changed(level.name.clone())) }
}

/// `generation` is the number of the change's entry in the audit log.
pub(crate) fn start_generation(sql: Sql, level: &LevelRecord, generation: u64) -> Result<()> {
    let update = "UPDATE levels SET generation = ?3 WHERE key = ?1 AND generation = ?2";
    if sql.execute(update, &[&level.key, &signed(level.generation), &signed(generation)])? == 0 {
        return Err(Error::Changed(level.name.clone()));
    }
    if let Sql::Postgres(_) = sql {
        // This waits for a commit that is under way.
        sql.execute("DELETE FROM leases WHERE name = ?1", &[&level.name])?;
    }
    Ok(())
}

/// Gives the level, and its blobs, another name.
fn set_name(sql: Sql, level: &LevelRecord, name: &str) -> Result<()> {
    let remember = "INSERT INTO former_names SELECT name, key, generation FROM levels WHERE key = ?1
                    ON CONFLICT (name, level) DO UPDATE SET generation = excluded.generation";
    sql.execute(remember, &[&level.key])?;
    sql.execute("UPDATE levels SET name = ?2 WHERE key = ?1", &[&level.key, &name])?;
    let uploaded_to_both = "DELETE FROM level_blobs WHERE level = ?2 AND hash IN (SELECT hash FROM level_blobs WHERE level = ?1)";
    sql.execute(uploaded_to_both, &[&level.name, &name])?;
    sql.execute("UPDATE level_blobs SET level = ?2 WHERE level = ?1", &[&level.name, &name]).map(drop)
}

/// Takes a level's name out of the tokens and plugins that are limited to it, and puts another in if there is one.
fn replace_in_limits(sql: Sql, old: &str, new: Option<&str>) -> Result<()> {
    let replace = |levels: &mut Vec<String>| {
        if levels.iter().any(|name| name == old) {
            levels.retain(|name| name != old && Some(name.as_str()) != new);
            levels.extend(new.map(str::to_owned));
        }
    };
    tokens::change_limits(sql, replace)?;
    plugins::change_limits(sql, replace)
}

impl Store {
    /// Fails if the level has begun another generation since this record was read.
    pub fn require_current(&self, level: &LevelRecord) -> Result<()> {
        self.database.read(|it| require_current(it, level))
    }

    fn change_level(
        &self,
        level: &LevelRecord,
        entry: AuditEntry,
        change: impl FnOnce(Sql) -> Result<()>,
    ) -> Result<()> {
        self.database.write(|it| {
            start_generation(it, level, audit::add(it, &entry)?)?;
            change(it)
        })
    }

    /// Whether a token or a plugin is limited to a level of this name, which need not exist yet.
    pub fn is_in_limits(&self, name: &str) -> Result<bool> {
        let tokens = self.tokens()?.into_iter().map(|token| token.grant.levels);
        let plugins = self.plugins()?.into_iter().map(|plugin| plugin.levels);
        Ok(tokens.chain(plugins).flatten().flatten().any(|listed| listed == name))
    }

    pub fn rename_level(&self, level: &LevelRecord, name: &str, by: &Author) -> Result<()> {
        require_key(name)?;
        let text = format!("renamed {} to {name}", level.name);
        self.change_level(level, AuditEntry::new(by, AuditAction::Rename, &level.name, text), |it| {
            if it.exists("SELECT 1 FROM levels WHERE name = ?1", &[&name])? {
                return Err(Error::Exists(format!("the level {name}")));
            }
            set_name(it, level, name)?;
            replace_in_limits(it, &level.name, Some(name))
        })
    }

    pub fn set_archived(&self, level: &LevelRecord, archived: bool, by: &Author) -> Result<()> {
        let (action, text, state) = if archived {
            (AuditAction::Archive, format!("archived {}", level.name), "archived")
        } else {
            (AuditAction::Unarchive, format!("restored {} from the archive", level.name), "active")
        };
        self.change_level(level, AuditEntry::new(by, action, &level.name, text), |it| {
            it.execute("UPDATE levels SET state = ?2 WHERE key = ?1", &[&level.key, &state]).map(drop)
        })
    }

    pub fn set_protected(&self, level: &LevelRecord, protected: bool, by: &Author) -> Result<()> {
        let (action, text) = if protected {
            (AuditAction::Protect, format!("protected {}", level.name))
        } else {
            (AuditAction::Unprotect, format!("ended the protection of {}", level.name))
        };
        self.change_level(level, AuditEntry::new(by, action, &level.name, text), |it| {
            let update = "UPDATE levels SET protected = ?2 WHERE key = ?1";
            it.execute(update, &[&level.key, &i64::from(protected)]).map(drop)
        })
    }

    /// Removes all of a level but its row, which keeps its key from being used again. Blobs that no other level has
    /// are [collected](Self::collect) a day later.
    pub fn delete_level(&self, level: &LevelRecord, by: &Author) -> Result<()> {
        let text = format!("deleted {} at revision {}", level.name, self.head(level)?.revision);
        self.change_level(level, AuditEntry::new(by, AuditAction::Delete, &level.name, text), |it| {
            // No level's name has a slash in it.
            let name = format!("/deleted/{}", level.id);
            set_name(it, level, &name)?;
            replace_in_limits(it, &level.name, None)?;
            it.execute("UPDATE levels SET state = 'deleted' WHERE key = ?1", &[&level.key])?;
            let withdraw = "UPDATE level_blobs SET state = 'withdrawn', since = ?2 WHERE level = ?1";
            it.execute(withdraw, &[&name, &signed(Time::now().0)])?;
            for table in ["journal", "records", "inbox"] {
                it.execute(&format!("DELETE FROM {table} WHERE level = ?1"), &[&level.key])?;
            }
            checkpoints::remove_all(it, &self.folder, level)
        })
    }

    /// Gives the tag, if there was one.
    pub fn remove_tag(&self, level: &LevelRecord, name: &str, by: &Author) -> Result<Option<Tag>> {
        let tags = RecordSpace { level: level.key, space: TAGS };
        self.database.write(|it| {
            let Some(tag) = records::get::<Tag>(it, tags, name)? else { return Ok(None) };
            records::remove(it, tags, name)?;
            let text = format!("removed the tag {name} from revision {} of {}", tag.revision, level.name);
            audit::add(it, &AuditEntry::new(by, AuditAction::RemoveTag, &level.name, text)).map(|_| Some(tag))
        })
    }

    /// The levels, deleted ones too, that have changed after this entry of the audit log, and the latest entry.
    pub fn changed_levels(&self, since: u64) -> Result<(Vec<ChangedLevel>, u64)> {
        self.database.read(|it| {
            let latest = audit::latest(it)?;
            let query = "SELECT key, id, generation, name FROM levels WHERE generation > ?1";
            let read = |row: Row| {
                let level =
                    ChangedLevel { id: row.id(1)?, generation: row.count(2)?, names: vec![row.get(3)?] };
                Ok((row.get::<i64>(0)?, level))
            };
            let mut changed = Vec::new();
            for (key, mut level) in it.all(query, &[&signed(since)], read)? {
                let former = "SELECT name FROM former_names WHERE level = ?1";
                level.names.extend(it.all(former, &[&key], |row| row.get::<String>(0))?);
                changed.push(level);
            }
            Ok((changed, latest))
        })
    }

    /// The number of the latest entry of the audit log.
    pub fn latest_change(&self) -> Result<u64> {
        self.database.read(audit::latest)
    }
}
