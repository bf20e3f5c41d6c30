//! The checks that first phases share.

use std::ops::RangeInclusive;

use super::{Dtype, Status, Tensor, soc};
use crate::device::status::PARAM_NULLPTR;
use crate::device::thread;

/// Refuses the call with 161002.
macro_rules! refuse {
    ($($text:tt)*) => { return Err(error!($crate::device::status::PARAM_INVALID, $($text)*)) };
}

/// Refuses the call unless the condition holds, with 161002 or the code after `=>`.
macro_rules! require {
    ($condition:expr => $code:expr, $($text:tt)*) => {{
        let holds: bool = $condition;
        if !holds {
            return Err(error!($code, $($text)*));
        }
    }};
    ($condition:expr, $($text:tt)*) => {
        require!($condition => $crate::device::status::PARAM_INVALID, $($text)*)
    };
}

/// Unwraps pointer arguments in place, or refuses the call with 161001.
macro_rules! present {
    ($($argument:ident),*) => {
        $(let $argument = $crate::kit::present($argument, stringify!($argument))?;)*
    };
}

pub fn present<T>(argument: Option<T>, name: &str) -> Status<T> {
    argument.ok_or_else(|| {
        error!(PARAM_NULLPTR, "Expected a proper value but got null for argument {name}.")
    })
}

/// The types, if the SoC is a 950.
pub fn on_950(dtypes: &[Dtype]) -> &[Dtype] {
    if soc().is_950 { dtypes } else { &[] }
}

#[inline(never)]
pub fn supported(name: &str, dtype: Dtype, lists: &[&[Dtype]]) -> Status {
    // Without a device CANN assumes an old SoC.
    let is_known = dtype != Dtype::BFLOAT16 || thread().device.get().is_some();
    let is_listed = lists.iter().any(|list| list.contains(&dtype));
    require!(
        is_known && is_listed,
        "{name} not implemented for {dtype}, should be in dtype support list."
    );
    Ok(())
}

#[inline(never)]
pub fn same_shape(a: &Tensor, b: &Tensor) -> Status {
    b.has_shape(&a.shape)
}

#[inline(never)]
pub fn same_dtype(a: &Tensor, b: &Tensor) -> Status {
    require!(
        a.dtype == b.dtype,
        "Expected {} to have dtype {} but got {}.",
        b.name,
        a.dtype,
        b.dtype
    );
    Ok(())
}

pub fn promoted(a: Dtype, b: Dtype) -> Status<Dtype> {
    let Some(common) = a.promoted(b) else { refuse!("{a} and {b} can not promote dtype.") };
    Ok(common)
}

pub fn converts(from: Dtype, to: Dtype) -> Status {
    require!(from.converts_to(to), "{from} can't be cast to the desired type {to}.");
    Ok(())
}

/// The members of a list, none of which may be null.
pub fn members(list: Vec<Option<Tensor>>, name: &str) -> Status<Vec<Tensor>> {
    list.into_iter().map(|member| present(member, name)).collect()
}

impl Tensor {
    /// Checks the type, that the format is plain, and that the rank is at most 8.
    #[inline(never)]
    pub fn is_of(&self, dtypes: &[&[Dtype]]) -> Status {
        supported(self.name, self.dtype, dtypes)?;
        require!(!self.format.is_private(), "Format of {} is not supported.", self.name);
        self.has_rank(0..=8)
    }

    #[inline(never)]
    pub fn has_rank(&self, ranks: RangeInclusive<usize>) -> Status {
        let (name, rank) = (self.name, self.rank());
        require!(
            rank <= *ranks.end(),
            "The {name} tensor cannot be larger than {} dimensions.",
            ranks.end()
        );
        require!(
            rank >= *ranks.start(),
            "The {name} tensor must have at least {} dimensions.",
            ranks.start()
        );
        Ok(())
    }

    #[inline(never)]
    pub fn has_shape(&self, shape: &[i64]) -> Status {
        require!(
            self.shape == shape,
            "Expected {} to have shape {shape:?}, but got {:?}.",
            self.name,
            self.shape
        );
        Ok(())
    }

    /// The axis that `dim` names, counting from the end if it is negative.
    #[inline(never)]
    pub fn axis(&self, dim: i64) -> Status<usize> {
        let rank = self.rank().max(1) as i64;
        require!(
            (-rank..rank).contains(&dim),
            "Dimension out of range (expected to be in range of [-{rank}, {}], but got {dim}).",
            rank - 1
        );
        Ok(dim.rem_euclid(rank) as usize)
    }
}

/// Reads a descriptor as C++ does that has not tested its pointer: a null one crashes the host.
#[inline(never)]
pub fn dereference(tensor: Option<&Tensor>) {
    let pointer = std::hint::black_box(tensor.map_or(std::ptr::null(), std::ptr::from_ref));
    // SAFETY: sound for a tensor. For none the segmentation fault is the planted bug, and a
    // volatile read may trap.
    unsafe { pointer.cast::<u8>().read_volatile() };
}
