//! The C signature of an operator's first phase, and fitting a case to it.

use serde::{Deserialize, Serialize};

use crate::{Arg, Case, CaseError, Dtype, Number, Slot, limits, nearest};

crate::named_enum! {
    /// A parameter's type, without `const`.
    pub enum CType as "C type" {
        Tensor = "aclTensor*",
        TensorList = "aclTensorList*",
        Scalar = "aclScalar*",
        ScalarList = "aclScalarList*",
        IntArray = "aclIntArray*",
        FloatArray = "aclFloatArray*",
        BoolArray = "aclBoolArray*",
        Text = "char*",
        DataType = "aclDataType",
        Bool = "bool",
        Int8 = "int8_t",
        Int32 = "int32_t",
        Int = "int",
        Int64 = "int64_t",
        Uint64 = "uint64_t",
        Float = "float",
        Double = "double",
    }
}

crate::named_enum! {
    pub enum Direction as "direction" {
        In = "in",
        Out = "out",
        InOut = "inout",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Param {
    pub name: String,
    pub ctype: CType,
    pub direction: Direction,
}

/// The parameters of `<operator>GetWorkspaceSize`, without the last two.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    pub operator: String,
    pub params: Vec<Param>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SignatureError {
    #[error(
        "`{0}` is no operator name: it must be `aclnn`, a capital, then letters, digits or `_`"
    )]
    OperatorName(String),
    #[error("`{0}` is not a supported C type followed by a name")]
    Param(String),
    #[error("two parameters are named `{0}`")]
    Repeated(String),
    #[error("{0} parameters are past the limit of {max}", max = limits::MAX_PARAMS)]
    TooMany(usize),
    #[error("the prototype does not end with `uint64_t*` and `aclOpExecutor**`")]
    Ending,
}

impl Signature {
    /// From C declarations such as `const aclTensor *self`. All start as inputs, since `const`
    /// says nothing of direction.
    pub fn new<'a>(
        operator: &str,
        declarations: impl IntoIterator<Item = &'a str>,
    ) -> Result<Self, SignatureError> {
        let params = declarations.into_iter().map(Param::parse).collect::<Result<_, _>>()?;
        let signature = Self { operator: operator.to_owned(), params };
        signature.check()?;
        Ok(signature)
    }

    /// From all that stands between a prototype's brackets, comments removed.
    pub fn from_prototype(operator: &str, parameters: &str) -> Result<Self, SignatureError> {
        match parameters.split(',').collect::<Vec<_>>().as_slice() {
            [own @ .., size, executor]
                if size.contains("uint64_t") && executor.contains("aclOpExecutor") =>
            {
                Self::new(operator, own.iter().copied())
            }
            _ => Err(SignatureError::Ending),
        }
    }

    /// Names end up in symbol look-ups and in C++ source, so they are checked at every border.
    pub fn check(&self) -> Result<(), SignatureError> {
        let stem = self.operator.strip_prefix("aclnn").unwrap_or_default();
        if !is_identifier(stem) || !stem.starts_with(|first: char| first.is_ascii_uppercase()) {
            return Err(SignatureError::OperatorName(self.operator.clone()));
        }
        if self.params.len() > limits::MAX_PARAMS {
            return Err(SignatureError::TooMany(self.params.len()));
        }
        for (position, param) in self.params.iter().enumerate() {
            if !is_identifier(&param.name) {
                return Err(SignatureError::Param(param.name.clone()));
            }
            if self.position(&param.name) != Some(position) {
                return Err(SignatureError::Repeated(param.name.clone()));
            }
        }
        Ok(())
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.params.iter().position(|param| param.name == name)
    }

    /// Whether a caller of one can call the other; names and directions do not matter.
    pub fn same_abi(&self, other: &Self) -> bool {
        let abi = |param: &Param| match param.ctype {
            CType::Int | CType::DataType => CType::Int32,
            CType::Uint64 => CType::Int64,
            ctype => ctype,
        };
        self.params.iter().map(abi).eq(other.params.iter().map(abi))
    }

    /// Checks a case against the types and limits, and puts its arguments in order and in their
    /// one spelling (`1` for a `double` becomes `1.0`). The rest of the farm takes only such cases.
    pub fn conform(&self, case: &mut Case) -> Result<(), CaseError> {
        let error = |name: &str, problem| CaseError::Argument { name: name.to_owned(), problem };
        if let Some(name) = case.args.keys().find(|name| self.position(name).is_none()) {
            let meant = nearest(name, self.params.iter().map(|param| param.name.as_str()));
            let hint = meant.map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
            return Err(error(name, format!("{} has no such parameter{hint}", self.operator)));
        }
        for (position, param) in self.params.iter().enumerate() {
            let Some((found, _, arg)) = case.args.get_full_mut(&param.name) else {
                let hint = if param.ctype.is_pointer() { "; a null pointer is `null`" } else { "" };
                return Err(error(&param.name, format!("missing{hint}")));
            };
            param.ctype.conform(arg).map_err(|problem| error(&param.name, problem))?;
            case.args.swap_indices(position, found);
        }
        for (slot, name) in
            case.tensors().filter_map(|(slot, tensor)| Some((slot, tensor.shares()?)))
        {
            let is_output = |slot: Slot| self.params[slot.param].direction == Direction::Out;
            let problem = match case.shared_input(slot) {
                _ if !is_output(slot) => "only an output has `shares`".to_owned(),
                Some(input) if !is_output(input) => continue,
                _ => format!("`shares`: the case has no input tensor `{name}`"),
            };
            return Err(error(&case.slot_name(slot), problem));
        }
        Ok(())
    }
}

impl Param {
    fn parse(declaration: &str) -> Result<Self, SignatureError> {
        let spaced = declaration.replace('*', " * ");
        let mut words: Vec<_> = spaced.split_whitespace().filter(|word| *word != "const").collect();
        match (words.pop(), words.concat().parse()) {
            (Some(name), Ok(ctype)) => {
                Ok(Self { name: name.to_owned(), ctype, direction: Direction::In })
            }
            _ => Err(SignatureError::Param(declaration.trim().to_owned())),
        }
    }
}

fn is_identifier(name: &str) -> bool {
    name.len() <= 128
        && name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

impl CType {
    pub fn is_pointer(self) -> bool {
        self.name().ends_with('*')
    }

    /// The type of a list's or an array's members.
    pub fn member(self) -> Option<Self> {
        match self {
            Self::TensorList => Some(Self::Tensor),
            Self::ScalarList => Some(Self::Scalar),
            Self::IntArray => Some(Self::Int64),
            Self::FloatArray => Some(Self::Float),
            Self::BoolArray => Some(Self::Bool),
            _ => None,
        }
    }

    /// The dtype of a number or boolean passed by value.
    pub fn dtype(self) -> Option<Dtype> {
        match self {
            Self::Bool => Some(Dtype::Bool),
            Self::Int8 => Some(Dtype::Int8),
            Self::Int32 | Self::Int => Some(Dtype::Int32),
            Self::Int64 => Some(Dtype::Int64),
            Self::Uint64 => Some(Dtype::Uint64),
            Self::Float => Some(Dtype::Float32),
            Self::Double => Some(Dtype::Float64),
            _ => None,
        }
    }

    fn conform(self, arg: &mut Arg) -> Result<(), String> {
        let mismatch = || format!("this is no value of type `{self}`");
        match (self, &mut *arg) {
            (_, Arg::Null) if self.is_pointer() => {}
            (Self::Tensor, Arg::Tensor(tensor)) => tensor.check()?,
            (Self::Scalar, Arg::Scalar(scalar)) if scalar.dtype.fits_scalar() => {}
            (Self::Scalar, Arg::Scalar(scalar)) => {
                return Err(format!("a scalar cannot have dtype {}", scalar.dtype));
            }
            (Self::Text, Arg::Text(text)) => {
                if text.len() > limits::MAX_TEXT_BYTES || text.contains('\0') {
                    return Err(format!(
                        "a string has at most {} bytes and no NUL",
                        limits::MAX_TEXT_BYTES
                    ));
                }
            }
            (Self::Text, Arg::Float(value)) if !value.is_finite() => {
                *arg = Arg::Text(Number::Float(*value).to_string());
            }
            (Self::DataType, Arg::Text(name)) => {
                *arg = name.parse::<Dtype>().map_err(|error| error.to_string())?.into();
            }
            (Self::DataType, Arg::Int(code)) => {
                *arg =
                    (*code).try_into().ok().and_then(Dtype::from_code).ok_or_else(mismatch)?.into();
            }
            (_, Arg::List(members)) => self.member().ok_or_else(mismatch)?.conform_all(members)?,
            _ => *arg = self.dtype().and_then(|dtype| by_value(dtype, arg)).ok_or_else(mismatch)?,
        }
        Ok(())
    }

    fn conform_all(self, members: &mut [Arg]) -> Result<(), String> {
        if members.len() > limits::MAX_LIST_LENGTH {
            return Err(format!(
                "{} members are past the limit of {}",
                members.len(),
                limits::MAX_LIST_LENGTH
            ));
        }
        members.iter_mut().enumerate().try_for_each(|(index, member)| {
            self.conform(member).map_err(|problem| format!("member {index}: {problem}"))
        })
    }
}

fn by_value(dtype: Dtype, arg: &Arg) -> Option<Arg> {
    let number = Number::of_arg(arg)?;
    let Some((least, greatest)) = dtype.integer_range() else {
        return Some(Arg::Float(number.as_f64()));
    };
    let whole = number.as_i128();
    (whole as f64 == number.as_f64() && (least..=greatest).contains(&whole))
        .then_some(if dtype == Dtype::Bool { Arg::Bool(whole == 1) } else { Arg::Int(whole) })
}
