//! Why an edit is refused, in parts that a client can put into its own words.

use setdress_model::{Edit, EditError, Field};
use setdress_protocol::api::{Code, Problem, Refusal};

const LISTED_USERS: usize = 1000;
/// The members of a command that a cause may begin with.
const MEMBERS: [&str; 8] = ["id", "ids", "part", "kind", "expect", "parent", "before", "fields"];

pub(super) fn refuse(edit: &Edit, error: EditError) -> Problem {
    let problem = Code::Invalid.because(&error);
    let refusal = match error {
        EditError::Label => return problem,
        EditError::InUse { index, why, object, mut users } => {
            let user_count = users.len();
            users.truncate(LISTED_USERS);
            Refusal { command: index, field: None, why, in_use: Some(object), users, user_count }
        }
        EditError::Command { index, why } => {
            let is_set = |field: &Field| {
                edit.commands[index].set.keys().any(|key| key == field || key.contains(field))
            };
            let (field, why) = match why.split_once(": ") {
                Some((head, rest)) if MEMBERS.contains(&head) => (None, rest),
                Some((head, rest)) if is_set(&Field::named(head)) => (Some(Field::named(head)), rest),
                _ => (None, why.as_str()),
            };
            Refusal { command: index, field, why: why.to_owned(), ..Refusal::default() }
        }
    };
    Problem { refusal: Some(Box::new(refusal)), ..problem }
}
