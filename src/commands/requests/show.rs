//! What a request would do, as text.

use std::{collections::BTreeMap, num::NonZeroUsize};

use anyhow::Result;
use setdress_sdk::api::{
    AuthorWork, ChangeCounts, ChangeGroup, ClashKind, Code, Conflict, RequestState, Review, ReviewQuery,
    ReviewRequest,
};

use super::{
    choices::{ChoiceArgs, MOST_CHANGES, STRUCTURAL},
    row,
};
use crate::{
    commands::{
        Context,
        history::{change_lines, named_value},
    },
    output::{counted, local_time, message},
};

/// More changes than this are listed one by one only when asked for.
const LISTED_CHANGES: usize = 50;

#[derive(clap::Args)]
pub struct Show {
    level: String,
    /// The request's number
    request: u64,
    /// List the changes in the area of this number
    #[arg(long, value_name = "NUMBER")]
    area: Option<NonZeroUsize>,
    /// List this account's changes
    #[arg(long, value_name = "NAME")]
    author: Option<String>,
    /// List the changes to objects with this in their name
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// List every change, and not at most 50
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    choices: ChoiceArgs,
}

impl Show {
    pub async fn run(self, context: &Context) -> Result<()> {
        let remote = context.connection.level(&self.level)?;
        let is_filtered = self.area.is_some() || self.author.is_some() || self.search.is_some();
        let query = ReviewQuery {
            choices: self.choices.resolve(&remote, self.request).await?,
            area: self.area.map(|number| number.get() - 1),
            author: self.author,
            search: self.search,
            limit: Some(if self.all || context.output.json { MOST_CHANGES } else { LISTED_CHANGES }),
            ..ReviewQuery::default()
        };
        let review = match remote.review(self.request, &query).await {
            Ok(review) => review,
            // The discussion outlives its branch.
            Err(error) if error.code() == Some(Code::NotFound) && !is_filtered => {
                let request = remote.review_request(self.request).await?;
                message(format_args!("Its changes cannot be shown: {error}"));
                return context
                    .output
                    .print(&request, |it| [vec![row(it).join("  ")], step_lines(it)].concat());
            }
            Err(error) => return Err(error.into()),
        };
        context.output.print(&review, |review| {
            let mut sections = vec![heading_lines(review), update_lines(review), clash_lines(review)];
            if !is_filtered {
                sections.extend([area_lines(review), author_lines(review)]);
            }
            sections.extend([listed_lines(review, is_filtered), outcome_lines(review)]);
            sections.retain(|lines| !lines.is_empty());
            sections.join(&String::new())
        })
    }
}

fn counts(ChangeCounts { added, changed, deleted }: ChangeCounts) -> String {
    format!("{added} added, {changed} changed, {deleted} deleted")
}

fn step_lines(request: &ReviewRequest) -> Vec<String> {
    let mut lines = Vec::new();
    for step in &request.steps {
        lines.push(format!("  {}, {}, {}", step.author, step.action.done(), local_time(step.time)));
        lines.extend(step.text.lines().map(|line| format!("    {line}")));
        if !step.undecided.is_empty() {
            lines
                .push(format!("    Changed again, and so to be decided anew: {}", step.undecided.join(", ")));
        }
    }
    lines
}

fn heading_lines(review: &Review) -> Vec<String> {
    let Review { request, before, after, .. } = review;
    let [from, to] = [before, after].map(|state| format!("{} at {}", state.name, state.origin.revision));
    let mut lines = vec![row(request).join("  "), format!("From {from} to {to}: {}.", counts(review.counts))];
    if review.newer > 0 {
        lines.push(format!("It leaves out {}.", counted(review.newer as usize, "later edit")));
    }
    [lines, step_lines(request)].concat()
}

fn group_line(group: &ChangeGroup) -> String {
    let who = if group.authors.is_empty() { "Someone".to_owned() } else { group.authors.join(" and ") };
    format!("{who} {}{}", group.text, fate(group))
}

fn fate(group: &ChangeGroup) -> String {
    match group.left_out {
        0 => String::new(),
        count if count == group.counts.total() => " [left out]".to_owned(),
        count => format!(" [{count} more left out]"),
    }
}

fn update_lines(review: &Review) -> Vec<String> {
    let Some(update) = &review.update else { return Vec::new() };
    let groups = update.groups.iter().map(|group| format!("  {}", group_line(group)));
    [format!("Since revision {} was reviewed:", update.since)].into_iter().chain(groups).collect()
}

fn area_lines(review: &Review) -> Vec<String> {
    let mut lines = Vec::new();
    for (area, number) in review.areas.iter().zip(1..) {
        if area.stands_out {
            let fate = String::from_iter(area.groups.iter().map(fate));
            lines.push(format!("Area {number} stands out: {}{fate}", area.name));
        } else {
            lines.push(format!("Area {number}, {}:", area.name));
            lines.extend(area.groups.iter().map(|group| format!("  {}", group_line(group))));
        }
    }
    lines
}

fn author_lines(review: &Review) -> Vec<String> {
    let line = |(author, work): (_, &AuthorWork)| match &work.summary[..] {
        [] => format!("By {author}: all is left out"),
        summary => format!("By {author}: {}", summary.join("; ")),
    };
    review.authors.iter().map(line).collect()
}

fn listed_lines(review: &Review, is_filtered: bool) -> Vec<String> {
    let more = review.total - review.changes.len();
    if more > 0 && !is_filtered {
        return vec![format!(
            "For its {} changes one by one, see --area, --author, --search and --all.",
            review.total
        )];
    }
    let mut lines = Vec::new();
    for change in &review.changes {
        let mut own = change_lines(std::slice::from_ref(change), &review.names);
        if review.left_out.contains_key(&change.object) || review.also_left_out.contains_key(&change.object) {
            own[0] += " [left out]";
        }
        lines.extend(own);
    }
    lines.extend((review.total == 0).then(|| "No changes.".to_owned()));
    lines.extend((more > 0).then(|| format!("And {more} more: see --all.")));
    lines
}

fn outcome_lines(review: &Review) -> Vec<String> {
    let mut lines = Vec::new();
    for (fate, objects) in [
        ("Left out", &review.left_out),
        ("Left out by those choices", &review.also_left_out),
        ("Partly left out", &review.partly_left_out),
    ] {
        lines.extend(objects.iter().map(|(id, name)| format!("{fate}: {name} ({id})")));
    }
    if review.request.state == RequestState::Outdated {
        lines.push(
            "The level has changed in the same places since the approval. It must be approved again."
                .to_owned(),
        );
    }
    lines.extend(review.obstacle.iter().map(|why| format!("It cannot be approved so: {why}.")));
    lines.push(format!("Outcome: {}", review.outcome));
    lines
}

/// The writes of a group or of a new object are held for one cause, and are taken together.
fn clash_lines(review: &Review) -> Vec<String> {
    let mut structures = BTreeMap::<&str, Vec<&Conflict>>::new();
    for clash in review.clashes.iter().filter(|it| STRUCTURAL.contains(&it.field)) {
        structures.entry(&clash.detail).or_default().push(clash);
    }
    let by = |author: Option<&str>| {
        author.filter(|it| !it.is_empty()).map(|it| format!(" by {it}")).unwrap_or_default()
    };
    let line = |clash: &Conflict| {
        let Conflict { id, object, name, field, detail, .. } = clash;
        let is_taken = review.taken.contains(id);
        let (ours, theirs) =
            (by(clash.clash.as_ref().and_then(|it| it.by.as_deref())), by(Some(&clash.author)));
        if clash.clash.as_ref().is_some_and(|it| it.kind == ClashKind::Revived) {
            let fate =
                if is_taken { "It stays deleted" } else { "It comes back; to keep it deleted, take this" };
            return Some(format!(
                "Clash {id}, {name} ({object}): deleted in the level{ours}, and changed in the branch{theirs}. {fate}."
            ));
        }
        let stands = if is_taken { "The branch's stands" } else { "The level's stands" };
        match structures.get(detail.as_str()) {
            Some(writes) => (writes[0].id == *id).then(|| {
                let deed = if *field == setdress_model::field::DELETED { "deleted" } else { "changed" };
                format!("Clash {id}, {name} ({object}): {deed} in the branch{theirs}, against work in the level{ours}: {detail}. {stands}.")
            }),
            None => {
                let [level, branch] = [&clash.theirs, &clash.value].map(|it| named_value(it.as_ref(), &review.names));
                Some(format!(
                    "Clash {id}, {field} of {name} ({object}): {level} in the level{ours}, {branch} in the branch{theirs}. {stands}."
                ))
            }
        }
    };
    review.clashes.iter().filter_map(line).collect()
}
