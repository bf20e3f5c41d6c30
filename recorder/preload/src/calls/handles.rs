//! What each tensor, scalar, array and list was created from. Releases offer no way to ask.

use std::ops::Range;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::linking::{Frame, Hook};
use crate::memory::uploads::Uploads;
use crate::state::{self, State};
use crate::wire::{Class, put_bytes, put_number};

/// Far past what a case can hold, so that the recorder is the one to say so.
const MAX_MEMBERS: u64 = 1 << 16;

pub enum Object {
    Tensor(Arc<Tensor>),
    /// A scalar or an array, as a call's description has it.
    Value(Class, Vec<u8>),
    List(Class, Vec<u64>),
    TooLong,
}

pub struct Tensor {
    pub description: Vec<u8>,
    pub address: AtomicU64,
    /// Its bytes from the start of its storage, if it has any.
    pub extent: Option<Range<u64>>,
    pub is_control: bool,
    pub is_within_storage: bool,
}

impl State {
    pub fn tensor(&self, handle: u64) -> Option<&Arc<Tensor>> {
        if let Object::Tensor(tensor) = self.objects.get(&handle)? { Some(tensor) } else { None }
    }
}

pub fn create_tensor(hook: &Hook, frame: &Frame) -> u64 {
    remember(hook.call(frame), || tensor(frame.words()))
}

pub fn init_tensor(hook: &Hook, frame: &Frame) -> u64 {
    let ([handle, arguments @ ..], result) = (frame.words::<10>(), hook.call(frame));
    if result as i32 == 0 {
        remember(handle, || tensor(arguments));
    }
    result
}

pub fn create_scalar(hook: &Hook, frame: &Frame) -> u64 {
    let [value, dtype] = frame.words();
    remember(hook.call(frame), || {
        let bits = state::settings()?.element_type(dtype as u32).bits;
        let mut description = Vec::with_capacity(24);
        put_number(&mut description, (dtype as u32).into());
        put_bytes(&mut description, array(value, bits.div_ceil(8), 1)?);
        Some(Object::Value(Class::Scalar, description))
    })
}

pub fn create_array(hook: &Hook, frame: &Frame, class: Class, member_bytes: u64) -> u64 {
    let [members, count] = frame.words();
    remember(hook.call(frame), || {
        let mut description = Vec::new();
        put_bytes(&mut description, array(members, count, member_bytes)?);
        Some(Object::Value(class, description))
    })
}

pub fn create_list(hook: &Hook, frame: &Frame, class: Class) -> u64 {
    let [members, count] = frame.words();
    remember(hook.call(frame), || {
        let members = numbers(array(members, count, 8)?).map(|member| member as u64);
        Some(Object::List(class, members.collect()))
    })
}

/// It is forgotten first, since another thread may get the same address at once.
pub fn destroy(hook: &Hook, frame: &Frame) -> u64 {
    let [handle] = frame.words();
    {
        let objects = &mut state::lock().objects;
        // A list destroys its members.
        if let Some(Object::List(_, members)) = objects.remove(&handle) {
            members.iter().for_each(|member| drop(objects.remove(member)));
        }
    }
    hook.call(frame)
}

pub fn set_address(hook: &Hook, frame: &Frame) -> u64 {
    let [handle, address] = frame.words();
    if let Some(tensor) = state::lock().tensor(handle) {
        tensor.address.store(address, Relaxed);
    }
    hook.call(frame)
}

fn remember(handle: u64, object: impl FnOnce() -> Option<Object>) -> u64 {
    if handle != 0 {
        let object = object().unwrap_or(Object::TooLong);
        state::lock().objects.insert(handle, object);
    }
    handle
}

fn tensor(arguments: [u64; 9]) -> Option<Object> {
    let [shape, rank, dtype, strides, offset, format, storage, storage_rank, address] = arguments;
    let (settings, dtype, format) = (state::settings()?, dtype as u32, format as u32);
    let (shape, strides) = (array(shape, rank, 8)?, array(strides, rank, 8)?);
    let mut description = Vec::with_capacity(16 + shape.len() + strides.len());
    [dtype.into(), format.into(), offset]
        .into_iter()
        .for_each(|it| put_number(&mut description, it));
    put_bytes(&mut description, shape);
    put_bytes(&mut description, strides);

    let element = settings.element_type(dtype);
    let is_plain = settings.plain_formats.checked_shr(format).is_some_and(|bits| bits & 1 == 1);
    let stored = product(numbers(array(storage, storage_rank, 8)?));
    let view = view(shape, strides, offset);
    let elements = view.as_ref().map(|view| match stored {
        _ if is_plain => view.elements.clone(),
        // Tiles reach past the view. A flat storage shape does not say how far.
        Some(stored) if storage_rank > 1 => 0..stored.max(view.elements.end),
        _ => 0..view.elements.end,
    });
    let extent = elements.and_then(|elements| {
        let end = elements.end.checked_mul(element.bits)?.div_ceil(8);
        Some(elements.start * element.bits / 8..end).filter(|extent| !extent.is_empty())
    });
    let is_small = view.as_ref().is_some_and(|view| view.distinct <= settings.control_limit)
        && extent.as_ref().is_some_and(|extent| extent.end - extent.start <= Uploads::max_bytes());
    let is_past_storage = view.zip(stored).is_none_or(|(view, stored)| view.elements.end > stored);
    Some(Object::Tensor(Arc::new(Tensor {
        description,
        address: address.into(),
        extent,
        is_control: element.is_control && is_plain && is_small,
        // Without a storage shape, the view is all that is known.
        is_within_storage: storage_rank == 0 || !is_past_storage,
    })))
}

struct View {
    /// From its first to its last, in storage.
    elements: Range<u64>,
    /// How many it has, with an expanded axis counted once.
    distinct: u64,
}

/// `None` if it is empty, or has a negative or overflowing size.
fn view(shape: &[u8], strides: &[u8], offset: u64) -> Option<View> {
    let count = product(numbers(shape)).filter(|&count| count > 0 && offset as i64 >= 0)?;
    let (mut span, mut distinct) = if strides.is_empty() { (count, count) } else { (1, 1) };
    for (length, stride) in numbers(shape).zip(numbers(strides)) {
        let (length, stride) = (length as u64, u64::try_from(stride).ok()?);
        span = span.checked_add((length - 1).checked_mul(stride)?)?;
        distinct *= if stride == 0 { 1 } else { length };
    }
    Some(View { elements: offset..offset.checked_add(span)?, distinct })
}

fn product(mut lengths: impl Iterator<Item = i64>) -> Option<u64> {
    lengths.try_fold(1u64, |product, length| product.checked_mul(length.try_into().ok()?))
}

fn numbers(bytes: &[u8]) -> impl Iterator<Item = i64> {
    bytes.as_chunks().0.iter().map(|&number| i64::from_ne_bytes(number))
}

/// An array that a create function has just accepted. A null one is empty.
fn array<'a>(start: u64, count: u64, member_bytes: u64) -> Option<&'a [u8]> {
    match (start, count) {
        (0, _) | (_, 0) => Some(&[]),
        (_, MAX_MEMBERS..) => None,
        // SAFETY: the real function has read the same members, and the caller has not returned.
        _ => Some(unsafe { slice::from_raw_parts(start as _, (count * member_bytes) as usize) }),
    }
}
