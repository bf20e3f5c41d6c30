//! Learning relations, against operators that the simulator lacks and whose contract says nothing.

use std::sync::Arc;
use std::time::Duration;

use npufuzz_agent::lab::{Device, DeviceError, Lab, LabSettings, Notebook, Thoroughness};
use npufuzz_contract::Contract;
use npufuzz_model::{
    Build, CallOptions, Case, Dtype, Ending, Kind, Observation, ServedBy, Signature, Soc,
    TensorEffects,
};

use crate::rig::call;

const CONTRACT: &str = r#"
format = 1
operator = "aclnnUnknown"
origin = "imported"
signature = ["aclTensor* x", "int64_t k", "aclTensor* out"]
outputs = ["out"]
example = '{"x":{"dtype":"float32","shape":[2,3]},"k":1,"out":{"dtype":"float32","shape":[2,3]}}'
socs = { 910b = true }
"#;

/// One element of the result, from the whole input, its position, the row length and `k`.
type Kernel = fn(&[f64], usize, usize, i64) -> f64;

fn row(x: &[f64], at: usize, columns: usize) -> &[f64] {
    &x[at / columns * columns..][..columns]
}

fn greatest(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::MIN, f64::max)
}

const INNOCENT: [(&str, Kernel); 13] = [
    ("update one element", |x, at, _, _| if at == 0 { x[at].min(0.5) } else { x[at] }),
    ("add the first half to the second", |x, at, _, _| {
        x[at] + at.checked_sub(x.len().div_ceil(2)).map_or(0.0, |other| x[other])
    }),
    ("pointwise", |x, at, _, k| x[at] * k as f64),
    (
        "lower triangle",
        |x, at, n, k| if (at % n) as i64 - (at / n) as i64 <= k { x[at] } else { 0.0 },
    ),
    (
        "upper triangle",
        |x, at, n, k| if (at % n) as i64 - (at / n) as i64 >= k { x[at] } else { 0.0 },
    ),
    ("roll", |x, at, _, k| x[(at as i64 + k).rem_euclid(x.len() as i64) as usize]),
    ("flip", |x, at, n, _| row(x, at, n)[n - 1 - at % n]),
    ("running maximum", |x, at, n, _| greatest(&row(x, at, n)[..=at % n])),
    ("centre", |x, at, n, _| x[at] - row(x, at, n).iter().sum::<f64>() / n as f64),
    ("scale by the maximum", |x, at, _, _| x[at] / greatest(&x[..x.len().min(600)])),
    ("clip the norm", |x, at, n, k| {
        x[at] * (k.abs() as f64 / row(x, at, n).iter().map(|v| v.abs()).sum::<f64>()).min(1.0)
    }),
    ("shrink with the size", |x, at, _, _| x[at] * 1024.0 / (x.len() as f64).powi(6)),
    ("add the position", |x, at, n, _| x[at] + (at % n) as f64 / 256.0),
];

const BUGGY: [(&str, &str, Kernel); 4] = [
    ("a last vector", "[131]", |x, at, _, _| if at < x.len() / 64 * 64 { x[at] } else { 0.0 }),
    ("a large call", "[3,1000]", |x, at, _, _| if x.len() > 2048 { -x[at] } else { x[at] }),
    ("a counter of rows", "[300,5]", |x, at, n, _| row(x, at % (256 * n), n)[n - 1 - at % n]),
    ("a row pitch", "[4,13]", |x, at, n, _| {
        let start = at / n * n.next_multiple_of(8);
        (start..=start + at % n).map(|at| x[at % x.len()]).sum()
    }),
];

struct Computed(Kernel, Build);

impl Device for Computed {
    fn build(&self) -> &Build {
        &self.1
    }

    fn served_by(&mut self, _: &Signature) -> Result<Result<ServedBy, String>, DeviceError> {
        Ok(Ok(ServedBy::default()))
    }

    fn call(
        &mut self,
        _: &Signature,
        case: &Case,
        _: &CallOptions,
    ) -> Result<Observation, DeviceError> {
        let (x, k) = (case.args["x"].as_tensor().unwrap(), case.args["k"].as_number().unwrap());
        let (input, columns) = (x.contents(), *x.shape.last().unwrap() as usize);
        let values: Vec<_> = x.dtype.decode_all(&input).map(|value| value.as_f64()).collect();
        let mut output = vec![0; input.len()];
        for at in 0..values.len() {
            let result = self.0(&values, at, columns, k.as_i128() as i64);
            x.dtype.write(&mut output, at, x.dtype.encode(result.into()));
        }
        let effects = |((slot, _), contents)| TensorEffects {
            slot,
            overrun: None,
            marked_elements: 0,
            first_marked: 0,
            contents,
        };
        Ok(Observation {
            ending: Ending::Completed,
            message: String::new(),
            workspace_size: Some(0),
            has_executor: true,
            tensors: case.tensors().zip([None, Some(output)]).map(effects).collect(),
            workspace_overrun: None,
            elapsed: Duration::ZERO,
            history: Vec::new(),
        })
    }

    fn submit(&mut self, _: &Signature, _: &Case, _: &CallOptions) -> Result<(), DeviceError> {
        unreachable!("an examination waits for each call")
    }

    fn collect(&mut self) -> Result<Observation, DeviceError> {
        unreachable!("an examination waits for each call")
    }

    fn cancel(&mut self) -> Result<(), DeviceError> {
        Ok(())
    }

    fn restart(&mut self) -> Result<(), DeviceError> {
        Ok(())
    }

    fn log_tail(&mut self) -> String {
        String::new()
    }
}

fn kinds(kernel: Kernel, dtype: Dtype, shape: &str, k: i64) -> Vec<Kind> {
    let build = Build {
        id: String::new(),
        soc: Soc::Ascend910B,
        chip: String::new(),
        cann_version: None,
        driver_version: None,
        simulated: true,
        lacks_deterministic_mode: false,
    };
    let contract = Arc::new(Contract::parse("unknown.toml", CONTRACT).unwrap());
    let tensor = format!(r#"{{"dtype":"{dtype}","shape":{shape}}}"#);
    let case = call(&contract, &format!(r#""x":{tensor},"k":{k},"out":{tensor}"#));
    let (mut device, mut notebook) = (Computed(kernel, build), Notebook::default());
    let mut lab = Lab::new(&mut device, contract, &LabSettings::default(), &mut notebook);
    lab.examine(&case, Thoroughness::Everything).unwrap().kinds()
}

#[test]
fn an_operator_that_looks_at_positions_or_neighbours_raises_no_alarm() {
    let mut alarms = Vec::new();
    for (name, kernel) in INNOCENT {
        for shape in ["[2]", "[300]", "[2,2]", "[260,3]", "[2,3,270]"] {
            for (dtype, k) in [
                (Dtype::Float32, 0),
                (Dtype::Bfloat16, 8),
                (Dtype::Float32, -150),
                (Dtype::Bfloat16, 128),
            ] {
                if !kinds(kernel, dtype, shape, k).is_empty() {
                    alarms.push(format!("{name} of {dtype} {shape}, k = {k}"));
                }
            }
        }
    }
    assert!(alarms.is_empty(), "{alarms:#?}");
}

#[test]
fn a_shift_that_some_twin_hides_raises_no_alarm() {
    fn rolled(x: &[f64], at: usize, columns: usize, by: i64) -> f64 {
        row(x, at, columns)[(at as i64 + by).rem_euclid(columns as i64) as usize]
    }
    let there_and_back: Kernel = |x, at, n, k| rolled(x, at, n, k - 2);
    assert_eq!(kinds(there_and_back, Dtype::Float32, "[3,2]", (1 << 24) + 1), []);
    let twice: Kernel = |x, at, n, k| rolled(x, at, n, 2 * k);
    assert_eq!(kinds(twice, Dtype::Float32, "[1,5]", 8), []);
}

#[test]
fn a_wrong_value_is_found_with_no_relation_in_the_contract() {
    for (name, shape, kernel) in BUGGY {
        assert_eq!(kinds(kernel, Dtype::Float32, shape, 1), [Kind::WrongValue], "{name}");
    }
}

#[test]
fn a_right_call_is_not_blamed_for_a_related_call_that_is_wrong() {
    let only_round_lengths: Kernel = |x, at, _, _| if x.len() == 192 { 0.0 } else { x[at] };
    assert_eq!(kinds(only_round_lengths, Dtype::Float32, "[131]", 1), []);
    assert_eq!(kinds(only_round_lengths, Dtype::Float32, "[192]", 1), [Kind::WrongValue]);
}

#[test]
fn twins_stay_small_when_many_axes_share_a_length() {
    let reverse: Kernel = |x, at, _, _| {
        assert!(x.len() < 1 << 20, "a twin of {} elements", x.len());
        x[x.len() - 1 - at]
    };
    assert_eq!(kinds(reverse, Dtype::Float32, "[2,2,2]", 1), []);
}
