//! One job queue for all. It is the queue of whichever server holds its lease, and workers reach it
//! through any. A job is a pure function, so if that server goes, whoever waits simply asks the next.

use std::sync::Arc;

use axum::{Json, body::Bytes, extract::State, http::Method};
use serde::{Deserialize, Serialize};
use setdress_protocol::api::{Code, Problem, Right, Task, from_msgpack, to_msgpack};

use super::{Cluster, Subject, lapsed, peer::Peer, search::Search};
use crate::{App, http::Refusal, jobs::Outcome, tokens::Access};

/// Only servers use it.
pub(super) const PATH: &str = "/api/jobs/queue";

#[derive(Serialize, Deserialize)]
pub(super) struct Wanted {
    level: String,
    revision: u64,
    task: Task,
    follows: bool,
}

impl App {
    /// As [`Jobs::run`](crate::jobs::Jobs::run), on whichever server has the queue.
    pub async fn run_job(&self, level: &str, revision: u64, task: Task, follows: bool) -> Outcome {
        let Some(cluster) = &self.cluster else { return self.jobs.run(level, revision, task, follows).await };
        let wanted = Wanted { level: level.to_owned(), revision, task, follows };
        let mut search = Search::new(self, cluster, Subject::Queue);
        loop {
            let attempt = match search.next().await? {
                None => wanted.here(self, cluster).await,
                Some(peer) => wanted.there(&peer, cluster).await,
            };
            match attempt {
                Ok(outcome) => return outcome,
                Err(problem) => search.failed(problem).await?,
            }
        }
    }
}

/// Each of these fails if the queue was lost, and otherwise gives the job's own outcome.
impl Wanted {
    async fn here(&self, app: &App, cluster: &Cluster) -> Result<Outcome, Problem> {
        let (tenure, job) =
            (cluster.tenure()?, app.jobs.run(&self.level, self.revision, self.task.clone(), self.follows));
        app.stopping.run_until_cancelled(tenure.run_until_cancelled(job)).await.flatten().ok_or_else(lapsed)
    }

    async fn there(&self, peer: &Peer, cluster: &Cluster) -> Result<Outcome, Problem> {
        let request = peer.request(Method::POST, PATH).bearer_auth(&cluster.token).json(self);
        let answer = peer.send(request).await.map_err(|failure| failure.problem)?;
        match answer.status.is_success() {
            true => from_msgpack(&answer.body),
            false => Err(Code::Unavailable.because(format_args!("the job queue answered {}", answer.status))),
        }
    }
}

pub(super) async fn serve(
    app: State<Arc<App>>,
    access: Access,
    Json(wanted): Json<Wanted>,
) -> Result<Bytes, Refusal> {
    access.grant.role.require(Right::Work)?;
    access.require_level(&wanted.level)?;
    let cluster = app.cluster.as_ref().ok_or_else(lapsed)?;
    Ok(to_msgpack(&wanted.here(&app, cluster).await?).into())
}
