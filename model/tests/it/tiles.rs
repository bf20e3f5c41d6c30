use npufuzz_model::{Dtype, Format, Number, Tensor};

fn nz(dtype: Dtype, shape: &[i64], strides: Option<&[i64]>) -> Tensor {
    Tensor {
        format: Format::FractalNz,
        strides: strides.map(<[_]>::to_vec),
        ..Tensor::new(dtype, shape.to_vec())
    }
}

#[test]
fn the_storage_shape_follows_dtype_and_transposition() {
    for (tensor, stored) in [
        (nz(Dtype::Bfloat16, &[2048, 1], None), vec![1, 128, 16, 16]),
        (nz(Dtype::Int8, &[4, 40, 70], None), vec![4, 3, 3, 16, 32]),
        (nz(Dtype::Int8, &[4, 40, 70], Some(&[2800, 1, 40])), vec![4, 2, 5, 16, 32]),
        (nz(Dtype::Int4, &[32, 128], None), vec![2, 2, 16, 64]),
        (nz(Dtype::Int32, &[32, 16], None), vec![2, 2, 16, 8]),
        (nz(Dtype::Int8, &[4, 128, 448, 16, 32], None), vec![4, 128, 448, 16, 32]),
    ] {
        assert_eq!(tensor.storage_shape(), stored);
        assert_eq!(tensor.allocated_bytes(), Tensor::new(tensor.dtype, stored).storage_bytes());
    }
}

#[test]
fn elements_lie_in_tiles_and_padding_is_zero() {
    let values: Vec<Number> = (1..=2 * 18 * 20).map(Number::from).collect();
    for (strides, position) in
        [(None, (2 * 32 + 32 + 3) * 16 + 1), (Some(&[360, 1, 18][..]), (2 * 32 + 17) * 16 + 3)]
    {
        let tensor = Tensor { values: values.clone(), ..nz(Dtype::Int16, &[2, 18, 20], strides) };
        let mut memory = vec![9; tensor.allocated_bytes().unwrap() as usize];
        tensor.write_allocation(&mut memory);
        let stored: Vec<_> = Dtype::Int16.decode_all(&memory).map(Number::as_i128).collect();
        // Element [1, 3, 17].
        assert_eq!(stored[position], 360 + 3 * 20 + 17 + 1);
        assert_eq!(stored.iter().filter(|&&number| number != 0).count(), 720);
        assert_eq!(tensor.gather_allocation(&memory), tensor.contents());
    }
}
