//! A connection that knows how long it has been idle, and that can be closed from outside.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};

/// It includes the TLS handshake.
const FIRST_REQUEST_WITHIN: Duration = Duration::from_secs(10);
const NEXT_REQUEST_WITHIN: Duration = Duration::from_secs(30);
/// A write of this size is part of a long reply. The answer to a ping is smaller.
const REPLY_BYTES: usize = 1024;

pub(super) struct Connection {
    stream: TcpStream,
    activity: Activity,
    closing: Pin<Box<WaitForCancellationFutureOwned>>,
    _place: OwnedSemaphorePermit,
}

/// A handle, which each request of the connection carries.
#[derive(Clone)]
pub(super) struct Activity {
    state: Arc<Mutex<State>>,
    closed: CancellationToken,
}

struct State {
    requests: usize,
    idle_since: Instant,
    may_idle: Duration,
}

/// While it lives, its connection is not idle.
pub(super) struct Serving(Activity);

impl Activity {
    pub fn serving(&self) -> Serving {
        self.state().requests += 1;
        Serving(self.clone())
    }

    pub fn idle_for(&self) -> Option<Duration> {
        let state = self.state();
        (state.requests == 0).then(|| state.idle_since.elapsed())
    }

    pub fn is_overdue(&self) -> bool {
        self.idle_for().is_some_and(|time| time > self.state().may_idle)
    }

    pub fn close(&self) {
        self.closed.cancel();
    }

    pub fn is_closed(&self) -> bool {
        self.closed.is_cancelled()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.requests -= 1;
        (state.idle_since, state.may_idle) = (Instant::now(), NEXT_REQUEST_WITHIN);
    }
}

impl Connection {
    pub fn new(stream: TcpStream, place: OwnedSemaphorePermit) -> Self {
        stream.set_nodelay(true).ok();
        let state =
            State { requests: 0, idle_since: Instant::now(), may_idle: FIRST_REQUEST_WITHIN };
        let activity = Activity { state: Arc::new(state.into()), closed: CancellationToken::new() };
        let closing = Box::pin(activity.closed.clone().cancelled_owned());
        Self { stream, activity, closing, _place: place }
    }

    pub fn activity(&self) -> &Activity {
        &self.activity
    }

    /// Fails once the connection is to be closed, and wakes the task when that happens.
    fn stream(&mut self, context: &mut Context<'_>) -> io::Result<Pin<&mut TcpStream>> {
        match self.closing.as_mut().poll(context) {
            Poll::Ready(()) => Err(io::ErrorKind::TimedOut.into()),
            Poll::Pending => Ok(Pin::new(&mut self.stream)),
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.activity.close();
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.stream(context)?.poll_read(context, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(self.stream(context)?.poll_write(context, bytes))?;
        if written >= REPLY_BYTES {
            self.activity.state().idle_since = Instant::now();
        }
        Poll::Ready(Ok(written))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
