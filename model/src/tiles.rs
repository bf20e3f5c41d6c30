//! FRACTAL_NZ: a matrix stored as tiles of 16 rows, one column of tiles after the other.

use crate::contents::copy_row;
use crate::{Format, Tensor, limits};

const TILE_ROWS: i64 = 16;

impl Tensor {
    /// The columns of a tile in an NZ format: 32 bytes, unless the format names a number.
    pub fn tile_width(&self) -> Option<i64> {
        Some(match self.format {
            Format::FractalNz if self.dtype.bits() > 32 => 16,
            Format::FractalNz => 256 / i64::from(self.dtype.bits().max(1)),
            Format::FractalNzC0_2 => 2,
            Format::FractalNzC0_4 => 4,
            Format::FractalNzC0_8 => 8,
            Format::FractalNzC0_16 => 16,
            Format::FractalNzC0_32 => 32,
            _ => return None,
        })
    }

    /// Whether the shape is `[.., rows, columns]` of whole matrices, plain or transposed, whose
    /// elements lie in tiles and not where the strides say.
    pub fn is_tiled(&self) -> bool {
        self.blocked_shape().is_some()
            && !self.has_blocked_view()
            && self.offset == 0
            && (self.is_contiguous() || self.is_transposed_matrix())
    }

    /// Whether the shape is the blocked one already: `[.., column tiles, row tiles, 16, width]`.
    pub fn has_blocked_view(&self) -> bool {
        let tile = self.tile_width().map(|width| [TILE_ROWS, width]);
        self.rank() >= 4
            && tile.is_some_and(|tile| self.shape.ends_with(&tile))
            && self.is_contiguous()
    }

    /// Whether it is known which bytes are which element. In the other blocked formats it is not.
    pub fn has_known_layout(&self) -> bool {
        !self.format.is_blocked() || self.is_tiled() || self.has_blocked_view()
    }

    /// Whether the last two axes of a contiguous tensor were swapped. Its tiles are then those of
    /// the tensor before the swap.
    pub fn is_transposed_matrix(&self) -> bool {
        let (Some(strides @ [.., 1, step]), [batch @ .., rows, columns]) =
            (self.strides.as_deref(), self.shape.as_slice())
        else {
            return false;
        };
        step == rows && (*rows, *columns) != (1, 1) && self.is_packed_before(strides, batch.len())
    }

    /// Writes the elements into `memory`, of `allocated_bytes()`. The padding of tiles becomes
    /// zero, as the vendor's conversion leaves it; other gaps keep what they hold.
    pub fn write_allocation(&self, memory: &mut [u8]) {
        if !self.is_tiled() {
            return self.write_contents(memory);
        }
        let mut plain = vec![0; self.storage_bytes().unwrap_or(0) as usize];
        self.write_contents(&mut plain);
        memory.fill(0);
        self.for_each_tile_row(|from, to, count| {
            copy_row(self.dtype, (&plain, from, 1), (memory, to, 1), count);
        });
    }

    /// The elements out of `memory`, of `allocated_bytes()`, packed in row-major order.
    pub fn gather_allocation(&self, memory: &[u8]) -> Vec<u8> {
        if !self.is_tiled() {
            return self.gather(memory);
        }
        let mut plain = vec![0; self.storage_bytes().unwrap_or(0) as usize];
        self.for_each_tile_row(|to, from, count| {
            copy_row(self.dtype, (memory, from, 1), (&mut plain, to, 1), count);
        });
        self.gather(&plain)
    }

    /// Whole tiles, all of which kernels touch.
    pub(crate) fn blocked_shape(&self) -> Option<Vec<i64>> {
        let width = self.tile_width()?;
        if self.has_blocked_view() {
            return Some(self.shape.clone());
        }
        let [rows, columns] = self.stored_matrix()?;
        let tiles = [columns.div_ceil(width as usize), rows.div_ceil(TILE_ROWS as usize)];
        let batch = &self.shape[..self.rank() - 2];
        let shape = [batch, &tiles.map(|count| count as i64), &[TILE_ROWS, width]].concat();
        (shape.len() <= limits::MAX_RANK).then_some(shape)
    }

    fn stored_matrix(&self) -> Option<[usize; 2]> {
        let [rows, columns] = self.shape.last_chunk()?.map(|length| length as usize);
        Some(if self.is_transposed_matrix() { [columns, rows] } else { [rows, columns] })
    }

    /// Gives each row of a tile: where the strides put it, where it lies, and its elements.
    fn for_each_tile_row(&self, mut visit: impl FnMut(usize, usize, usize)) {
        let (Some([rows, columns]), Some(width), Some(count @ 1..)) =
            (self.stored_matrix(), self.tile_width(), self.numel())
        else {
            return;
        };
        let (width, padded_rows) = (width as usize, rows.next_multiple_of(TILE_ROWS as usize));
        let strips = columns.div_ceil(width);
        for line in 0..count as usize / columns {
            let (matrix, row) = (line / rows, line % rows);
            for strip in 0..strips {
                let tiled = ((matrix * strips + strip) * padded_rows + row) * width;
                visit(line * columns + strip * width, tiled, width.min(columns - strip * width));
            }
        }
    }
}
