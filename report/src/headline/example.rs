//! What sets a case apart where it has no region: the rules that it breaks, and its control.

use npufuzz_contract::Facet;
use npufuzz_model::{Arg, Case, Tensor};

use super::nouns::Speaker;
use super::statement::{Statement, Weight};

/// Further ones mostly follow from these.
const MAX_DIFFERENCES: usize = 2;
const MAX_LISTED: usize = 6;

impl Speaker<'_> {
    pub fn broken(self, rule: &str) -> Statement {
        let names = || self.case.args.keys().map(String::as_str);
        let facet = Facet::of_rule(rule, names()).map(|(_, facet)| facet);
        let argument = rule.split_once('-').map(|(name, _)| name);
        let subject = match argument.filter(|name| names().any(|known| known == *name)) {
            Some(name) => format!("`{name}`"),
            None => say!(self.language, "入参", "the call"),
        };
        let (zh, en) = match facet {
            Some(Facet::Null) => ("为空指针", "is null"),
            Some(Facet::NullMember) => ("含空指针", "holds a null pointer"),
            Some(Facet::Absent) => ("应为空却已传入", "is given but must be absent"),
            Some(Facet::Dtype) => ("的数据类型不受支持", "has an unsupported dtype"),
            Some(Facet::DtypeMatch) => ("的数据类型不匹配", "has a mismatched dtype"),
            Some(Facet::Rank) => ("的维数不合法", "has a wrong rank"),
            Some(Facet::Shape) => ("的形状不合法", "has a wrong shape"),
            Some(Facet::Size) => ("的大小超出范围", "has a size out of range"),
            Some(Facet::Format) => ("的数据格式不受支持", "has an unsupported format"),
            Some(Facet::FormatMatch) => ("的数据格式不匹配", "has a mismatched format"),
            Some(Facet::Empty) => ("为空", "is empty"),
            Some(Facet::Strided) => ("的内存布局不受支持", "has an unsupported layout"),
            Some(Facet::Length) => ("的长度不合法", "has a wrong length"),
            Some(Facet::Value) => ("的取值超出范围", "is out of range"),
            Some(Facet::Order) => ("含重复或乱序的项", "has repeated or unordered items"),
            Some(Facet::Contents) => ("的元素取值超出范围", "holds a value out of range"),
            None => ("违反文档约束", "breaks a documented constraint"),
        };
        Statement {
            subject,
            predicate: self.language.pick(zh, en).to_owned(),
            weight: Weight::Rule,
        }
    }

    /// What the case has and the control lacks.
    pub fn differences(self, control: &Case) -> Vec<Statement> {
        let pairs = self
            .case
            .args
            .iter()
            .filter_map(|(name, own)| Some((name, own, control.args.get(name)?)));
        let said = pairs.filter_map(|(name, own, theirs)| {
            let (zh, en) = difference(own, theirs)?;
            self.says(format!("`{name}`"), Weight::Oddity, &zh, &en)
        });
        said.take(MAX_DIFFERENCES).collect()
    }
}

fn difference(own: &Arg, theirs: &Arg) -> Option<(String, String)> {
    let both = |zh: &str, en: &str| Some((zh.to_owned(), en.to_owned()));
    let is = |value: &str| Some((format!("为 {value}"), format!("is {value}")));
    match (own, theirs) {
        _ if own == theirs => None,
        (Arg::Null, _) => both("为空指针", "is null"),
        (Arg::Tensor(_) | Arg::List(_), Arg::Null) => both("已传入", "is given"),
        (Arg::Tensor(own), Arg::Tensor(theirs)) => of_tensors(own, theirs),
        (Arg::Scalar(own), Arg::Scalar(theirs)) if own.dtype != theirs.dtype => {
            is(own.dtype.name())
        }
        (Arg::Bool(flag), _) => is(&flag.to_string()),
        (Arg::Text(text), _) => is(&text.replace('`', "'")),
        (Arg::List(members), _) if members.is_empty() => both("为空", "is empty"),
        (Arg::List(members), _) if members.contains(&Arg::Null) => {
            both("含空指针", "holds a null pointer")
        }
        (Arg::List(members), Arg::List(others)) => {
            let numbers = members.iter().map(|it| Some(it.as_number()?.to_string()));
            match numbers.collect::<Option<Vec<_>>>().filter(|all| all.len() <= MAX_LISTED) {
                Some(numbers) => is(&numbers.join(", ")),
                None if members.len() != others.len() => Some((
                    format!("有 {} 项", members.len()),
                    format!("has a length of {}", members.len()),
                )),
                None => {
                    let (zh, en) =
                        members.iter().zip(others).find_map(|(a, b)| difference(a, b))?;
                    Some((format!("中的某一项{zh}"), format!("has an item that {en}")))
                }
            }
        }
        _ => is(&own.as_number()?.to_string()),
    }
}

fn of_tensors(own: &Tensor, theirs: &Tensor) -> Option<(String, String)> {
    let both = |zh: &str, en: &str| Some((zh.to_owned(), en.to_owned()));
    let shape = Vec::from_iter(own.shape.iter().map(i64::to_string)).join("×");
    match own {
        _ if own.dtype != theirs.dtype => {
            Some((format!("为 {}", own.dtype), format!("is {}", own.dtype)))
        }
        _ if own.shape != theirs.shape && own.rank() == 0 => both("为 0 维", "has rank 0"),
        _ if own.shape != theirs.shape => {
            Some((format!("的形状为 {shape}"), format!("has shape {shape}")))
        }
        _ if own.format != theirs.format => {
            Some((format!("的数据格式为 {}", own.format), format!("has format {}", own.format)))
        }
        _ if own.is_contiguous() && !theirs.is_contiguous() => both("连续", "is contiguous"),
        _ if own.strides != theirs.strides => both("非连续", "is not contiguous"),
        _ if own.offset != theirs.offset => {
            Some((format!("的偏移为 {}", own.offset), format!("has offset {}", own.offset)))
        }
        _ => match own.outline()[..] {
            [only] => Some((format!("的元素为 {only}"), format!("holds {only}"))),
            _ => both("含特定数据", "holds certain data"),
        },
    }
}
