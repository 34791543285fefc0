//! A server and a token.

use std::time::Duration;

use reqwest::{Method, RequestBuilder, Response};
use serde::de::DeserializeOwned;
use setdress_model::Id;
use url::Url;

use crate::{
    Error, Remote, Result,
    api::{self, Grant, Invitation, Job, LevelInfo, Output, Problem, TokenInfo},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Cheap to clone. Making one does not touch the network.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: Url,
    token: String,
}

impl Client {
    /// `url` is `http://`, `https://`, `ws://` or `wss://`, or a bare host and port for `http://`.
    pub fn new(url: &str, token: &str) -> Result<Self> {
        let bad = |why: &dyn std::fmt::Display| {
            Error::Address(format!("the server's address is not a URL such as http://127.0.0.1:7700: {why}"))
        };
        let (scheme, rest) = url.trim().split_once("://").unwrap_or(("http", url.trim()));
        let scheme = match scheme.to_ascii_lowercase().as_str() {
            "http" | "ws" => "http",
            "https" | "wss" => "https",
            other => return Err(bad(&format_args!("it starts with {other}://"))),
        };
        let mut url = Url::parse(&format!("{scheme}://{rest}")).map_err(|error| bad(&error))?;
        url.set_query(None);
        url.set_fragment(None);
        let token = token.trim().to_owned();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            let cause = "the token is empty, or has a space or a stray character in it";
            return Err(api::Code::Unauthorized.because(cause).into());
        }
        // A program may have chosen its own provider already.
        #[expect(deprecated, reason = "the other provider needs a C++ toolchain and minutes more to build")]
        let provider = rustls::crypto::ring::default_provider();
        drop(provider.install_default());
        // A proxy would see the token of a request in the clear, and websockets use none either.
        let mut builder = reqwest::Client::builder().connect_timeout(CONNECT_TIMEOUT).no_proxy();
        if scheme == "http" {
            builder = builder.tls_certs_only([]);
        }
        let http =
            builder.redirect(reqwest::redirect::Policy::none()).build().map_err(|error| bad(&error))?;
        Ok(Self { http, url, token })
    }

    pub fn url(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    /// The level of this name, which need not exist yet.
    pub fn level(&self, name: &str) -> Remote {
        Remote::new(self.clone(), name)
    }

    /// Each segment is escaped, so a name stays one name.
    pub(crate) fn endpoint<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Url {
        let mut url = self.url.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(segments);
        url
    }

    pub(crate) fn request<'a>(
        &self,
        method: Method,
        path: impl IntoIterator<Item = &'a str>,
    ) -> RequestBuilder {
        self.http.request(method, self.endpoint(["api"].into_iter().chain(path))).bearer_auth(&self.token)
    }

    pub(crate) fn unreachable(&self, error: &(dyn std::error::Error + 'static)) -> Error {
        let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
        Error::Unreachable { url: self.url().to_owned(), cause: root.to_string() }
    }

    pub(crate) async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let request = request.build().map_err(|error| self.unreachable(&error))?;
        // A kept connection may have died with a server that is back by now. An edit has an id, and so
        // is as safe to send twice as a read.
        let repeatable = request.method() == Method::GET
            || ["/edits", "/writes"].iter().any(|it| request.url().path().ends_with(it));
        let retry = repeatable.then(|| request.try_clone()).flatten();
        let response = match (self.http.execute(request).await, retry) {
            (Err(error), Some(retry)) if !error.is_connect() => self.http.execute(retry).await,
            (first, _) => first,
        };
        let response = response.map_err(|error| self.unreachable(&error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        Err(match serde_json::from_slice::<Problem>(&self.bytes(response).await?) {
            Ok(problem) => problem.into(),
            Err(_) if status.is_server_error() => {
                Error::Unreachable { url: self.url().to_owned(), cause: status.to_string() }
            }
            Err(_) if status == reqwest::StatusCode::PAYLOAD_TOO_LARGE => {
                let cause =
                    format!("a proxy in front of {} refused the request as too large (413)", self.url());
                api::Code::TooLarge.because(cause).into()
            }
            Err(_) => Error::protocol(format_args!("{status}; is {} a Setdress server?", self.url())),
        })
    }

    pub(crate) async fn bytes(&self, response: Response) -> Result<bytes::Bytes> {
        response.bytes().await.map_err(|error| self.unreachable(&error))
    }

    pub(crate) async fn json<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        serde_json::from_slice(&self.bytes(self.send(request).await?).await?).map_err(Error::protocol)
    }

    /// What this token allows.
    pub async fn me(&self) -> Result<Grant> {
        self.json(self.request(Method::GET, ["me"])).await
    }

    /// Archived ones too.
    pub async fn all_levels(&self) -> Result<Vec<LevelInfo>> {
        self.json(self.request(Method::GET, ["levels"]).query(&[("archived", true)])).await
    }

    /// A page of levels, with their branches and latest edits.
    pub async fn overview(&self, query: &api::OverviewQuery) -> Result<api::Overview> {
        self.json(self.request(Method::GET, ["overview"]).query(query)).await
    }

    /// Those that are not archived.
    pub async fn levels(&self) -> Result<Vec<LevelInfo>> {
        self.json(self.request(Method::GET, ["levels"])).await
    }

    pub async fn invite(&self, grant: &Grant) -> Result<Invitation> {
        self.json(self.request(Method::POST, ["tokens"]).json(grant)).await
    }

    pub async fn tokens(&self) -> Result<Vec<TokenInfo>> {
        self.json(self.request(Method::GET, ["tokens"])).await
    }

    /// Some of the tokens, oldest first.
    pub async fn tokens_page(&self, query: &api::TokensQuery) -> Result<Vec<TokenInfo>> {
        self.json(self.request(Method::GET, ["tokens"]).query(query)).await
    }

    pub async fn set_role(&self, token: u64, role: api::Role) -> Result<TokenInfo> {
        let request = self.request(Method::PUT, ["tokens", &token.to_string(), "role"]);
        self.json(request.json(&api::RoleChange { role })).await
    }

    /// A page of who changed tokens and levels.
    pub async fn audit(&self, query: &api::AuditQuery) -> Result<api::AuditPage> {
        self.json(self.request(Method::GET, ["audit"]).query(query)).await
    }

    /// It changes with each purge. Drop any cache of levels' data when it does.
    pub async fn latest_purge(&self) -> Result<Option<Id>> {
        self.json(self.request(Method::GET, ["purges", "latest"])).await
    }

    pub async fn revoke(&self, token: u64) -> Result<()> {
        self.json(self.request(Method::DELETE, ["tokens", &token.to_string()])).await
    }

    /// For workers: waits some seconds for a job.
    pub async fn take_job(&self) -> Result<Option<Job>> {
        let timeout = Duration::from_secs(2 * api::JOB_LEASE_SECONDS);
        self.json(self.request(Method::POST, ["jobs"]).timeout(timeout)).await
    }

    /// For workers: call this well within every [`api::JOB_LEASE_SECONDS`] while on a job.
    pub async fn renew_job(&self, job: Id) -> Result<()> {
        self.json(self.request(Method::POST, ["jobs", &job.to_string(), "renew"])).await
    }

    /// For workers: the result of a cooking step that one of them has offered.
    pub async fn cooked(&self, key: Id) -> Result<bytes::Bytes> {
        self.bytes(self.send(self.request(Method::GET, ["cooked", &key.to_string()])).await?).await
    }

    pub async fn offer_cooked(&self, key: Id, bytes: Vec<u8>) -> Result<()> {
        self.json(self.request(Method::PUT, ["cooked", &key.to_string()]).body(bytes)).await
    }

    pub async fn clear_cooked(&self) -> Result<()> {
        self.json(self.request(Method::DELETE, ["cooked"])).await
    }

    pub async fn finish_job(&self, job: Id, result: Result<Output, Problem>) -> Result<()> {
        let post = |end| self.request(Method::POST, ["jobs", &job.to_string(), end]);
        self.json(match result {
            Ok(output) => post("result").header(api::DETAILS, output.details).body(output.bytes),
            Err(problem) => post("failure").json(&problem),
        })
        .await
    }
}
