//! The lengths at which kernels change their behaviour, the likeliest first.

use std::collections::{BTreeMap, BinaryHeap};
use std::sync::OnceLock;

use npufuzz_model::{Dtype, Soc};

const BLOCK_BYTES: i64 = 32;
const VECTOR_BYTES: i64 = 256;
/// What kernels keep back from the buffer, with how common each is.
const RESERVES: [(i64, f64); 9] = [
    (0, 3.0),
    (256, 0.5),
    (1 << 10, 2.0),
    (2 << 10, 0.5),
    (4 << 10, 0.7),
    (8 << 10, 2.0),
    (16 << 10, 0.7),
    (32 << 10, 1.0),
    (128 << 10, 0.2),
];
/// The bytes of all live buffers for one element, at most.
const MAX_DIVISOR: i64 = 96;
const MAX_TILE: i64 = 1 << 16;
/// The first so many multiples are chosen with little regard to their cost.
const BOLD_MULTIPLES: usize = 32;
const MAX_MULTIPLE: i64 = 3 << 16;

/// Counter widths, cache sizes and blocks, in elements; each is tried with its neighbours.
const FIXED: [i64; 26] = [
    64, 256, 32, 16, 8, 128, 1024, 4096, 2048, 65_536, 512, 8192, 255, 4095, 65_535, 16_384,
    32_768, 4, 192, 24, 384, 3072, 768, 1536, 6144, 131_072,
];

pub(super) struct Lengths {
    /// Plausible tiles.
    pub tiles: Vec<i64>,
    /// Lengths that are multiples of many tiles at once: a wrong tail shows at any multiple.
    pub multiples: Vec<Multiple>,
    /// Lengths that matter as they are: counter widths, vectors, core splits and single tiles.
    pub landmarks: Vec<i64>,
}

#[derive(Clone, Copy)]
pub(super) struct Multiple {
    pub length: i64,
    /// The likeliest tile that it stands for, in case the length is too costly.
    pub tile: i64,
}

impl Lengths {
    pub fn of(soc: Soc, dtype: Dtype) -> &'static Self {
        static TABLES: [[OnceLock<Lengths>; 4]; Soc::ALL.len()] =
            [const { [const { OnceLock::new() }; 4] }; Soc::ALL.len()];
        let class = (dtype.bits() / 8).clamp(1, 8).ilog2() as usize;
        TABLES[soc as usize][class].get_or_init(|| Self::new(soc, 1 << class))
    }

    fn new(soc: Soc, width: i64) -> Self {
        let weights = tile_weights(soc, width);
        let mut tiles: Vec<_> = weights.keys().copied().collect();
        tiles.sort_by(|left, right| weights[right].total_cmp(&weights[left]));
        let multiples = cover(&weights, BLOCK_BYTES / width);
        Self { landmarks: landmarks(soc, width, &tiles), multiples, tiles }
    }
}

/// How likely each length is to be some kernel's tile.
fn tile_weights(soc: Soc, width: i64) -> BTreeMap<i64, f64> {
    let (block, vector) = (BLOCK_BYTES / width, VECTOR_BYTES / width);
    let mut weights = BTreeMap::new();
    let mut add = |tile: i64, weight: f64| {
        if (block..=MAX_TILE).contains(&tile) {
            *weights.entry(tile).or_insert(0.0) += weight;
        }
    };
    // Narrow types are mostly computed as fp32, and aligned as such.
    let alignments = [(vector, 1.0), (VECTOR_BYTES / 4, 0.6), (block, 0.5), (4 * vector, 0.1)];
    for (reserve, common) in RESERVES {
        for divisor in 2 * width..=MAX_DIVISOR {
            let evenness = [2, 4, 2 * width].iter().filter(|&&unit| divisor % unit == 0).count();
            let weight = common * (1 << (2 * evenness)) as f64 / (divisor + 16) as f64;
            let room = (soc.buffer_bytes() as i64 - reserve) / divisor;
            alignments.iter().for_each(|&(unit, usual)| add(room / unit * unit, weight * usual));
        }
    }
    // A kernel may also have a tile that no formula gives.
    (1..=256).for_each(|count| add(count * vector, 600.0 / (count + 64) as f64));
    (1..=1024).for_each(|count| add(count * block, 30.0 / (count + 256) as f64));
    (5..=15).for_each(|power| add(1 << power, 60.0));
    weights
}

/// Greedy set cover: each next length has the most weight of new divisors for its cost.
fn cover(weights: &BTreeMap<i64, f64>, block: i64) -> Vec<Multiple> {
    let mut divisors = vec![Vec::new(); (MAX_MULTIPLE / block) as usize + 1];
    let (tiles, mut left): (Vec<_>, Vec<_>) =
        weights.iter().map(|(&tile, &weight)| (tile, weight)).unzip();
    for (index, tile) in tiles.iter().enumerate().filter(|(_, tile)| *tile % block == 0) {
        let step = (tile / block) as usize;
        divisors.iter_mut().step_by(step).skip(1).for_each(|list| list.push(index as u16));
    }
    let mut multiples = Vec::new();
    for (count, cheap_length) in [(BOLD_MULTIPLES, 200_000.0), (usize::MAX, 8_000.0)] {
        let merit = |blocks: usize, left: &[f64]| {
            let weight: f64 = divisors[blocks].iter().map(|&tile| left[usize::from(tile)]).sum();
            (weight / (1.0 + (blocks as i64 * block) as f64 / cheap_length)).to_bits()
        };
        let mut queue: BinaryHeap<_> =
            (1..divisors.len()).map(|blocks| (merit(blocks, &left), blocks)).collect();
        while let Some((stale, blocks)) = queue.pop().filter(|_| multiples.len() < count) {
            let new = divisors[blocks]
                .iter()
                .map(|&tile| usize::from(tile))
                .filter(|&tile| left[tile] > 0.0);
            let Some(best) = new.max_by_key(|&tile| left[tile].to_bits()) else { continue };
            match merit(blocks, &left) {
                merit if merit < stale => queue.push((merit, blocks)),
                _ => {
                    multiples.push(Multiple { length: blocks as i64 * block, tile: tiles[best] });
                    divisors[blocks].iter().for_each(|&tile| left[usize::from(tile)] = 0.0);
                }
            }
        }
    }
    multiples
}

fn landmarks(soc: Soc, width: i64, tiles: &[i64]) -> Vec<i64> {
    let (block, vector) = (BLOCK_BYTES / width, VECTOR_BYTES / width);
    let repeats = [255 * vector, 256 * vector, 255 * block, 255 * 64];
    let cores = soc.vector_cores().iter().rev().map(|&cores| cores as i64);
    let splits = [1, 1024, block, vector, 256]
        .into_iter()
        .flat_map(|unit| cores.clone().map(move |cores| cores * unit));
    let shares = [4, 2, 8, 3, 6, 1].map(|parts| soc.buffer_bytes() as i64 / width / parts);
    let cube_cores = cores.clone().map(|cores| cores / 2);
    let all = FIXED[..12]
        .iter()
        .copied()
        .chain(repeats)
        .chain(splits)
        .chain(FIXED)
        .chain(shares)
        .chain(cube_cores);
    let mut landmarks = Vec::new();
    for length in all.chain(tiles.iter().copied().take(192)) {
        if !landmarks.contains(&length) {
            landmarks.push(length);
        }
    }
    landmarks
}
