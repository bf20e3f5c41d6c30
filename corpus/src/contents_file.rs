//! A tensor's `file`: a `.npy` file, or raw little-endian elements in row-major order, which a
//! `.hex` file spells as text.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use npufuzz_model::{Blob, Dtype, Tensor, limits};
use npyz::{DType, Endianness, NpyHeader, Order};

const NPY_MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy writes 128 bytes for most arrays.
const MAX_NPY_HEADER_BYTES: u64 = 4096;

/// Gives the tensor the contents of a file in `folder`, which is canonical.
pub(crate) fn read_contents(
    tensor: &mut Tensor,
    folder: &Path,
    name: &str,
) -> Result<Option<Blob>, String> {
    let is_plain = tensor.rank() <= limits::MAX_RANK && tensor.shape.iter().all(|&n| n >= 0);
    if !is_plain || tensor.dtype.bits() == 0 {
        // Conforming the case says what is wrong with the tensor.
        return Ok(None);
    }
    let path = locate(folder, Path::new(name))?;
    let mut file = File::open(&path).map_err(unreadable)?;
    let size = file.metadata().map_err(unreadable)?.len();
    let mut start = Vec::new();
    (&mut file).take(MAX_NPY_HEADER_BYTES).read_to_end(&mut start).map_err(unreadable)?;

    let shapes = [tensor.shape.clone(), tensor.distinct_shape()];
    let shape_of =
        |size| shapes.iter().find(|shape| packed_bytes(tensor.dtype, shape) == Some(size));
    let ends_in =
        |ending| Path::new(name).extension().is_some_and(|e| e.eq_ignore_ascii_case(ending));
    if ends_in("npy") || shape_of(size).is_none() && start.starts_with(NPY_MAGIC) {
        let (packed, shape) = read_npy(tensor.dtype, &shapes, &start, file, size)?;
        return Ok(tensor.set_packed(packed, shape));
    }
    let wanted = packed_bytes(tensor.dtype, &tensor.shape);
    let misfit = |size: u64| {
        let (dtype, shape) = (tensor.dtype, &tensor.shape);
        let wanted = wanted.map_or("more".into(), |bytes| bytes.to_string());
        format!(
            "it has {size} bytes, but {dtype} of shape {shape:?} takes {wanted}; give a .npy file, \
             or the raw elements in row-major order"
        )
    };
    let whole = start.as_slice().chain(file);
    let packed = match ends_in("hex") {
        // Two digits for each byte leave as much again for white space.
        true if size / 4 <= wanted.unwrap_or(0) => from_hex(read_exactly(whole, size)?)?,
        false if shape_of(size).is_some() => read_exactly(whole, size)?,
        _ => return Err(misfit(size)),
    };
    let shape = shape_of(packed.len() as u64).ok_or_else(|| misfit(packed.len() as u64))?;
    Ok(tensor.set_packed(packed, shape))
}

fn from_hex(mut text: Vec<u8>) -> Result<Vec<u8>, String> {
    text.retain(|byte| !byte.is_ascii_whitespace());
    hex::decode(text).map_err(|_| "it holds something else than pairs of hex digits".to_owned())
}

/// A case may come from anyone, and what it reads can end up in a public report.
fn locate(folder: &Path, name: &Path) -> Result<PathBuf, String> {
    if !name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err(
            "it must lie in the folder of the case file: give a relative path without `..`"
                .to_owned(),
        );
    }
    let path = folder.join(name).canonicalize().map_err(unreadable)?;
    if !path.starts_with(folder) {
        return Err("a link leads outside the folder of the case file; copy the file in".into());
    }
    // Opening a FIFO would wait for a writer.
    match fs::metadata(&path).map_err(unreadable)?.is_file() {
        true => Ok(path),
        false => Err("it is not a regular file".into()),
    }
}

/// The elements as a raw file has them, and which of the shapes they are in.
fn read_npy<'s>(
    dtype: Dtype,
    shapes: &'s [Vec<i64>; 2],
    start: &[u8],
    file: File,
    size: u64,
) -> Result<(Vec<u8>, &'s [i64]), String> {
    let mut rest = start;
    let header = read_header(&mut rest)?;
    let DType::Plain(element) = header.dtype() else {
        return Err("it holds records, not numbers".into());
    };
    let code = format!("{}{}", element.type_char(), element.size_field());
    if !is_saved_as(dtype, &code) {
        let held = Dtype::ALL.iter().find(|&&held| numpy_code(held).as_ref() == Some(&code));
        let held = held.map_or(format!("`{element}`"), Dtype::to_string);
        let advice =
            if dtype.bits() < 8 { "; give such elements packed, in a raw file" } else { "" };
        return Err(format!("it holds {held}, but the tensor's dtype is {dtype}{advice}"));
    }
    let is_its =
        |shape: &&Vec<i64>| header.shape().iter().map(|&n| n as i64).eq(shape.iter().copied());
    let shape = shapes.iter().find(is_its).ok_or_else(|| {
        format!("it has shape {:?}, but the tensor has shape {:?}", header.shape(), shapes[0])
    })?;
    let found = size.saturating_sub((start.len() - rest.len()) as u64);
    let wanted = packed_bytes(dtype, shape).unwrap_or(u64::MAX);
    if found != wanted {
        return Err(format!("it has {found} bytes of elements, but its header promises {wanted}"));
    }
    let mut packed = read_exactly(rest.chain(file), wanted)?;
    if element.endianness() == Endianness::Big {
        packed.chunks_mut(dtype.component().bits() as usize / 8).for_each(<[u8]>::reverse);
    }
    if header.order() == Order::Fortran {
        let strides = header.strides().iter().map(|&stride| stride as i64).collect();
        packed =
            Tensor { strides: Some(strides), ..Tensor::new(dtype, shape.clone()) }.gather(&packed);
    }
    Ok((packed, shape))
}

/// Leaves `bytes` at the first element.
fn read_header(bytes: &mut &[u8]) -> Result<NpyHeader, String> {
    let Some([major, _, low, high, third, fourth, ..]) = bytes.strip_prefix(NPY_MAGIC) else {
        return Err("it is not a .npy file as `numpy.save` writes one".into());
    };
    let (length, before) = match major {
        1 => (u32::from_le_bytes([*low, *high, 0, 0]), 10),
        _ => (u32::from_le_bytes([*low, *high, *third, *fourth]), 12),
    };
    // The parser trusts the length, recurses into brackets, and multiplies the lengths unchecked.
    let text =
        bytes[before..].get(..length as usize).ok_or("its header is cut short or too long")?;
    if text.iter().filter(|byte| b"([{".contains(byte)).count() > 2 {
        return Err("it holds records, not numbers".into());
    }
    let text = String::from_utf8_lossy(text);
    let numbers = text.split(|letter: char| !letter.is_ascii_digit()).filter(|it| !it.is_empty());
    let product =
        numbers.map(|digits| digits.parse().unwrap_or(f64::MAX).max(1.0)).product::<f64>();
    if product > i64::MAX as f64 {
        return Err("its shape is larger than any tensor".into());
    }
    NpyHeader::from_reader(bytes).map_err(|error| format!("its header cannot be read: {error}"))
}

/// NumPy lacks bfloat16 and the like, so their bits are saved as integers or bytes of that width.
fn is_saved_as(dtype: Dtype, code: &str) -> bool {
    match numpy_code(dtype) {
        Some(own) => own == code,
        None if dtype.bits() < 8 => false,
        None => {
            let width = dtype.bits() / 8;
            ['u', 'i', 'V'].iter().any(|kind| format!("{kind}{width}") == code)
        }
    }
}

fn numpy_code(dtype: Dtype) -> Option<String> {
    let kind = match (dtype, dtype.integer_range()) {
        (Dtype::Bool, _) => 'b',
        (Dtype::Float16 | Dtype::Float32 | Dtype::Float64, _) => 'f',
        (Dtype::Complex64 | Dtype::Complex128, _) => 'c',
        (_, Some((0, _))) if dtype.bits() >= 8 => 'u',
        (_, Some(_)) if dtype.bits() >= 8 => 'i',
        _ => return None,
    };
    Some(format!("{kind}{}", dtype.bits() / 8))
}

fn packed_bytes(dtype: Dtype, shape: &[i64]) -> Option<u64> {
    Tensor::new(dtype, shape.to_vec()).storage_bytes()
}

fn read_exactly(reader: impl Read, count: u64) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(count as usize).map_err(|_| "it does not fit in memory")?;
    reader.take(count).read_to_end(&mut bytes).map_err(unreadable)?;
    (bytes.len() as u64 == count).then_some(bytes).ok_or("it changed while it was read".into())
}

fn unreadable(error: io::Error) -> String {
    format!("cannot read it: {error}")
}
