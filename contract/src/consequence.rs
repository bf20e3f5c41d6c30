//! What a page says of a call that breaks a rule.

use npufuzz_model::Arg;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Written as a code such as `161002`, or `"rejected"`, `"unspecified"` or `"undefined"`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Consequence {
    /// With this code, or with any.
    Rejected(Option<i32>),
    /// The operator may accept or refuse the call, but must not crash.
    Unspecified,
    /// Anything may happen.
    Undefined,
}

impl Consequence {
    pub fn is_rejected(self) -> bool {
        matches!(self, Self::Rejected(_))
    }
}

impl Serialize for Consequence {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Rejected(Some(code)) => serializer.serialize_i32(*code),
            Self::Rejected(None) => serializer.serialize_str("rejected"),
            Self::Unspecified => serializer.serialize_str("unspecified"),
            Self::Undefined => serializer.serialize_str("undefined"),
        }
    }
}

impl<'de> Deserialize<'de> for Consequence {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Arg::deserialize(deserializer)? {
            Arg::Int(code @ 1..=999_999) => Ok(Self::Rejected(Some(code as i32))),
            Arg::Text(word) if word.eq_ignore_ascii_case("rejected") => Ok(Self::Rejected(None)),
            Arg::Text(word) if word.eq_ignore_ascii_case("unspecified") => Ok(Self::Unspecified),
            Arg::Text(word) if word.eq_ignore_ascii_case("undefined") => Ok(Self::Undefined),
            _ => Err(de::Error::custom(
                r#"expected a return code, "rejected", "unspecified" or "undefined""#,
            )),
        }
    }
}
