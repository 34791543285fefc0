//! Deciding which certificate to trust, for PostgreSQL and among the servers of a cluster.

use std::sync::Arc;

use rustls::{
    ClientConfig, ConfigBuilder, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        WantsClientCert,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, CryptoProvider},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};

pub fn provider() -> CryptoProvider {
    #[expect(deprecated, reason = "the other provider needs a C++ toolchain and minutes more to build")]
    crypto::ring::default_provider()
}

#[derive(Debug, Default)]
pub struct Trust {
    /// These stand as they are, whoever has signed them and whatever they name.
    pub pinned: Vec<CertificateDer<'static>>,
    /// Any other must be signed by one of these.
    pub authorities: Vec<CertificateDer<'static>>,
    /// Whether it must name the host too.
    pub checks_name: bool,
}

impl Trust {
    pub fn configure(self) -> ConfigBuilder<ClientConfig, WantsClientCert> {
        let (provider, mut roots) = (provider(), RootCertStore::empty());
        roots.add_parsable_certificates(self.authorities.iter().cloned());
        let verifier =
            Verifier { trust: self, roots, algorithms: provider.signature_verification_algorithms };
        ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .expect("the provider has the default versions")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
    }
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    roots: RootCertStore,
    algorithms: crypto::WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if !self.trust.pinned.contains(shown) {
            let parsed = ParsedCertificate::try_from(shown)?;
            // A database's certificate is often its own authority.
            if !self.trust.authorities.contains(shown) {
                verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    &self.roots,
                    chain,
                    now,
                    self.algorithms.all,
                )?;
            }
            if self.trust.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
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
