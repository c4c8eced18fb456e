//! Carries the driver's connections to a server through TLS of our own.
//!
//! sqlx always trusts the system's certificates besides those that it is given. Under `verify-ca`,
//! anyone with a public certificate for any host could then stand in for the server. It takes no
//! socket of ours either. So it connects in the clear to a Unix socket that only this user can
//! reach, and each connection is relayed from there.

use std::{env, fs::Permissions, io, os::unix::fs::PermissionsExt, path::Path, sync::Arc};

use rustls::{ClientConfig, pki_types::ServerName};
use tempfile::TempDir;
use tokio::{
    io::AsyncWriteExt,
    net::{TcpStream, UnixListener, UnixStream},
    task::JoinSet,
};
use tokio_rustls::{TlsConnector, client::TlsStream};
use tokio_util::task::AbortOnDropHandle;

use super::socket;
use crate::{Error, Result};

const BUFFER_BYTES: usize = 64 << 10;

/// Dropping it cuts its connections.
pub(super) struct Tunnel {
    folder: TempDir,
    _relays: AbortOnDropHandle<()>,
}

impl Tunnel {
    pub fn open(host: &str, port: u16, config: ClientConfig) -> Result<Self> {
        let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned())
            .map_err(|_| Error::config("the URL's host is no name that a certificate can have"))?;
        let listen = |parent: &Path| {
            let private = Permissions::from_mode(0o700);
            let folder = tempfile::Builder::new().permissions(private).tempdir_in(parent)?;
            let listener = UnixListener::bind(folder.path().join(format!(".s.PGSQL.{port}")))?;
            io::Result::Ok((folder, listener))
        };
        // A socket's path must be short, and a container's root may be read-only.
        let listening = listen(&env::temp_dir()).or_else(|_| listen(Path::new("/dev/shm")));
        let (folder, listener) = listening.map_err(|cause| {
            Error::config(format!("`sslrootcert` needs a socket in a temporary folder: {cause}"))
                .hint("set `TMPDIR` to a folder with a short path")
        })?;
        let tls = TlsConnector::from(Arc::new(config));
        let relays = tokio::spawn(async move {
            let mut relays = JoinSet::new();
            loop {
                let Ok((driver, _)) = listener.accept().await else {
                    // The process may be out of descriptors for a moment.
                    tokio::time::sleep(std::time::Duration::from_millis(100)).await;
                    continue;
                };
                while relays.try_join_next().is_some() {}
                relays.spawn(relay(driver, tls.clone(), name.clone(), port));
            }
        });
        Ok(Self { folder, _relays: AbortOnDropHandle::new(relays) })
    }

    /// The folder of its socket.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }
}

async fn relay(
    mut driver: UnixStream,
    tls: TlsConnector,
    host: ServerName<'static>,
    port: u16,
) -> io::Result<()> {
    match connect(&tls, host, port).await {
        Ok(mut server) => {
            let size = BUFFER_BYTES;
            tokio::io::copy_bidirectional_with_sizes(&mut driver, &mut server, size, size).await?;
        }
        Err(cause) => {
            driver.write_all(&error_response(&cause)).await?;
            // Closing it with unread bytes could lose the message.
            tokio::io::copy(&mut driver, &mut tokio::io::sink()).await?;
        }
    }
    Ok(())
}

async fn connect(
    tls: &TlsConnector,
    host: ServerName<'static>,
    port: u16,
) -> io::Result<TlsStream<TcpStream>> {
    let mut server = socket::tcp(&host.to_str(), port).await?;
    socket::ask_for_tls(&mut server).await?.then_some(()).ok_or_else(socket::no_tls)?;
    tls.connect(host, server).await
}

/// A failure to connect, as the message that a server would send.
fn error_response(cause: &io::Error) -> Vec<u8> {
    let (code, hint) = match cause.kind() {
        // This is how rustls reports a certificate that it doesn't trust.
        io::ErrorKind::InvalidData => {
            ("F0000", "check the URL's `sslmode` and `sslrootcert` against the server's TLS set-up")
        }
        _ => ("08001", "check that the server is running, and the host and port in the URL"),
    };
    let fields = format!("SFATAL\0VFATAL\0C{code}\0M{cause}\0H{hint}\0\0");
    let length = (fields.len() + size_of::<u32>()) as u32;
    [b"E", &length.to_be_bytes()[..], fields.as_bytes()].concat()
}
