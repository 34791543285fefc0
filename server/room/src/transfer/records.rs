//! The records of imports when two branches are merged. They are bookkeeping, which no person could settle.

use std::io::ErrorKind;

use setdress_blob::{Form, Payload};
use setdress_import::{FOLDER_KEY_END, merge_records};
use setdress_model::{BlobHash, Id, Level, Seen, Write, field};
use setdress_protocol::api::{Problem, problem};

use super::folders::merge_manifests;
use crate::View;

impl View {
    /// Where both sides have changed a record, it makes the write one of a record with the changes of both, and
    /// stores that. So the next import is compared with what the merged level has. Failing that, this level's stays.
    pub(crate) fn settle_records(
        &self,
        base: &Level,
        source: &View,
        writes: &mut Vec<Write>,
    ) -> Result<(), Problem> {
        let (mut blobs, mut forms) = (Vec::new(), Vec::new());
        let records = Vec::from_iter(writes.extract_if(.., |write| field::IMPORTS.contains(&write.field)));
        for mut write in records {
            let [old, own] = [base, &self.level].map(|it| it.own(Id::LEVEL, &write.field)?.as_blob());
            let theirs = write.value.as_ref().and_then(|value| value.as_blob());
            if own.is_some() && own != old && own != theirs {
                let read = |hash| self.record_blob(source, hash);
                let (old, Some(own), Some(theirs)) = (read(old)?, read(own)?, read(theirs)?) else {
                    continue;
                };
                let is_folder = write.field.key().is_some_and(|key| key.ends_with(FOLDER_KEY_END));
                let merge = if is_folder { merge_manifests } else { merge_records };
                let Some(merged) = merge(old.as_deref(), &own, &theirs) else { continue };
                let (hash, blob) = (BlobHash::of(&merged), Payload::from(merged));
                forms.push((hash, Form::of(&blob).map_err(setdress_store::Error::from)?));
                blobs.push(blob);
                write.value = Some(hash.into());
            }
            writes.push(Write { seen: Seen::Current, ..write });
        }
        if !blobs.is_empty() {
            self.timeline.store.put_blobs(&blobs)?;
            self.timeline.store.admit_blobs(&self.record().name, &forms)?;
        }
        Ok(())
    }

    /// A record that either level may name.
    fn record_blob(&self, other: &View, hash: Option<BlobHash>) -> Result<Option<Vec<u8>>, Problem> {
        let Some(hash) = hash else { return Ok(None) };
        for view in [self, other] {
            match self.timeline.store.granted_blob(&view.record().name, hash) {
                Ok(blob) => return Ok(Some(blob)),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => {
                    return Err(problem!(Unavailable, "the record of an import cannot be read: {error}"));
                }
            }
        }
        Ok(None)
    }
}
