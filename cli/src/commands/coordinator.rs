//! `npufuzz coordinator`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use npufuzz_coordinator::{Config, Coordinator, Port, Tls};
use npufuzz_proto::Token;

use crate::corpus::CorpusArgs;
use crate::service::{self, parse_address};

#[derive(clap::Args)]
pub struct Args {
    /// The folder that keeps campaigns and findings; it is made if need be
    #[arg(long, value_name = "DIR")]
    state: PathBuf,
    /// Where agents and commands connect; beyond loopback it needs a token
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7470", value_parser = parse_address)]
    listen: SocketAddr,
    /// Where pages, /metrics and /healthz are served; beyond loopback it needs a token
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7471", value_parser = parse_address)]
    http: SocketAddr,
    /// A TOML file of settings; flags take precedence
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    corpus: CorpusArgs,
    /// A file that holds the farm's token [default: the token in $NPUFUZZ_TOKEN]
    #[arg(long, value_name = "FILE", env = "NPUFUZZ_TOKEN_FILE")]
    token_file: Option<PathBuf>,
    /// The PEM certificate chain that turns TLS on for both ports
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut config = args.config.as_deref().map(Config::read).transpose()?.unwrap_or_default();
    let security = &mut config.security;
    security.token_file = args.token_file.or(security.token_file.take());
    security.tls_cert = args.tls_cert.or(security.tls_cert.take());
    security.tls_key = args.tls_key.or(security.tls_key.take());
    let (token, tls) = (Token::find(security.token_file.as_deref())?, Tls::configured(security)?);

    let (runtime, stop) = service::start()?;
    let coordinator = Coordinator::open(&args.state, args.corpus.load_checked()?, config)?;
    runtime.block_on(async {
        let grpc = Port::bind(args.listen, token.clone(), tls.clone()).await?;
        let http = Port::bind(args.http, token, tls).await?;
        tracing::info!("agents and commands connect to {}", grpc.url());
        tracing::info!("pages and metrics are at {}", http.url());
        coordinator.serve(grpc, Some(http), stop).await
    })?;
    Ok(ExitCode::SUCCESS)
}
