//! Files in and out of a level, and assets between levels.

mod base;
mod batch;
mod copy;
mod faults;
mod files;
mod folders;
mod heightmap;
mod import;
mod lost;
mod report;
mod upload;

use std::{io, sync::OnceLock};

use setdress_import::{Base, Exported};
use setdress_protocol::api::{Code, Problem};

pub(crate) use base::related_level;
pub use copy::PreparedCopy;
pub use faults::blob_faults;
pub use import::{Import, failure_of_all};
pub(crate) use lost::check_blobs;
pub use report::settle_report;
pub use upload::{Content, Upload, UploadedFile, pack_model, read_level};

use crate::View;

/// The space and key of the record of a level's latest exported revisions, newest first.
const EXPORTS: &str = "exports";
const KEPT_EXPORTS: usize = 8;

pub fn refusal(error: setdress_import::Error) -> Problem {
    match error.problem {
        setdress_import::Problem::TooLarge(_) => Code::TooLarge.because(error),
        setdress_import::Problem::Temporary(_) => Code::Unavailable.because(error),
        _ => Code::Invalid.because(error),
    }
}

impl View {
    /// The state that `at` names as binary glTF, stamped for a later import, with its revision.
    pub fn export(&self, at: Option<&str>) -> Result<(u64, Exported), Problem> {
        let (revision, level) = self.state_at(at)?;
        let stamp = Base::of(self.record().id, revision, &level);
        let name = &self.record().name;
        let has_store_failed = OnceLock::new();
        let blobs = |hash| {
            self.timeline.store.granted_blob(name, hash).inspect_err(|error| {
                if error.kind() != io::ErrorKind::NotFound {
                    _ = has_store_failed.set(());
                }
            })
        };
        let exported =
            (setdress_formats::DEFAULT_WRITER.write)(&level, &blobs, "export".as_ref(), Some(stamp));
        let problem = |error| match has_store_failed.get() {
            Some(()) => Code::Unavailable.because(error),
            None => refusal(error),
        };
        Ok((revision, exported.map_err(problem)?))
    }

    fn exported_revisions(&self) -> Result<Vec<u64>, Problem> {
        Ok(self.timeline.store.record(self.record(), EXPORTS, EXPORTS)?.unwrap_or_default())
    }

    /// Notes an export, so that a file that has lost its stamps can still find its base.
    pub fn remember_export(&self, revision: u64) -> Result<(), Problem> {
        let add = |earlier: Option<Vec<u64>>| {
            let earlier = earlier.into_iter().flatten().filter(|earlier| *earlier != revision);
            Ok([revision].into_iter().chain(earlier).take(KEPT_EXPORTS).collect())
        };
        self.timeline.store.change_record(self.record(), EXPORTS, EXPORTS, add).map(drop)
    }
}
