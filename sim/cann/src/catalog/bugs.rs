//! The planted bugs. The farm never reads this: it is for tests, benchmarks and the manual.

/// A bug, with calls that show it.
#[derive(Clone, Copy, Debug)]
pub struct PlantedBug {
    /// Its name in `NPUFUZZ_SIM_BUGS`.
    pub name: &'static str,
    pub operator: &'static str,
    /// The kind of finding that it should become.
    pub kind: &'static str,
    /// The `NPUFUZZ_SIM_SOC` on which its cases show it.
    pub soc: &'static str,
    /// How many unusual things must coincide in a call.
    pub factors: u8,
    pub mechanism: &'static str,
    cases: &'static str,
}

impl PlantedBug {
    /// A JSON case near the trigger that behaves.
    pub fn control(&self) -> &'static str {
        self.cases.lines().next().unwrap_or_default()
    }

    /// JSON cases, one a line, to run in one process. The last shows the bug; most bugs need no other.
    pub fn trigger(&self) -> &'static str {
        self.cases[self.control().len()..].trim()
    }
}

macro_rules! bugs {
    ($($bug:ident $name:literal $operator:ident $kind:literal $soc:literal $factors:literal
        $mechanism:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Bug {
            $(#[doc = $mechanism] $bug),*
        }

        impl Bug {
            pub(super) const NAMES: &[&str] = &[$($name),*];
        }

        /// Every planted bug.
        pub const BUGS: &[PlantedBug] = &[$(PlantedBug {
            name: $name,
            operator: stringify!($operator),
            kind: $kind,
            soc: $soc,
            factors: $factors,
            mechanism: $mechanism,
            cases: include_str!(concat!("../../../cases/", $name, ".jsonl")),
        }),*];
    };
}

bugs! {
    FakeQuantTail "fake-quant-tail" aclnnFakeQuantPerChannelAffineCachemask "out-of-bounds-write" "910b" 2
        "A float32 channel that rounds up to whole tiles has its last tile copied out whole."
    AscendQuantRank "ascend-quant-rank" aclnnAscendQuant "invalid-accepted" "910b" 1
        "Only the upper bound of the rank is checked."
    RepeatEarlyReturn "repeat-early-return" aclnnRepeat "invalid-accepted" "910b" 2
        "The early return for an empty result stands before the check of the output's shape."
    TopKZero "top-k-zero" aclnnTopKTopPSample "device-fault" "910b" 2
        "Only the upper bound of k is tested, so (k - 1) * 2 underflows when segments are merged."
    BatchNormNullVariance "batch-norm-null-variance" aclnnBatchNorm "host-crash" "910b" 1
        "The running variance is taken to be present whenever the running mean is."
    BatchNormEmptyBatch "batch-norm-empty-batch" aclnnBatchNorm "hang" "910b" 2
        "The test for an empty input skips the batch axis, and training counts down from batch - 1."
}
