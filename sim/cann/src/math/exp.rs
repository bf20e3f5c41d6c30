//! `aclnnExp`.

use crate::kit::*;

/// Past this, the result is infinite in every type.
const OVERFLOW: f64 = 710.0;

pub fn plan(input: Option<Tensor>, out: Option<Tensor>) -> Status<Plan> {
    present!(input, out);
    input.is_of(&[Dtype::FLOATS, Dtype::COMPLEX, &[Dtype::DOUBLE, Dtype::BOOL, Dtype::INT64]])?;
    out.is_of(&[Dtype::FLOATS, Dtype::COMPLEX, &[Dtype::DOUBLE]])?;
    converts(input.dtype, out.dtype)?;
    same_shape(&input, &out)?;
    let is_cast = input.dtype != out.dtype && input.dtype.bits() == out.dtype.bits();
    let in_place = Bug::ExpInPlace.is_on()
        && is_cast
        && input.dtype.class() == Class::Real
        && input.is_whole();
    Ok(Plan::new("Exp", move |launch| {
        if !in_place {
            return run(&launch.view(&input)?, &launch.view(&out)?);
        }
        run(&launch.view(&input)?, &launch.view(&input)?)?;
        launch.copy(&input, &out)
    }))
}

fn run(input: &View, out: &View) -> Run {
    if input.dtype.class() == Class::Complex {
        return for_tiles(input, out, &mut |tile: &mut [Complex]| {
            tile.iter_mut().for_each(|x| *x = complex_exp(*x))
        });
    }
    let clamps = Bug::ExpClamp.is_on() && soc().is_950;
    for_tiles(input, out, &mut |tile: &mut [f64]| {
        tile.iter_mut().for_each(|x| *x = if clamps { x.min(OVERFLOW) } else { *x }.exp());
        if input.dtype != out.dtype && input.dtype.class() == Class::Real {
            f64::narrow(tile, input.dtype);
        }
    })
}

fn complex_exp(Complex(real, angle): Complex) -> Complex {
    let size = real.exp();
    if angle == 0.0 {
        Complex(size, angle)
    } else if real.is_infinite() && !angle.is_finite() {
        Complex(size, if size == 0.0 { 0.0 } else { f64::NAN })
    } else {
        Complex(size * angle.cos(), size * angle.sin())
    }
}
