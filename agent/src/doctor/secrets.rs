//! Takes secrets out of a text that may quote anything that a library or a wrapper has printed.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

const MASK: &str = "[removed]";
/// Error text is cut to length, so any part of a secret that is this long goes too.
const PART_CHARS: usize = 10;
/// Shorter values of other variables are such as `1` or `aarch64`, and occur by chance.
const LEAST_VALUE_BYTES: usize = 8;
const LEAST_SECRET_CHARS: usize = 4;
const SECRET_NAME: &str = "token|secret|passw|passphrase|credential|webhook|cookie|auth|key";

static NAMES_SECRET: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!("(?i){SECRET_NAME}|_(?:pass|pwd|pat|ak|sk)$")));
/// The group is what goes: a URL's user and password, its query, and a value that says what it is.
static SECRET_SHAPES: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    let labelled = format!(r#"(?i)(?:{SECRET_NAME})\w*"?\s?[=:]\s?"?([^\s"]+)"#);
    [r"://(\S+)@", r"://[^\s?]*\?(\S+)", r"(?i)\b(?:bearer|basic) (\S{8,})", &labelled].map(pattern)
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// The texts that must not appear.
#[derive(Default)]
pub(super) struct Secrets(BTreeSet<String>);

impl Secrets {
    /// The values of all variables but those that are `shown`, or are the path of something.
    pub fn among(variables: &[(String, String)], shown: &[&str]) -> Self {
        let mut secrets = Self::default();
        for (name, value) in variables {
            for found in SECRET_SHAPES.iter().flat_map(|shape| shape.captures_iter(value)) {
                secrets.add_secret(&found[1]);
                // Of `user:password`, the password may be printed alone.
                secrets.add_secret(found[1].split_once(':').unwrap_or_default().1);
            }
            if shown.contains(&name.as_str()) || is_path(value) {
                continue;
            }
            if NAMES_SECRET.is_match(name) {
                secrets.add_secret(value);
            } else {
                secrets.add_argument(value);
            }
        }
        secrets
    }

    /// A value that is not known to be harmless.
    pub fn add_argument(&mut self, value: &str) {
        if value.len() >= LEAST_VALUE_BYTES && !is_path(value) {
            self.0.insert(value.to_owned());
        }
    }

    fn add_secret(&mut self, secret: &str) {
        let letters: Vec<_> = secret.trim().chars().collect();
        if letters.len() >= LEAST_SECRET_CHARS {
            self.0.extend(letters.windows(letters.len().min(PART_CHARS)).map(String::from_iter));
        }
    }

    pub fn remove_from(&self, text: &str) -> String {
        let known = self.0.iter().flat_map(|secret| text.match_indices(secret.as_str()));
        let shaped = SECRET_SHAPES.iter().flat_map(|shape| shape.captures_iter(text));
        let mut is_secret = vec![false; text.len()];
        (known.map(|(start, secret)| start..start + secret.len()))
            .chain(shaped.filter_map(|found| Some(found.get(1)?.range())))
            .for_each(|range| is_secret[range].fill(true));
        let mut clean = String::new();
        for (at, letter) in text.char_indices() {
            match is_secret[at] {
                false => clean.push(letter),
                true if at == 0 || !is_secret[at - 1] => clean.push_str(MASK),
                true => {}
            }
        }
        clean
    }
}

fn is_path(value: &str) -> bool {
    value.starts_with('/') && Path::new(value).exists()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_whole_or_cut_and_the_rest_stays() {
        let variables = [
            ("db_password", "p4ss"),
            ("CI_TOKEN", "0123456789abcdefghij"),
            ("https_proxy", "http://joe:s3/cr@t@proxy.example"),
            ("UNLABELLED", "who-knows-what"),
            ("LD_PRELOAD", "libjemalloc.so"),
            ("ARCH", "aarch64"),
        ];
        let secrets = Secrets::among(
            &variables.map(|(name, value)| (name.into(), value.into())),
            &["LD_PRELOAD"],
        );
        for (text, clean) in [
            ("a p4ss, 6789abcdefghij and who-knows-what", "a [removed], [removed] and [removed]"),
            ("denied for s3/cr@t", "denied for [removed]"),
            (
                "ftp://u:p@host/ https://host/a?sig=1 é",
                "ftp://[removed]@host/ https://host/a?[removed] é",
            ),
            ("Bearer abcdefgh1 api_key=other", "Bearer [removed] api_key=[removed]"),
            ("libjemalloc.so on aarch64", "libjemalloc.so on aarch64"),
        ] {
            assert_eq!(secrets.remove_from(text), clean);
        }
    }
}
