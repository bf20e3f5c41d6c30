//! Reading a named size off a call, by solving the facets in which it stands.

use cel::common::ast::operators as op;
use npufuzz_model::Arg;

use super::compile::Node;
use super::eval::Machine;
use super::value::Field;
use super::{Expr, Scope};
use crate::modes::{Anchor, Measured};
use crate::{ArgSpec, Contract};

pub(crate) fn measure(size: usize, scope: &Scope<'_>) -> Option<Measured> {
    Machine::new(&scope.measuring()).measure(size)
}

impl Expr {
    /// The first length, count or number of the call that this is computed from.
    pub(crate) fn source(&self, scope: &Scope<'_>) -> Option<Anchor> {
        Machine::new(scope).source(&self.0.root)
    }

    /// The rank of the shape that this spells, even if some of its lengths have no value.
    pub(crate) fn axis_count(&self, scope: &Scope<'_>) -> Option<usize> {
        let mut axes = Vec::new();
        Machine::new(scope).axes(&self.0.root, &mut axes).map(|()| axes.len())
    }
}

/// What is being solved for.
#[derive(Clone, Copy)]
struct Unknown<'a> {
    name: &'a str,
    /// Whether it may stand in a sum or a product, and not only by itself.
    in_formula: bool,
}

impl<'a> Machine<'_, 'a> {
    /// A size has no value while it is being measured, so two sizes never wait for each other.
    pub(super) fn measure(&mut self, size: usize) -> Option<Measured> {
        if self.measuring >> size & 1 == 1 {
            return None;
        }
        self.measuring |= 1 << size;
        let outer = std::mem::take(&mut self.locals);
        let measured = self.find(self.scope.contract(), size);
        self.locals = outer;
        self.measuring &= !(1 << size);
        measured
    }

    fn find(&mut self, contract: Option<&'a Contract>, size: usize) -> Option<Measured> {
        let (contract, modes) = (contract?, self.scope.modes());
        let size = &contract.modal()?.sizes[size];
        size.statements_in(modes).next()?;
        if let Some(of) = size.statements_in(modes).rev().find_map(|stated| stated.of.as_ref()) {
            return Some(Measured { value: self.eval(&of.0.root).ok()?.int().ok()?, anchor: None });
        }
        [false, true].into_iter().find_map(|in_formula| {
            let unknown = Unknown { name: &size.name, in_formula };
            size.params.iter().find_map(|&param| self.find_in(contract, param, unknown))
        })
    }

    fn find_in(
        &mut self,
        contract: &'a Contract,
        param: usize,
        unknown: Unknown<'_>,
    ) -> Option<Measured> {
        let at = |anchor| move |value| Measured { value, anchor: Some(anchor) };
        let arg = self.scope.case().args.get_index(param)?.1;
        if let Arg::Int(value) = arg {
            let node = self.facet(contract, param, |facets| &facets.one_of)?;
            let value = self.solve(node, (*value).try_into().ok()?, unknown);
            return value.map(at(Anchor::Value { param }));
        }
        if let Arg::List(members) = arg
            && let Some(node) = self.facet(contract, param, |facets| &facets.length)
            && let Some(value) = self.solve(node, members.len() as i64, unknown)
        {
            return Some(at(Anchor::Count { param })(value));
        }
        let (tensor, mut axes) = (arg.members().first()?.as_tensor()?, Vec::new());
        let shape = self.facet(contract, param, |facets| &facets.shape)?;
        self.axes(shape, &mut axes).filter(|()| axes.len() == tensor.rank())?;
        axes.into_iter().enumerate().find_map(|(axis, node)| {
            self.solve(node?, tensor.shape[axis], unknown).map(at(Anchor::Length { param, axis }))
        })
    }

    fn source(&mut self, node: &'a Node) -> Option<Anchor> {
        let length = |machine: &mut Self, tensor: &'a Node, axis: i64| {
            let param = machine.param_of(tensor)?;
            let rank = machine.scope.case().args[param].members().first()?.as_tensor()?.rank();
            let axis = axis.checked_rem_euclid(rank as i64)? as usize;
            Some(Anchor::Length { param, axis })
        };
        match self.resolved(node)? {
            Node::Index(parts) => {
                let Node::Field(tensor, Field::Shape) = self.resolved(&parts[0])? else {
                    return None;
                };
                let axis = self.eval(&parts[1]).ok()?.int().ok()?;
                length(self, tensor, axis)
            }
            Node::Field(tensor, Field::Numel) => length(self, tensor, 0),
            Node::Count(list) => Some(Anchor::Count { param: self.param_of(list)? }),
            Node::Call(_, _, parts) => parts.iter().find_map(|part| self.source(part)),
            name @ Node::Name(_) => Some(Anchor::Value { param: self.param_of(name)? }),
            _ => None,
        }
    }

    /// The parameter that a node names, or a member of.
    fn param_of(&mut self, node: &'a Node) -> Option<usize> {
        match self.resolved(node)? {
            Node::Name(name) => self.scope.case().args.get_index_of(&**name),
            Node::Index(parts) => self.param_of(&parts[0]),
            _ => None,
        }
    }

    /// The expression that a facet has in this call.
    fn facet(
        &mut self,
        contract: &'a Contract,
        param: usize,
        key: fn(&ArgSpec) -> &Option<Expr>,
    ) -> Option<&'a Node> {
        for facets in contract.args[param].latest_first(self.scope.modes()) {
            let Some(expr) = key(facets) else { continue };
            if facets.when.as_ref().map_or(Some(true), |when| self.test(&when.0.root))? {
                return Some(&expr.0.root);
            }
        }
        None
    }

    fn test(&mut self, node: &'a Node) -> Option<bool> {
        self.eval(node).ok()?.bool().ok()
    }

    /// Past definitions and conditions.
    fn resolved(&mut self, mut node: &'a Node) -> Option<&'a Node> {
        loop {
            self.step().ok()?;
            node = match node {
                Node::Conditional(parts) => &parts[if self.test(&parts[0])? { 1 } else { 2 }],
                Node::Name(name) => match self.scope.definition(name) {
                    Some(definition) => &definition.0.root,
                    None => return Some(node),
                },
                _ => return Some(node),
            };
        }
    }

    /// Adds the expression of each length of a shape, or `None` for one that is not written out.
    fn axes(&mut self, node: &'a Node, axes: &mut Vec<Option<&'a Node>>) -> Option<()> {
        match self.resolved(node)? {
            Node::List(lengths) => axes.extend(lengths.iter().map(Some)),
            Node::Call(op::ADD, _, parts) => {
                parts.iter().try_for_each(|part| self.axes(part, axes))?
            }
            other => axes.extend(self.eval(other).ok()?.list().ok()?.iter().map(|_| None)),
        }
        Some(())
    }

    /// The size for which the node has this value. If there is none, the facet will be broken.
    fn solve(&mut self, node: &'a Node, value: i64, unknown: Unknown<'_>) -> Option<i64> {
        let (operator, left, right) = match self.resolved(node)? {
            Node::Name(name) => return (**name == *unknown.name).then_some(value),
            Node::Call(operator, _, parts) if unknown.in_formula && parts.len() == 2 => {
                (*operator, &parts[0], &parts[1])
            }
            _ => return None,
        };
        let is_left = self.contains(left, unknown.name);
        let (open, known) = if is_left { (left, right) } else { (right, left) };
        let known =
            self.contains(open, unknown.name).then(|| self.eval(known))?.ok()?.int().ok()?;
        let value = match operator {
            op::ADD => value.checked_sub(known),
            op::SUBSTRACT if is_left => value.checked_add(known),
            op::MULTIPLY => value.checked_div(known),
            op::DIVIDE if is_left => value.checked_mul(known),
            _ => None,
        };
        self.solve(open, value?, unknown)
    }

    fn contains(&mut self, node: &'a Node, name: &str) -> bool {
        match self.resolved(node) {
            Some(Node::Name(own)) => **own == *name,
            Some(Node::Call(_, _, parts)) => parts.iter().any(|part| self.contains(part, name)),
            _ => false,
        }
    }
}
