//! Checking one argument against its facets.

use std::cmp::Ordering;

use npufuzz_model::{Arg, CType, Dtype, Format, Tensor};

use crate::expr::contents;
use crate::shapes::{self, broadcast, last_axes_hold};
use crate::{ArgSpec, EvalError, Expr, Facet, Scope, Value, castable, promote};

pub(crate) enum Check {
    Holds,
    Broken,
    /// The call uses something of which the page says nothing.
    Unpromised,
    /// The facet's expression has no value, as a rule because another rule is broken.
    Unknown,
}

type Report<'r> = &'r mut dyn FnMut(Facet, Check);

pub(crate) fn check(
    spec: &ArgSpec,
    ctype: CType,
    arg: &Arg,
    scope: &Scope<'_>,
    report: Report<'_>,
) {
    let mut checker = Checker { spec, scope: *scope, report };
    let absent = spec.absent == Some(true);
    match arg {
        Arg::Null => checker.require(Facet::Null, absent || spec.optional == Some(true)),
        _ if absent => checker.require(Facet::Absent, false),
        Arg::List(members) => checker.list(ctype, members),
        _ => checker.member(ctype, arg),
    }
}

struct Checker<'a, 'r> {
    spec: &'a ArgSpec,
    scope: Scope<'a>,
    report: Report<'r>,
}

impl<'a> Checker<'a, '_> {
    fn list(&mut self, ctype: CType, members: &'a [Arg]) {
        let (spec, length) = (self.spec, members.len() as i64);
        self.derived(Facet::Length, &spec.length, |allowed| Ok(allowed.ints()?.contains(&length)));
        self.derived(Facet::Length, &spec.min_length, |least| Ok(length >= least.int()?));
        self.derived(Facet::Length, &spec.max_length, |most| Ok(length <= most.int()?));
        self.promised(
            Facet::Length,
            length > 0 || spec.length.is_some() || spec.min_length.is_some(),
        );
        for (position, member) in members.iter().enumerate() {
            self.scope = self.scope.at_member(position);
            match member {
                Arg::Null if spec.null_members == Some(true) => {}
                // Operators take this for an absent list, though their pages do not say so.
                Arg::Null if length == 1 && spec.optional == Some(true) => {
                    self.promised(Facet::NullMember, false);
                }
                Arg::Null => self.require(Facet::NullMember, false),
                _ => self.member(ctype, member),
            }
        }
        if ctype != CType::TensorList {
            let values: Vec<_> = members.iter().map(Value::from).collect();
            self.order(Facet::Order, &values);
            self.distinct_axes(&values);
        }
    }

    fn member(&mut self, ctype: CType, arg: &'a Arg) {
        match arg {
            Arg::Tensor(tensor) => {
                self.dtype(tensor.dtype);
                self.shape(tensor);
                self.layout(tensor);
                self.contents(tensor);
                return;
            }
            Arg::Scalar(scalar) => self.dtype(scalar.dtype),
            Arg::Text(name) if ctype == CType::DataType => {
                self.dtype(name.parse().unwrap_or(Dtype::Undefined))
            }
            _ => {}
        }
        self.bounds(Facet::Value, &[arg.into()]);
    }

    fn dtype(&mut self, dtype: Dtype) {
        let spec = self.spec;
        self.require(
            Facet::Dtype,
            spec.dtypes.as_ref().is_none_or(|listed| listed.contains(&dtype)),
        );
        self.derived(Facet::DtypeMatch, &spec.dtype, |other| Ok(other.dtype()? == dtype));
        self.derived(Facet::DtypeMatch, &spec.promotes_with, |other| {
            Ok(promote(other.dtype()?, dtype).is_some())
        });
        self.derived(Facet::DtypeMatch, &spec.cast_from, |other| {
            Ok(castable(other.dtype()?, dtype))
        });
    }

    fn shape(&mut self, tensor: &Tensor) {
        let (spec, shape) = (self.spec, tensor.shape.as_slice());
        self.require(Facet::Rank, spec.ranks.is_none_or(|ranks| ranks.contains(shape.len())));
        self.derived(Facet::Rank, &spec.rank, |rank| Ok(rank.int()? == shape.len() as i64));
        self.derived(Facet::Shape, &spec.shape, |wanted| Ok(shapes::fits(shape, &wanted.ints()?)));
        // A size may have no value just because the one tensor that shows it has the wrong rank.
        if self.scope.contract().is_some() {
            let rank = spec.shape.as_ref().and_then(|wanted| wanted.axis_count(&self.scope));
            self.require(Facet::Shape, rank.is_none_or(|rank| rank == shape.len()));
        }
        self.derived(Facet::Shape, &spec.shape_in, |choices| {
            choices
                .list()?
                .iter()
                .try_fold(false, |found, wanted| Ok(found || shapes::fits(shape, &wanted.ints()?)))
        });
        self.derived(Facet::Shape, &spec.broadcasts_with, |other| {
            Ok(broadcast(shape, &other.ints()?).is_some())
        });
        self.derived(Facet::Shape, &spec.broadcasts_to, |other| {
            other.ints().map(|other| broadcast(shape, &other) == Some(other))
        });
        self.derived(Facet::Shape, &spec.numel, |count| {
            Ok(tensor.numel() == count.int()?.try_into().ok())
        });
        let mut size = |bounds, holds| {
            self.derived(Facet::Size, bounds, |bounds| {
                Ok(last_axes_hold(shape, &bounds.ints()?, holds))
            });
        };
        size(&spec.min_shape, |length, least| length >= least);
        size(&spec.max_shape, |length, most| length <= most);
        size(&spec.multiples, |length, unit| length.checked_rem(unit) == Some(0));
        self.promised(
            Facet::Size,
            tensor.storage_bytes().is_some_and(|bytes| bytes <= i64::MAX as u64),
        );
    }

    fn layout(&mut self, tensor: &Tensor) {
        let (spec, format) = (self.spec, tensor.format);
        let listed = spec.formats.as_deref().unwrap_or(&[Format::Nd]).contains(&format);
        self.promised(
            Facet::Format,
            listed && format.rank().is_none_or(|rank| rank == tensor.rank()),
        );
        // Operators treat unlisted formats as they like, so a mismatch counts among listed ones only.
        if listed {
            self.derived(Facet::FormatMatch, &spec.format, |other| {
                Ok(other.text()? == format.name())
            });
        }
        for (facet, used, stated) in [
            (Facet::Empty, tensor.is_empty(), spec.empty),
            (Facet::Strided, !tensor.is_contiguous(), spec.strided),
        ] {
            self.promised(facet, !used || stated.is_some());
            self.require(facet, !used || stated != Some(false));
        }
    }

    fn contents(&mut self, tensor: &Tensor) {
        let spec = self.spec;
        let bounds = [&spec.min, &spec.max, &spec.above, &spec.below, &spec.one_of, &spec.axis_of];
        let is_ordered = spec.distinct == Some(true) || spec.sorted == Some(true);
        if !is_ordered && bounds.iter().all(|bound| bound.is_none()) {
            return;
        }
        if tensor.recipe().is_some() {
            return self.computed_contents(tensor);
        }
        let pattern = tensor.pattern().into_iter();
        let mut values: Vec<Value> =
            pattern.map(|number| tensor.dtype.round(number).into()).collect();
        self.bounds(Facet::Contents, &values);
        if tensor.numel().is_none_or(|count| count > values.len() as u64) {
            // The pattern starts over.
            values.extend(values.first().cloned());
        }
        self.order(Facet::Contents, &values);
    }

    fn computed_contents(&mut self, tensor: &Tensor) {
        let spec = self.spec;
        let numbers = match spec.one_of {
            Some(_) => contents::members(tensor),
            None => Ok(tensor.outline()),
        };
        let is_in_order = numbers.and_then(|numbers| {
            self.bounds(Facet::Contents, &Vec::from_iter(numbers.into_iter().map(Value::from)));
            Ok((spec.sorted != Some(true) || contents::is_sorted(tensor)?)
                && (spec.distinct != Some(true) || contents::is_distinct(tensor)?))
        });
        match is_in_order {
            Ok(holds) => self.require(Facet::Contents, holds),
            Err(_) => (self.report)(Facet::Contents, Check::Unknown),
        }
    }

    fn bounds(&mut self, facet: Facet, values: &[Value<'a>]) {
        let spec = self.spec;
        let mut bound = |limit, holds: fn(Ordering) -> bool| {
            self.derived(facet, limit, |limit| {
                values.iter().try_fold(true, |all, value| {
                    Ok(all && value.compare(&limit)?.is_none_or(holds))
                })
            });
        };
        bound(&spec.min, Ordering::is_ge);
        bound(&spec.max, Ordering::is_le);
        bound(&spec.above, Ordering::is_gt);
        bound(&spec.below, Ordering::is_lt);
        // No page says whether NaN is within a range.
        let is_bounded =
            [&spec.min, &spec.max, &spec.above, &spec.below].iter().any(|limit| limit.is_some());
        self.promised(
            facet,
            !is_bounded || values.iter().all(|value| value.compare(value) != Ok(None)),
        );
        self.derived(facet, &spec.one_of, |choices| {
            Ok(values.iter().all(|value| choices.members().contains(value)))
        });
        self.derived(facet, &spec.axis_of, |rank| {
            values.iter().try_fold(true, |all, axis| {
                Ok(all && shapes::wrap(axis.int()?, rank.int()?).is_some())
            })
        });
    }

    fn order(&mut self, facet: Facet, values: &[Value<'_>]) {
        let numbers =
            || values.iter().filter_map(|value| value.number().ok()).map(|number| number.as_f64());
        self.require(facet, self.spec.sorted != Some(true) || numbers().is_sorted());
        self.require(
            facet,
            self.spec.distinct != Some(true) || all_differ(numbers().map(f64::to_bits)),
        );
    }

    fn distinct_axes(&mut self, axes: &[Value<'_>]) {
        if self.spec.distinct != Some(false) {
            self.derived(Facet::Order, &self.spec.axis_of, |rank| {
                let rank = rank.int()?;
                Ok(all_differ(axes.iter().filter_map(|axis| shapes::wrap(axis.int().ok()?, rank))))
            });
        }
    }

    fn require(&mut self, facet: Facet, holds: bool) {
        if !holds {
            (self.report)(facet, Check::Broken);
        }
    }

    fn promised(&mut self, facet: Facet, is_promised: bool) {
        if !is_promised {
            (self.report)(facet, Check::Unpromised);
        }
    }

    #[inline(always)]
    fn derived(
        &mut self,
        facet: Facet,
        expr: &'a Option<Expr>,
        holds: impl FnOnce(Value<'a>) -> Result<bool, EvalError>,
    ) {
        let Some(expr) = expr else { return };
        let outcome = expr.eval(&self.scope).and_then(|value| Ok(value.is_null() || holds(value)?));
        let check = outcome
            .map_or(Check::Unknown, |holds| if holds { Check::Holds } else { Check::Broken });
        (self.report)(facet, check);
    }
}

fn all_differ<T: Ord>(values: impl Iterator<Item = T>) -> bool {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    values.windows(2).all(|pair| pair[0] != pair[1])
}
