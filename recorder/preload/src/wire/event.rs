//! The entries of a journal.

use super::{Reader, put_bytes, put_number};

/// In place of a stream, for a wait on the whole device.
pub const ALL_STREAMS: u64 = u64::MAX;

macro_rules! events {
    ($($(#[$meta:meta])* $tag:literal $name:ident { $($field:ident: $kind:ty),* })*) => {
        /// `call` and `order` come from one counter of the process. `tensor` counts a call's
        /// tensors in the order of its arguments, without null ones.
        #[derive(Debug, Clone, Copy)]
        pub enum Event<'a> {
            $($(#[$meta])* $name { $($field: $kind),* },)*
        }

        impl<'a> Event<'a> {
            #[inline]
            pub fn write(self, bytes: &mut Vec<u8>) {
                match self {
                    $(Self::$name { $($field),* } => {
                        bytes.push($tag);
                        $($field.write(bytes);)*
                    })*
                }
            }

            #[inline]
            pub fn read(reader: &mut Reader<'a>) -> Option<Self> {
                match reader.number()? {
                    $($tag => Some(Self::$name { $($field: Field::read(reader)?),* }),)*
                    _ => None,
                }
            }
        }
    };
}

events! {
    /// The process waits for this operator's [`super::Plan`].
    1 Asked { operator: &'a str, library: &'a [u8] }
    /// A first phase is entered. The description is the operator's number, whether the runtime is
    /// deterministic, each argument, and then the outputs that overlap an input.
    2 Began { call: u64, description: &'a [u8] }
    3 Planned { call: u64, status: i32 }
    /// A control tensor's storage, from its first element to its last.
    4 Contents { call: u64, tensor: u64, bytes: &'a [u8] }
    /// A second phase is entered, which outdates the contents given so far.
    5 Launching { call: u64 }
    6 Launched { call: u64, stream: u64, order: u64, status: i32 }
    /// All that was launched on the stream before `order` has ended well.
    7 Synchronised { stream: u64, order: u64 }
    /// The runtime has told the program of a device error.
    8 Failed { status: i32 }
    /// An input's storage is in a file of the library's folder. With no name, it was not saved.
    9 Saved { call: u64, tensor: u64, file: &'a str }
    /// The wait after this very call failed. `call` is 0 if it was not decoded.
    10 Faulted { call: u64, operator: &'a str, status: i32 }
    11 Undecoded { operator: &'a str, reason: &'a str }
    /// A launch whose first phase was not seen, or not decoded.
    12 Untracked { operator: &'a str }
    /// The process also gives the device work that is no aclnn call.
    13 OtherWork {}
    /// A phase was left by an exception.
    14 Threw { call: u64 }
    15 Unwatched { library: &'a str, reason: &'a str }
}

trait Field<'a>: Sized {
    fn write(self, bytes: &mut Vec<u8>);
    fn read(reader: &mut Reader<'a>) -> Option<Self>;
}

impl Field<'_> for u64 {
    #[inline]
    fn write(self, bytes: &mut Vec<u8>) {
        put_number(bytes, self);
    }

    #[inline]
    fn read(reader: &mut Reader<'_>) -> Option<Self> {
        reader.number()
    }
}

impl Field<'_> for i32 {
    #[inline]
    fn write(self, bytes: &mut Vec<u8>) {
        put_number(bytes, (self as u32).into());
    }

    #[inline]
    fn read(reader: &mut Reader<'_>) -> Option<Self> {
        reader.number().map(|number| number as i32)
    }
}

impl<'a> Field<'a> for &'a [u8] {
    #[inline]
    fn write(self, bytes: &mut Vec<u8>) {
        put_bytes(bytes, self);
    }

    #[inline]
    fn read(reader: &mut Reader<'a>) -> Option<Self> {
        reader.bytes()
    }
}

impl<'a> Field<'a> for &'a str {
    fn write(self, bytes: &mut Vec<u8>) {
        put_bytes(bytes, self.as_bytes());
    }

    fn read(reader: &mut Reader<'a>) -> Option<Self> {
        str::from_utf8(reader.bytes()?).ok()
    }
}
