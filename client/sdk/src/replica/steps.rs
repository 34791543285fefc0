//! A copy of the top of the account's undo and redo stacks, for when the server's are out of reach.

use std::collections::VecDeque;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use setdress_model::Delta;

use crate::{
    Error, Result,
    api::{self, Code, Heading, Intent},
};

const KEPT_EDITS: usize = 10_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Step {
    pub heading: Heading,
    /// Packed.
    pub deltas: Bytes,
}

impl Step {
    pub fn deltas(&self) -> Result<Vec<Delta>> {
        api::unpack_deltas(&self.deltas).map_err(Error::protocol)
    }
}

/// Each stack has its newest first.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Steps {
    undo: VecDeque<Step>,
    redo: VecDeque<Step>,
}

/// How many edits, from `start` on, are one gesture.
fn gesture_length(stack: &VecDeque<Step>, start: usize) -> usize {
    let gesture = stack[start].heading.gesture;
    1 + stack
        .range(start + 1..)
        .take_while(|step| gesture.is_some() && step.heading.gesture == gesture)
        .count()
}

impl Steps {
    pub fn absorb(&mut self, step: Step) {
        let (from, onto, target) = match step.heading.intent {
            Intent::Edit => {
                self.redo.clear();
                (&mut self.redo, &mut self.undo, None)
            }
            Intent::Undo(target) => (&mut self.undo, &mut self.redo, Some(target)),
            Intent::Redo(target) => (&mut self.redo, &mut self.undo, Some(target)),
        };
        if let Some(start) = from.iter().position(|step| Some(step.heading.id) == target) {
            from.drain(start..start + gesture_length(from, start));
        }
        onto.push_front(step);
        onto.truncate(KEPT_EDITS);
    }

    /// The newest heading of the top step, and the changes of each of its edits, newest first.
    pub fn top(&self, redo: bool) -> Result<(Heading, Vec<Vec<Delta>>)> {
        let (stack, verb) = if redo { (&self.redo, "redo") } else { (&self.undo, "undo") };
        let newest = stack
            .front()
            .ok_or_else(|| Code::Conflict.because(format_args!("there is nothing to {verb}")))?;
        let edits = stack.range(..gesture_length(stack, 0)).map(Step::deltas).collect::<Result<_>>()?;
        Ok((newest.heading.clone(), edits))
    }
}
