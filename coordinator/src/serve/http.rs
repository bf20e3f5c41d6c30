//! The HTTP port.

use std::io;

use axum::body::to_bytes;
use axum::extract::connect_info::Connected;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::serve::{IncomingStream, Listener};
use npufuzz_proto::Token;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;

use super::connection::{Activity, Connection};
use super::{Port, Tls, admission, guard};
use crate::pages::MAX_FORM_BYTES;
use crate::{Coordinator, Error, metrics};

const MAX_BODY_BYTES: usize = 64 << 10;

pub(super) async fn serve(coordinator: Coordinator, port: Port) -> Result<(), Error> {
    // A layer covers the routes above it, and any path that has no route.
    let routes = crate::pages::routes()
        .layer(middleware::from_fn_with_state(port.token.clone(), guard::check))
        .route("/healthz", get("ok\n"))
        .route("/metrics", get(scrape))
        .layer(middleware::from_fn_with_state(port.token, receive))
        .with_state(coordinator)
        .into_make_service_with_connect_info::<Activity>();
    let (incoming, accepting) = admission::accept(port.listener, admission::http_limit());
    let clients =
        Clients { incoming, tls: port.tls.map(Tls::for_http), handshakes: JoinSet::new() };
    tokio::select! {
        served = axum::serve(clients, routes) => served.map_err(|error| Error::Server(error.to_string())),
        never = accepting => match never {},
    }
}

/// A request is served only once it is whole, so that a body that never comes leaves it idle.
async fn receive(
    State(token): State<Option<Token>>,
    ConnectInfo(activity): ConnectInfo<Activity>,
    request: Request,
    next: Next,
) -> Response {
    let (head, body) = request.into_parts();
    // Strangers must not fill the memory with uploads.
    let is_upload = head.uri.path() == "/triage" && guard::may_act(token.as_ref(), &head.headers);
    let (limit, refusal) = match is_upload {
        true => {
            (MAX_FORM_BYTES, "That is past the limit of 16 MiB; give it to `npufuzz triage`.\n")
        }
        false => (MAX_BODY_BYTES, "A request's body has at most 64 KiB.\n"),
    };
    let Ok(body) = to_bytes(body, limit).await else {
        return (StatusCode::PAYLOAD_TOO_LARGE, refusal).into_response();
    };
    let _serving = activity.serving();
    next.run(Request::from_parts(head, body.into())).await
}

async fn scrape(State(coordinator): State<Coordinator>) -> Result<Response, Error> {
    let text = coordinator.blocking(metrics::render).await?;
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response())
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = match self {
            Self::Refused(_) => StatusCode::BAD_REQUEST,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        (status, self.to_string()).into_response()
    }
}

/// Handshakes run side by side, so that a silent client holds up no other.
struct Clients {
    incoming: UnboundedReceiver<Connection>,
    tls: Option<TlsAcceptor>,
    handshakes: JoinSet<io::Result<TlsStream<Connection>>>,
}

impl Listener for Clients {
    type Io = Either<Connection, TlsStream<Connection>>;
    type Addr = ();

    async fn accept(&mut self) -> (Self::Io, ()) {
        loop {
            tokio::select! {
                Some(connection) = self.incoming.recv() => match &self.tls {
                    Some(tls) => drop(self.handshakes.spawn(tls.accept(connection))),
                    None => return (Either::Left(connection), ()),
                },
                Some(handshake) = self.handshakes.join_next() => {
                    if let Ok(Ok(stream)) = handshake {
                        return (Either::Right(stream), ());
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<()> {
        Ok(())
    }
}

impl Connected<IncomingStream<'_, Clients>> for Activity {
    fn connect_info(stream: IncomingStream<'_, Clients>) -> Self {
        match stream.io() {
            Either::Left(connection) => connection.activity().clone(),
            Either::Right(stream) => stream.get_ref().0.activity().clone(),
        }
    }
}
