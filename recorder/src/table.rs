//! The distinct calls so far, each with its count.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use npufuzz_model::{Signature, Tensor};
use rustc_hash::FxHashMap;

use crate::description;
use crate::retention::{self, MAX_BYTES, MAX_LINES};

/// More than the keys beside `args` can take.
const CIRCUMSTANCES_BYTES: usize = 80;

/// A call without the contents of its tensors. Equal ones are the same allocation.
pub(crate) struct Arguments {
    pub operator: String,
    pub description: Vec<u8>,
    pub loss: Option<&'static str>,
    /// The tensors that may be control tensors, each with its number.
    integer_tensors: Vec<(u64, Tensor)>,
    json_bytes: usize,
}

/// All that makes one line of the file.
#[derive(Clone)]
pub(crate) struct Call {
    pub arguments: Rc<Arguments>,
    /// What the first phase returned.
    pub status: i32,
    /// By the tensor's number: its elements, packed.
    pub contents: Vec<(u64, Vec<u8>)>,
    /// By the tensor's number: the file beside the recording.
    pub files: Vec<(u64, String)>,
}

#[derive(Clone, Copy)]
pub(crate) struct Tally {
    pub count: u64,
    /// When it was last made, counted in calls.
    pub time: u64,
    pub mark: Mark,
}

/// What speaks against a call, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mark {
    None,
    /// It was not known to have ended when the device failed or its process ended.
    Suspect,
    /// Its process ended in it, perhaps at someone's request.
    DiedIn,
    /// Its process ended in it, after it had long failed to return.
    Hung,
    /// The wait after it returned this.
    Faulted(i32),
}

#[derive(Clone, Default)]
pub(crate) struct Table {
    lines: FxHashMap<Call, Tally>,
    /// What the lines would take in the file, at most.
    bytes: usize,
    /// Calls that no line counts any more.
    pub dropped: u64,
}

/// The [`Arguments`] in use, by their descriptions.
#[derive(Default)]
pub(crate) struct KnownArguments(FxHashMap<Vec<u8>, Rc<Arguments>>);

impl Table {
    /// True if that made it drop lines.
    pub fn add(&mut self, call: Call, time: u64, mark: Mark) -> bool {
        if let Some(tally) = self.lines.get_mut(&call) {
            *tally = Tally {
                count: tally.count + 1,
                time: tally.time.max(time),
                mark: tally.mark.max(mark),
            };
            return false;
        }
        self.bytes += call.json_bytes();
        self.lines.insert(call, Tally { count: 1, time, mark });
        let is_full = self.lines.len() > 2 * MAX_LINES || self.bytes > 2 * MAX_BYTES;
        if is_full {
            let kept = self.take_lines();
            // Lines that may not be dropped must not bring on the next pass at once.
            self.bytes =
                kept.iter().map(|(call, _)| call.json_bytes()).sum::<usize>().min(MAX_BYTES);
            self.lines.extend(kept);
        }
        is_full
    }

    /// The lines that the file has room for, the most recent last.
    pub fn take_lines(&mut self) -> Vec<(Call, Tally)> {
        let (kept, dropped) = retention::select(self.lines.drain().collect());
        self.dropped += dropped;
        kept
    }
}

impl KnownArguments {
    pub fn get(
        &mut self,
        description: &[u8],
        signatures: &[Signature],
    ) -> Result<Rc<Arguments>, String> {
        if let Some(known) = self.0.get(description) {
            return Ok(known.clone());
        }
        let description::Described { case, loss } = description::read(description, signatures)?;
        let tensors = (0..).zip(case.tensors().map(|(_, tensor)| tensor));
        let integers = tensors.filter(|(_, tensor)| tensor.dtype.integer_range().is_some());
        let arguments = Rc::new(Arguments {
            integer_tensors: integers.map(|(number, tensor)| (number, tensor.clone())).collect(),
            json_bytes: case.to_string().len() + CIRCUMSTANCES_BYTES,
            operator: case.operator,
            description: description.to_vec(),
            loss,
        });
        self.0.insert(description.to_vec(), arguments.clone());
        Ok(arguments)
    }

    pub fn forget_unused(&mut self) {
        self.0.retain(|_, arguments| Rc::strong_count(arguments) > 1);
    }
}

impl Arguments {
    fn integer_tensor(&self, number: u64) -> Option<&Tensor> {
        self.integer_tensors.iter().find(|known| known.0 == number).map(|known| &known.1)
    }
}

impl Call {
    pub fn new(arguments: Rc<Arguments>) -> Self {
        Self { arguments, status: 0, contents: Vec::new(), files: Vec::new() }
    }

    /// `storage` is the tensor's, from its first element to its last.
    pub fn set_contents(&mut self, number: u64, storage: &[u8]) {
        let tensor = self.arguments.integer_tensor(number);
        if let Some(packed) = tensor.and_then(|tensor| elements(tensor, storage)) {
            let position = self.contents.partition_point(|known| known.0 < number);
            self.contents.insert(position, (number, packed));
        }
    }

    /// Each control tensor's number, with its least and greatest element.
    pub fn extremes(&self) -> impl Iterator<Item = (u64, i128, i128)> {
        self.contents.iter().filter_map(|(number, packed)| {
            let values = self.arguments.integer_tensor(*number)?.dtype.decode_all(packed);
            let (least, greatest) =
                values.fold((i128::MAX, i128::MIN), |(least, greatest), value| {
                    (least.min(value.as_i128()), greatest.max(value.as_i128()))
                });
            Some((*number, least, greatest))
        })
    }

    /// About what it takes in memory.
    pub fn weight(&self) -> usize {
        self.arguments.json_bytes + self.contents.iter().map(|it| it.1.len()).sum::<usize>()
    }

    /// At least what its line takes. A number has at most five characters a byte, with its comma.
    pub fn json_bytes(&self) -> usize {
        let values = self.contents.iter().map(|(_, packed)| 5 * packed.len() + 16);
        let files = self.files.iter().map(|(_, name)| 6 * name.len() + 16);
        self.arguments.json_bytes + values.chain(files).sum::<usize>()
    }

    /// The same for calls that differ only in contents.
    pub fn family(&self) -> (*const Arguments, i32) {
        (Rc::as_ptr(&self.arguments), self.status)
    }
}

impl PartialEq for Call {
    fn eq(&self, other: &Self) -> bool {
        (self.family(), &self.contents, &self.files)
            == (other.family(), &other.contents, &other.files)
    }
}

impl Eq for Call {}

impl Hash for Call {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.family(), &self.contents).hash(hasher);
    }
}

/// A tensor's elements in row-major order, with an expanded axis counted once. `storage` is what
/// the library read: from the first element to the last, or all of a blocked format's.
pub(crate) fn elements(tensor: &Tensor, storage: &[u8]) -> Option<Vec<u8>> {
    if tensor.format.is_blocked() {
        let mut padded = storage.to_vec();
        let needed = tensor.allocated_bytes()? as usize;
        padded.try_reserve(needed.saturating_sub(storage.len())).ok()?;
        padded.resize(needed, 0);
        return Some(tensor.gather_allocation(&padded));
    }
    let bits = i64::from(tensor.dtype.bits());
    if tensor.strides.is_none() && bits >= 8 {
        return Some(storage.to_vec());
    }
    let view = Tensor {
        strides: tensor.strides.clone(),
        offset: tensor.offset % 8 * bits % 8 / bits,
        ..Tensor::new(tensor.dtype, tensor.distinct_shape())
    };
    (view.storage_bytes()? <= storage.len() as u64).then(|| view.gather(storage))
}
