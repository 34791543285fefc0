//! The picture, the cost and the checks of the level as a request would leave it.

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::{Result, ensure};
use serde_json::json;
use setdress_sdk::{
    Remote,
    api::{Costs, ResultCost, ResultPictureQuery, ResultQuery},
};

use super::ChoiceArgs;
use crate::{
    commands::{Context, plugin::print_checks, preview::png_path},
    files,
    output::{Progress, table},
};

#[derive(clap::Args)]
pub struct ResultArgs {
    level: String,
    /// The request's number
    request: u64,
    #[command(flatten)]
    choices: ChoiceArgs,
    /// The outcome that `show` printed. It fails if the result is no longer that one
    #[arg(long)]
    outcome: Option<String>,
}

#[derive(clap::Args)]
pub struct Preview {
    #[command(flatten)]
    result: ResultArgs,
    /// The picture to write
    #[arg(short, long, value_name = "FILE.png", value_parser = png_path)]
    output: PathBuf,
    /// Frame the area of this number, and mark only its changes [default: the whole level]
    #[arg(long, value_name = "NUMBER")]
    area: Option<NonZeroUsize>,
    /// Frame the clash of this number instead
    #[arg(long, value_name = "NUMBER", conflicts_with = "area")]
    clash: Option<u64>,
    /// The size of each side [default: 640x360]
    #[arg(long, value_name = "WxH")]
    size: Option<String>,
    /// Mark nothing
    #[arg(long)]
    plain: bool,
}

impl ResultArgs {
    async fn resolve(&self, context: &Context) -> Result<(Remote, ResultQuery)> {
        let remote = context.connection.level(&self.level)?;
        let choices = self.choices.resolve(&remote, self.request).await?;
        Ok((remote, ResultQuery { choices, revision: None, outcome: self.outcome.clone() }))
    }

    pub async fn cost(self, context: &Context) -> Result<()> {
        let (remote, query) = self.resolve(context).await?;
        let cost = Progress::during("Cooking", remote.request_cost(self.request, &query)).await?;
        context.output.print(&cost, |ResultCost { before, after, .. }| {
            let amounts = before.amounts().into_iter().zip(after.amounts());
            let row = |(name, (before, after)): (&str, (i64, i64))| {
                [name.replace('_', " "), before.to_string(), after.to_string()]
            };
            let heading = ["", "before", "after"].map(str::to_owned);
            table([heading].into_iter().chain(Costs::NAMES.into_iter().zip(amounts).map(row)), "")
        })?;
        ensure!(
            cost.over_budget.is_empty(),
            "the level would be over budget: {}",
            cost.over_budget.join("; ")
        );
        Ok(())
    }

    pub async fn check(self, context: &Context) -> Result<()> {
        let (remote, query) = self.resolve(context).await?;
        let report = Progress::during("Checking", remote.request_checks(self.request, &query)).await?;
        print_checks(context, &report, &format!("The result of request {}", self.request))
    }
}

impl Preview {
    pub async fn run(self, context: &Context) -> Result<()> {
        let Self { result, output, area, clash, size, plain } = self;
        let (remote, query) = result.resolve(context).await?;
        let picture = ResultPictureQuery { area: area.map(|number| number.get() - 1), clash, size, plain };
        let png =
            Progress::during("Drawing", remote.request_picture(result.request, &query, &picture)).await?;
        files::write(&output, &png)?;
        let line = format!("Drew {} without request {} and with it.", result.level, result.request);
        context.output.print_line(&json!({ "request": result.request, "bytes": png.len() }), line)
    }
}
