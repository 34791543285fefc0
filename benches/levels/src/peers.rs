//! The same history in other libraries, in the layout that suits them best: one flat map, with a packed
//! record for each object and a key for each moved place. Each gives its total time for the seeks.

use std::{collections::HashMap, time::Duration};

use anyhow::Result;
use setdress_model::Level;
use yrs::{
    Any, Doc, Map, Options, ReadTxn, Transact, Update,
    updates::{
        decoder::Decode,
        encoder::{Encoder, EncoderV1},
    },
};

use crate::{harness::timed, history::Workload};

pub fn yrs(level: &Level, work: &Workload) -> Result<Duration> {
    let doc = Doc::with_options(Options { skip_gc: true, ..Options::default() });
    let (map, mut snapshots) = (doc.get_or_insert_map("level"), HashMap::new());
    for (id, object) in level.all() {
        map.insert(&mut doc.transact_mut(), id.to_string(), Any::Buffer(object.bytes().clone()));
    }
    for (count, (id, to)) in (1..).zip(&work.moves) {
        map.insert(&mut doc.transact_mut(), format!("{id}/translation"), Any::from(to.to_vec()));
        if work.targets.contains(&count) {
            snapshots.insert(count, doc.transact().snapshot());
        }
    }
    let seek = |target: &usize| {
        let (time, past) = timed(|| {
            let (mut encoder, past) = (EncoderV1::new(), Doc::new());
            doc.transact().encode_state_from_snapshot(&snapshots[target], &mut encoder)?;
            past.transact_mut().apply_update(Update::decode_v1(&encoder.to_vec())?)?;
            Ok(past)
        })?;
        let map = past.get_or_insert_map("level");
        work.check(*target, |id| {
            Some(map.get_as::<_, [f64; 3]>(&past.transact(), &format!("{id}/translation")).ok()?[0] as f32)
        })?;
        Ok(time)
    };
    work.targets.iter().map(seek).sum()
}

#[cfg(feature = "loro")]
pub fn loro(level: &Level, work: &Workload) -> Result<Duration> {
    let doc = loro::LoroDoc::new();
    let (map, mut frontiers) = (doc.get_map("level"), HashMap::new());
    level.all().try_for_each(|(id, object)| map.insert(&id.to_string(), object.bytes().to_vec()))?;
    for (count, (id, to)) in (1..).zip(&work.moves) {
        map.insert(&format!("{id}/translation"), to.map(f64::from).to_vec())?;
        doc.commit();
        if work.targets.contains(&count) {
            frontiers.insert(count, doc.state_frontiers());
        }
    }
    // The first checkout builds an index of all history, which is not counted.
    doc.checkout(&frontiers[&work.targets[0]])?;
    doc.checkout_to_latest();
    let seek = |target: &usize| {
        let (time, ()) = timed(|| Ok(doc.checkout(&frontiers[target])?))?;
        let place = |id| {
            map.get(&format!("{id}/translation"))?.get_deep_value().as_list()?[0]
                .as_double()
                .map(|x| *x as f32)
        };
        work.check(*target, place).map(|()| time)
    };
    work.targets.iter().map(seek).sum()
}
