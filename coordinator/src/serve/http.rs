//! The HTTP port.

use axum::extract::{DefaultBodyLimit, State};
use axum::http::{StatusCode, header};
use axum::middleware;
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use super::{Port, guard};
use crate::{Coordinator, Error, metrics};

const MAX_BODY_BYTES: usize = 64 << 10;

pub(super) async fn serve(coordinator: Coordinator, port: Port) -> Result<(), Error> {
    // A layer covers the routes above it, and any path that has no route.
    let routes = crate::pages::routes()
        .layer(middleware::from_fn_with_state(port.token, guard::check))
        .route("/healthz", get("ok\n"))
        .route("/metrics", get(scrape))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(coordinator);
    let served = match port.tls {
        Some(tls) => axum::serve(tls.for_http(port.listener), routes).await,
        None => axum::serve(port.listener, routes).await,
    };
    served.map_err(|error| Error::Server(error.to_string()))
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
