//! The cause of a `device-fault`: the kind of core or else the return code, and then the kernel.

use super::FaultText;
use crate::{Hit, Kind};

impl FaultText {
    /// Error bits and tiling keys vary with shape and dtype for one bug, so they are left out.
    pub fn cause(&self, code: Option<i32>) -> String {
        let core = self.faulting_core().and_then(|core| core.kind).map(str::to_owned);
        let class = core.or_else(|| code.map(|code| code.to_string()));
        [class, self.kernel()].into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}

impl Hit {
    /// Whether one bug could give both. The cause of a fault from another release of the farm may
    /// name a core that only stood by, so two faults are also compared by their texts.
    pub fn is_like(&self, other: &Self) -> bool {
        self.signature.is_like(&other.signature)
            || self.signature.operator == other.signature.operator
                && self.cause_in_text().is_some_and(|own| other.cause_in_text() == Some(own))
    }

    fn cause_in_text(&self) -> Option<String> {
        let has_text = self.signature.kind == Kind::DeviceFault && !self.message.is_empty();
        let text = has_text.then(|| FaultText::parse(&self.message))?;
        (!text.cores.is_empty() || text.symbol.is_some()).then(|| text.cause(self.code))
    }
}
