//! A bare connection to a server, for the parts of its protocol that the driver doesn't speak.

use std::{io, path::PathBuf, sync::Arc};

use rustls::pki_types::ServerName;
use sqlx::postgres::PgSslMode::{Allow, Disable, Prefer, VerifyFull};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpStream, UnixStream},
};
use tokio_rustls::TlsConnector;

use super::{Server, trust};

/// The message that asks a server for TLS: its length, and the code 80877103.
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xD2, 0x16, 0x2F];

/// Bytes to and from a server.
pub trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

impl Server {
    /// Connects as the driver would, up to the point of signing in.
    pub async fn socket(&self) -> io::Result<Box<dyn Socket>> {
        let (host, port) = (self.options.get_host(), self.options.get_port());
        let folder = self.options.get_socket().cloned();
        if let Some(folder) = folder.or_else(|| host.starts_with('/').then(|| PathBuf::from(host)))
        {
            return Ok(Box::new(
                UnixStream::connect(folder.join(format!(".s.PGSQL.{port}"))).await?,
            ));
        }
        let (host, mode) = (host.trim_matches(['[', ']']), self.options.get_ssl_mode());
        let mut server = tcp(host, port).await?;
        if matches!(mode, Disable | Allow) {
            return Ok(Box::new(server));
        }
        if !ask_for_tls(&mut server).await? {
            return if matches!(mode, Prefer) { Ok(Box::new(server)) } else { Err(no_tls()) };
        }
        let trusting = if matches!(mode, VerifyFull) { trust::system } else { trust::anyone };
        let config = trusting(self.identity.clone()).map_err(|it| invalid(it.into_std()))?;
        let name = ServerName::try_from(host.to_owned()).map_err(invalid)?;
        Ok(Box::new(TlsConnector::from(Arc::new(config)).connect(name, server).await?))
    }
}

pub(super) async fn tcp(host: &str, port: u16) -> io::Result<TcpStream> {
    let server = TcpStream::connect((host, port)).await?;
    server.set_nodelay(true)?;
    Ok(server)
}

/// Whether the server agrees.
pub(super) async fn ask_for_tls(server: &mut TcpStream) -> io::Result<bool> {
    server.write_all(&SSL_REQUEST).await?;
    Ok(server.read_u8().await? == b'S')
}

pub(super) fn no_tls() -> io::Error {
    invalid("the server has no TLS")
}

fn invalid(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}
