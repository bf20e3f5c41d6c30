//! Words for what a region measures.

use cel::common::ast::operators as op;
use npufuzz_model::Case;

use super::syntax::Node;
use crate::Language;

#[derive(Clone, Copy)]
pub(super) struct Speaker<'a> {
    pub language: Language,
    pub case: &'a Case,
    /// Whether a size of the first tensor goes without its name.
    pub is_terse: bool,
}

impl Speaker<'_> {
    /// An argument, or a member of one.
    pub fn name(self, node: &Node) -> Option<String> {
        let language = self.language;
        Some(match node {
            // An expression spells a reserved word with an underscore after it.
            Node::Name(name) if self.case.args.contains_key(name) => format!("`{name}`"),
            Node::Name(name) => format!("`{}`", name.trim_end_matches('_')),
            Node::Field(owner, field) if field == "value" || field == "values" => {
                self.name(owner)?
            }
            Node::Member { list, is_every } => {
                let (list, is_every) = (self.name(list)?, *is_every);
                match is_every {
                    true => say!(language, "{list} 的每一项", "every item of {list}"),
                    false => say!(language, "{list} 中的某一项", "an item of {list}"),
                }
            }
            _ => match node.call()? {
                (op::INDEX, [list @ Node::Name(_), Node::Int(place)]) => {
                    let (list, place) = (self.name(list)?, self.place(*place));
                    say!(language, "{list} 的{place}项", "the {place} item of {list}")
                }
                _ => return None,
            },
        })
    }

    /// A number, a dtype or a shape.
    pub fn noun(self, node: &Node) -> Option<String> {
        let language = self.language;
        if let Some(name) = self.name(node) {
            return Some(name);
        }
        if let Some((owner, field)) = node.field() {
            let (zh, en) = match field {
                "numel" => ("元素数", "element count"),
                "bytes" => ("字节数", "size in bytes"),
                "itemsize" => ("元素字节数", "element size"),
                "rows" => ("行数", "row count"),
                "rank" => ("维数", "rank"),
                "dtype" => ("数据类型", "dtype"),
                "format" => ("数据格式", "format"),
                "shape" => ("形状", "shape"),
                "offset" => ("偏移", "offset"),
                "min" => ("最小值", "least value"),
                "max" => ("最大值", "greatest value"),
                _ => return None,
            };
            return self.of(owner, language.pick(zh, en));
        }
        match node.call()? {
            (op::INDEX | "length_at", [list, axis]) => match (list.field()?, axis) {
                ((owner, "shape"), _) => self.length(owner, axis, false),
                ((owner, "strides"), Node::Int(-1)) => {
                    self.of(owner, language.pick("末维步长", "innermost stride"))
                }
                _ => None,
            },
            (op::MULTIPLY, [size, width]) if width.field().is_some_and(|it| it.1 == "itemsize") => {
                self.in_bytes(size)
            }
            (op::MULTIPLY, [left, right]) => {
                let (left, right) = (self.noun(left)?, self.noun(right)?);
                Some(say!(language, "{left} 与 {right} 之积", "{left} times {right}"))
            }
            (op::DIVIDE, [whole, part]) => self.ratio(whole, part),
            (op::NEGATE | "abs", [value]) => {
                let value = self.noun(value)?;
                Some(say!(language, "{value} 的绝对值", "the magnitude of {value}"))
            }
            ("int", [value]) => self.noun(value),
            ("size", [list]) => self.of(list, language.pick("长度", "length")),
            ("bits", [dtype]) => self.of(dtype.field()?.0, language.pick("位宽", "bit width")),
            ("before", [owner, axis]) => self.beside(owner, axis, false, false),
            ("after", [owner, axis]) => self.beside(owner, axis, true, false),
            ("ceil_div", [work, Node::Int(cores)]) => {
                let work = self.noun(work)?;
                Some(say!(
                    language,
                    "{work} 均分到 {cores} 核后",
                    "{work} on each of {cores} cores"
                ))
            }
            ("product", [slice]) => self.product(slice.call()?.1),
            (end @ ("min" | "max"), [list]) => self.extreme(list, end == "max"),
            _ => None,
        }
    }

    /// A literal, or else a noun.
    pub fn value(self, node: &Node) -> Option<String> {
        match node {
            Node::Int(number) => Some(number.to_string()),
            Node::Float(number) if number.abs() < 1e15 && number.fract() == 0.0 => {
                Some(number.to_string())
            }
            Node::Float(number) => Some(format!("{number:?}")),
            Node::Text(text) if text.is_empty() => {
                Some(say!(self.language, "空字符串", "an empty string"))
            }
            Node::Text(text) => Some(text.replace('`', "'")),
            _ => self.noun(node),
        }
    }

    fn of(self, owner: &Node, what: &str) -> Option<String> {
        let first = self.case.tensors().next().map(|(slot, _)| self.case.slot_name(slot));
        if self.is_terse && matches!(owner, Node::Name(name) if Some(name) == first.as_ref()) {
            return Some(say!(self.language, "{what}", "the {what}"));
        }
        let owner = self.name(owner)?;
        Some(match (self.language, self.is_terse && owner.starts_with('`')) {
            (Language::En, true) => format!("{owner}'s {what}"),
            (language, _) => say!(language, "{owner} 的{what}", "the {what} of {owner}"),
        })
    }

    fn length(self, owner: &Node, axis: &Node, in_bytes: bool) -> Option<String> {
        let (zh, en) = if in_bytes { ("字节数", "size in bytes") } else { ("长度", "length") };
        match axis {
            Node::Int(-1) => self.of(owner, &say!(self.language, "每行{zh}", "row {en}")),
            _ => {
                let axis = self.axis(axis)?;
                self.along(owner, &say!(self.language, "{axis}的{zh}", "{en} along {axis}"))
            }
        }
    }

    fn beside(self, owner: &Node, axis: &Node, is_after: bool, in_bytes: bool) -> Option<String> {
        let (zh, en) =
            if in_bytes { ("字节数", "size in bytes") } else { ("元素数", "size") };
        let (side, axis) =
            (if is_after { ("后", "after") } else { ("前", "before") }, self.axis(axis)?);
        let (zh_side, en_side) = side;
        self.along(owner, &say!(self.language, "{axis}之{zh_side}的{zh}", "{en} {en_side} {axis}"))
    }

    /// For a noun that ends in an axis, after which "of" would read as that axis's.
    fn along(self, owner: &Node, what: &str) -> Option<String> {
        let name = self.name(owner)?;
        match self.language {
            Language::En if name.starts_with('`') && !self.is_terse => {
                Some(format!("{name}'s {what}"))
            }
            Language::Zh if !self.is_terse => Some(format!("{name} 在{what}")),
            _ => self.of(owner, what),
        }
    }

    fn axis(self, axis: &Node) -> Option<String> {
        Some(match axis {
            Node::Int(place @ 0..) => say!(self.language, "第 {place} 维", "axis {place}"),
            Node::Int(place) => {
                let place = self.place(*place);
                say!(self.language, "{place}维", "the {place} axis")
            }
            named => {
                let name = self.name(named)?;
                say!(self.language, " {name} 轴", "{name}")
            }
        })
    }

    fn place(self, place: i64) -> String {
        let (from_start, from_end) = (place.saturating_add(1), place.unsigned_abs());
        let ordinal = |number: u64| match number {
            1 => "first".to_owned(),
            2 => "second".to_owned(),
            3 => "third".to_owned(),
            _ => format!("{number}th"),
        };
        let (ahead, behind) = (ordinal(from_start.unsigned_abs()), ordinal(from_end));
        match place {
            -1 => say!(self.language, "最后一", "last"),
            ..0 => say!(self.language, "倒数第 {from_end} ", "{behind}-last"),
            _ => say!(self.language, "第 {from_start} ", "{ahead}"),
        }
    }

    fn in_bytes(self, size: &Node) -> Option<String> {
        match size.call()? {
            (op::MODULO, [_, Node::Int(tile)]) => Some(say!(
                self.language,
                "按 {tile} 个元素分块后的尾块字节数",
                "the size in bytes of the tail after tiles of {tile}"
            )),
            (op::INDEX, [shape, axis]) => self.length(shape.field()?.0, axis, true),
            (side @ ("before" | "after"), [owner, axis]) => {
                self.beside(owner, axis, side == "after", true)
            }
            _ => None,
        }
    }

    fn ratio(self, whole: &Node, part: &Node) -> Option<String> {
        if let (Some((owner, "numel")), Some((op::INDEX, [_, axis]))) = (whole.field(), part.call())
        {
            let axis = self.axis(axis)?;
            return self.along(
                owner,
                &say!(self.language, "{axis}方向的行数", "number of rows along {axis}"),
            );
        }
        let (whole, part) = (self.noun(whole)?, self.noun(part)?);
        Some(say!(self.language, "{whole} 与 {part} 之比", "{whole} over {part}"))
    }

    /// Of a slice of a shape.
    fn product(self, slice: &[Node]) -> Option<String> {
        let owner = slice.first()?.field()?.0;
        match &slice[1..] {
            [Node::Int(0), Node::Int(-1)] => {
                self.noun(&Node::Field(owner.clone().into(), "rows".into()))
            }
            [Node::Int(0), end] => self.beside(owner, end, false, false),
            [Node::Int(start)] => self.beside(owner, &Node::Int(start - 1), true, false),
            [start] => self.beside(owner, start.call()?.1.first()?.call()?.1.first()?, true, false),
            _ => None,
        }
    }

    fn extreme(self, list: &Node, is_greatest: bool) -> Option<String> {
        let (zh, en) = if is_greatest { ("最大", "greatest") } else { ("最小", "least") };
        match (list, list.field()) {
            (_, Some((owner, "shape"))) => {
                self.of(owner, &say!(self.language, "{zh}维长", "{en} length"))
            }
            // A `map` has become the list of its one body.
            (Node::List(body), _) => match body.first()?.field()? {
                (Node::Member { list, .. }, "numel") => {
                    self.of(list, &say!(self.language, "{zh}元素数", "{en} element count"))
                }
                _ => None,
            },
            _ => self.of(list, &say!(self.language, "{zh}项", "{en} item")),
        }
    }
}
