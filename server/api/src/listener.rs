//! Accepting connections, in the clear or over TLS, with a bound on their number and on every wait.

mod socket;

use std::{io, net::SocketAddr, path::Path, pin::pin, sync::Arc};

use axum::Router;
use hyper::{server::conn::http1, service::Service};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpSocket},
    time::timeout,
};
use tokio_rustls::TlsAcceptor;

pub(crate) use socket::SocketState;

use crate::{App, Error};
use socket::{MonitoredStream, SocketLimiter};

/// Room for a whole studio to reconnect at once.
const BACKLOG: u32 = 4096;
const MAX_HEADER_BYTES: usize = 64 << 10;

pub(crate) struct Listener {
    tcp: TcpListener,
    tls: Option<TlsAcceptor>,
    pub address: SocketAddr,
}

impl Listener {
    pub async fn bind(address: &str, tls: Option<(&Path, &Path)>) -> Result<Self, Error> {
        let tls = tls.map(|(certificate, key)| acceptor(certificate, key)).transpose()?;
        let bind = async {
            let address =
                tokio::net::lookup_host(address).await?.next().ok_or(io::ErrorKind::AddrNotAvailable)?;
            let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
            // On Windows this would let two servers share the port.
            socket.set_reuseaddr(cfg!(unix))?;
            socket.bind(address)?;
            Ok((socket.local_addr()?, socket.listen(BACKLOG)?))
        };
        let (address, tcp) = bind.await.map_err(|source: io::Error| match source.kind() {
            io::ErrorKind::AddrInUse => Error::AddressInUse(address.to_owned()),
            _ => Error::Listen { address: address.to_owned(), source },
        })?;
        Ok(Self { tcp, tls, address })
    }

    /// Serves in the clear on a free port of loopback too, and gives the URL.
    pub async fn serve_locally(app: Arc<App>) -> Result<String, Error> {
        let listener = Self::bind("127.0.0.1:0", None).await?;
        let url = format!("http://{}", listener.address);
        tokio::spawn(listener.serve(app));
        Ok(url)
    }

    /// Serves until the server stops.
    pub async fn serve(mut self, app: Arc<App>) {
        let limiter = SocketLimiter::new(app.config.max_sockets(), app.config.timeout);
        let router = crate::http::router(app.clone());
        let accepting = async {
            loop {
                // This one waits and tries again when the system is out of files.
                let (stream, _) = axum::serve::Listener::accept(&mut self.tcp).await;
                // Rooms batch by themselves, and Nagle's algorithm would only add delay.
                drop(stream.set_nodelay(true));
                let socket = limiter.take().await;
                let (stream, tls) = (MonitoredStream::new(stream, socket.clone()), self.tls.clone());
                let connection =
                    HttpConnection { app: app.clone(), router: router.clone(), socket: socket.clone() };
                app.connections.spawn(async move {
                    tokio::select! {
                        () = socket.evicted() => {}
                        ended = connection.start(stream, tls) => {
                            ended.unwrap_or_else(|error| tracing::debug!(%error, "a connection broke off"));
                        }
                    }
                });
            }
        };
        app.stopping.run_until_cancelled(accepting).await;
    }
}

/// The requests on one socket.
struct HttpConnection {
    app: Arc<App>,
    router: Router,
    socket: Arc<SocketState>,
}

impl HttpConnection {
    async fn start(self, stream: MonitoredStream, tls: Option<TlsAcceptor>) -> io::Result<()> {
        let Some(tls) = tls else { return self.answer(stream).await };
        let stream = timeout(self.socket.timeout(), tls.accept(stream)).await??;
        self.answer(stream).await
    }

    async fn answer(self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) -> io::Result<()> {
        let router = TowerToHyperService::new(self.router);
        let service = hyper::service::service_fn(|mut request: hyper::Request<_>| {
            request.extensions_mut().insert(self.socket.clone());
            router.call(request)
        });
        let mut http = http1::Builder::new();
        // The wait for a request's headers starts when the last response ends, so it bounds idling too.
        http.timer(TokioTimer::new())
            .header_read_timeout(self.socket.timeout())
            .max_buf_size(MAX_HEADER_BYTES);
        let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service).with_upgrades());
        let ended = match self.app.stopping.run_until_cancelled(&mut connection).await {
            Some(ended) => ended,
            None => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        };
        ended.map_err(io::Error::other)
    }
}

fn acceptor(certificate: &Path, key: &Path) -> Result<TlsAcceptor, Error> {
    let unusable =
        |path: &Path, why: &dyn std::fmt::Display| Error::Tls(format!("{}: {why}", path.display()));
    let chain: Vec<_> = CertificateDer::pem_file_iter(certificate)
        .and_then(Iterator::collect)
        .map_err(|why| unusable(certificate, &why))?;
    if chain.is_empty() {
        return Err(unusable(certificate, &"it holds no certificate in PEM"));
    }
    let secret = PrivateKeyDer::from_pem_file(key).map_err(|why| unusable(key, &why))?;
    #[expect(deprecated, reason = "the other provider needs a C++ toolchain and minutes more to build")]
    let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, secret))
        .map_err(|why| unusable(certificate, &why))?;
    Ok(Arc::new(config).into())
}
