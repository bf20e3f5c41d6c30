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
    /// Whether its values are wrong alike in every related call, so that only a reference or
    /// another SoC shows it.
    pub fn needs_reference(&self) -> bool {
        use Bug::*;
        let first = [
            AddThroughFloat,
            CatBatchOrder,
            CumsumCarry,
            ExpClamp,
            PadValueThroughFloat,
            PoolWindowEnd,
            ScatterSourceShape,
        ];
        let later = [LaterBug::AttentionPagedMask, LaterBug::GroupedEmptyGroup];
        let mut bugs = first.map(|bug| bug as usize).into_iter().chain(later.map(LaterBug::index));
        bugs.any(|index| Bug::NAMES[index] == self.name)
    }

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
        $mechanism:literal)*
    ; $($later:ident $later_name:literal $later_operator:ident $later_kind:literal
        $later_soc:literal $later_factors:literal $later_mechanism:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Bug {
            $(#[doc = $mechanism] $bug),*
        }

        /// `Bug` is exported, and a program may match on all of it, so new bugs go here.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(dead_code, reason = "each library has only its own operators")]
        pub(crate) enum LaterBug {
            $(#[doc = $later_mechanism] $later),*
        }

        impl Bug {
            pub(super) const NAMES: &[&str] = &[$($name,)* $($later_name),*];
        }

        impl LaterBug {
            /// In `BUGS`.
            pub(super) fn index(self) -> usize {
                [$(Bug::$bug),*].len() + self as usize
            }
        }

        /// Every planted bug.
        pub const BUGS: &[PlantedBug] = &[
            $(planted!($name $operator $kind $soc $factors $mechanism),)*
            $(planted!($later_name $later_operator $later_kind $later_soc $later_factors
                $later_mechanism)),*
        ];
    };
}

macro_rules! planted {
    ($name:literal $operator:ident $kind:literal $soc:literal $factors:literal
        $mechanism:literal) => {
        PlantedBug {
            name: $name,
            operator: stringify!($operator),
            kind: $kind,
            soc: $soc,
            factors: $factors,
            mechanism: $mechanism,
            cases: include_str!(concat!("../../../cases/", $name, ".jsonl")),
        }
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
    AbsOffset "abs-offset" aclnnAbs "layout-mismatch" "910b" 1
        "A contiguous input is read from the start of its storage, whatever its offset."
    AbsRank "abs-rank" aclnnAbs "invalid-accepted" "910b" 1
        "The rank is checked against what a descriptor holds, not against 8."
    AddZeroAlpha "add-zero-alpha" aclnnAdd "unwritten-output" "910b" 2
        "The path for an alpha of 0 takes its length from self, before broadcasting."
    AddThroughFloat "add-through-float" aclnnAdd "wrong-value" "910b" 2
        "With an alpha other than 1, int32 is computed in float32, which is exact only up to 2^24."
    CastCount "cast-count" aclnnCast "valid-rejected" "910b" 1
        "Tiling keeps the number of elements in an int32."
    CastShortTile "cast-short-tile" aclnnCast "unwritten-output" "910b" 1
        "A last tile shorter than a 32-byte block rounds down to no blocks."
    CatNullMember "cat-null-member" aclnnCat "host-crash" "910b" 1
        "The list is tested for null, but its members are not."
    CatBatchOrder "cat-batch-order" aclnnCat "wrong-value" "910b" 1
        "A long list is joined in batches of 32, which are taken from a stack."
    CatEmptyMember "cat-empty-member" aclnnCat "invalid-accepted" "910b" 2
        "Empty members are dropped before their shapes are checked."
    PadCroppedRow "pad-cropped-row" aclnnConstantPadNd "out-of-bounds-write" "910b" 2
        "A row that is padded in front is copied without the crop at its end."
    PadValueThroughFloat "pad-value-through-float" aclnnConstantPadNd "wrong-value" "910b" 2
        "The fill value of an integer tensor passes through float32."
    CumsumCarry "cumsum-carry" aclnnCumsum "wrong-value" "910b" 2
        "Along an outer axis, the running total is not carried from one tile to the next."
    CumsumScalarWrap "cumsum-scalar-wrap" aclnnCumsum "hang" "910b" 2
        "The first phase adds the rank to a negative dim until it is not negative, also at rank 0."
    ExpClamp "exp-clamp" aclnnExp "wrong-value" "950" 2
        "The 950 kernel clamps its input with a minimum, which turns NaN into the bound."
    ExpInPlace "exp-in-place" aclnnExp "input-modified" "910b" 1
        "Before a cast to a type of the same width, the result is kept in the input's storage."
    MulPromotedType "mul-promoted-type" aclnnMul "valid-rejected" "910b" 1
        "The list of types that the product may have lacks int16."
    MulRepeatCount "mul-repeat-count" aclnnMul "wrong-value" "910b" 2
        "An operand that is broadcast along a row is duplicated by one instruction of at most 255 vectors."
    ReduceSumEmpty "reduce-sum-empty" aclnnReduceSum "unwritten-output" "910b" 1
        "An empty input returns early, though its sums are zeros."
    ReduceSumTwinAxes "reduce-sum-twin-axes" aclnnReduceSum "invalid-accepted" "910b" 2
        "Repeated axes are looked for before negative ones are wrapped."
    ReduceSumDirtyWorkspace "reduce-sum-dirty-workspace" aclnnReduceSum "nondeterministic" "910b" 2
        "A single sum that spans tiles is accumulated in workspace that nothing has cleared."
    PoolWindowEnd "pool-window-end" aclnnAdaptiveAvgPool2d "wrong-value" "910b" 1
        "Where the output is wider than the input, a window is taken to hold one column."
    PoolOutputWidth "pool-output-width" aclnnAdaptiveAvgPool2d "invalid-accepted" "910b" 1
        "The comparison of the output's shape stops one axis early."
    FlipLeftoverMask "flip-leftover-mask" aclnnFlip "device-fault" "910b" 2
        "The complex128 kernel leaves the vector mask set, and the kernel for single bytes relies on its default."
    ForeachListSlots "foreach-list-slots" aclnnForeachNeg "valid-rejected" "910b" 1
        "Tiling has 64 slots for tensors, and a longer list is not split."
    GatherNarrowIndex "gather-narrow-index" aclnnGather "device-fault" "910b" 1
        "int32 indices are widened in a buffer that is sized for them as they came: half of all calls."
    GatherLongAxis "gather-long-axis" aclnnGather "device-fault" "910b" 1
        "The buffer for a row is sized by a 16-bit count of its bytes."
    IndexSelectCacheKey "index-select-cache-key" aclnnIndexSelect "stale-cache" "910b" 1
        "dim is missing from the executor cache's key."
    IndexSelectFormat "index-select-format" aclnnIndexSelect "valid-rejected" "910b" 1
        "The list of formats lacks HWCN."
    ScatterNullCode "scatter-null-code" aclnnInplaceScatter "wrong-code" "910b" 1
        "src is missing from the null checks, so an inner call reports it as 561103."
    ScatterSourceShape "scatter-source-shape" aclnnInplaceScatter "wrong-value" "910b" 2
        "The adding kernel steps through the rows of src by the row length of index."
    LayerNormDefaultWeight "layer-norm-default-weight" aclnnLayerNorm "valid-rejected" "910b" 2
        "An absent weight is made in the input's type, and then compared with a float32 bias."
    LayerNormOverRead "layer-norm-over-read" aclnnLayerNorm "nondeterministic" "910b" 2
        "A row longer than a tile is summed in whole blocks, with whatever follows it."
    MmTransposedTail "mm-transposed-tail" aclnnMm "layout-mismatch" "910b" 2
        "With mat2 transposed, the last partial block of 16 along k is dropped."
    MmSplitRace "mm-split-race" aclnnMm "nondeterministic" "910b" 1
        "A long k is split over cores that add to the result without a lock."
    SoftmaxEmptyAxis "softmax-empty-axis" aclnnSoftmax "valid-rejected" "910b" 1
        "The early return tests the number of rows, so an empty axis reaches tiling."
    SoftmaxRowFit "softmax-row-fit" aclnnSoftmax "device-fault" "910b" 1
        "The test of whether a row fits on chip forgets the reserved kilobyte."
    SoftmaxRepeatCount "softmax-repeat-count" aclnnSoftmax "wrong-value" "910b" 2
        "Rows of one block are divided by one instruction of at most 255 repeats a tile."
    ;
    AttentionPagedMask "attention-paged-mask" aclnnIncreFlashAttentionV4 "wrong-value" "910b" 3
        "With a block table, the mask is copied for the first tile of 512 positions alone."
    AttentionFullTable "attention-full-table" aclnnIncreFlashAttentionV4 "device-fault" "910b" 2
        "For a paged cache with a head axis, blocks are counted as length / size + 1, which is too many for a full row of the table."
    GroupedEmptyGroup "grouped-empty-group" aclnnGroupedMatmulV5 "wrong-value" "910b" 3
        "With counts as the group list, an empty group after one that ends inside a block of 16 rows does not step to the next weight."
    GroupedNzTail "grouped-nz-tail" aclnnGroupedMatmulV5 "unwritten-output" "910b" 2
        "A FRACTAL_NZ weight of more than 128 columns is cut into whole strips of 128, and the rest is dropped."
    NegShortBlock "neg-short-block" aclnnNeg "out-of-bounds-write" "910b" 2
        "A last tile of less than a block, after a whole one of 32,320 bytes, is copied out as a whole block."
    LogSoftmaxTailMask "log-softmax-tail-mask" aclnnLogSoftmax "out-of-bounds-write" "910b" 2
        "Where an axis of 40 or more is shared among cores, the last block of what follows it is written unmasked."
}
