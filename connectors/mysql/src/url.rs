//! What a URL says, and connecting by it.

use std::{io, path::PathBuf, time::Duration};

use mysql_async::{ClientIdentity, Conn, DriverError, OptsBuilder, SslOpts};
use tablecast_core::{Error, Result};
use tablecast_sql::Login;

#[derive(Clone)]
pub(crate) struct Settings {
    options: OptsBuilder,
    tls: Option<SslOpts>,
    tls_is_optional: bool,
    pub local_infile: bool,
}

impl Settings {
    pub fn of(login: &Login) -> Result<Self> {
        if !["mysql", "mariadb"].contains(&login.scheme()) {
            return Err(Error::config(format!("`{}://` is not a MySQL URL", login.scheme()))
                .hint("start it with `mysql://` or `mariadb://`"));
        }
        let host = login.host().unwrap_or("localhost");
        let mut options = OptsBuilder::default()
            .ip_or_hostname(host)
            .tcp_port(login.port().unwrap_or(3306))
            .socket(host.starts_with('/').then_some(host))
            .prefer_socket(false)
            .tcp_keepalive(Some(Duration::from_mins(1)))
            .client_found_rows(true)
            .user(login.user())
            .pass(login.expose_password())
            .db_name(login.database());
        let mut local_infile = true;
        let [mut mode, mut root, mut certificate, mut private_key] = [None; 4];
        for (key, value) in login.expose_parameters() {
            let invalid =
                |hint| Error::config(format!("the URL's `{key}` is not valid")).hint(hint);
            match key.replace(['-', '_'], "").to_lowercase().as_str() {
                "sslmode" => mode = Some(value),
                "sslca" => root = Some(value),
                "sslcert" => certificate = Some(value),
                "sslkey" => private_key = Some(value),
                "socket" | "unixsocket" => options = options.socket(Some(value)),
                // Whatever it says, the connection speaks all of Unicode.
                "charset" => {}
                "localinfile" => {
                    local_infile = value.parse().map_err(|_| invalid("use true or false"))?;
                }
                _ => {
                    let error = Error::config(format!("the URL has an unknown parameter `{key}`"));
                    return Err(error.hint(
                        "the parameters are ssl-mode, ssl-ca, ssl-cert, ssl-key, socket, \
                         connect_timeout, stall_timeout and local_infile",
                    ));
                }
            }
        }
        let mode = mode.unwrap_or(if root.is_some() { "required" } else { "preferred" });
        let mode = mode.to_lowercase().replace('-', "_");
        let tls = tls(&mode, root, (certificate, private_key))?;
        Ok(Self { options, tls, tls_is_optional: mode == "preferred", local_infile })
    }

    pub fn with_largest_packets(self) -> Self {
        Self { options: self.options.max_allowed_packet(Some(1 << 30)), ..self }
    }

    pub async fn connect(&self, patience: Duration) -> mysql_async::Result<Conn> {
        let connected = tokio::time::timeout(patience, self.sign_in()).await;
        connected.unwrap_or_else(|_| Err(io::Error::from(io::ErrorKind::TimedOut).into()))
    }

    async fn sign_in(&self) -> mysql_async::Result<Conn> {
        // With two providers in the build, rustls panics unless one is chosen. The first stands.
        #[allow(deprecated, reason = "ring is the provider that the driver is built with")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let has_socket = mysql_async::Opts::from(self.options.clone()).socket().is_some();
        let tls = self.tls.clone().filter(|_| !has_socket);
        match Conn::new(self.options.clone().ssl_opts(tls)).await {
            Err(mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer))
                if self.tls_is_optional =>
            {
                Conn::new(self.options.clone()).await
            }
            outcome => outcome,
        }
    }
}

fn tls(
    mode: &str,
    root: Option<&str>,
    identity: (Option<&str>, Option<&str>),
) -> Result<Option<SslOpts>> {
    let verifies = match mode {
        "disabled" => return Ok(None),
        "preferred" | "required" => root.is_some(),
        "verify_ca" | "verify_identity" => true,
        _ => {
            return Err(Error::config("the URL's `ssl-mode` is not valid")
                .hint("use disabled, preferred, required, verify_ca or verify_identity"));
        }
    };
    let file = |path: &str| PathBuf::from(path).into();
    let identity = match identity {
        (Some(certificate), Some(key)) => Some(ClientIdentity::new(file(certificate), file(key))),
        (None, None) => None,
        _ => return Err(Error::config("the URL needs both `ssl-cert` and `ssl-key`, or neither")),
    };
    Ok(Some(
        SslOpts::default()
            .with_root_certs(Vec::from_iter(root.map(file)))
            .with_disable_built_in_roots(root.is_some())
            .with_client_identity(identity)
            .with_danger_accept_invalid_certs(!verifies),
    ))
}
