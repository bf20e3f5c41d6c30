//! The symbols and relocations of the objects that the loader has mapped.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;
use std::{io, slice};

use crate::system::{self, ObjectInfo, PROT_EXEC, PROT_READ, PROT_WRITE, Segment};

const PT_LOAD: u32 = 1;
const PT_DYNAMIC: u32 = 2;
const PT_GNU_RELRO: u32 = 0x6474_e552;
const DT_PLTRELSZ: usize = 2;
const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const STT_FUNC: u8 = 2;
/// The relocations that put a symbol's address in a word: absolute, GOT and PLT.
const ADDRESS_RELOCATIONS: [u32; 3] =
    if cfg!(target_arch = "aarch64") { [257, 1025, 1026] } else { [1, 6, 7] };

/// Valid while the loader's list is locked, within [`for_each_object`].
pub struct Object<'a>(&'a ObjectInfo);

pub struct Function<'a> {
    pub name: &'a CStr,
    pub address: usize,
    /// Where the symbol table has its address.
    entry: usize,
}

/// `Elf64_Sym`.
#[repr(C)]
struct Symbol {
    name: u32,
    info: u8,
    visibility: u8,
    section: u16,
    value: usize,
    size: u64,
}

/// `Elf64_Rela`, on a little-endian host.
#[repr(C)]
struct Relocation {
    offset: usize,
    kind: u32,
    symbol: u32,
    addend: i64,
}

pub fn for_each_object<F: FnMut(&Object)>(mut visit: F) {
    unsafe extern "C" fn each<F: FnMut(&Object)>(
        info: &ObjectInfo,
        _size: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: this is the closure below.
        unsafe { (*visit.cast::<F>())(&Object(info)) };
        0
    }
    // SAFETY: the closure outlives the walk.
    unsafe { system::dl_iterate_phdr(each::<F>, (&raw mut visit).cast()) };
}

/// How many objects the process has ever loaded.
pub fn loads() -> u64 {
    let mut loads = 0;
    for_each_object(|object| loads = object.0.loads);
    loads
}

impl Object<'_> {
    pub fn base(&self) -> usize {
        self.0.base
    }

    pub fn name(&self) -> &CStr {
        // SAFETY: the loader gives every object a name, which is empty for the program.
        unsafe { CStr::from_ptr(self.0.name) }
    }

    pub fn contains(&self, address: usize) -> bool {
        self.segment(PT_LOAD, address).is_some()
    }

    /// Those that it exports.
    pub fn functions(&self) -> impl Iterator<Item = Function<'_>> {
        let tables = self.table(DT_SYMTAB).zip(self.table(DT_STRTAB));
        tables.into_iter().flat_map(move |(symbols, names)| {
            (0..self.symbol_count()).filter_map(move |index| {
                // SAFETY: the hash table says that there are so many symbols.
                let symbol = unsafe { &*(symbols as *const Symbol).add(index) };
                (symbol.info & 0xf == STT_FUNC && symbol.section != 0).then(|| Function {
                    // SAFETY: a symbol's name is in its object's string table.
                    name: unsafe { name_of(symbol, names) },
                    address: self.base().wrapping_add(symbol.value),
                    entry: &raw const symbol.value as usize,
                })
            })
        })
    }

    /// Makes every later look-up of these functions give another address.
    pub fn redirect(&self, changes: &[(&Function, usize)]) -> io::Result<()> {
        let word =
            |&(function, to): &(&Function, usize)| (function.entry, to.wrapping_sub(self.base()));
        self.overwrite(changes.iter().map(word).collect())
    }

    /// Changes the words that the loader has bound, where `replace` has another address for that
    /// address and name.
    pub fn rebind(&self, replace: impl Fn(usize, &CStr) -> Option<usize>) -> io::Result<()> {
        let Some((symbols, names)) = self.table(DT_SYMTAB).zip(self.table(DT_STRTAB)) else {
            return Ok(());
        };
        let tables = [(DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ)].into_iter();
        let relocations = tables.filter_map(|(table, size)| {
            let (start, count) = (self.table(table)?, self.entry(size)? / size_of::<Relocation>());
            // SAFETY: the dynamic section says where the relocations are, and how many.
            Some(unsafe { slice::from_raw_parts(start as *const Relocation, count) })
        });
        let of_addresses =
            relocations.flatten().filter(|it| ADDRESS_RELOCATIONS.contains(&it.kind));
        let words = of_addresses.filter_map(|relocation| {
            let place = self.base().wrapping_add(relocation.offset);
            // SAFETY: a relocation names a word and a symbol of its own object.
            let (bound, name) = unsafe {
                let symbol = &*(symbols as *const Symbol).add(relocation.symbol as usize);
                ((place as *const usize).read_unaligned(), name_of(symbol, names))
            };
            Some((place, replace(bound, name)?))
        });
        self.overwrite(words.collect())
    }

    /// Each page gets its protection back, and stays readable and executable meanwhile.
    fn overwrite(&self, mut words: Vec<(usize, usize)>) -> io::Result<()> {
        let page_size = system::getpagesize() as usize;
        let protect = |page, access| {
            // SAFETY: the page is the object's, and loses no access that it had.
            let failed = unsafe { system::mprotect(page, page_size, access) } != 0;
            if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
        };
        words.retain(|word| word.0.is_multiple_of(size_of::<usize>()));
        words.sort_unstable();
        for words in words.chunk_by(|one, next| one.0 / page_size == next.0 / page_size) {
            let page = words[0].0 / page_size * page_size;
            let flags = self.segment(PT_LOAD, words[0].0).map_or(0, |segment| segment.flags);
            // The loader protects relocated data up to the end of its last whole page.
            let is_sealed = self.segments(PT_GNU_RELRO).any(|segment| {
                let range = self.range(segment);
                range.start < page + page_size && page + page_size <= range.end
            });
            let writes = if flags & 2 != 0 && !is_sealed { PROT_WRITE } else { 0 };
            let access = PROT_READ | writes | if flags & 1 != 0 { PROT_EXEC } else { 0 };
            protect(page, access | PROT_WRITE)?;
            for &(place, word) in words {
                // SAFETY: the word is aligned and writable, and readers may see either value.
                unsafe { (place as *mut usize).write_volatile(word) };
            }
            protect(page, access)?;
        }
        Ok(())
    }

    fn symbol_count(&self) -> usize {
        // SAFETY: both hash tables are made of such words, and each index follows from their layout.
        let word = |table: usize, index| unsafe { *(table as *const u32).add(index) } as usize;
        let Some(table) = self.table(DT_GNU_HASH) else {
            return self.table(DT_HASH).map_or(0, |table| word(table, 1));
        };
        let (bucket_count, first, buckets) =
            (word(table, 0), word(table, 1), 4 + 2 * word(table, 2));
        let last_chain = (0..bucket_count).map(|bucket| word(table, buckets + bucket)).max();
        let ends_chain =
            |symbol: &usize| word(table, buckets + bucket_count + symbol - first) & 1 == 1;
        let last = last_chain.filter(|&start| start >= first.max(1));
        last.and_then(|start| (start..usize::MAX).find(ends_chain)).map_or(0, |last| last + 1)
    }

    /// The loader adds the base to these entries, unless the dynamic section is read-only.
    fn table(&self, tag: usize) -> Option<usize> {
        let entry = self.entry(tag)?;
        [entry, self.base().wrapping_add(entry)].into_iter().find(|&start| self.contains(start))
    }

    fn entry(&self, tag: usize) -> Option<usize> {
        let range = self.range(self.segments(PT_DYNAMIC).next()?);
        // SAFETY: the dynamic segment is mapped, and made of pairs of words.
        let entries =
            unsafe { slice::from_raw_parts(range.start as *const [usize; 2], range.len() / 16) };
        entries.iter().take_while(|it| it[0] != 0).find(|it| it[0] == tag).map(|it| it[1])
    }

    fn segment(&self, kind: u32, address: usize) -> Option<&Segment> {
        self.segments(kind).find(|segment| self.range(segment).contains(&address))
    }

    fn segments(&self, kind: u32) -> impl Iterator<Item = &Segment> {
        // SAFETY: the loader gives the program headers with their count.
        let all = unsafe { slice::from_raw_parts(self.0.segments, self.0.segment_count.into()) };
        all.iter().filter(move |segment| segment.kind == kind)
    }

    fn range(&self, segment: &Segment) -> Range<usize> {
        let start = self.base().wrapping_add(segment.address);
        start..start + segment.size
    }
}

/// # Safety
/// `names` is the string table of the symbol's object.
unsafe fn name_of(symbol: &Symbol, names: usize) -> &CStr {
    // SAFETY: as the caller promises.
    unsafe { CStr::from_ptr((names + symbol.name as usize) as *const c_char) }
}
