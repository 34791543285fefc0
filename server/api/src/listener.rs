//! Accepting connections, in the clear or over TLS, with a bound on their number and on every wait.

mod socket;
mod tls;

use std::{io, net::SocketAddr, path::Path, pin::pin, sync::Arc};

use axum::Router;
use hyper::{server::conn::http1, service::Service};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpSocket, TcpStream},
    time::timeout,
};

pub(crate) use socket::SocketState;

use crate::{App, Error};
use socket::{MonitoredStream, SocketLimiter};
use tls::Tls;

/// Room for a whole studio to reconnect at once.
const BACKLOG: u32 = 4096;
const MAX_HEADER_BYTES: usize = 64 << 10;
/// The first byte of a TLS connection, which no HTTP request starts with.
const TLS_HANDSHAKE: u8 = 0x16;

pub(crate) struct Listener {
    tcp: TcpListener,
    tls: Option<Tls>,
    pub address: SocketAddr,
}

impl Listener {
    pub async fn bind(address: &str, tls: Option<(&Path, &Path)>) -> Result<Self, Error> {
        let tls = tls.map(|(certificate, key)| Tls::read(certificate, key)).transpose()?;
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

    /// The certificate that the other servers of a cluster will see. Without one, it makes one up for them.
    pub fn certificate(&mut self) -> Result<Vec<u8>, Error> {
        let tls = match &self.tls {
            Some(tls) => tls,
            None => self.tls.insert(Tls::made_up().map_err(|why| Error::Tls(why.to_string()))?),
        };
        Ok(tls.certificate.clone())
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
                let tls = self.tls.clone();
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
    async fn start(self, stream: TcpStream, mut tls: Option<Tls>) -> io::Result<()> {
        if tls.as_ref().is_some_and(|tls| tls.is_optional) {
            let mut first = [0];
            timeout(self.socket.timeout(), stream.peek(&mut first)).await??;
            tls = tls.filter(|_| first == [TLS_HANDSHAKE]);
        }
        let stream = MonitoredStream::new(stream, self.socket.clone());
        let Some(tls) = tls else { return self.answer(stream).await };
        let stream = timeout(self.socket.timeout(), tls.acceptor.accept(stream)).await??;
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
