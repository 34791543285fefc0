//! One job queue for all. It is the queue of whichever server holds its lease, and workers reach it
//! through any. A job is a pure function, so if that server goes, whoever waits simply asks the next.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Request, State},
    http::{Method, StatusCode},
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize};
use setdress_protocol::api::{DETAILS, MAX_READER_MESSAGE_BYTES, Problem, REVISION, Right, Task, problem};

use super::{Cluster, Lease, lapsed, lookup::OwnerLookup, peer::PeerServer};
use crate::{
    App,
    http::{ErrorResponse, body},
    jobs::{JobOutput, Outcome},
    tokens::Access,
};

/// Only servers use it.
pub(super) const PATH: &str = "/api/jobs/queue";
/// The status of a job's own failure, as against the queue's.
const JOB_FAILED: StatusCode = StatusCode::FAILED_DEPENDENCY;

#[derive(Serialize, Deserialize)]
pub(super) struct QueueRequest {
    level: String,
    revision: u64,
    task: Task,
    follows: bool,
}

impl App {
    /// As [`Jobs::run`](crate::jobs::Jobs::run), on whichever server has the queue.
    pub async fn run_job(&self, level: &str, revision: u64, task: Task, follows: bool) -> Outcome {
        let Some(cluster) = &self.cluster else { return self.jobs.run(level, revision, task, follows).await };
        let wanted = QueueRequest { level: level.to_owned(), revision, task, follows };
        let mut lookup = OwnerLookup::new(self, cluster, Lease::Queue);
        loop {
            let attempt = match lookup.next().await? {
                None => wanted.run_locally(self, cluster).await,
                Some(peer) => wanted.run_on(&peer, cluster).await,
            };
            match attempt {
                Ok(outcome) => return outcome,
                Err(problem) => lookup.failed(problem).await?,
            }
        }
    }
}

/// Each of these fails if the queue was lost, and otherwise gives the job's own outcome.
impl QueueRequest {
    async fn run_locally(&self, app: &App, cluster: &Cluster) -> Result<Outcome, Problem> {
        let guard = cluster.lease_guard()?;
        let job = app.jobs.run(&self.level, self.revision, self.task.clone(), self.follows);
        app.stopping.run_until_cancelled(guard.run_until_cancelled(job)).await.flatten().ok_or_else(lapsed)
    }

    async fn run_on(&self, peer: &PeerServer, cluster: &Cluster) -> Result<Outcome, Problem> {
        let request = peer.request(Method::POST, PATH).bearer_auth(&cluster.token).json(self);
        let answer = peer.send(request).await.map_err(|failure| failure.problem)?;
        let header = |name| answer.headers.get(name).and_then(|value| value.to_str().ok());
        match header(REVISION).and_then(|text| text.parse().ok()) {
            Some(revision) => {
                let details = header(DETAILS).unwrap_or_default().to_owned();
                Ok(Ok((revision, JobOutput { payload: answer.body, details })))
            }
            None if answer.status == JOB_FAILED => Ok(Err(body::parse(&answer.body)?)),
            None => Err(problem!(Unavailable, "the job queue answered {}", answer.status)),
        }
    }
}

pub(super) async fn serve(
    app: State<Arc<App>>,
    access: Access,
    request: Request,
) -> Result<Response, ErrorResponse> {
    access.grant.role.require(Right::Work)?;
    // An order is escaped once more in here.
    let wanted: QueueRequest = body::parse(&body::receive(request, MAX_READER_MESSAGE_BYTES as u64).await?)?;
    access.require_level(&wanted.level)?;
    if wanted.task.reads_other_levels() && access.grant.levels.is_some() {
        return Err(problem!(Forbidden, "a token that is limited to some levels cannot ask for that").into());
    }
    let cluster = app.cluster.as_ref().ok_or_else(lapsed)?;
    Ok(match wanted.run_locally(&app, cluster).await? {
        Ok((revision, JobOutput { payload, details })) => {
            let headers = [(REVISION, revision.to_string()), (DETAILS, details)];
            (headers, body::respond("application/octet-stream", &payload)).into_response()
        }
        Err(problem) => (JOB_FAILED, Json(problem)).into_response(),
    })
}
