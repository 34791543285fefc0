//! Accepting connections, in the clear or over TLS.

use std::{io, net::SocketAddr, path::Path, sync::Arc, time::Duration};

use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_util::either::Either;

use crate::Error;

const HANDSHAKE: Duration = Duration::from_secs(10);
const MAX_HANDSHAKES: usize = 1024;
/// Room for a whole studio to reconnect at once.
const BACKLOG: u32 = 4096;

pub(crate) struct Listener {
    tcp: TcpListener,
    tls: Option<TlsAcceptor>,
    /// Handshakes run side by side, so that a slow one keeps nobody waiting.
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl Listener {
    pub async fn bind(address: &str, tls: Option<(&Path, &Path)>) -> Result<Self, Error> {
        let tls = tls.map(|(certificate, key)| acceptor(certificate, key)).transpose()?;
        let bind = async {
            let address =
                tokio::net::lookup_host(address).await?.next().ok_or(io::ErrorKind::AddrNotAvailable)?;
            let socket = if address.is_ipv4() {
                tokio::net::TcpSocket::new_v4()
            } else {
                tokio::net::TcpSocket::new_v6()
            }?;
            // On Windows this would let two servers share the port.
            socket.set_reuseaddr(cfg!(unix))?;
            socket.bind(address)?;
            socket.listen(BACKLOG)
        };
        let tcp = bind.await.map_err(|source: io::Error| match source.kind() {
            io::ErrorKind::AddrInUse => Error::AddressInUse(address.to_owned()),
            _ => Error::Listen { address: address.to_owned(), source },
        })?;
        Ok(Self { tcp, tls, handshakes: JoinSet::new() })
    }
}

fn acceptor(certificate: &Path, key: &Path) -> Result<TlsAcceptor, Error> {
    let unusable =
        |path: &Path, why: &dyn std::fmt::Display| Error::Tls(format!("{}: {why}", path.display()));
    let chain = CertificateDer::pem_file_iter(certificate)
        .and_then(Iterator::collect)
        .map_err(|why| unusable(certificate, &why))?;
    let secret = PrivateKeyDer::from_pem_file(key).map_err(|why| unusable(key, &why))?;
    #[expect(deprecated, reason = "the other provider needs a C++ toolchain and minutes more to build")]
    let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, secret))
        .map_err(|why| unusable(certificate, &why))?;
    Ok(Arc::new(config).into())
}

impl axum::serve::Listener for Listener {
    type Io = Either<TcpStream, Box<TlsStream<TcpStream>>>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, address) = axum::serve::Listener::accept(&mut self.tcp), if self.handshakes.len() < MAX_HANDSHAKES => {
                    // Rooms batch by themselves, and Nagle's algorithm would only add delay.
                    drop(stream.set_nodelay(true));
                    let Some(tls) = &self.tls else { return (Either::Left(stream), address) };
                    let handshake = tokio::time::timeout(HANDSHAKE, tls.accept(stream));
                    self.handshakes.spawn(async move { Some((handshake.await.ok()?.ok()?, address)) });
                }
                Some(finished) = self.handshakes.join_next() => {
                    if let Ok(Some((stream, address))) = finished {
                        return (Either::Right(stream.into()), address);
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.tcp.local_addr()
    }
}
