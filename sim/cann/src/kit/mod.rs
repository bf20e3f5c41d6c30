//! What operators are made of: descriptors and checks for the first phase, views and tiles for kernels.

#[macro_use]
pub mod check;
#[macro_use]
pub mod executor;
pub mod arguments;
mod convert;
mod dtype;
#[macro_use]
mod kernel;
pub mod minifloat;
mod tensor;
mod view;

pub use arguments::{Members, Scalar};
pub use check::{
    converts, dereference, members, on_950, present, promoted, same_dtype, same_shape, supported,
};
pub use convert::{Complex, Lane};
pub use dtype::{Class, Dtype};
pub use executor::{Executor, Plan};
pub use kernel::*;
pub use tensor::{Format, Tensor, count};
pub use view::{MAX_AXES, View};

pub use crate::catalog::Bug;
pub(crate) use crate::catalog::LaterBug;
pub use crate::device::fault::{Fault, no_kernel};
pub use crate::device::soc;
pub use crate::device::status::{INNER_NULLPTR, Status, TILING_ERROR};
