//! Another server, and how to ask it something.

use std::{path::Path, sync::Arc, time::Duration};

use axum::{
    body::Bytes,
    http::{HeaderMap, Method, StatusCode},
};
use rustls::{
    DigitallySignedStruct, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto,
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
};
use setdress_protocol::api::{Code, Problem, problem};
use setdress_store::Member;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::Error;

/// The header on a request that has been passed on once, and must not be again.
pub(super) const PROXIED: &str = "setdress-passed-on";
/// The status by which a server says that it is not in charge, and has done nothing.
pub(super) const NOT_HERE: StatusCode = StatusCode::MISDIRECTED_REQUEST;
const CONNECTING: Duration = Duration::from_secs(2);
/// Well before the other end closes an idle connection.
const KEPT_IDLE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(super) struct Peer {
    origin: Arc<str>,
    client: reqwest::Client,
    pub first_seen: Instant,
    /// It has left, or its lease has expired. It may only be paused, so its connections do not tell.
    pub gone: CancellationToken,
}

pub(super) struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The connection, if it has become a websocket.
    pub socket: Option<reqwest::Upgraded>,
}

pub(super) struct Failure {
    pub problem: Problem,
    /// Whether the request is sure to have had no effect.
    pub harmless: bool,
}

/// The certificate that a server shows, which is the first of its chain.
pub(super) fn certificate(chain: &Path) -> Result<Vec<u8>, Error> {
    let first = CertificateDer::from_pem_file(chain);
    first.map(|it| it.to_vec()).map_err(|why| Error::Tls(format!("{}: {why}", chain.display())))
}

impl Peer {
    pub fn new(member: Member) -> Result<Self, Problem> {
        let scheme = if member.certificate.is_some() { "https" } else { "http" };
        let origin = format!("{scheme}://{}", member.address);
        #[expect(deprecated, reason = "the other provider needs a C++ toolchain and minutes more to build")]
        let provider = Arc::new(crypto::ring::default_provider());
        let algorithms = provider.signature_verification_algorithms;
        let verifier = PinnedCertificate { certificate: member.certificate, algorithms };
        let tls = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| Code::Unavailable.because(error))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth();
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

    pub async fn send(&self, request: reqwest::RequestBuilder) -> Result<Answer, Failure> {
        let failure = |why: &dyn std::fmt::Display, harmless| Failure {
            problem: problem!(Unavailable, "the server in charge, at {}: {why}", self.origin),
            harmless,
        };
        let exchange = async {
            let response = request.send().await?;
            let (status, headers) = (response.status(), response.headers().clone());
            let (body, socket) = match status {
                StatusCode::SWITCHING_PROTOCOLS => (Bytes::new(), Some(response.upgrade().await?)),
                _ => (response.bytes().await?, None),
            };
            Ok::<_, reqwest::Error>(Answer { status, headers, body, socket })
        };
        match self.gone.run_until_cancelled(exchange).await {
            Some(Ok(answer)) if answer.status == NOT_HERE => Err(failure(&"it is not ready", true)),
            Some(Ok(answer)) => Ok(answer),
            Some(Err(error)) => {
                // Its query may hold a token.
                let error = error.without_url();
                let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
                Err(failure(&causes.last().unwrap_or(&error), error.is_connect()))
            }
            None => Err(failure(&"it has stopped answering", false)),
        }
    }
}

/// Trusts only the certificate that a server has put in the database. A certificate names the load
/// balancer, and not the address that one server reaches another by.
#[derive(Debug)]
struct PinnedCertificate {
    certificate: Option<Vec<u8>>,
    algorithms: crypto::WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for PinnedCertificate {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let is_pinned = self.certificate.as_deref() == Some(shown);
        is_pinned.then(ServerCertVerified::assertion).ok_or(rustls::CertificateError::UnknownIssuer.into())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
