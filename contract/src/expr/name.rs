//! A name in an expression, and where among a call's arguments it is.

use std::ops::Deref;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use npufuzz_model::{Arg, Case};

/// A region may be held against the calls of any operator, so a position is only tried first.
pub(super) struct Name {
    text: Box<str>,
    position: AtomicUsize,
}

impl Name {
    pub fn new(text: &str) -> Self {
        Self { text: text.into(), position: AtomicUsize::new(0) }
    }

    /// The argument of this name, if it stands where it stood last.
    #[inline]
    pub fn in_its_place<'a>(&self, case: &'a Case) -> Option<&'a Arg> {
        let (name, arg) = case.args.get_index(self.position.load(Relaxed))?;
        // Names are short, and a call of `memcmp` takes longer than the loop.
        let (name, own) = (name.as_bytes(), self.text.as_bytes());
        (name.len() == own.len() && name.iter().zip(own).all(|(a, b)| a == b)).then_some(arg)
    }

    #[inline]
    pub fn argument<'a>(&self, case: &'a Case) -> Option<&'a Arg> {
        self.in_its_place(case).or_else(|| self.look_up(case))
    }

    fn look_up<'a>(&self, case: &'a Case) -> Option<&'a Arg> {
        let position = case.args.keys().position(|name| **name == *self.text)?;
        self.position.store(position, Relaxed);
        Some(&case.args[position])
    }
}

impl Clone for Name {
    fn clone(&self) -> Self {
        Self::new(&self.text)
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}
