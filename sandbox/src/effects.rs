//! What a call did to its arena, tensor by tensor.

use std::ops::Range;

use npufuzz_model::{Direction, Overrun, Tensor, TensorEffects};

use crate::arena::{ALIGNMENT, Layout, Placed};
use crate::poison::note_changes;

/// A write is taken to reach a border if it changed a byte this near: some match by chance.
const NEAR: usize = 16;

#[derive(Clone, Copy)]
pub(crate) struct Images<'a> {
    pub before: &'a [u8],
    pub after: &'a [u8],
}

pub(crate) fn effects(layout: &Layout, images: Images, read_back: bool) -> Vec<TensorEffects> {
    let own = |index| own_effects(layout, index, images, read_back);
    let mut all: Vec<_> = (0..layout.tensors.len()).map(own).collect();
    if all.iter().any(|effects| effects.overrun.is_some()) {
        trace_spills(layout, images, &mut all);
    }
    // An overrun of shared memory is the output's.
    for (output, placed) in layout.tensors.iter().enumerate() {
        if let Some(input) = placed.shares {
            all[output].overrun = all[input].overrun.take();
        }
    }
    all
}

fn own_effects(layout: &Layout, index: usize, images: Images, read_back: bool) -> TensorEffects {
    let placed = &layout.tensors[index];
    let (before, after) = images.cut(placed.storage.clone());
    let untouched_input = placed.direction == Direction::In && before == after;
    let mut overrun = None;
    if placed.shares.is_none() {
        images.note(&mut overrun, placed, placed.storage.start - ALIGNMENT..placed.storage.start);
        if !untouched_input && !placed.is_dense() {
            note_gaps(&mut overrun, layout, index, (before, after));
        }
        images.note(&mut overrun, placed, placed.storage.end..placed.end);
    }
    let (marked_elements, first_marked) = match placed.direction {
        Direction::In if !untouched_input => mark(placed, before, after, false),
        // It held its input and no poison, so an element that is unchanged may be a result.
        Direction::Out if placed.shares.is_some() => (0, 0),
        Direction::Out if placed.view.has_known_layout() || before == after => {
            mark(placed, before, after, true)
        }
        _ => (0, 0),
    };
    let contents = (read_back && placed.direction != Direction::In)
        .then(|| placed.view.gather_allocation(after));
    TensorEffects { slot: placed.slot, overrun, marked_elements, first_marked, contents }
}

/// Notes what changed in a storage between the elements of the tensors that lie in it.
fn note_gaps(
    overrun: &mut Option<Overrun>,
    layout: &Layout,
    owner: usize,
    (before, after): (&[u8], &[u8]),
) {
    let mut gaps = after.to_vec();
    let sharers = layout.tensors.iter().filter(|placed| placed.shares == Some(owner));
    for Placed { view, .. } in sharers.chain([&layout.tensors[owner]]) {
        // A kernel may write whole tiles, padding included.
        if view.format.is_blocked() {
            return;
        }
        restore_elements(view, before, &mut gaps);
    }
    note_changes(overrun, (before, &gaps), 0, before.len());
}

/// A write that is longer than a guard runs on into the next tensors, which are not to blame.
fn trace_spills(layout: &Layout, images: Images, all: &mut [TensorEffects]) {
    let mut order: Vec<_> =
        (0..all.len()).filter(|&index| layout.tensors[index].shares.is_none()).collect();
    order.sort_unstable_by_key(|&index| layout.tensors[index].storage.start);
    let mut culprit = None;
    for pair in order.windows(2) {
        let (left, right) = (&layout.tensors[pair[0]], &layout.tensors[pair[1]]);
        let border = left.end;
        if !images.changed(border - NEAR..border) || !images.changed(border..border + NEAR) {
            culprit = None;
            continue;
        }
        let comes_from_left = images.changed(left.storage.end..left.storage.end + 4 * NEAR);
        let arrives = images.changed(right.storage.start - NEAR..right.storage.start);
        if arrives && !comes_from_left && culprit.is_none() {
            reassign_underrun(left, right, images, all, [pair[0], pair[1]]);
            continue;
        }
        let culprit = *culprit.get_or_insert(pair[0]);
        let owner = &layout.tensors[culprit];
        let runs_through = arrives && images.changed(right.storage.end..right.storage.end + NEAR);
        images.note(&mut all[culprit].overrun, owner, border..right.storage.start);
        let victim = &mut all[pair[1]];
        victim.overrun = None;
        if arrives && right.direction == Direction::In {
            (victim.marked_elements, victim.first_marked) = (0, 0);
        }
        let (blamed, index) = if runs_through { (owner, culprit) } else { (right, pair[1]) };
        images.note(&mut all[index].overrun, blamed, right.storage.end..right.end);
    }
}

/// A write that ends at `right` and does not begin at `left` is an underrun of `right`.
fn reassign_underrun(
    left: &Placed,
    right: &Placed,
    images: Images,
    all: &mut [TensorEffects],
    [left_index, right_index]: [usize; 2],
) {
    all[left_index].overrun.take_if(|overrun| overrun.first >= left.storage.len() as i64);
    let overrun = &mut all[right_index].overrun;
    *overrun = None;
    images.note(overrun, right, left.storage.end..right.storage.start);
    images.note(overrun, right, right.storage.end..right.end);
}

impl<'a> Images<'a> {
    fn cut(self, range: Range<usize>) -> (&'a [u8], &'a [u8]) {
        (&self.before[range.clone()], &self.after[range])
    }

    fn changed(self, range: Range<usize>) -> bool {
        let (before, after) = self.cut(range);
        before != after
    }

    fn note(self, overrun: &mut Option<Overrun>, owner: &Placed, zone: Range<usize>) {
        let position = zone.start as i64 - owner.storage.start as i64;
        note_changes(overrun, self.cut(zone), position, owner.storage.len());
    }
}

/// Puts the bytes that hold elements back as they were.
fn restore_elements(view: &Tensor, before: &[u8], gaps: &mut [u8]) {
    let bits = view.dtype.bits() as usize;
    if bits >= 8 {
        return view.copy_elements(before, gaps);
    }
    view.for_each_address(|address| {
        let bytes = address * bits / 8..((address + 1) * bits).div_ceil(8);
        gaps[bytes.clone()].copy_from_slice(&before[bytes]);
    });
}

/// Counts the elements that kept their bits, or those that did not, and finds the first.
fn mark(placed: &Placed, before: &[u8], after: &[u8], kept: bool) -> (u64, u64) {
    let (view, dtype) = (&placed.view, placed.view.dtype);
    let packed;
    let (before, after) = if placed.is_dense() {
        (before, after)
    } else {
        packed = (view.gather_allocation(before), view.gather_allocation(after));
        (packed.0.as_slice(), packed.1.as_slice())
    };
    match dtype.bits() {
        8 => mark_words::<1>(before, after, kept),
        16 => mark_words::<2>(before, after, kept),
        32 => mark_words::<4>(before, after, kept),
        64 => mark_words::<8>(before, after, kept),
        128 => mark_words::<16>(before, after, kept),
        _ => {
            let elements = 0..view.numel().unwrap_or(0) as usize;
            let mut marked =
                elements.filter(|&at| (dtype.read(before, at) == dtype.read(after, at)) == kept);
            marked.next().map_or((0, 0), |first| (1 + marked.count() as u64, first as u64))
        }
    }
}

fn mark_words<const BYTES: usize>(before: &[u8], after: &[u8], kept: bool) -> (u64, u64) {
    let (before, after) = (before.as_chunks::<BYTES>().0, after.as_chunks::<BYTES>().0);
    // Narrow sums over short blocks let the compiler compare whole vectors.
    let blocks = before.chunks(1 << 12).zip(after.chunks(1 << 12));
    let same_in = |(old, new): (&[_], &[_])| {
        old.iter().zip(new).fold(0u16, |same, (old, new)| same.wrapping_add(u16::from(old == new)))
    };
    let same: u64 = blocks.map(same_in).map(u64::from).sum();
    let count = if kept { same } else { before.len() as u64 - same };
    let first = || before.iter().zip(after).position(|(old, new)| (old == new) == kept);
    (count, if count == 0 { 0 } else { first().unwrap_or(0) as u64 })
}
