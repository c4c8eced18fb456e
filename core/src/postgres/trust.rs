//! TLS that trusts one file of certificates, and no others.

use std::sync::Arc;

use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};

use crate::{Error, Result};

/// `identity` is the paths of a client's certificate and key.
pub(super) fn only(
    root: &str,
    checks_name: bool,
    identity: (Option<String>, Option<String>),
) -> Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates(root)? {
        roots.add(certificate).map_err(|cause| unreadable(root, cause))?;
    }
    #[allow(deprecated, reason = "ring is the provider that the driver is built with")]
    let provider = Arc::new(crypto::ring::default_provider());
    let algorithms = provider.signature_verification_algorithms;
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(Error::bug)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier { roots, algorithms, checks_name }));
    match identity {
        (None, None) => Ok(config.with_no_client_auth()),
        (Some(certificate), Some(path)) => {
            let key = PrivateKeyDer::from_pem_file(&path).map_err(|it| unreadable(&path, it))?;
            let config = config.with_client_auth_cert(certificates(&certificate)?, key);
            config.map_err(|cause| unreadable(&path, cause))
        }
        _ => Err(Error::config("the URL needs both `sslcert` and `sslkey`, or neither")),
    }
}

fn certificates(path: &str) -> Result<Vec<CertificateDer<'static>>> {
    let all = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    match all.map_err(|cause| unreadable(path, cause))? {
        none if none.is_empty() => Err(unreadable(path, "it has no certificate in PEM")),
        all => Ok(all),
    }
}

fn unreadable(path: &str, cause: impl std::fmt::Display) -> Error {
    Error::config(format!("`{path}` can't be used for TLS: {cause}"))
        .hint("check the paths of the certificates in the URL")
}

/// That of rustls, but for `verify-ca`, under which the certificate may name any host.
#[derive(Debug)]
struct Verifier {
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
    checks_name: bool,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let (certificate, all) = (ParsedCertificate::try_from(certificate)?, self.algorithms.all);
        verify_server_cert_signed_by_trust_anchor(&certificate, &self.roots, chain, now, all)?;
        if self.checks_name {
            verify_server_name(&certificate, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
