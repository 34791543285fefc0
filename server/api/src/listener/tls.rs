//! The server's side of TLS.

use std::{path::Path, sync::Arc};

use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use setdress_model::shown_path;
use tokio_rustls::TlsAcceptor;

use crate::Error;

#[derive(Clone)]
pub(super) struct Tls {
    pub acceptor: TlsAcceptor,
    /// The first of its chain, in DER.
    pub certificate: Vec<u8>,
    /// Whether it is only for the other servers of a cluster, and clients come in the clear.
    pub is_optional: bool,
}

impl Tls {
    fn new(chain: Vec<CertificateDer<'static>>, key: PrivateKeyDer<'static>) -> Result<Self, rustls::Error> {
        let certificate = chain.first().map(|it| it.to_vec()).unwrap_or_default();
        let config = rustls::ServerConfig::builder_with_provider(setdress_store::tls::provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, key)?;
        Ok(Self { acceptor: Arc::new(config).into(), certificate, is_optional: false })
    }

    pub fn read(certificate: &Path, key: &Path) -> Result<Self, Error> {
        let unusable =
            |path: &Path, why: &dyn std::fmt::Display| Error::Tls(format!("{}: {why}", shown_path(path)));
        let chain: Vec<_> = CertificateDer::pem_file_iter(certificate)
            .and_then(Iterator::collect)
            .map_err(|why| unusable(certificate, &why))?;
        if chain.is_empty() {
            return Err(unusable(certificate, &"it holds no certificate in PEM"));
        }
        let secret = PrivateKeyDer::from_pem_file(key).map_err(|why| unusable(key, &why))?;
        Self::new(chain, secret).map_err(|why| unusable(certificate, &why))
    }

    /// With a key that is made now, and never leaves this process.
    pub fn made_up() -> Result<Self, Box<dyn std::error::Error>> {
        let made = rcgen::generate_simple_self_signed(["setdress".to_owned()])?;
        let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
        Ok(Self { is_optional: true, ..Self::new(vec![made.cert.der().clone()], key)? })
    }
}
