//! A call as the worker gets it: JSON, and the bytes of its tensors in row-major order.

use npufuzz_contract::{Contract, Expr, Reference, Scope, Value};
use npufuzz_model::{Arg, Case, Direction, Dtype, Number, Slot, Tensor};
use serde_json::{Value as Json, json};

use super::{Precision, modules};

pub(super) struct Request<'a> {
    contract: &'a Contract,
    case: &'a Case,
    /// The function is shipped or the user's, so it can ask for arguments by name and takes every
    /// dtype.
    is_own: bool,
    pub tensors: Vec<u8>,
}

impl<'a> Request<'a> {
    pub fn new(contract: &'a Contract, reference: &Reference, case: &'a Case) -> Self {
        let is_own = modules::has_package_of(&reference.function);
        Self { contract, case, is_own, tensors: Vec::new() }
    }

    pub fn json(
        &mut self,
        reference: &Reference,
        scope: &Scope<'_>,
        results: &[Option<Slot>],
        precision: Precision,
    ) -> Result<Json, String> {
        let mut argument = |expr: &Expr| match expr.eval(scope) {
            Ok(value) => Ok(self.encode(&value)),
            Err(error) => Err(format!("`{}`: {error}", expr.text())),
        };
        let args = reference.args.iter().map(&mut argument).collect::<Result<Json, _>>()?;
        let kwargs = reference.kwargs.iter().map(|(key, expr)| Ok((key.clone(), argument(expr)?)));
        let kwargs = kwargs.collect::<Result<Json, String>>()?;
        let result = |slot: &Option<Slot>| Some(self.describe(self.case.tensor((*slot)?)?));
        let results: Vec<_> = results.iter().map(result).collect();
        Ok(json!({
            "function": reference.function,
            "args": args,
            "kwargs": kwargs,
            "named": self.is_own.then(|| self.named()),
            "results": results,
            "widen": precision == Precision::Double,
        }))
    }

    /// What the worker returned for a tensor, in the tensor's own dtype.
    pub fn packed(&self, slot: Slot, bytes: Vec<u8>) -> Vec<u8> {
        match self.case.tensor(slot).map(|tensor| (self.carrier(tensor.dtype), tensor.dtype)) {
            Some((carrier, dtype)) if carrier != dtype => {
                pack(dtype, &carrier.decode_all(&bytes).collect::<Vec<_>>())
            }
            _ => bytes,
        }
    }

    /// Every argument by its C name. An output has no contents.
    fn named(&mut self) -> Json {
        let params = self.contract.signature.params.iter().zip(self.case.args.values());
        let mut json = |direction, arg: &Arg| match (direction, arg) {
            (Direction::Out, Arg::Tensor(_) | Arg::List(_)) => self.describe_all(arg),
            _ => self.encode(&Value::from(arg)),
        };
        params.map(|(param, arg)| (param.name.clone(), json(param.direction, arg))).collect()
    }

    fn describe_all(&self, arg: &Arg) -> Json {
        match arg {
            Arg::Tensor(tensor) => self.describe(tensor),
            Arg::List(members) => members.iter().map(|member| self.describe_all(member)).collect(),
            _ => Json::Null,
        }
    }

    fn describe(&self, tensor: &Tensor) -> Json {
        json!({ "dtype": self.carrier(tensor.dtype), "shape": tensor.shape })
    }

    fn encode(&mut self, value: &Value<'_>) -> Json {
        match value {
            Value::Null => Json::Null,
            Value::Bool(value) => json!(value),
            Value::Int(value) => json!(value),
            // JSON has no NaN or infinity.
            Value::Float(value) => json!({ "float": value.to_string() }),
            Value::Text(text) => json!(text),
            Value::List(members) => members.iter().map(|member| self.encode(member)).collect(),
            Value::Scalar(scalar) => self.encode(&scalar.dtype.round(scalar.value).into()),
            Value::Tensor(tensor) => {
                let start = self.tensors.len();
                self.tensors.extend(match self.carrier(tensor.dtype) {
                    own if own == tensor.dtype => tensor.contents(),
                    carrier => pack(carrier, &tensor.elements().collect::<Vec<_>>()),
                });
                let mut json = self.describe(tensor);
                json["bytes"] = json!([start, self.tensors.len()]);
                json
            }
        }
    }

    /// The type that holds the values of one in which PyTorch cannot compute.
    fn carrier(&self, dtype: Dtype) -> Dtype {
        match dtype {
            _ if !self.is_own => dtype,
            Dtype::Int4 | Dtype::Uint1 => Dtype::Int8,
            _ if dtype.is_float() && dtype.bits() <= 8 => Dtype::Float32,
            _ => dtype,
        }
    }
}

fn pack(dtype: Dtype, numbers: &[Number]) -> Vec<u8> {
    let mut bytes = vec![0; (numbers.len() * dtype.bits() as usize).div_ceil(8)];
    for (index, &number) in numbers.iter().enumerate() {
        dtype.write(&mut bytes, index, dtype.encode(number));
    }
    bytes
}
