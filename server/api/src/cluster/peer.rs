//! Another server, and how to ask it something.

use std::{sync::Arc, time::Duration};

use axum::http::{HeaderMap, Method, StatusCode};
use setdress_blob::{Payload, Spool};
use setdress_protocol::api::{Code, Problem, problem};
use setdress_store::{Member, tls::Trust};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::http::body;

/// The header on a request that has been passed on once, and must not be again.
pub(super) const PROXIED: &str = "setdress-passed-on";
/// The status by which a server says that it is not in charge, and has done nothing.
pub(super) const NOT_HERE: StatusCode = StatusCode::MISDIRECTED_REQUEST;
const CONNECTING: Duration = Duration::from_secs(2);
/// Well before the other end closes an idle connection.
const KEPT_IDLE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(super) struct PeerServer {
    origin: Arc<str>,
    client: reqwest::Client,
    pub first_seen: Instant,
    /// It has left, or its lease has expired. It may only be paused, so its connections do not tell.
    pub gone: CancellationToken,
}

pub(super) struct PeerAnswer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Payload,
    /// The connection, if it has become a websocket.
    pub socket: Option<reqwest::Upgraded>,
}

pub(super) struct Failure {
    pub problem: Problem,
    /// Whether the request is sure to have had no effect.
    pub harmless: bool,
}

impl PeerServer {
    pub fn new(member: Member) -> Result<Self, Problem> {
        let origin = format!("https://{}", member.address);
        // A certificate names the load balancer or nothing, and not the address that one server reaches another by.
        let trust = Trust { pinned: vec![member.certificate.into()], ..Trust::default() };
        let tls = trust.configure().with_no_client_auth();
        let client = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .http1_only()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECTING)
            .pool_idle_timeout(KEPT_IDLE)
            .build()
            .map_err(|error| Code::Unavailable.because(error))?;
        Ok(Self { origin: origin.into(), client, first_seen: Instant::now(), gone: CancellationToken::new() })
    }

    pub fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        self.client.request(method, format!("{}{path}", self.origin)).header(PROXIED, "1")
    }

    pub async fn send(&self, request: reqwest::RequestBuilder) -> Result<PeerAnswer, Failure> {
        let failure = |why: &dyn std::fmt::Display, harmless| Failure {
            problem: problem!(Unavailable, "the server in charge, at {}: {why}", self.origin),
            harmless,
        };
        let broken = |error: reqwest::Error| {
            // Its query may hold a token.
            let error = error.without_url();
            let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
            failure(&causes.last().unwrap_or(&error), error.is_connect())
        };
        let exchange = async {
            let mut response = request.send().await.map_err(broken)?;
            let (status, headers) = (response.status(), response.headers().clone());
            if status == StatusCode::SWITCHING_PROTOCOLS {
                let socket = Some(response.upgrade().await.map_err(broken)?);
                return Ok(PeerAnswer { status, headers, body: Payload::default(), socket });
            }
            let (mut spool, unkept) = (Spool::default(), |problem| Failure { problem, harmless: false });
            while let Some(chunk) = response.chunk().await.map_err(broken)? {
                spool = body::append(spool, chunk).await.map_err(unkept)?;
            }
            let body = spool.finish().map_err(body::temporary).map_err(unkept)?;
            Ok(PeerAnswer { status, headers, body, socket: None })
        };
        match self.gone.run_until_cancelled(exchange).await {
            Some(Ok(answer)) if answer.status == NOT_HERE => Err(failure(&"it is not ready", true)),
            Some(ended) => ended,
            None => Err(failure(&"it has stopped answering", false)),
        }
    }
}
