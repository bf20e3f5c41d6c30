//! Puts a hook in front of each function of interest, however the program finds it.
//!
//! When a library is loaded, its own symbol table is changed to point at thunks, and so are the
//! slots that the loader has bound already. The loader still decides which library serves a name,
//! for lazy binding and `dlsym` alike, and a name that no library has stays missing.

mod elf;
mod thunks;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, CString, c_int, c_void};
use std::io;
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use elf::Object;
pub use thunks::Frame;

use crate::role::{self, Role};
use crate::system::{AddressInfo, RTLD_NEXT, dlsym};
use crate::wire::Event;
use crate::{runtime, state};

pub struct Hook {
    pub role: Role,
    /// For a first phase, without `GetWorkspaceSize`.
    pub name: String,
    pub library: &'static CStr,
    symbol: CString,
    real: usize,
}

/// By the number of their thunks. They are never freed.
static HOOKS: [AtomicPtr<Hook>; thunks::COUNT] =
    [const { AtomicPtr::new(null_mut()) }; thunks::COUNT];

static LINKER: Mutex<Linker> =
    Mutex::new(Linker { loads: 0, unrelated: BTreeSet::new(), thunks: BTreeMap::new() });

struct Linker {
    loads: u64,
    /// The objects that define nothing of interest, by address and name.
    unrelated: BTreeSet<(usize, CString)>,
    /// By real address and name, since the linker folds identical functions into one.
    thunks: BTreeMap<(usize, &'static CStr), usize>,
}

/// The start-up code of every shared object calls this profiling hook if it is defined: after
/// relocation, and before the object's constructors. Wrapping `dlopen` instead would change which
/// `RUNPATH` it searches, and `LD_AUDIT` corrupts registers on AArch64 before glibc 2.35.
#[unsafe(no_mangle)]
extern "C" fn __gmon_start__() {
    // It is held only if the process forked while another thread was loading a library.
    let Ok(mut linker) = LINKER.try_lock() else { return };
    for (library, error) in linker.watch_new_objects() {
        let reason = error.to_string();
        state::lock().journal.write(Event::Unwatched { library: &library, reason: &reason });
    }
}

/// Answers for a thunk what the C library would for the function behind it.
#[unsafe(no_mangle)]
unsafe extern "C" fn dladdr(address: usize, info: *mut AddressInfo) -> c_int {
    type Dladdr = unsafe extern "C" fn(usize, *mut AddressInfo) -> c_int;
    static NEXT: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
    let hook = Hook::behind(address);
    // SAFETY: the C library defines the function with this type, and it fills `info` if it succeeds.
    unsafe {
        if NEXT.load(Relaxed).is_null() {
            NEXT.store(dlsym(RTLD_NEXT, c"dladdr".as_ptr()), Relaxed);
        }
        let next = std::mem::transmute::<*mut c_void, Dladdr>(NEXT.load(Relaxed));
        let found = next(hook.map_or(address, |hook| hook.real), info);
        if let Some(hook) = hook.filter(|_| found != 0) {
            ((*info).symbol, (*info).address) = (hook.symbol.as_ptr(), address);
        }
        found
    }
}

/// The file that this library was loaded from.
pub fn own_path() -> Option<CString> {
    let mut path = None;
    elf::for_each_object(|object| {
        if object.contains(thunks::address(0)) {
            path = Some(object.name().to_owned());
        }
    });
    path
}

impl Hook {
    fn behind(thunk: usize) -> Option<&'static Self> {
        // SAFETY: an entry is null or a leaked hook.
        unsafe { HOOKS[thunks::number(thunk)?].load(Acquire).as_ref() }
    }

    /// Calls the real function with the caller's arguments, and gives its result.
    pub fn call(&self, frame: &Frame) -> u64 {
        // SAFETY: the caller meant these arguments for this function.
        unsafe { thunks::forward(self.real, frame, self.role.stack_words()) }
    }
}

impl Linker {
    /// Gives the objects whose calls will be missed.
    fn watch_new_objects(&mut self) -> Vec<(String, io::Error)> {
        let mut problems = Vec::new();
        let loads = elf::loads();
        if std::mem::replace(&mut self.loads, loads) == loads {
            return problems;
        }
        let mut report = |object: &Object, result: io::Result<()>| {
            let name = || object.name().to_string_lossy().into_owned();
            problems.extend(result.err().map(|error| (name(), error)));
        };
        let (mut functions, mut has_redirected) = (runtime::Functions::default(), false);
        elf::for_each_object(|object| {
            report(object, self.redirect_symbols(object, &mut functions, &mut has_redirected));
        });
        functions.publish();
        if has_redirected {
            let thunk = |real, name: &CStr| self.thunks.get(&(real, name)).copied();
            elf::for_each_object(|object| report(object, object.rebind(thunk)));
        }
        problems
    }

    /// An object with hooks is read again each time, since it may have been closed and reopened.
    fn redirect_symbols(
        &mut self,
        object: &Object,
        functions: &mut runtime::Functions,
        has_redirected: &mut bool,
    ) -> io::Result<()> {
        let identity = (object.base(), object.name().to_owned());
        if self.unrelated.contains(&identity) {
            return Ok(());
        }
        let candidates: Vec<_> =
            object.functions().filter(|it| role::may_matter(it.name)).collect();
        if candidates.is_empty() {
            self.unrelated.insert(identity);
            return Ok(());
        }
        let operators: BTreeSet<_> =
            candidates.iter().filter_map(|it| role::operator_of(it.name.to_str().ok()?)).collect();
        let (mut library, mut changes) = (None, Vec::new());
        for function in &candidates {
            let (name, hook) = (function.name.to_string_lossy(), Hook::behind(function.address));
            functions.offer(&name, hook.map_or(function.address, |hook| hook.real));
            let Some(role) = Role::of(&name, &operators).filter(|_| hook.is_none()) else {
                continue;
            };
            let known = self.thunks.get(&(function.address, function.name)).copied();
            let thunk = match known {
                Some(thunk) => thunk,
                None => self.add(Hook {
                    role,
                    name: role::operator_of(&name).unwrap_or(&name).to_owned(),
                    library: library.get_or_insert_with(|| &*Box::leak(object.name().into())),
                    symbol: function.name.to_owned(),
                    real: function.address,
                })?,
            };
            changes.push((function, thunk));
        }
        *has_redirected |= !changes.is_empty();
        object.redirect(&changes)
    }

    fn add(&mut self, hook: Hook) -> io::Result<usize> {
        let number = self.thunks.len();
        let entry = HOOKS.get(number).ok_or_else(|| {
            io::Error::other(format!("the process has over {} functions to watch", thunks::COUNT))
        })?;
        let hook: &'static Hook = Box::leak(Box::new(hook));
        entry.store(std::ptr::from_ref(hook).cast_mut(), Release);
        self.thunks.insert((hook.real, &hook.symbol), thunks::address(number));
        Ok(thunks::address(number))
    }
}

/// Where every thunk leads.
extern "C-unwind" fn dispatch(thunk: usize, frame: &Frame) -> u64 {
    role::handle(Hook::behind(thunk).expect("a thunk is given out after its hook"), frame)
}
