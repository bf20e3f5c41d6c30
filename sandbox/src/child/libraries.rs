//! The installation's libraries, loaded for the life of the process.

use std::error::Error;
use std::ffi::{OsStr, c_void};
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY, RTLD_LOCAL};
use npufuzz_model::Signature;

use super::crash::module_of;
use crate::protocol::Setup;

pub(super) struct Libraries {
    /// The runtime's, then the operators'.
    loaded: Vec<(PathBuf, ManuallyDrop<Library>)>,
    runtime_count: usize,
    pub failures: Vec<String>,
}

#[derive(Clone, Copy)]
pub(super) struct Operator {
    pub first_phase: *mut c_void,
    pub second_phase: unsafe extern "C" fn(*mut c_void, u64, *mut c_void, *mut c_void) -> i32,
}

impl Libraries {
    /// The runtime is global, as in a program linked against it. Operator libraries are local, as
    /// in torch_npu, so that a custom package's inner symbols and the built-in ones stay apart.
    pub fn load(setup: &Setup) -> Self {
        let mut libraries = Self { loaded: Vec::new(), runtime_count: 0, failures: Vec::new() };
        libraries.open_all(&setup.runtime_libraries, RTLD_GLOBAL);
        libraries.runtime_count = libraries.loaded.len();
        libraries.open_all(&setup.operator_libraries, RTLD_LOCAL);
        libraries
    }

    fn open_all(&mut self, paths: &[PathBuf], visibility: i32) {
        for path in paths {
            // SAFETY: running the vendor's code is what this process is for; it may die of it.
            match unsafe { Library::open(Some(path), RTLD_LAZY | visibility) } {
                Ok(library) => self.loaded.push((path.clone(), ManuallyDrop::new(library))),
                Err(error) => {
                    let reason =
                        error.source().map_or_else(|| error.to_string(), ToString::to_string);
                    let path = path.display().to_string();
                    let named = reason.starts_with(&path);
                    self.failures.push(if named { reason } else { format!("{path}: {reason}") });
                }
            }
        }
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.loaded.iter().map(|(path, _)| path.clone()).collect()
    }

    /// # Safety
    /// `F` must be the function's pointer type.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Option<F> {
        // SAFETY: the caller vouches for the type, and no library is ever unloaded.
        self.loaded
            .iter()
            .find_map(|(_, library)| unsafe { library.get(name).ok().map(|found| *found) })
    }

    /// Whether a function is within reach of the library at `path`: in it, in the runtime or in
    /// their dependencies.
    pub fn reaches(&self, path: &Path, function: &str) -> bool {
        let (runtime, operators) = self.loaded.split_at(self.runtime_count);
        let is_it = |own: &Path| own.canonicalize().ok() == path.canonicalize().ok();
        let mut libraries = operators.iter().filter(|(own, _)| is_it(own)).chain(runtime);
        // SAFETY: the function is only taken as an address.
        libraries.any(|(_, library)| unsafe { library.get::<*mut c_void>(function) }.is_ok())
    }

    /// Both phases from the first library that has them. Nothing else can be called by name.
    pub fn operator(&self, name: &str) -> Option<Operator> {
        Signature::new(name, []).ok()?;
        if matches!(name, "aclnnInit" | "aclnnFinalize") || name.ends_with("GetWorkspaceSize") {
            return None;
        }
        let first_name = format!("{name}GetWorkspaceSize");
        let (runtime, operators) = self.loaded.split_at(self.runtime_count);
        operators.iter().chain(runtime).find_map(|(_, library)| {
            // SAFETY: the first phase is only taken as an address, and every second phase has this type.
            let operator = unsafe {
                Operator {
                    first_phase: *library.get(first_name.as_str()).ok()?,
                    second_phase: *library.get(name).ok()?,
                }
            };
            // A look-up also searches the library's dependencies, which may hold the other half.
            (module_of(operator.first_phase as usize) == module_of(operator.second_phase as usize))
                .then_some(operator)
        })
    }
}

impl Operator {
    pub fn library(self) -> Option<PathBuf> {
        module_of(self.first_phase as usize)
            .map(|(_, path)| OsStr::from_bytes(path.to_bytes()).into())
    }
}
