//! Edits that keep most of a text's structure, so that mutants get past its outer syntax.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use regex::Regex;

const NUMBERS: [&str; 12] = [
    "0",
    "1",
    "-1",
    "65",
    "0.5",
    "1e400",
    "2147483648",
    "4294967296",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551615",
    "340282366920938463463374607431768211456",
];
const ODDITIES: [&str; 18] = [
    "", "null", "[]", "{}", "\"", "'", "\\", "|", "-", "(", "<", "\n", "\r\n", "\0", "\u{feff}",
    "维", "，", "İ",
];

pub struct Mutator<'a> {
    /// Each cut into numbers, words and single characters.
    samples: Vec<Vec<&'a str>>,
    random: Xoshiro256PlusPlus,
}

impl<'a> Mutator<'a> {
    pub fn new(samples: &'a [impl AsRef<str>], seed: u64) -> Self {
        let token = Regex::new(r"(?s)[0-9]+|[A-Za-z_][A-Za-z_0-9]*|.").unwrap();
        let cut = |text: &'a str| token.find_iter(text).map(|found| found.as_str()).collect();
        let samples = samples.iter().map(|sample| cut(sample.as_ref())).collect();
        Self { samples, random: Xoshiro256PlusPlus::seed_from_u64(seed) }
    }

    pub fn next(&mut self) -> String {
        let mut tokens = self.samples.choose(&mut self.random).unwrap().clone();
        for _ in 0..self.random.random_range(1..=3) {
            self.edit(&mut tokens);
        }
        tokens.concat()
    }

    fn edit(&mut self, tokens: &mut Vec<&'a str>) {
        let random = &mut self.random;
        let donor = self.samples.choose(random).unwrap();
        let start = random.random_range(0..=tokens.len());
        let span = start..tokens.len().min(start + random.random_range(1..12));
        let is_number = |token: &&str| token.starts_with(|first: char| first.is_ascii_digit());
        let is_word = |token: &&str| token.starts_with(char::is_alphabetic);
        match random.random_range(0..16) {
            0..6 => replace_next(&mut tokens[start..], is_number, NUMBERS.choose(random).unwrap()),
            6..9 => {
                let from = random.random_range(0..donor.len());
                let word = donor[from..].iter().copied().find(is_word).unwrap_or("x");
                replace_next(&mut tokens[start..], is_word, word);
            }
            9..11 => tokens.insert(start, ODDITIES.choose(random).unwrap()),
            11..13 => drop(tokens.drain(span)),
            13 => tokens.truncate(start),
            // Many copies make long lists and deep nesting.
            _ => {
                let copies = tokens[span].repeat(*[1, 1, 30, 1000].choose(random).unwrap());
                tokens.splice(start..start, copies);
            }
        }
    }
}

fn replace_next<'a>(tokens: &mut [&'a str], fits: impl Fn(&&str) -> bool, with: &'a str) {
    if let Some(token) = tokens.iter_mut().find(|token| fits(token)) {
        *token = with;
    }
}
