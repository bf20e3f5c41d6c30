//! What the simulator holds: its operators, its planted bugs and its version.

#[macro_use]
mod operators;
mod bugs;

#[cfg(any(clippy, library))]
pub(crate) use bugs::LaterBug;
pub use bugs::{BUGS, Bug, PlantedBug};
pub use operators::{OPERATORS, Operator};

/// The packages that have a version.
pub const PACKAGES: [&str; 4] = ["runtime", "opbase", "ops-math", "ops-nn"];

/// `aclsysGetVersionStr` fills a buffer of this many bytes.
const VERSION_BYTES: usize = 128;

/// The bugs that are switched on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BugSet(u64);

impl BugSet {
    const ALL: Self = Self((1 << Bug::NAMES.len()) - 1);

    /// Reads a comma list of `all`, `none`, `NAME` and `-NAME`, from left to right. Empty is `all`.
    pub fn parse(list: &str) -> Result<Self, String> {
        if list.trim().is_empty() {
            return Ok(Self::ALL);
        }
        let mut words = list.split(',').map(str::trim).filter(|word| !word.is_empty());
        words.try_fold(Self(0), |set, word| match word {
            "all" => Ok(Self::ALL),
            "none" => Ok(Self(0)),
            _ => Ok(Self(match word.strip_prefix('-') {
                Some(name) => set.0 & !bit(name)?,
                None => set.0 | bit(word)?,
            })),
        })
    }

    pub fn contains(self, bug: Bug) -> bool {
        self.0 >> bug as u32 & 1 == 1
    }

    #[cfg(any(clippy, library))]
    pub(crate) fn contains_later(self, bug: LaterBug) -> bool {
        self.0 >> bug.index() & 1 == 1
    }

    /// A version that differs for every set.
    pub fn version(self) -> String {
        let named = |set: &str| format!("9.1.0-simulated+bugs.{set}");
        let names = Bug::NAMES.iter().enumerate().filter(|(index, _)| self.0 >> index & 1 == 1);
        let listed = named(&names.map(|(_, name)| *name).collect::<Vec<_>>().join("."));
        match self {
            Self::ALL => named("all"),
            Self(0) => named("none"),
            _ if listed.len() < VERSION_BYTES => listed,
            Self(bits) => named(&format!("{bits:#x}")),
        }
    }
}

fn bit(name: &str) -> Result<u64, String> {
    let index = Bug::NAMES.iter().position(|known| *known == name).ok_or_else(|| {
        let known = Bug::NAMES.join(", ");
        format!("NPUFUZZ_SIM_BUGS names the unknown bug `{name}`; use all, none, or any of {known}")
    })?;
    Ok(1 << index)
}
