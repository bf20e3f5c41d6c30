//! TLS for both ports.

use std::path::Path;
use std::sync::Arc;

use npufuzz_proto::files::read_small;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tonic::transport::{Identity, ServerTlsConfig};

use crate::{Error, SecurityConfig};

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
        let cert_pem = read_small(cert_file).map_err(in_file(cert_file))?.into_bytes();
        let key_pem = read_small(key_file).map_err(in_file(key_file))?.into_bytes();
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
        ServerTlsConfig::new().identity(self.identity)
    }

    pub(super) fn for_http(self) -> TlsAcceptor {
        self.acceptor
    }
}

fn in_file<E: std::fmt::Display>(path: &Path) -> impl FnOnce(E) -> Error {
    move |error| Error::Tls(format!("{}: {error}", path.display()))
}
