//! Whom TLS trusts.

use std::sync::Arc;

use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{
        CertificateDer, PrivateKeyDer, ServerName, UnixTime,
        pem::{self, PemObject},
    },
    server::ParsedCertificate,
};

use crate::{Error, Result};

/// A client's certificate and key. Each is a path, or the text of such a file.
pub(super) type Identity = (Option<String>, Option<String>);

/// Trusts the certificates in `root`, and no others.
pub(super) fn only(root: &str, checks_name: bool, identity: Identity) -> Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    for certificate in read(root, "sslrootcert")? {
        roots.add(certificate).map_err(|cause| unreadable("sslrootcert", cause))?;
    }
    config(Some(roots), checks_name, identity)
}

/// Trusts the operating system's certificates.
pub(super) fn system(identity: Identity) -> Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    config(Some(roots), true, identity)
}

/// Only encrypts, as `sslmode=require` does.
pub(super) fn anyone(identity: Identity) -> Result<ClientConfig> {
    config(None, false, identity)
}

fn config(
    roots: Option<RootCertStore>,
    checks_name: bool,
    identity: Identity,
) -> Result<ClientConfig> {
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
        (Some(certificate), Some(key)) => {
            let key = read::<PrivateKeyDer>(&key, "sslkey")?.remove(0);
            let config = config.with_client_auth_cert(read(&certificate, "sslcert")?, key);
            config.map_err(|cause| unreadable("sslkey", cause))
        }
        _ => Err(Error::config("the URL needs both `sslcert` and `sslkey`, or neither")),
    }
}

/// Gives at least one. No error repeats `given`, which may be a private key.
fn read<T: PemObject>(given: &str, parameter: &str) -> Result<Vec<T>> {
    let all: Result<Vec<T>, _> = match given.contains("-----BEGIN") {
        true => T::pem_slice_iter(given.as_bytes()).collect(),
        false => T::pem_file_iter(given).and_then(Iterator::collect),
    };
    let all = all.map_err(|cause| match cause {
        pem::Error::Io(cause) => unreadable(parameter, cause),
        _ => unreadable(parameter, "it is not valid PEM"),
    })?;
    if all.is_empty() {
        Err(unreadable(parameter, "it has nothing of that kind in PEM"))
    } else {
        Ok(all)
    }
}

fn unreadable(parameter: &str, cause: impl std::fmt::Display) -> Error {
    Error::config(format!("the `{parameter}` can't be used for TLS: {cause}"))
        .hint("check the paths of the certificates in the URL")
}

/// That of rustls, but for `verify-ca`, under which the certificate may name any host, and the modes
/// with no roots, under which any will do.
#[derive(Debug)]
struct Verifier {
    roots: Option<RootCertStore>,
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
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let (certificate, all) = (ParsedCertificate::try_from(certificate)?, self.algorithms.all);
        verify_server_cert_signed_by_trust_anchor(&certificate, roots, chain, now, all)?;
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
