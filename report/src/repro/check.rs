//! How the reproducer tells that a hit showed again.

use npufuzz_model::{Against, Case, Dtype, Hit, Kind, Mismatch, Severity, Slot, StraySite};
use serde::Serialize;

use super::{spelling, tensor};
use crate::hit_text;

/// The template's variables for the verdict.
#[derive(Default, Serialize)]
pub(super) struct Check<'a> {
    pub check: Method,
    /// For `Status`, what the returned code must satisfy; for `Trace`, what an access must.
    condition: String,
    /// The name under which the tensor's memory is kept.
    tensor: String,
    value: Option<Value>,
    #[serde(skip)]
    pub counterpart: Option<&'a Case>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Method {
    #[default]
    Status,
    /// The process dies, which the script sees.
    Crash,
    /// The script reads mssanitizer's report.
    Sanitizer,
    Trace,
    Guards,
    Input,
    Unwritten,
    /// One element, against the same call again, another call, or a known value.
    Rerun,
    Counterpart,
    Known,
}

/// The element that is compared, and the C++ that turns its bits into a `double`.
#[derive(Serialize)]
struct Value {
    label: String,
    place: u64,
    other_place: u64,
    storage: String,
    bits: u32,
    conversion: String,
    expected: String,
    tolerance: String,
}

impl<'a> Check<'a> {
    pub fn of(hit: &'a Hit) -> Self {
        let by = |check| Self { check, ..Self::default() };
        let status = |condition: &str| Self { condition: condition.to_owned(), ..Self::default() };
        let on = |check, slot| Self { tensor: memory_name(&hit.case, slot), ..by(check) };
        if let Some(site) = StraySite::of(&hit.signature) {
            return Self { condition: goes_as_far(hit, site), ..by(Method::Trace) };
        }
        match (hit.signature.kind, &hit.mismatch) {
            (Kind::OutOfBoundsWrite, _) => by(Method::Guards),
            (Kind::StaleCache, None) if hit_text::writes_outside(hit) => by(Method::Guards),
            (Kind::HostCrash, _) => by(Method::Crash),
            (Kind::Sanitizer, _) => by(Method::Sanitizer),
            (Kind::InvalidAccepted, _) => status("status == 0"),
            (Kind::ValidRejected, _) => status("status != 0"),
            // The runtime's own time-outs and faults; their codes differ between releases.
            (Kind::Hang | Kind::DeviceFault, _)
                if hit.code.is_none_or(|code| code / 1000 == 507) =>
            {
                status("status / 1000 == 507")
            }
            (Kind::UnwrittenOutput, None) => status("status == 0 && !HasResults()"),
            (_, None) => status(&format!("status == {}", hit.code.unwrap_or(0))),
            (Kind::InputModified, Some(mismatch)) => on(Method::Input, mismatch.slot),
            (Kind::UnwrittenOutput, Some(mismatch)) => on(Method::Unwritten, mismatch.slot),
            (_, Some(mismatch)) => {
                let (check, counterpart) = match mismatch.against {
                    Against::Call { index, .. } if index < hit.compared_with.len() => {
                        (Method::Counterpart, hit.compared_with.get(index))
                    }
                    Against::Rerun => (Method::Rerun, None),
                    _ => (Method::Known, None),
                };
                let value = Some(Value::of(hit, mismatch, counterpart));
                Self { value, counterpart, ..on(check, mismatch.slot) }
            }
        }
    }

    pub fn compares_values(&self) -> bool {
        self.value.is_some()
    }
}

impl Value {
    fn of(hit: &Hit, mismatch: &Mismatch, counterpart: Option<&Case>) -> Self {
        let Mismatch { slot, element, .. } = *mismatch;
        let dtype = hit.case.tensor(slot).map_or(Dtype::Uint8, |tensor| tensor.dtype.component());
        let place =
            |case: &Case, element| case.tensor(slot).map_or(0, |it| tensor::place(it, element));
        let other_place = match (&mismatch.against, counterpart) {
            (Against::Call { element, .. }, Some(other)) => place(other, *element),
            _ => 0,
        };
        // Types that C++ cannot decode in a line are compared by their bits.
        let by_bits = dtype.bits() < 8 || dtype.is_float() && dtype.bits() == 8;
        let expected = mismatch.expected;
        let expected = if by_bits { dtype.encode(expected) as f64 } else { expected.as_f64() };
        let (storage, conversion) = decoding(dtype);
        Self {
            label: spelling::string(&format!("{}[{element}]", hit.case.slot_name(slot))),
            place: place(&hit.case, element),
            other_place,
            storage,
            bits: dtype.bits(),
            conversion,
            expected: spelling::double(expected),
            tolerance: spelling::double(if by_bits { 0.0 } else { mismatch.tolerance }),
        }
    }
}

fn memory_name(case: &Case, slot: Slot) -> String {
    spelling::string(&case.slot_name(case.shared_input(slot).unwrap_or(slot)))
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
    let [access, space] = [site.access, site.space].map(spelling::string);
    let reach = format!(r#"(number("before") || number("past") > {allowed})"#);
    format!("is(\"access\", {access}) && is(\"space\", {space}) &&\n        {reach}")
}

fn decoding(dtype: Dtype) -> (String, String) {
    let conversion = match dtype {
        Dtype::Bfloat16 => {
            "uint32_t wide = uint32_t(raw) << 16;\n  float value;\n  memcpy(&value, &wide, 4);\n  return value;"
        }
        Dtype::Float16 => {
            "int exponent = raw >> 10 & 31, fraction = raw & 1023, sign = raw >> 15 ? -1 : 1;\n  \
             if (exponent == 31) return fraction ? NAN : sign * INFINITY;\n  \
             return sign * (exponent ? std::ldexp(1024 + fraction, exponent - 25) : std::ldexp(fraction, -24));"
        }
        _ if dtype.bits() < 8 => {
            let (bits, mask) = (dtype.bits(), (1 << dtype.bits()) - 1);
            return ("uint16_t".to_owned(), format!("return raw >> (i * {bits} % 8) & {mask};"));
        }
        _ => "return raw;",
    };
    (spelling::element_type(dtype), conversion.to_owned())
}
