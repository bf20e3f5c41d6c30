//! TLS for both ports.

use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::Listener;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::server::TlsStream;
use tonic::transport::{Identity, ServerTlsConfig};

use crate::{Error, SecurityConfig};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Tls {
    identity: Identity,
    acceptor: TlsAcceptor,
}

impl Tls {
    pub fn configured(security: &SecurityConfig) -> Result<Option<Self>, Error> {
        match (&security.tls_cert, &security.tls_key) {
            (Some(cert), Some(key)) => Self::read(cert, key).map(Some),
            (None, None) => Ok(None),
            _ => Err(Error::Tls("give both a certificate and its key".into())),
        }
    }

    fn read(cert_file: &Path, key_file: &Path) -> Result<Self, Error> {
        let cert_pem = std::fs::read(cert_file).map_err(in_file(cert_file))?;
        let key_pem = std::fs::read(key_file).map_err(in_file(key_file))?;
        let chain = CertificateDer::pem_slice_iter(&cert_pem).collect::<Result<_, _>>();
        let key = PrivateKeyDer::from_pem_slice(&key_pem).map_err(in_file(key_file))?;
        #[allow(deprecated, reason = "the build has one provider, ring, which tonic uses too")]
        let config = ServerConfig::builder()
            .with_no_client_auth()
            .with_single_cert(chain.map_err(in_file(cert_file))?, key)
            .map_err(in_file(cert_file))?;
        Ok(Self {
            identity: Identity::from_pem(cert_pem, key_pem),
            acceptor: Arc::new(config).into(),
        })
    }

    pub(super) fn for_grpc(self) -> ServerTlsConfig {
        ServerTlsConfig::new().identity(self.identity).timeout(HANDSHAKE_TIMEOUT)
    }

    pub(super) fn for_http(self, tcp: TcpListener) -> impl Listener<Addr = SocketAddr> {
        TlsListener { tcp, acceptor: self.acceptor, handshakes: JoinSet::new() }
    }
}

fn in_file<E: std::fmt::Display>(path: &Path) -> impl FnOnce(E) -> Error {
    move |error| Error::Tls(format!("{}: {error}", path.display()))
}

/// Handshakes run side by side, so that a silent client holds up no other.
struct TlsListener {
    tcp: TcpListener,
    acceptor: TlsAcceptor,
    handshakes: JoinSet<io::Result<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, peer) = Listener::accept(&mut self.tcp) => {
                    let accept = tokio::time::timeout(HANDSHAKE_TIMEOUT, self.acceptor.accept(stream));
                    self.handshakes.spawn(async move { Ok((accept.await??, peer)) });
                }
                Some(handshake) = self.handshakes.join_next() => {
                    if let Ok(Ok(connection)) = handshake {
                        return connection;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.tcp.local_addr()
    }
}
