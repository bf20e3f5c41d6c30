//! The protocol version and the token, which every call carries.

use std::fmt;
use std::path::{Path, PathBuf};

use subtle::ConstantTimeEq;
use tonic::metadata::{AsciiMetadataValue, MetadataMap};
use tonic::service::Interceptor;
use tonic::{Request, Status};

pub const PROTOCOL_VERSION: u32 = 1;
const PROTOCOL_KEY: &str = "npufuzz-protocol";
const FORMAT_KEY: &str = "npufuzz-format";
const TOKEN_KEY: &str = "authorization";
const TOKEN_LENGTH: std::ops::RangeInclusive<usize> = 16..=512;

/// The coordinator's check of a call.
pub fn admit(metadata: &MetadataMap, token: Option<&Token>) -> Result<(), Status> {
    let text = |key| metadata.get(key).and_then(|value| value.to_str().ok());
    let offered = text(TOKEN_KEY).and_then(|value| value.strip_prefix("Bearer "));
    if token.is_some_and(|token| !token.matches(offered.unwrap_or_default().as_bytes())) {
        return Err(Status::unauthenticated(
            "the token is missing or wrong; give the coordinator's in --token-file or NPUFUZZ_TOKEN",
        ));
    }
    match text(PROTOCOL_KEY).and_then(|value| value.parse::<u32>().ok()) {
        Some(PROTOCOL_VERSION) => Ok(()),
        other => Err(Status::failed_precondition(format!(
            "version mismatch: the coordinator is npufuzz {release} with protocol \
             {PROTOCOL_VERSION}, and the caller has protocol {}; install npufuzz {release} on both",
            other.map_or("unknown".to_owned(), |version| version.to_string()),
            release = env!("CARGO_PKG_VERSION"),
        ))),
    }
}

/// Whether the caller reads contracts with modes and cases with recipes. The first release does not,
/// and says nothing.
pub fn reads_format_2(metadata: &MetadataMap) -> bool {
    metadata.contains_key(FORMAT_KEY)
}

/// The farm's shared secret. It has no `Display`, and `Debug` hides it.
#[derive(Clone)]
pub struct Token(String);

#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    #[error("cannot read the token file {path}: {cause}")]
    Read { path: PathBuf, cause: std::io::Error },
    #[error(
        "the token in {0} must be one word of 16 to 512 ASCII characters; \
         `openssl rand -hex 32` makes one"
    )]
    Form(String),
}

impl Token {
    /// From `file`, or else from `NPUFUZZ_TOKEN`.
    pub fn find(file: Option<&Path>) -> Result<Option<Self>, TokenError> {
        const VARIABLE: &str = "NPUFUZZ_TOKEN";
        if let Some(path) = file {
            let text = crate::files::read_small(path)
                .map_err(|cause| TokenError::Read { path: path.to_owned(), cause })?;
            return Self::parse(&text, &path.display().to_string()).map(Some);
        }
        let value = std::env::var_os(VARIABLE).filter(|value| !value.is_empty());
        value.map(|value| Self::parse(&value.to_string_lossy(), VARIABLE)).transpose()
    }

    pub fn parse(text: &str, source: &str) -> Result<Self, TokenError> {
        let word = text.trim_start_matches('\u{feff}').trim();
        if TOKEN_LENGTH.contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_graphic()) {
            Ok(Self(word.to_owned()))
        } else {
            Err(TokenError::Form(source.to_owned()))
        }
    }

    /// For a coordinator and an agent in one process.
    pub fn random() -> std::io::Result<Self> {
        let mut bytes = [0; 16];
        std::io::Read::read_exact(&mut std::fs::File::open("/dev/urandom")?, &mut bytes)?;
        Ok(Self(format!("{:032x}", u128::from_le_bytes(bytes))))
    }

    /// Takes the same time wherever the two differ.
    pub fn matches(&self, offered: &[u8]) -> bool {
        self.0.as_bytes().ct_eq(offered).into()
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Token(..)")
    }
}

/// Adds what [`admit`] looks for.
#[derive(Clone)]
pub(crate) struct Credentials(pub Option<Token>);

impl Interceptor for Credentials {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert(PROTOCOL_KEY, PROTOCOL_VERSION.into());
        request.metadata_mut().insert(FORMAT_KEY, 2.into());
        if let Some(Token(token)) = &self.0 {
            let mut value = AsciiMetadataValue::try_from(format!("Bearer {token}"))
                .map_err(|_| Status::internal("the token is not ASCII"))?;
            value.set_sensitive(true);
            request.metadata_mut().insert(TOKEN_KEY, value);
        }
        Ok(request)
    }
}
