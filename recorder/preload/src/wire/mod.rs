//! What the library and the recorder tell each other. Both are built from one source, so nothing
//! here has a version.

mod event;
mod ring;
mod setup;

pub use event::{ALL_STREAMS, Event};
pub use ring::Ring;
pub use setup::{Class, ElementType, Parameter, Plan, Settings};

/// In the library's own folder. The recorder holds a lock on it for as long as it reads journals.
pub const SETTINGS_FILE: &str = "settings";
/// The folder beside it, with one [`Ring`] for each process, which holds a lock on it while it lives.
pub const JOURNALS_FOLDER: &str = "journals";

/// Appends a number as LEB128.
#[inline]
pub fn put_number(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

#[inline]
pub fn put_bytes(bytes: &mut Vec<u8>, more: &[u8]) {
    put_number(bytes, more.len() as u64);
    bytes.extend_from_slice(more);
}

/// The bytes that are left to read. They may have been damaged by the program.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn number(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self.0.split_off_first()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    #[inline]
    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.number()? as usize;
        self.0.split_off(..length)
    }
}
