//! Reaching a coordinator.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tonic::codegen::tokio_stream::Stream;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};
use tonic::{Code, Status, Streaming};

use crate::credentials::Credentials;
use crate::farm_client::FarmClient;
use crate::{FromAgent, MAX_MESSAGE_BYTES, Request, ToAgent, Token, request};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A cut link sends nothing, so pings have to find it.
const PING_INTERVAL: Duration = Duration::from_secs(10);

/// Where a coordinator is, and how to be let in.
#[derive(Clone)]
pub struct Remote {
    url: String,
    endpoint: Endpoint,
    token: Option<Token>,
}

pub struct Client {
    url: String,
    farm: FarmClient<InterceptedService<Channel, Credentials>>,
}

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("`{0}` is no coordinator URL; write it as http://HOST:PORT or https://HOST:PORT")]
    Url(String),
    #[error("an https:// coordinator needs --ca-file, and an http:// one takes none")]
    Scheme,
    #[error("cannot use the certificate {path}: {cause}")]
    Certificate { path: PathBuf, cause: String },
    #[error(
        "cannot reach the coordinator at {url}: {cause}; \
         check that it runs, and that this is its --listen address"
    )]
    Unreachable { url: String, cause: String },
    /// Asking again would get the same answer.
    #[error("{0}")]
    Refused(String),
}

impl Remote {
    /// `ca_file` holds the certificate that signed an `https://` coordinator's own.
    pub fn new(
        url: &str,
        token: Option<Token>,
        ca_file: Option<&Path>,
    ) -> Result<Self, ClientError> {
        let url = if url.contains("://") { url.to_owned() } else { format!("http://{url}") };
        let bad_url = || ClientError::Url(url.clone());
        let endpoint = Endpoint::from_shared(url.clone())
            .map_err(|_| bad_url())?
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(PING_INTERVAL);
        let endpoint = match (endpoint.uri().scheme_str(), ca_file) {
            (Some("http"), None) => endpoint,
            (Some("https"), Some(path)) => trusting(endpoint, path)?,
            (Some("http" | "https"), _) => return Err(ClientError::Scheme),
            _ => return Err(bad_url()),
        };
        Ok(Self { url, endpoint, token })
    }

    pub async fn connect(&self) -> Result<Client, ClientError> {
        let channel = self.endpoint.connect().await.map_err(|error| ClientError::Unreachable {
            url: self.url.clone(),
            cause: root_cause(&error),
        })?;
        let farm = FarmClient::with_interceptor(channel, Credentials(self.token.clone()))
            .max_decoding_message_size(MAX_MESSAGE_BYTES);
        Ok(Client { url: self.url.clone(), farm })
    }
}

impl Client {
    /// The whole reply.
    pub async fn ask(&mut self, body: request::Body) -> Result<Vec<u8>, ClientError> {
        let reply = self.farm.ask(Request { body: Some(body) }).await;
        let mut chunks = reply.map_err(|status| self.explain(&status))?.into_inner();
        let mut reply = Vec::new();
        while let Some(chunk) = chunks.message().await.map_err(|status| self.explain(&status))? {
            reply.extend(chunk.data);
        }
        Ok(reply)
    }

    pub async fn work(
        &mut self,
        outgoing: impl Stream<Item = FromAgent> + Send + 'static,
    ) -> Result<Streaming<ToAgent>, ClientError> {
        let reply = self.farm.work(outgoing).await;
        Ok(reply.map_err(|status| self.explain(&status))?.into_inner())
    }

    /// The one place that decides which statuses are final.
    pub fn explain(&self, status: &Status) -> ClientError {
        let message = status.message().to_owned();
        match status.code() {
            Code::InvalidArgument
            | Code::FailedPrecondition
            | Code::NotFound
            | Code::Unauthenticated => ClientError::Refused(message),
            Code::Unimplemented => ClientError::Refused(format!(
                "version mismatch: the server at {} does not know this request; \
                 install the same npufuzz on both ends",
                self.url
            )),
            _ => ClientError::Unreachable {
                url: self.url.clone(),
                cause: status.source().map_or(message, root_cause),
            },
        }
    }
}

fn trusting(endpoint: Endpoint, path: &Path) -> Result<Endpoint, ClientError> {
    let unusable = |error: &(dyn Error + 'static)| ClientError::Certificate {
        path: path.to_owned(),
        cause: root_cause(error),
    };
    let pem = crate::files::read_small(path).map_err(|error| unusable(&error))?;
    let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem));
    endpoint.tls_config(tls).map_err(|error| unusable(&error))
}

/// The outer layers only say "transport error".
fn root_cause(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
