//! The call by which a process tests itself after a crash.

use npufuzz_model::{Ending, Phase};

use super::Caller;
use crate::protocol::{Reply, Request};

pub(super) struct KnownGood {
    pub operator: String,
    request: Vec<u8>,
    image: Vec<u8>,
}

impl Caller {
    pub fn remember(&mut self, operator: &str, request: &[u8], image: &[u8]) -> Reply {
        let (operator, request, image) = (operator.to_owned(), request.to_vec(), image.to_vec());
        self.known_good = Some(KnownGood { operator, request, image });
        Reply::new(Ending::Accepted)
    }

    /// On the thread that follows a crashed one. Whether the process still works.
    pub fn recover(&mut self) -> bool {
        // Taken, so that a second crash is the end.
        let Some(known_good) = self.known_good.take() else { return false };
        let Ok(Request::Remember(call)) = postcard::from_bytes(&known_good.request) else {
            return false;
        };
        self.enter(Phase::Prepare, call.timeout);
        if !self.runtime.enter_context() {
            return false;
        }
        self.release();
        let reply = self.call(self.step.request, &call, &known_good.image, &mut []);
        self.known_good = Some(known_good);
        reply.ending == Ending::Accepted
    }
}
