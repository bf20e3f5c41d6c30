//! Chip families.

crate::named_enum! {
    pub enum Soc as "SoC" {
        Ascend910B = "910b" | "ascend910b" | "a2",
        Ascend910_93 = "910_93" | "ascend910_93" | "a3",
        Ascend950 = "950" | "ascend950" | "910_95" | "ascend910_95",
        Ascend310P = "310p" | "ascend310p",
    }
}

impl Soc {
    /// The family of a name from `aclrtGetSocName`.
    pub fn of_chip(chip: &str) -> Option<Self> {
        match chip.strip_prefix("Ascend")? {
            // Without a digit this is the first-generation 910.
            "910B" => None,
            model if model.starts_with("910B") => Some(Self::Ascend910B),
            model if model.starts_with("910_93") => Some(Self::Ascend910_93),
            model if model.starts_with("950") || model.starts_with("910_95") => {
                Some(Self::Ascend950)
            }
            model if model.starts_with("310P") => Some(Self::Ascend310P),
            _ => None,
        }
    }

    /// Size of a core's unified buffer, from which kernels derive their tiles.
    pub fn buffer_bytes(self) -> u64 {
        match self {
            Self::Ascend910B | Self::Ascend910_93 => 196_608,
            Self::Ascend950 => 253_952,
            Self::Ascend310P => 262_144,
        }
    }

    /// The vector core counts that chips of the family come with.
    pub fn vector_cores(self) -> &'static [u64] {
        match self {
            Self::Ascend910B | Self::Ascend910_93 => &[40, 48],
            Self::Ascend950 => &[8, 16, 56, 64, 72],
            Self::Ascend310P => &[7, 8],
        }
    }

    /// Those of the chips that are about as large as this one. The 950x, 950y and 950z are small.
    pub fn vector_cores_like(self, chip: &str) -> &'static [u64] {
        let (small, large) = Self::Ascend950.vector_cores().split_at(2);
        match self {
            Self::Ascend950 if ["950x", "950y", "950z"].iter().any(|end| chip.ends_with(end)) => {
                small
            }
            Self::Ascend950 => large,
            _ => self.vector_cores(),
        }
    }

    /// Bytes that `aclrtMalloc` adds after a tensor of this size, and that a kernel may touch.
    pub fn padding_after(self, bytes: u64) -> u64 {
        let to_block = bytes.wrapping_neg() % 32;
        if self == Self::Ascend950 { to_block } else { to_block + 32 }
    }
}
