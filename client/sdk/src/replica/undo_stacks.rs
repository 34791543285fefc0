//! A copy of the top of the account's undo and redo stacks, for when the server's are out of reach.

use std::collections::VecDeque;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use setdress_model::Delta;

use crate::{
    Result,
    api::{self, Code, Heading, Intent, Problem},
};

const KEPT_EDITS: usize = 10_000;

/// One edit, with the values that it replaced.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct UndoEntry {
    pub heading: Heading,
    /// Packed.
    pub deltas: Bytes,
}

impl UndoEntry {
    pub fn deltas(&self) -> Result<Vec<Delta>, Problem> {
        api::unpack_deltas(&self.deltas).map_err(|error| {
            Code::Invalid
                .because(format_args!("the replica's copy of {:?} is damaged: {error}", self.heading.label))
        })
    }
}

/// Each stack has its newest first.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct UndoStacks {
    undo: VecDeque<UndoEntry>,
    redo: VecDeque<UndoEntry>,
}

/// How many edits, from `start` on, are one gesture.
fn gesture_length(stack: &VecDeque<UndoEntry>, start: usize) -> usize {
    let gesture = stack[start].heading.gesture;
    1 + stack
        .range(start + 1..)
        .take_while(|entry| gesture.is_some() && entry.heading.gesture == gesture)
        .count()
}

impl UndoStacks {
    pub fn push(&mut self, entry: UndoEntry) {
        let (from, onto, target) = match entry.heading.intent {
            Intent::Edit => {
                self.redo.clear();
                (&mut self.redo, &mut self.undo, None)
            }
            Intent::Undo(target) => (&mut self.undo, &mut self.redo, Some(target)),
            Intent::Redo(target) => (&mut self.redo, &mut self.undo, Some(target)),
        };
        if let Some(start) = from.iter().position(|entry| Some(entry.heading.id) == target) {
            from.drain(start..start + gesture_length(from, start));
        }
        onto.push_front(entry);
        onto.truncate(KEPT_EDITS);
    }

    /// The newest heading of the top step, and the changes of each of its edits, newest first.
    pub fn top(&self, redo: bool) -> Result<(Heading, Vec<Vec<Delta>>)> {
        let (stack, verb) = if redo { (&self.redo, "redo") } else { (&self.undo, "undo") };
        let newest = stack
            .front()
            .ok_or_else(|| Code::Conflict.because(format_args!("there is nothing to {verb}")))?;
        let edits =
            stack.range(..gesture_length(stack, 0)).map(UndoEntry::deltas).collect::<Result<_, _>>()?;
        Ok((newest.heading.clone(), edits))
    }
}
