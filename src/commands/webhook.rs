//! Webhooks.

use anyhow::{Result, ensure};
use setdress_sdk::api::{self, Delivery, DeliveryState, NewWebhook, Topic};

use super::Context;
use crate::output::{counted, local_time};

/// Have the server post JSON to a URL for edits, comments, review requests, approvals and failed builds
#[derive(clap::Args)]
pub struct Webhook {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add one, and show the secret that its requests are signed with
    Add {
        url: String,
        /// Only these, of edits, comments, requests, approvals, builds, tags and levels [default: all]
        #[arg(long, value_name = "TOPIC,...", value_delimiter = ',')]
        topics: Vec<Topic>,
        /// Only what happens in this level
        #[arg(long)]
        level: Option<String>,
    },
    /// List them
    List,
    /// Remove one, and all that waits for it
    Remove { number: u64 },
    /// Post a test event to one, and fail unless it is taken
    Test { number: u64 },
    /// Show one's latest deliveries
    Deliveries { number: u64 },
}

fn webhook_row(webhook: &api::Webhook) -> [String; 5] {
    let stopped = |time| format!("; stopped {}, as they are no longer an owner", local_time(time));
    let stopped = webhook.stopped.map(stopped).unwrap_or_default();
    [
        webhook.id.to_string(),
        webhook.url.clone(),
        webhook.topics.iter().map(|topic| topic.name()).collect::<Vec<_>>().join(","),
        webhook.level.clone().unwrap_or_else(|| "all levels".to_owned()),
        format!("added by {}, {}{stopped}", webhook.author, local_time(webhook.created)),
    ]
}

fn delivery_row(delivery: &Delivery) -> [String; 5] {
    let state = match delivery.next_attempt {
        Some(time) => format!("waits until {}", local_time(time)),
        None if delivery.state == DeliveryState::Delivered => "delivered".to_owned(),
        None => "failed".to_owned(),
    };
    let (attempts, outcome) = (counted(delivery.attempts as usize, "attempt"), delivery.outcome.clone());
    [local_time(delivery.time), state, attempts, outcome.unwrap_or_default(), delivery.summary.clone()]
}

impl Webhook {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (client, output) = (context.connection.client()?, &context.output);
        match self.action.unwrap_or(Action::List) {
            Action::Add { url, topics, level } => {
                output.print(&client.add_webhook(&NewWebhook { url, topics, level }).await?, |added| {
                    let id = added.webhook.id;
                    [
                        format!("Added webhook {id}. This is its secret, which is not shown again:"),
                        added.secret.clone(),
                    ]
                })
            }
            Action::List => output.print_table(&client.webhooks().await?, webhook_row, "No webhooks."),
            Action::Remove { number } => output
                .print(&client.remove_webhook(number).await?, |()| [format!("Removed webhook {number}.")]),
            Action::Test { number } => {
                let delivery = client.test_webhook(number).await?;
                let outcome = delivery.outcome.clone().unwrap_or_default();
                ensure!(delivery.state == DeliveryState::Delivered, "the test was not delivered: {outcome}");
                output.print_line(&delivery, format!("Delivered: {outcome}"))
            }
            Action::Deliveries { number } => {
                output.print_table(&client.deliveries(number).await?, delivery_row, "No deliveries.")
            }
        }
    }
}
