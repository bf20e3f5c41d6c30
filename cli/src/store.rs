//! The STORE flags: one way to read and act, on a state directory or through a coordinator.

use std::path::{Path, PathBuf};

use anyhow::Context;
use npufuzz_coordinator::{Config, Coordinator, Error};
use npufuzz_corpus::Corpus;
use npufuzz_proto::request::Body;
use npufuzz_proto::{Client, ClientError, Remote, Token};
use serde::de::DeserializeOwned;
use tokio::runtime::{Builder, Runtime};

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("store").args(["state", "coordinator"]).required(true)))]
pub struct StoreArgs {
    /// The state directory of an earlier run, or of a coordinator that is not running
    #[arg(long, value_name = "DIR")]
    pub state: Option<PathBuf>,
    /// A running coordinator, such as http://127.0.0.1:7470
    #[arg(long, value_name = "URL")]
    pub coordinator: Option<String>,
    #[command(flatten)]
    access: AccessArgs,
}

/// What a client needs to be let in.
#[derive(clap::Args)]
pub struct AccessArgs {
    /// A file that holds the farm's token [default: the token in $NPUFUZZ_TOKEN]
    #[arg(long, value_name = "FILE", env = "NPUFUZZ_TOKEN_FILE")]
    token_file: Option<PathBuf>,
    /// The PEM certificate that signed an https:// coordinator's own
    #[arg(long, value_name = "FILE", env = "NPUFUZZ_CA_FILE")]
    ca_file: Option<PathBuf>,
}

pub enum Store {
    Local(Coordinator),
    Remote(Box<Client>, Runtime),
}

impl StoreArgs {
    /// For a command that changes nothing, and so needs no disk that can be written.
    pub fn read(&self) -> anyhow::Result<Store> {
        self.open_with(Coordinator::open_read_only)
    }

    pub fn open(&self) -> anyhow::Result<Store> {
        self.open_with(|state, corpus| Coordinator::open_existing(state, corpus, Config::default()))
    }

    /// `local` opens a state directory.
    pub fn open_with(
        &self,
        local: impl FnOnce(&Path, Corpus) -> Result<Coordinator, Error>,
    ) -> anyhow::Result<Store> {
        if let Some(state) = &self.state {
            return Ok(Store::Local(local(state, Corpus::load(&[])?)?));
        }
        let remote = self.access.remote(self.coordinator.as_deref().unwrap_or_default())?;
        let runtime = Builder::new_current_thread().enable_all().build()?;
        Ok(Store::Remote(runtime.block_on(remote.connect())?.into(), runtime))
    }
}

impl AccessArgs {
    pub fn remote(&self, url: &str) -> anyhow::Result<Remote> {
        Ok(Remote::new(url, Token::find(self.token_file.as_deref())?, self.ca_file.as_deref())?)
    }
}

impl Store {
    /// `proto/farm.proto` says what each request replies.
    pub fn ask<T: DeserializeOwned>(&mut self, request: Body) -> anyhow::Result<T> {
        serde_json::from_slice(&self.ask_raw(request)?)
            .context("cannot read the coordinator's reply; install the same npufuzz on both ends")
    }

    pub fn ask_raw(&mut self, request: Body) -> anyhow::Result<Vec<u8>> {
        Ok(match self {
            Self::Local(coordinator) => coordinator.ask(request)?,
            Self::Remote(client, runtime) => runtime.block_on(client.ask(request))?,
        })
    }
}

/// Whether a coordinator of the first release has refused a command that it takes for an action.
pub fn is_unknown_command(error: &anyhow::Error) -> bool {
    let is_its_text = |text: &str| text.starts_with("cannot read the action: unknown variant");
    matches!(error.downcast_ref(), Some(ClientError::Refused(text)) if is_its_text(text))
}
