//! A reviewer's choices, as options.

use anyhow::{Context as _, Result, bail};
use setdress_model::{Field, Id, field};
use setdress_sdk::{
    Remote,
    api::{Choices, ClashChoice, ReviewQuery},
};

pub const MOST_CHANGES: usize = 100_000;
/// The fields that make, delete or rearrange objects.
pub static STRUCTURAL: [Field; 4] = [field::KIND, field::DELETED, field::PARENT, field::PREFAB];

#[derive(clap::Args)]
pub struct ChoiceArgs {
    /// Also leave out this object's changes, by its name or id. Repeat it for others
    #[arg(long, value_name = "OBJECT")]
    leave_out: Vec<String>,
    /// Also settle the clash of this number the other way, as `show` describes it. Repeat it for others
    #[arg(long, value_name = "CLASH")]
    take: Vec<u64>,
    /// First give up the choices that an earlier review has left with the request
    #[arg(long)]
    keep_all: bool,
}

impl ChoiceArgs {
    /// With no options, there are none, and the request's own count.
    pub async fn resolve(&self, remote: &Remote, request: u64) -> Result<Option<Choices>> {
        if self.leave_out.is_empty() && self.take.is_empty() {
            return Ok(self.keep_all.then(Choices::default));
        }
        let review = remote
            .review(request, &ReviewQuery { limit: Some(MOST_CHANGES), ..ReviewQuery::default() })
            .await?;
        let object = |text: &String| -> Result<Id> {
            let named: Vec<_> = review
                .changes
                .iter()
                .filter(|it| it.name == *text || it.object.to_string() == *text)
                .collect();
            match named[..] {
                [only] => Ok(only.object),
                [] => bail!("request {request} changes nothing that is called {text:?}"),
                _ => bail!(
                    "request {request} changes {} objects that are called {text:?}; give an id",
                    named.len()
                ),
            }
        };
        let clash = |number: &u64| {
            let clash = review.clashes.iter().find(|it| it.id == *number);
            let clash = clash.with_context(|| format!("request {request} has no clash {number}"))?;
            let same_cause = || review.clashes.iter().filter(|it| it.detail == clash.detail);
            let is_structure = same_cause().any(|it| STRUCTURAL.contains(&it.field));
            let together = same_cause().filter(|it| is_structure || it.id == clash.id);
            Ok(Vec::from_iter(together.map(|it| ClashChoice { object: it.object, field: it.field.clone() })))
        };
        let mut choices = if self.keep_all { Choices::default() } else { review.request.choices.clone() };
        for id in self.leave_out.iter().map(object).collect::<Result<Vec<_>>>()? {
            if !choices.leave_out.contains(&id) {
                choices.leave_out.push(id);
            }
        }
        for clash in self.take.iter().map(clash).collect::<Result<Vec<_>>>()?.concat() {
            if !choices.take.contains(&clash) {
                choices.take.push(clash);
            }
        }
        Ok(Some(choices))
    }
}
