//! Turns a dead process's return addresses into the vendor's frames.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;

use cpp_demangle::DemangleOptions;
use memmap2::Mmap;
use npufuzz_model::Frame;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol};

use crate::installation::file_name;

const MAX_FRAMES: usize = 24;
const SYSTEM_LIBRARIES: [&str; 8] =
    ["libc.", "libc-", "libm.", "libm-", "libpthread", "libstdc++", "libgcc_s", "ld-"];

/// Remembers its answers, since the same crash comes again and again.
#[derive(Default)]
pub(crate) struct Symbols(HashMap<(String, u64), Option<String>>);

impl Symbols {
    /// From lines of `offset path`.
    pub fn frames(&mut self, trace: &str) -> Vec<Frame> {
        let frames = trace.lines().filter_map(|line| {
            let (offset, path) = line.split_once(' ')?;
            let (offset, library) = (offset.parse().ok()?, file_name(Path::new(path)));
            if !path.contains('/') || SYSTEM_LIBRARIES.iter().any(|name| library.starts_with(name))
            {
                return None;
            }
            let symbol =
                self.0.entry((path.to_owned(), offset)).or_insert_with(|| look_up(path, offset));
            Some(Frame { library, symbol: symbol.clone(), offset })
        });
        frames.take(MAX_FRAMES).collect()
    }
}

/// The full symbol table, where the library has one, also names functions that are not exported.
fn look_up(path: &str, offset: u64) -> Option<String> {
    // SAFETY: the map is only read, and only here; reading a huge library would be too slow. An
    // installer replaces files rather than cutting them short.
    let map = unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?;
    let elf = ElfFile64::<Endianness>::parse(&*map).ok()?;
    let symbol = (elf.dynamic_symbols().chain(elf.symbols())).find(|symbol| {
        offset.checked_sub(symbol.address()).is_some_and(|into| into < symbol.size())
    })?;
    // The compiler's suffixes, such as `.cold`, differ from build to build.
    let name = symbol.name().ok()?.split('.').next()?;
    let options = DemangleOptions::new().no_params().no_return_type();
    let mangled = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    let readable = mangled.and_then(|symbol| symbol.demangle_with_options(&options).ok());
    Some(readable.unwrap_or_else(|| name.to_owned()))
}
