//! The bytes of guards and of outputs before a call.
//!
//! Read as float16, bfloat16 or float32, an even poison is NaN and an odd one large and finite;
//! as integers they have opposite signs. So a kernel that reads them gives two different results.
//! The low byte of each pair varies with its position, so guard bytes that were moved show too.

use std::sync::LazyLock;

use npufuzz_model::{Overrun, pattern_fraction};

/// Twice a prime: it lines up with no tile.
const PERIOD: usize = 2 * 2039;
const SAMPLE_BYTES: usize = 64;

static TABLES: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| {
    [0, 1].map(|parity| {
        // Low bytes stay clear of 0x80 and 0xff, which the NaNs of real results have.
        let low = |pair| 0x82 + 2 * (pattern_fraction(0, pair) * 62.0) as u8 + parity;
        let pairs = (0..PERIOD as u64 / 2).flat_map(|pair| [low(pair), uniform(parity)]);
        pairs.collect::<Vec<_>>().repeat(2)
    })
});

/// Fills `bytes`, which start at `position` of their allocation.
pub(crate) fn fill(bytes: &mut [u8], position: usize, poison: u8) {
    let phase = (position + usize::from(poison) * 14) % PERIOD;
    let period = &TABLES[usize::from(poison % 2)][phase..][..PERIOD];
    for chunk in bytes.chunks_mut(PERIOD) {
        chunk.copy_from_slice(&period[..chunk.len()]);
    }
}

/// The one byte that stands for a poison where memory is set on the device.
pub(crate) fn uniform(poison: u8) -> u8 {
    if poison.is_multiple_of(2) { 0xff } else { 0x78 }
}

/// Adds the differences between `before` and `after` to `overrun`. Both start at `position`,
/// counted from the start of a storage, and zones must be added in rising order.
pub(crate) fn note_changes(
    overrun: &mut Option<Overrun>,
    (before, after): (&[u8], &[u8]),
    position: i64,
    storage_bytes: usize,
) {
    if before == after {
        return;
    }
    let pairs = || before.iter().zip(after).map(|(old, new)| old != new);
    let (Some(first), Some(last)) =
        (pairs().position(|differs| differs), pairs().rposition(|differs| differs))
    else {
        return;
    };
    let sample = first..(first + SAMPLE_BYTES).min(last + 1);
    let overrun = overrun.get_or_insert_with(|| Overrun {
        first: position + first as i64,
        last: 0,
        changed_bytes: 0,
        storage_bytes: storage_bytes as u64,
        expected: before[sample.clone()].to_vec(),
        found: after[sample].to_vec(),
    });
    overrun.last = position + last as i64;
    overrun.changed_bytes += pairs().filter(|&differs| differs).count() as u64;
}

#[cfg(test)]
mod tests {
    use npufuzz_model::Dtype;

    use super::*;

    fn bytes(position: usize, poison: u8) -> Vec<u8> {
        let mut bytes = vec![0; 10_000];
        fill(&mut bytes, position, poison);
        bytes
    }

    #[test]
    fn even_and_odd_poisons_differ_in_every_byte() {
        for (even, odd) in [(0, 1), (0, 255), (42, 7)] {
            assert!(bytes(0, even).iter().zip(bytes(0, odd)).all(|(&a, b)| a != b));
        }
    }

    #[test]
    fn poison_reads_as_nan_or_large_and_depends_on_its_position() {
        for dtype in [Dtype::Float16, Dtype::Bfloat16, Dtype::Float32] {
            assert!(dtype.decode_all(&bytes(512, 6)).all(|value| value.as_f64().is_nan()));
            assert!(
                dtype
                    .decode_all(&bytes(512, 201))
                    .all(|value| (3e4..1e36).contains(&value.as_f64()))
            );
        }
        assert_eq!(bytes(0, 3)[512..], bytes(512, 3)[..10_000 - 512]);
        assert_ne!(bytes(0, 3)[..32], bytes(512, 3)[..32]);
    }
}
