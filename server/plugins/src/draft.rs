//! The private copy of a level that one run of a plugin reads and edits.

use foldhash::HashMap;
use parking_lot::Mutex;
use setdress_model::{Context, Delta, Edit, Id, Kind, Level, rule};
use setdress_protocol::api::{Answer, Code, Problem};
use setdress_room::{Caller, Change, MAX_OBJECTS, RevisionInfo, Room};
use setdress_store::{Action, Store};

/// Leaves room for the plugin's name within the limit of a label.
const MAX_LABEL_BYTES: usize = 900;

pub struct Draft {
    pub revision: u64,
    /// An action's is, and a check's is not.
    pub writable: bool,
    base: Level,
    state: Mutex<DraftState>,
}

struct DraftState {
    level: Level,
    /// The last that an edit gave.
    label: Option<String>,
    created: Vec<Id>,
    /// By edit, so that one that is sent twice lands once.
    answers: HashMap<Id, Answer>,
}

impl Draft {
    pub fn new(revision: u64, base: Level, writable: bool) -> Self {
        let state =
            DraftState { level: base.clone(), label: None, created: Vec::new(), answers: HashMap::default() };
        Self { revision, writable, base, state: state.into() }
    }

    pub fn level(&self) -> Level {
        self.state.lock().level.clone()
    }

    /// Makes an edit, whole or not at all: nobody could settle a conflict in a draft.
    pub fn edit(&self, edit: Edit, store: &Store, name: &str) -> Result<Answer, Problem> {
        let state = &mut *self.state.lock();
        if let Some(answer) = state.answers.get(&edit.id) {
            return Ok(answer.clone());
        }
        let plan = edit.plan(&mut state.level).map_err(|error| Code::Invalid.because(error))?;
        let fault = std::cell::OnceCell::new();
        let check_blob = |field: &_, hash: &_| {
            let found = store.blob_fault(name, field, hash).map_err(|error| fault.set(error));
            found.unwrap_or_default().map_or(Ok(()), Err)
        };
        let ruling =
            rule(&mut state.level, plan.writes, &Context { check_blob: &check_blob, ..Context::open() });
        let held =
            ruling.held.first().map(|it| Code::Conflict.because(format_args!("{}: {}", it.field, it.detail)));
        let crowded = (state.level.len() > MAX_OBJECTS)
            .then(|| Code::TooLarge.because(format_args!("a level may have at most {MAX_OBJECTS} objects")));
        if let Some(problem) = fault.into_inner().map(Problem::from).or(held).or(crowded) {
            state.level.unapply(&ruling.accepted);
            return Err(problem);
        }
        let label =
            (!ruling.accepted.is_empty()).then(|| setdress_model::describe(&state.level, &ruling.accepted));
        state.label = Some(edit.label).filter(|label| !label.is_empty()).or(state.label.take());
        state.created.extend(&plan.created);
        let changed = ruling.accepted.len();
        let answer =
            Answer { revision: self.revision, changed, created: plan.created, label, ..Answer::default() };
        state.answers.insert(edit.id, answer.clone());
        Ok(answer)
    }

    /// All that has been done to it, as one edit.
    pub(crate) fn proposal(&self, id: Id, title: &str, plugin: &str) -> DraftEdit {
        let state = self.state.lock();
        let label = state.label.as_deref().unwrap_or(title);
        let label = format!("{} (plugin {plugin})", &label[..label.floor_char_boundary(MAX_LABEL_BYTES)]);
        let created = state.created.iter().copied().filter(|id| state.level.is_live(*id)).collect();
        DraftEdit { id, label, base: self.base.clone(), deltas: self.base.diff(&state.level), created }
    }
}

pub(crate) struct DraftEdit {
    id: Id,
    label: String,
    base: Level,
    deltas: Vec<Delta>,
    created: Vec<Id>,
}

impl DraftEdit {
    /// Merges it against what the program saw, so whatever a colleague has done since then stands.
    pub fn land(self, room: &mut Room, caller: &Caller) -> Result<Answer, Problem> {
        let Self { id, label, base, mut deltas, created } = self;
        if let Some(answer) = room.earlier_answer(caller, id)? {
            return Ok(answer);
        }
        // A colleague may have been the first to use one of the plugin's component types meanwhile.
        deltas.retain(|delta| {
            delta.after.kind() != Some(Kind::ComponentType)
                || room.level().component_type(delta.after.name()).is_none_or(|id| base.is_live(id))
        });
        let change = Change::between(room.level(), base, &deltas);
        room.submit(
            caller,
            RevisionInfo { id: Some(id), created, ..RevisionInfo::new(Action::Edit, label) },
            change,
        )
    }
}
