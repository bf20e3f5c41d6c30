//! The gRPC port: agents' streams and users' requests.

use std::pin::Pin;
use std::time::Duration;

use npufuzz_proto::farm_server::{Farm, FarmServer};
use npufuzz_proto::from_agent::Body;
use npufuzz_proto::{FromAgent, MAX_MESSAGE_BYTES, ReplyChunk, ToAgent, admit};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_stream::{Stream, StreamExt};
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Server;
use tonic::transport::server::Connected;
use tonic::{Request, Response, Status, Streaming};

use super::connection::{Activity, Connection, Serving};
use super::{Port, admission};
use crate::farm::{Outcome, Session};
use crate::{Coordinator, Error};

const HELLO_TIMEOUT: Duration = Duration::from_secs(10);
const PING_INTERVAL: Duration = Duration::from_secs(30);
const CHUNK_BYTES: usize = 1 << 20;

pub(super) async fn serve(coordinator: Coordinator, port: Port) -> Result<(), Error> {
    let Port { listener, token, tls, .. } = port;
    let service =
        FarmServer::new(Service(coordinator)).max_decoding_message_size(MAX_MESSAGE_BYTES);
    let guarded = InterceptedService::new(service, move |request: Request<()>| {
        admit(request.metadata(), token.as_ref()).map(|()| request)
    });
    let mut server = Server::builder().http2_keepalive_interval(Some(PING_INTERVAL));
    if let Some(tls) = tls {
        server =
            server.tls_config(tls.for_grpc()).map_err(|error| Error::Tls(error.to_string()))?;
    }
    let (incoming, accepting) = admission::accept(listener, admission::grpc_limit());
    let incoming = UnboundedReceiverStream::new(incoming).map(std::io::Result::Ok);
    tokio::select! {
        served = server.serve_with_incoming(guarded, incoming) => {
            served.map_err(|error| Error::Server(error.to_string()))
        }
        never = accepting => match never {},
    }
}

impl Connected for Connection {
    type ConnectInfo = Activity;

    fn connect_info(&self) -> Activity {
        self.activity().clone()
    }
}

struct Service(Coordinator);

type Replies<T> = Pin<Box<dyn Stream<Item = Result<T, Status>> + Send>>;

#[tonic::async_trait]
impl Farm for Service {
    type WorkStream = Replies<ToAgent>;
    type AskStream = Replies<ReplyChunk>;

    async fn work(
        &self,
        request: Request<Streaming<FromAgent>>,
    ) -> Result<Response<Self::WorkStream>, Status> {
        let is_outdated = !npufuzz_proto::reads_format_2(request.metadata());
        let (serving, mut incoming) = (serving(&request), request.into_inner());
        let first = tokio::time::timeout(HELLO_TIMEOUT, incoming.message()).await;
        let first = first.map_err(|_| Status::deadline_exceeded("no Hello came"))??;
        let Some(Body::Hello(hello)) = first.and_then(|message| message.body) else {
            return Err(Status::invalid_argument("the stream must open with Hello"));
        };
        // An agent gets a few messages for each that it sends, which bounds this queue.
        let (outbox, outgoing) = mpsc::unbounded_channel();
        let session = self.0.farm().join(hello, is_outdated, outbox)?;
        let coordinator = self.0.clone();
        tokio::spawn(async move {
            let ended = listen(&coordinator, &session, incoming).await;
            coordinator.farm().disconnect(&session, ended.err());
        });
        Ok(respond(UnboundedReceiverStream::new(outgoing), serving))
    }

    async fn ask(
        &self,
        request: Request<npufuzz_proto::Request>,
    ) -> Result<Response<Self::AskStream>, Status> {
        let (serving, body) = (serving(&request), request.into_inner().body);
        let body = body.ok_or_else(|| Status::unimplemented("a request of a later release"))?;
        let reply = self.0.blocking(|coordinator| coordinator.ask(body)).await?;
        let chunks = (0..reply.len()).step_by(CHUNK_BYTES).map(move |start| {
            Ok(ReplyChunk { data: reply[start..reply.len().min(start + CHUNK_BYTES)].to_vec() })
        });
        Ok(respond(tokio_stream::iter(chunks), serving))
    }
}

fn serving<T>(request: &Request<T>) -> Option<Serving> {
    request.extensions().get().map(Activity::serving)
}

/// The connection is not idle until the last of `replies` has been taken.
fn respond<T>(
    replies: impl Stream<Item = Result<T, Status>> + Send + 'static,
    serving: Option<Serving>,
) -> Response<Replies<T>> {
    Response::new(Box::pin(replies.map(move |reply| {
        let _held = &serving;
        reply
    })))
}

/// Ends when the agent closes its stream, breaks the protocol or has been replaced.
async fn listen(
    coordinator: &Coordinator,
    session: &Session,
    mut incoming: Streaming<FromAgent>,
) -> Result<(), Status> {
    while let Some(message) = incoming.message().await? {
        match message.body {
            Some(Body::Device(status)) => coordinator.farm().device_status(session, status)?,
            Some(Body::Report(report)) => {
                // Parsed before the farm is locked.
                let (lease, outcome) = (report.lease, Outcome::read(session, report));
                coordinator.farm().report(session, lease, outcome);
            }
            Some(Body::Heartbeat(beat)) => coordinator.farm().heartbeat(session, &beat.leases)?,
            Some(Body::Goodbye(_)) => {
                coordinator.farm().goodbye(session);
                break;
            }
            Some(Body::Hello(_)) => return Err(Status::invalid_argument("a second Hello")),
            None => {}
        }
    }
    Ok(())
}
