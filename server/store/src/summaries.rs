//! What the list of levels shows, with no level opened.

use setdress_protocol::api::{LatestEdit, LevelSummary};

use crate::{
    LevelRecord, Result, Revision, Store,
    database::Row,
    levels,
    records::{self, RecordSpace},
};

/// The space and key of a copy of what a level's newest revision says of itself. That revision can be as large as the
/// level, so it is read once.
const LATEST: &str = "latest";

impl Store {
    /// In order of name.
    pub fn summaries(&self, is_wanted: impl Fn(&LevelRecord) -> bool) -> Result<Vec<LevelSummary>> {
        let mut heads = self.heads()?;
        heads.retain(|head| is_wanted(&head.level));
        let (mut summaries, mut renewed) = (Vec::new(), Vec::new());
        for Head { level, revision, mut latest, is_orphan } in heads {
            if latest.as_ref().is_none_or(|latest| latest.revision != revision) {
                // A level whose journal is damaged is still listed.
                latest = self.latest_edit(&level, revision).ok();
                renewed.extend(latest.clone().map(|latest| (level.key, latest)));
            }
            summaries.push(LevelSummary { info: level.info(revision), latest, is_orphan });
        }
        if !renewed.is_empty() {
            let kept = self.database.write(|it| {
                let mut renewed = renewed.iter();
                renewed.try_for_each(|(level, latest)| {
                    records::put(it, RecordSpace { level: *level, space: LATEST }, LATEST, latest)
                })
            });
            // With a full disk the levels must still be listed.
            kept.unwrap_or_else(|error| tracing::warn!(%error, "the latest edits could not be noted"));
        }
        Ok(summaries)
    }

    /// Each level with its newest revision, in order of name.
    pub fn levels_at_head(&self) -> Result<Vec<(LevelRecord, u64)>> {
        Ok(self.heads()?.into_iter().map(|head| (head.level, head.revision)).collect())
    }

    fn heads(&self) -> Result<Vec<Head>> {
        let query = format!(
            "SELECT {},
                 (SELECT coalesce(max(revision), 0) FROM journal WHERE journal.level = levels.key),
                 (SELECT value FROM records WHERE records.level = levels.key AND space = ?1 AND records.key = ?1),
                 (SELECT count(*) FROM levels AS parent WHERE parent.id = levels.fork_level AND parent.state = 'deleted')
             FROM levels WHERE state <> 'deleted' ORDER BY name",
            levels::COLUMNS
        );
        let read = |row: Row| {
            let latest = row.get::<Option<String>>(levels::COLUMN_COUNT + 1)?;
            Ok(Head {
                level: levels::record(row)?,
                revision: row.count(levels::COLUMN_COUNT)?,
                latest: latest.and_then(|text| serde_json::from_str(&text).ok()),
                is_orphan: row.count(levels::COLUMN_COUNT + 2)? > 0,
            })
        };
        self.database.read(|it| it.all(&query, &[&LATEST], read))
    }

    fn latest_edit(&self, level: &LevelRecord, revision: u64) -> Result<LatestEdit> {
        let Revision { author, time, label, .. } =
            self.revisions(level, revision, revision, 0)?[0].heading(revision)?;
        Ok(LatestEdit { revision, author, time, label })
    }
}

struct Head {
    level: LevelRecord,
    revision: u64,
    latest: Option<LatestEdit>,
    is_orphan: bool,
}
