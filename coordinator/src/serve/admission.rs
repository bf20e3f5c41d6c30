//! A port's connections: only so many, and none idle for long.
//!
//! A connection is *idle* while no request of it is being served, so one that sends half a request
//! counts too. When a port is full, the one that has been idle longest makes way for a newcomer.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Resource, getrlimit};
use tokio::net::TcpListener;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{interval, sleep, timeout};

use super::connection::{Activity, Connection};

/// The files that the store, the drafts and the runtime need at the least.
const RESERVED_FILES: u64 = 64;
/// A connection has this long to send its request before a newcomer can push it out.
const GRACE: Duration = Duration::from_millis(100);
const SWEEP_EVERY: Duration = Duration::from_secs(1);

/// Half of the files that can be spared.
pub(super) fn grpc_limit() -> usize {
    (spare_files() / 2).clamp(4, 16_384) as usize
}

/// A quarter, which leaves one more for the sandboxes of `npufuzz run`.
pub(super) fn http_limit() -> usize {
    (spare_files() / 4).clamp(4, 1024) as usize
}

fn spare_files() -> u64 {
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).saturating_sub(RESERVED_FILES)
}

/// The connections come for as long as the future is polled.
pub(super) fn accept(
    listener: TcpListener,
    limit: usize,
) -> (UnboundedReceiver<Connection>, impl Future<Output = Infallible>) {
    let (admitted, incoming) = unbounded_channel();
    let mut room = Room { places: Semaphore::new(limit).into(), open: Vec::new(), is_full: false };
    let accepting = async move {
        let mut sweeps = interval(SWEEP_EVERY);
        loop {
            tokio::select! {
                _ = sweeps.tick() => room.close_overdue(),
                accepted = listener.accept() => match accepted {
                    Ok((stream, _)) => {
                        let connection = Connection::new(stream, room.make_place().await);
                        room.open.push(connection.activity().clone());
                        admitted.send(connection).ok();
                    }
                    // It may be a lack of files, which would only repeat.
                    Err(_) => sleep(GRACE).await,
                },
            }
        }
    };
    (incoming, accepting)
}

struct Room {
    places: Arc<Semaphore>,
    open: Vec<Activity>,
    /// Whether it has been said that every connection is in use.
    is_full: bool,
}

impl Room {
    fn close_overdue(&mut self) {
        self.open.iter().filter(|activity| activity.is_overdue()).for_each(Activity::close);
        self.open.retain(|activity| !activity.is_closed());
    }

    async fn make_place(&mut self) -> OwnedSemaphorePermit {
        loop {
            if self.places.available_permits() == 0 {
                self.close_longest_idle();
            }
            if let Ok(Ok(place)) = timeout(GRACE, self.places.clone().acquire_owned()).await {
                return place;
            }
        }
    }

    fn close_longest_idle(&mut self) {
        let open = self.open.iter().filter(|activity| !activity.is_closed());
        let idle = open.clone().filter_map(|activity| Some((activity.idle_for()?, activity)));
        match idle.max_by_key(|(time, _)| *time) {
            Some((time, longest)) if time >= GRACE => longest.close(),
            None if !self.is_full && open.count() == self.open.len() => {
                self.is_full = true;
                let count = self.open.len();
                tracing::warn!("all {count} connections of a port are in use; raise `ulimit -n`");
            }
            _ => {}
        }
    }
}
