//! How the reproducer tells that a hit showed again.

use npufuzz_model::{Against, Case, Dtype, Hit, Kind, Mismatch, Severity, StraySite};
use serde::Serialize;

use super::call;

/// The template's variables for the verdict.
#[derive(Default, Serialize)]
pub(super) struct Check<'a> {
    check: &'static str,
    /// For the check `status`: what the returned codes must satisfy. For `trace`: what an access must.
    condition: String,
    tensor: String,
    needs_elements: bool,
    value: Option<Decoding>,
    element: u64,
    other_element: u64,
    expected: String,
    tolerance: String,
    #[serde(skip)]
    pub counterpart: Option<&'a Case>,
}

/// C++ that turns an element's bits into a `double`.
#[derive(Serialize)]
struct Decoding {
    storage: String,
    bits: u32,
    conversion: &'static str,
}

impl<'a> Check<'a> {
    pub fn of(hit: &'a Hit) -> Self {
        let status = |condition: &str| Self {
            check: "status",
            condition: condition.to_owned(),
            ..Self::default()
        };
        if let Some(site) = StraySite::of(&hit.signature) {
            return Self { check: "trace", condition: goes_as_far(hit, site), ..Self::default() };
        }
        match (hit.signature.kind, &hit.mismatch) {
            (Kind::OutOfBoundsWrite, _) => Self { check: "guards", ..Self::default() },
            (Kind::HostCrash | Kind::Sanitizer, _) => status("false"),
            (Kind::InvalidAccepted, _) => status("call.status == 0"),
            (Kind::ValidRejected, _) if hit.code.is_none() => {
                status("call.status != 0 || !call.HasExecutor()")
            }
            (Kind::ValidRejected, _) => status("call.status != 0"),
            // The runtime's own time-outs and faults; their codes differ between releases.
            (Kind::Hang | Kind::DeviceFault, _)
                if hit.code.is_none_or(|code| code / 1000 == 507) =>
            {
                status("call.status / 1000 == 507")
            }
            (Kind::UnwrittenOutput, None) => status(
                "call.status == 0 && (call.workspaceSize == kUntouched || !call.HasExecutor())",
            ),
            (_, None) => status(&format!("call.status == {}", hit.code.unwrap_or(0))),
            (Kind::InputModified, Some(mismatch)) => Self::on_tensor("input", hit, mismatch),
            (Kind::UnwrittenOutput, Some(mismatch)) => Self::on_tensor("poison", hit, mismatch),
            (_, Some(mismatch)) => Self::on_value(hit, mismatch),
        }
    }

    fn on_tensor(check: &'static str, hit: &Hit, mismatch: &Mismatch) -> Self {
        let tensor = call::string(&hit.case.slot_name(mismatch.slot));
        Self { check, tensor, needs_elements: true, element: mismatch.element, ..Self::default() }
    }

    fn on_value(hit: &'a Hit, mismatch: &Mismatch) -> Self {
        let dtype =
            hit.case.tensor(mismatch.slot).map_or(Dtype::Uint8, |tensor| tensor.dtype.component());
        let (storage, conversion) = decoding(dtype);
        // Types that C++ cannot decode in a line are compared by their bits.
        let by_bits = dtype.bits() < 8 || dtype.is_float() && dtype.bits() == 8;
        let expected = if by_bits {
            dtype.encode(mismatch.expected) as f64
        } else {
            mismatch.expected.as_f64()
        };
        let (check, counterpart, other_element) = match mismatch.against {
            Against::Call { index, element } if index < hit.compared_with.len() => {
                ("counterpart", hit.compared_with.get(index), element)
            }
            Against::Rerun => ("rerun", None, 0),
            _ => ("known", None, 0),
        };
        Self {
            value: Some(Decoding { storage, bits: dtype.bits(), conversion }),
            expected: call::double(expected),
            tolerance: call::double(if by_bits { 0.0 } else { mismatch.tolerance }),
            other_element,
            counterpart,
            ..Self::on_tensor(check, hit, mismatch)
        }
    }
}

/// Lines move as the source changes, so any access of the same direction and grade counts.
fn goes_as_far(hit: &Hit, site: StraySite<'_>) -> String {
    let padding = r#"-number("extent_bytes") % 32 + 32"#;
    let allowed = match (site.space, site.access) {
        ("GM", "read") if hit.severity != Severity::Low => {
            format!("{padding} + {}", StraySite::SLIGHT_READ_BYTES)
        }
        ("GM", _) => padding.to_owned(),
        _ => "0".to_owned(),
    };
    let [access, space] = [site.access, site.space].map(call::string);
    format!(
        r#"is("access", {access}) && is("space", {space}) && (number("before") || number("past") > {allowed})"#
    )
}

fn decoding(dtype: Dtype) -> (String, &'static str) {
    let plain = |storage: &str| (storage.to_owned(), "return raw;");
    match dtype {
        Dtype::Float32 => plain("float"),
        Dtype::Float64 => plain("double"),
        Dtype::Bfloat16 => (
            "uint32_t".to_owned(),
            "raw <<= 16;\n  float value;\n  memcpy(&value, &raw, 4);\n  return value;",
        ),
        Dtype::Float16 => (
            "uint16_t".to_owned(),
            "int exponent = raw >> 10 & 31, fraction = raw & 1023;\n  \
             if (exponent == 31) return fraction ? NAN : raw >> 15 ? -INFINITY : INFINITY;\n  \
             return (raw >> 15 ? -1 : 1) * (exponent ? std::ldexp(1024 + fraction, exponent - 25) : std::ldexp(fraction, -24));",
        ),
        _ if dtype.is_integer() && dtype.bits() >= 8 => plain(&format!("{dtype}_t")),
        _ => plain("uint8_t"),
    }
}
