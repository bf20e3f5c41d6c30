//! Cutting a log into the texts of single failures, in bounded memory.

use indexmap::IndexMap;
use npufuzz_model::FaultText;

use super::incident::{Incident, call_in, code_in};
use super::pattern;

/// Past this, further kinds of failure are only counted.
const MAX_INCIDENTS: usize = 500;
/// Processes whose lines may be interleaved. Past this, the one that began first is settled.
const MAX_PROCESSES: usize = 128;
/// Room for the records of every core of a chip.
const MAX_TEXT_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(super) struct Splitter {
    /// By process id.
    open: IndexMap<String, Open>,
    /// A line that names no process belongs to the last one that was named.
    process: String,
    incidents: IndexMap<String, Incident>,
}

#[derive(Default)]
struct Open {
    text: String,
    has_cores: bool,
    kernel: Option<String>,
    /// The kernel is named after the records of its cores, so another record is another fault.
    is_whole: bool,
    is_on_device: bool,
    call: Option<String>,
    /// Whether a code says that the call failed before it reached the device.
    is_refused: bool,
}

impl Splitter {
    pub fn read(&mut self, line: &str) {
        if !is_relevant(line) {
            return;
        }
        let line = pattern!(r"(\x1b|\^\[)\[[0-9;]*m").replace_all(line, "");
        if let Some(found) = pattern!(r"\] [A-Z]+\(([0-9]+),|pid=([0-9]+)[,)]").captures(&line) {
            let id = found.get(1).or(found.get(2)).map_or("", |id| id.as_str());
            id.clone_into(&mut self.process);
        }
        let (fault, call) = (FaultText::parse(&line), call_in(&line));
        let starts_record = fault.cores.iter().any(|core| core.id.is_some());
        let kernel = fault.symbol.clone().filter(|_| names_faulty_kernel(&line));
        let is_on_device = starts_record || kernel.is_some() || fault.status.is_some();
        let ends = |open: &Open| {
            starts_record && open.is_whole
                || kernel.is_some() && open.kernel.is_some() && kernel != open.kernel
                || is_on_device && open.is_refused && !open.is_on_device
                || !open.is_on_device && open.call.is_some() && call.is_some() && call != open.call
        };
        if self.open.get(&self.process).is_some_and(ends) {
            let ended = self.open.shift_remove(&self.process);
            self.settle(ended);
        }
        let open = self.open.entry(self.process.clone()).or_default();
        open.has_cores |= starts_record;
        open.is_whole |= open.has_cores && kernel.is_some();
        open.is_on_device |= is_on_device;
        open.is_refused |= code_in(&line).is_some_and(|code| matches!(code / 1000, 161 | 561));
        open.call = open.call.take().or(call);
        let names_kernel = open.kernel.is_none() && kernel.is_some();
        open.kernel = open.kernel.take().or(kernel);
        if open.text.len() < MAX_TEXT_BYTES || names_kernel {
            open.text.extend([line.trim(), "\n"]);
        }
        if self.open.len() > MAX_PROCESSES {
            let oldest = self.open.shift_remove_index(0);
            self.settle(oldest.map(|(_, open)| open));
        }
    }

    /// Once a device has faulted, every later call and every other rank reports it without detail.
    pub fn finish(mut self) -> Vec<Incident> {
        for open in std::mem::take(&mut self.open).into_values() {
            self.settle(Some(open));
        }
        let all = Vec::from_iter(self.incidents.into_values());
        let is_echo = |incident: &Incident| all.iter().any(|other| incident.echoes(other));
        all.iter().filter(|incident| !is_echo(incident)).cloned().collect()
    }

    fn settle(&mut self, open: Option<Open>) {
        let Some(mut incident) = open.and_then(|open| Incident::read(&open.text)) else { return };
        if self.incidents.len() >= MAX_INCIDENTS && !self.incidents.contains_key(&incident.key()) {
            incident = Incident::surplus(MAX_INCIDENTS);
        }
        self.incidents
            .entry(incident.key())
            .and_modify(|known| known.count += 1)
            .or_insert(incident);
    }
}

/// Lines of the lower levels name every kernel that is launched.
fn is_relevant(line: &str) -> bool {
    let fields = pattern!(
        r"(?x-u) \bE[EHZ0-9][0-9]{4}\b | \b(?:[135]61|[125]07)[0-9]{3}\b | aclnn[A-Z] | \[FUNC: | \[ASSERT\]
        | core\ id | error\ code | error\ info | errcode: | errorStr | fixp_error | subErrType
        | aivec | aicore | [Aa]icpu | AI\ ?CPU | AI\ Core | vector\ core | fftsplus | retCode
        | kernel_name | kernelName | op_name= | Reason:
        | (?:any|find)\ binary | kernel\ file | opType | SoC\ version | tilingKey
        | execute\ tiling | (?i:tiling|infershape)\ f(?:ailed|unction)"
    );
    fields.is_match(line)
        && !pattern!(r"\[(DEBUG|INFO|EVENT|WARNING)\] [A-Z]+\([0-9]+,").is_match(line)
}

/// A time-out also lists the kernels that ran beside the faulty one.
pub(super) fn names_faulty_kernel(text: &str) -> bool {
    pattern!(r"fault\s+(kernel|op)_name|kernelName=|(ring buffer|Fusion kernel|Task exception).*kernel_name")
        .is_match(text)
}
