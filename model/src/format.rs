//! `aclFormat`.

crate::named_enum! {
    #[derive(Default)]
    pub enum Format as "format" {
        #[default]
        Nd = "ND",
        Nchw = "NCHW",
        Nhwc = "NHWC",
        Nc1hwc0 = "NC1HWC0",
        FractalZ = "FRACTAL_Z",
        Nc1hwc0C04 = "NC1HWC0_C04",
        Hwcn = "HWCN",
        Ndhwc = "NDHWC",
        FractalNz = "FRACTAL_NZ" | "NZ",
        Ncdhw = "NCDHW",
        Ndc1hwc0 = "NDC1HWC0",
        FractalZ3d = "FRACTAL_Z_3D",
        Nc = "NC",
        Ncl = "NCL",
        FractalNzC0_16 = "FRACTAL_NZ_C0_16",
        FractalNzC0_32 = "FRACTAL_NZ_C0_32",
        FractalNzC0_2 = "FRACTAL_NZ_C0_2",
        FractalNzC0_4 = "FRACTAL_NZ_C0_4",
        FractalNzC0_8 = "FRACTAL_NZ_C0_8",
    }
}

impl Format {
    /// The value of the C enum.
    pub fn code(self) -> i32 {
        match self {
            Self::Nchw => 0,
            Self::Nhwc => 1,
            Self::Nd => 2,
            Self::Nc1hwc0 => 3,
            Self::FractalZ => 4,
            Self::Nc1hwc0C04 => 12,
            Self::Hwcn => 16,
            Self::Ndhwc => 27,
            Self::FractalNz => 29,
            Self::Ncdhw => 30,
            Self::Ndc1hwc0 => 32,
            Self::FractalZ3d => 33,
            Self::Nc => 35,
            Self::Ncl => 47,
            Self::FractalNzC0_16 => 50,
            Self::FractalNzC0_32 => 51,
            Self::FractalNzC0_2 => 52,
            Self::FractalNzC0_4 => 53,
            Self::FractalNzC0_8 => 54,
        }
    }

    /// The rank that the format's letters imply, where they name the axes of the view.
    pub fn rank(self) -> Option<usize> {
        match self {
            Self::Nc => Some(2),
            Self::Ncl => Some(3),
            Self::Nchw | Self::Nhwc | Self::Hwcn => Some(4),
            Self::Ncdhw | Self::Ndhwc => Some(5),
            _ => None,
        }
    }

    /// Whether storage is blocked and padded, so that shape and strides do not describe it.
    pub fn is_blocked(self) -> bool {
        self != Self::Nd && self.rank().is_none()
    }
}
