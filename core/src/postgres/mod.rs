//! How a catalog and the connector reach a Postgres server, with TLS as libpq means it.

mod socket;
mod trust;
mod tunnel;

use std::{env, sync::Arc};

use sqlx::postgres::{PgConnectOptions, PgSslMode};

pub use self::socket::Socket;
use self::{trust::Identity, tunnel::Tunnel};
use crate::{Error, Result};

/// The `sslrootcert` that stands for the operating system's certificates.
const SYSTEM: &str = "system";

/// What a URL says of TLS.
#[derive(Debug, Default)]
pub struct Tls {
    mode: Option<PgSslMode>,
    root: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
}

impl Tls {
    /// The parameters that [`Tls::set`] takes.
    pub const PARAMETERS: [&str; 5] =
        ["sslmode", "sslrootcert", "sslcert", "sslkey", "channel_binding"];

    /// Takes one of the URL's [`Tls::PARAMETERS`]. No error repeats the value.
    pub fn set(&mut self, parameter: &str, value: &str) -> Result<()> {
        let invalid =
            |hint| Error::config(format!("the URL's `{parameter}` is not valid")).hint(hint);
        match (parameter, value) {
            ("sslmode", _) => {
                let modes = "use disable, allow, prefer, require, verify-ca or verify-full";
                self.mode = Some(value.parse().map_err(|_| invalid(modes))?);
            }
            ("sslrootcert", _) => self.root = Some(value.to_owned()),
            ("sslcert", _) => self.certificate = Some(value.to_owned()),
            ("sslkey", _) => self.key = Some(value.to_owned()),
            (_, "disable" | "prefer") => {}
            (_, "require") => {
                return Err(Error::config("`channel_binding=require` isn't supported").hint(
                    "remove it and write `sslmode=verify-full`, which also keeps an impostor out",
                ));
            }
            _ => return Err(invalid("use disable or prefer")),
        }
        Ok(())
    }
}

/// A server. Its options hold for as long as this or a clone of it lives.
#[derive(Clone)]
pub struct Server {
    /// What to connect with.
    pub options: PgConnectOptions,
    identity: Identity,
    _tunnel: Option<Arc<Tunnel>>,
}

impl Server {
    /// The server that `options` lead to, reached as `tls` says.
    pub fn new(mut options: PgConnectOptions, tls: Tls) -> Result<Self> {
        use PgSslMode::{Disable, Require, VerifyCa, VerifyFull};
        let or_variable = |given: Option<String>, name| given.or_else(|| env::var(name).ok());
        let (has_root, root) = (tls.root.is_some(), or_variable(tls.root, "PGSSLROOTCERT"));
        let is_system = root.as_deref() == Some(SYSTEM);
        let mode = match (tls.mode, tls.mode.unwrap_or(options.get_ssl_mode())) {
            (None | Some(VerifyFull), _) if is_system && has_root => VerifyFull,
            _ if is_system && has_root => {
                let error = Error::config("`sslrootcert=system` needs `sslmode=verify-full`");
                return Err(error.hint("anyone can get a certificate that the system trusts"));
            }
            // libpq checks the certificate under `require` too, once it is given a root.
            (_, Require) if has_root => VerifyCa,
            (_, mode) => mode,
        };
        let identity = (
            or_variable(tls.certificate.clone(), "PGSSLCERT"),
            or_variable(tls.key.clone(), "PGSSLKEY"),
        );
        let is_local = options.get_socket().is_some() || options.get_host().starts_with('/');
        if let (VerifyCa | VerifyFull, Some(root), false) = (mode, &root, is_system || is_local) {
            let config = trust::only(root, matches!(mode, VerifyFull), identity.clone())?;
            let tunnel = Tunnel::open(options.get_host(), options.get_port(), config)?;
            let options = options.socket(tunnel.folder()).ssl_mode(Disable);
            return Ok(Self { options, identity, _tunnel: Some(tunnel.into()) });
        }
        let mode = match mode {
            // As in libpq, a socket has no TLS.
            VerifyCa if is_local => Disable,
            VerifyCa => {
                let error = Error::config("`sslmode=verify-ca` needs an `sslrootcert` of its own");
                return Err(error.hint("to trust the system's certificates, use `verify-full`"));
            }
            mode => mode,
        };
        // The driver adds these to the system's.
        options = options.ssl_mode(mode).ssl_root_cert_from_pem(Vec::new());
        if let Some(certificate) = tls.certificate {
            options = options.ssl_client_cert(certificate);
        }
        if let Some(key) = tls.key {
            options = options.ssl_client_key(key);
        }
        Ok(Self { options, identity, _tunnel: None })
    }
}
