//! Reading revisions from the journal, a few rows at a time.

use setdress_model::{Delta, Id};
use setdress_protocol::api::Problem;
use setdress_store::{Revision, Revisions};

use super::Timeline;

const MAX_READ_AHEAD_BYTES: usize = 1 << 20;

pub(crate) struct Cursor<'a> {
    timeline: &'a Timeline,
    /// In rising order.
    rows: Vec<Revisions>,
    /// The revision that reading is headed for, if it goes through each on the way.
    towards: Option<u64>,
    read_ahead: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(timeline: &'a Timeline, towards: Option<u64>) -> Self {
        Self { timeline, rows: Vec::new(), towards, read_ahead: 4096 }
    }

    fn row(&mut self, number: u64) -> Result<&Revisions, Problem> {
        let find = |rows: &[Revisions]| {
            let at = rows.partition_point(|row| *row.numbers().end() < number);
            rows.get(at).is_some_and(|row| row.numbers().contains(&number)).then_some(at)
        };
        if find(&self.rows).is_none() {
            // The first revision can be as large as the level, so it is read only when it is asked for.
            let towards = self.towards.map_or(number, |towards| towards.max(number.min(2)));
            self.rows =
                self.timeline.store.revisions(&self.timeline.record, number, towards, self.read_ahead)?;
            self.rows.sort_unstable_by_key(|row| *row.numbers().end());
            self.read_ahead = MAX_READ_AHEAD_BYTES.min(2 * self.read_ahead);
        }
        Ok(&self.rows[find(&self.rows).expect("the store gives the row that was asked for")])
    }

    /// A revision without its deltas.
    pub fn heading(&mut self, number: u64) -> Result<Revision, Problem> {
        let first = &self.timeline.first_heading;
        if let Some(heading) = first.get().filter(|_| number == 1) {
            return Ok(heading.clone());
        }
        let heading = Revision { previous_of_object: Vec::new(), ..self.row(number)?.heading(number)? };
        Ok(if number == 1 { first.get_or_init(|| heading).clone() } else { heading })
    }

    pub fn deltas(&mut self, number: u64) -> Result<Vec<Delta>, Problem> {
        Ok(self.row(number)?.deltas(number)?)
    }

    /// The objects that a revision changed, each with the revision that changed it before.
    pub fn objects(&mut self, number: u64) -> Result<Vec<(Id, u64)>, Problem> {
        Ok(self.row(number)?.objects(number)?)
    }
}
