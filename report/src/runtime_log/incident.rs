//! One failure in a log: what it was, and which findings may be the same.

use npufuzz_model::{
    Case, Doubt, FaultText, Finding, Hit, HitSignature, Kind, Status, StatusClass,
};

use super::pattern;
use super::split::names_faulty_kernel;
use crate::sanitizer::{Cause, operator};

const MAX_MESSAGE_BYTES: usize = 12 << 10;
const MAX_QUOTE_CHARS: usize = 300;
const UNKNOWN: &str = "unknown";
/// Stand in for the code where a log shows none.
const SOME_FAULT: i32 = 507_035;
const SOME_REFUSAL: i32 = 161_002;
const SOME_INNER_ERROR: i32 = 561_000;

/// A failure, and how often a log shows it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Incident {
    /// The kernel's operator type, such as `GatherV3`.
    pub kernel: Option<String>,
    /// The aclnn call that reported it. Launches are asynchronous, so it may be a later one.
    pub call: Option<String>,
    pub count: u64,
    fault: FaultText,
    code: Option<i32>,
    class: StatusClass,
    text: String,
}

impl Incident {
    /// `None` if the text tells of no failure.
    pub(super) fn read(text: &str) -> Option<Self> {
        let (mut fault, call) = (FaultText::parse(text), call_in(text));
        fault.cores.retain(|core| core.kind.is_some() || core.description.is_some());
        let code = fault.status.or_else(|| code_in(text));
        let is_on_device = !fault.cores.is_empty()
            || fault.status.is_some()
            || fault.assertion.is_some()
            || fault.ai_cpu.is_some()
            || names_faulty_kernel(text);
        let class = match code {
            _ if fault.is_timeout() => StatusClass::Hang,
            _ if fault.ai_cpu.is_some() && fault.status.is_none() => StatusClass::of(507_018, text),
            _ if is_on_device => StatusClass::of(fault.status.unwrap_or(SOME_FAULT), text),
            Some(code) => StatusClass::of(code, text),
            None if text.contains("EZ1001") => StatusClass::of(SOME_REFUSAL, text),
            None if call.is_some() => StatusClass::of(SOME_INNER_ERROR, text),
            None if pattern!(r"\bE[EHZ0-9][0-9]{4}[:\[]").is_match(text) => StatusClass::Unknown,
            None => return None,
        };
        let kernel = fault.symbol.as_deref().filter(|_| is_on_device).map(operator);
        let text = FaultText::shorten(text, MAX_MESSAGE_BYTES);
        Some(Self { kernel, call, count: 1, fault, code, class, text })
    }

    pub(super) fn surplus(limit: usize) -> Self {
        let (fault, text) =
            (FaultText::default(), format!("failures past the first {limit} kinds"));
        let class = StatusClass::Unknown;
        Self { kernel: None, call: None, count: 1, fault, code: None, class, text }
    }

    /// Equal for failures that are counted as one.
    pub(super) fn key(&self) -> String {
        let bits = self.fault.faulting_core().and_then(|core| core.description.as_deref());
        format!("{} {} {} {bits:?}", self.class, self.operator(), self.cause_text())
    }

    /// Whether it adds nothing to a fault that the log shows in more detail.
    pub(super) fn echoes(&self, other: &Self) -> bool {
        let is_detailed = |it: &Self| it.kernel.is_some() || !it.fault.cores.is_empty();
        let is_vague = self.kind().is_some_and(|kind| kind != Kind::ValidRejected)
            || self.class == StatusClass::Unknown && self.code.is_none();
        is_vague && !is_detailed(self) && is_detailed(other)
    }

    /// What went wrong, in a sentence without its full stop.
    pub fn fault(&self) -> String {
        let code = self.code.map(|code| format!(" ({code})")).unwrap_or_default();
        let what = match self.class {
            StatusClass::KernelFault => self.fault.reason.unwrap_or("a device fault"),
            StatusClass::KernelAssertion => "the kernel stopped itself",
            StatusClass::Hang => "the kernel did not end in time",
            StatusClass::Doubtful => "a fault that the device itself may have caused",
            StatusClass::Hardware => "the device is faulty",
            StatusClass::OutOfMemory => "memory ran out",
            StatusClass::Environment => "the installation lacks a kernel or a package",
            StatusClass::Rejected | StatusClass::RejectedLate => "the call was refused",
            StatusClass::Harness => "the runtime was used wrongly",
            _ => "an inner error",
        };
        let core = self.fault.faulting_core().filter(|core| core.has_error());
        let words = core.and_then(|core| core.description.clone());
        let words = words.or(self.fault.assertion.clone()).or(self.fault.ai_cpu.clone());
        match words.or_else(|| self.quote()) {
            Some(words) => format!("{what}{code}: {}", words.trim_end_matches('.')),
            None => format!("{what}{code}"),
        }
    }

    /// Such as `aivec 12, error code 0x800000`.
    pub fn core(&self) -> Option<String> {
        let core = self.fault.faulting_core()?;
        let id = core.id.map(|id| format!(" {id}")).unwrap_or_default();
        let extended = core.extended_code.as_ref().filter(|_| core.code.as_deref() == Some("0"));
        let code = extended.or(core.code.as_ref()).filter(|_| core.has_error());
        let code = code.map(|code| format!(", error code {code}")).unwrap_or_default();
        Some(format!("{}{id}{code}", core.kind?))
    }

    /// The kernel's name as the log prints it, with its hash and tiling key.
    pub fn symbol(&self) -> Option<&str> {
        self.kernel.as_ref().and(self.fault.symbol.as_deref())
    }

    /// What to keep as a finding. `None` if no operator is to blame.
    pub fn cause(&self) -> Option<Cause> {
        let (operator, kind) = (self.operator().to_owned(), self.kind()?);
        let doubt = match self.class {
            _ if kind == Kind::ValidRejected => Some("a log does not show that the call was valid"),
            StatusClass::KernelAssertion => {
                Some("the kernel may have refused its input on purpose")
            }
            StatusClass::Doubtful => Some("the device itself may be at fault"),
            _ => None,
        };
        let signature = HitSignature { operator, kind, cause: self.cause_text() };
        let hit = Hit {
            doubt: doubt.map(|reason| Doubt::Other(reason.into())),
            code: self.code,
            message: self.text.clone(),
            ..Hit::new(signature, Case::default(), "a result", &self.fault())
        };
        Some(Cause { hit, count: self.count })
    }

    /// Whether a finding with a case fails in the same way, in the same kernel or call.
    pub fn matches(&self, finding: &Finding) -> bool {
        finding.case.is_some() && self.hits_like(finding).next().is_some()
    }

    /// Whether such a finding is open and has the same error, so that the log adds nothing.
    pub fn repeats(&self, finding: &Finding) -> bool {
        let error = |fault: &FaultText| {
            fault.faulting_core().map(|core| (core.code.clone(), core.extended_code.clone()))
        };
        let own = error(&self.fault);
        let is_same = |hit: &Hit| own.is_none() || own == error(&FaultText::parse(&hit.message));
        finding.case.is_some()
            && self.kernel.is_some()
            && !matches!(finding.status, Status::Fixed | Status::Dismissed)
            && self.hits_like(finding).any(is_same)
    }

    fn hits_like<'a>(&'a self, finding: &'a Finding) -> impl Iterator<Item = &'a Hit> {
        finding.hit.iter().chain(&finding.variants).filter(move |hit| {
            let called = &hit.signature.operator;
            Some(hit.signature.kind) == self.kind()
                && match (&self.kernel, FaultText::parse(&hit.message).symbol) {
                    (Some(own), Some(symbol)) => *own == operator(&symbol),
                    (Some(own), None) => called.strip_prefix("aclnn") == Some(own.as_str()),
                    (None, _) => self.call.as_ref() == Some(called),
                }
        })
    }

    fn kind(&self) -> Option<Kind> {
        use StatusClass as Class;
        match self.class {
            Class::KernelFault | Class::KernelAssertion | Class::Doubtful => {
                Some(Kind::DeviceFault)
            }
            Class::Hang => Some(Kind::Hang),
            Class::Internal | Class::Unknown if self.code.is_some_and(|it| it / 1000 == 507) => {
                Some(Kind::DeviceFault)
            }
            Class::Rejected | Class::RejectedLate | Class::Ambiguous | Class::Internal => {
                self.call.as_ref().map(|_| Kind::ValidRejected)
            }
            _ => None,
        }
    }

    fn operator(&self) -> &str {
        self.kernel.as_ref().or(self.call.as_ref()).map_or(UNKNOWN, String::as_str)
    }

    /// What may be innocent has a cause of its own, so that it hides no real fault.
    fn cause_text(&self) -> String {
        let cause = self.fault.cause(self.code);
        match self.class {
            _ if cause.is_empty() => self.class.to_string(),
            StatusClass::KernelAssertion | StatusClass::Doubtful => {
                format!("{cause} ({})", self.class)
            }
            _ => cause,
        }
    }

    /// The first line with words of its own, where the fields explain nothing.
    fn quote(&self) -> Option<String> {
        if self.kernel.is_some() || self.fault.reason.is_some() || !self.fault.cores.is_empty() {
            return None;
        }
        let stamp = pattern!(r"^.*(\bE[EHZ0-9][0-9]{4}\)?:?|[0-9]{2}:[0-9]{2}\.[0-9.]+)\s+");
        let coded = pattern!(r"\bE[EHZ0-9][0-9]{4}\b");
        let lines = self.text.lines().filter(|line| !line.ends_with("rror!"));
        let line = lines.clone().find(|line| coded.is_match(line)).or(lines.clone().next())?;
        let words = stamp.replace(line.split("[FUNC:").next()?, "");
        Some(words.chars().take(MAX_QUOTE_CHARS).collect())
    }
}

/// The aclnn call that a text blames.
pub(super) fn call_in(text: &str) -> Option<String> {
    let blamed = pattern!(
        r"(aclnn[A-Z][A-Za-z0-9]{0,120}) failed|(?:operator name is |OpName:\[|execute operator )(aclnn[A-Z][A-Za-z0-9]{0,120})"
    );
    let found = blamed.captures(text)?;
    Some(found.get(1).or(found.get(2))?.as_str().trim_end_matches("GetWorkspaceSize").to_owned())
}

/// The first return code of an operator or of the runtime.
pub(super) fn code_in(text: &str) -> Option<i32> {
    let code = pattern!(
        r"(?i-u)(?:code|result|ret|failed|error|errno|status|returned)[ :=\[(.]{0,4}(?:is[ :]{1,3})?((?:[135]61|[125]07)[0-9]{3})\b"
    );
    code.captures(text)?[1].parse().ok()
}
