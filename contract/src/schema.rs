//! A contract as its TOML file spells it. `docs/contracts.md` is the manual.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use npufuzz_model::{Dtype, Format, Soc, named_enum};
use serde::{Deserialize, Serialize};

use crate::{Consequence, Demand, Expr, Ranks, StructureKind};

/// The version of the file format that a [`Spec`] alone has. See [`crate::Contract::format`].
pub const FORMAT: u32 = 1;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Spec {
    pub format: u32,
    pub operator: String,
    pub origin: Origin,
    /// The CANN release that the contract describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<String>,
    /// The repository that owns the operator, such as `ops-nn`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repository: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The page's path in the repository. Every `line` counts in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page: Option<String>,
    /// C declarations, without the last two.
    pub signature: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<String>,
    /// Inputs that the operator may update.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub in_place: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<Tag>,
    /// Whether the contract holds all that the page demands; only then can a call be `valid`.
    pub complete: bool,
    /// Lines of the page that were not understood.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unread: Vec<u32>,
    /// The promises that those lines may limit: `empty`, or the name of a dtype.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hedged: Vec<String>,
    /// Lengths at which a kernel is known to change tiles.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tile_hints: Vec<u64>,
    /// The known-good call: a case's `args`, as JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub example: Option<String>,
    /// A SoC that is absent is unknown.
    pub socs: BTreeMap<Soc, bool>,
    /// Shared parts to build on, each with the names to replace in it. Loading merges them in.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub families: IndexMap<String, BTreeMap<String, String>>,
    /// What breaking a facet leads to, for arguments that do not say.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub otherwise: BTreeMap<Facet, Consequence>,
    /// Named sizes and other shorthands, such as `B = "logits.shape[0]"`.
    #[serde(rename = "let", skip_serializing_if = "IndexMap::is_empty")]
    pub lets: IndexMap<String, Expr>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub args: IndexMap<String, ArgSpec>,
    /// What no facet can say, by id. The generator meets these by trial.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub rules: IndexMap<String, Rule>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relations: Option<Relations>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference: Option<Reference>,
}

named_enum! {
    #[derive(Default)]
    pub enum Origin as "origin" {
        #[default]
        Curated = "curated",
        Imported = "imported",
        /// Written from an installed package, with no page.
        Package = "package",
    }
}

named_enum! {
    pub enum Tag as "tag" {
        /// Needs a group of devices; fuzzed only when named.
        Collective = "collective",
        Random = "random",
        /// How much of an output is written depends on the data.
        DataDependent = "data-dependent",
        /// Takes indices, so the contents of integer tensors are not free.
        Indexed = "indexed",
        /// The first phase reads tensor contents.
        HostRead = "host-read",
        /// Repeatable in deterministic mode only.
        Nondeterministic = "nondeterministic",
        /// The page warns of time-outs.
        Slow = "slow",
        Deprecated = "deprecated",
    }
}

/// Declares [`ArgSpec`]: every field optional, so that a variant can replace some of them.
/// The keys after the semicolon are those of format 2.
macro_rules! arg_spec {
    (
        $($(#[$doc:meta])* $field:ident: $type:ty,)+;
        $($(#[$extra_doc:meta])* $extra:ident: $extra_type:ty,)+
    ) => {
        /// What the page says of one argument. Most fields are facets: a rule `NAME-FACET` for the
        /// judge and a recipe for the generator. On a list or an array they hold for each member,
        /// whose position is `i`. A facet whose expression gives `null` says nothing.
        #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct ArgSpec {
            $($(#[$doc])* #[serde(skip_serializing_if = "Option::is_none")] pub $field: Option<$type>,)+
            #[serde(skip_serializing_if = "BTreeMap::is_empty")]
            pub otherwise: BTreeMap<Facet, Consequence>,
            /// For facets that stand elsewhere than at `line`.
            #[serde(skip_serializing_if = "BTreeMap::is_empty")]
            pub lines: BTreeMap<Facet, u32>,
            /// Each whose `when` holds replaces the fields that it gives, in order.
            #[serde(skip_serializing_if = "Vec::is_empty")]
            pub variants: Vec<ArgSpec>,
        }

        impl ArgSpec {
            pub(crate) fn overlay(&mut self, variant: &Self) {
                $(if variant.$field.is_some() {
                    self.$field.clone_from(&variant.$field);
                })+
                self.otherwise.extend(&variant.otherwise);
                self.lines.extend(&variant.lines);
            }
        }

        /// The keys of an argument that [`ArgSpec`] lacks.
        #[derive(Debug, Clone, Default, PartialEq)]
        pub(crate) struct Extras {
            $($(#[$extra_doc])* pub $extra: Option<$extra_type>,)+
        }

        impl Extras {
            pub const KEYS: &[&str] = &["value", $(stringify!($extra)),+];

            pub fn overlay(&mut self, variant: &Self) {
                $(if variant.$extra.is_some() {
                    self.$extra.clone_from(&variant.$extra);
                })+
            }
        }

        /// The keys of both, as a file spells them.
        #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub(crate) struct Facets {
            $(pub $field: Option<$type>,)+
            /// The one value, derived. It is `one_of` under a better name.
            pub value: Option<Expr>,
            $(pub $extra: Option<$extra_type>,)+
            #[serde(skip_serializing_if = "BTreeMap::is_empty")]
            pub otherwise: BTreeMap<Facet, Consequence>,
            #[serde(skip_serializing_if = "BTreeMap::is_empty")]
            pub lines: BTreeMap<Facet, u32>,
            #[serde(skip_serializing_if = "Vec::is_empty")]
            pub variants: Vec<Facets>,
        }

        impl Facets {
            pub fn plain(&self) -> ArgSpec {
                let plain = ArgSpec {
                    $($field: self.$field.clone(),)+
                    otherwise: self.otherwise.clone(),
                    lines: self.lines.clone(),
                    variants: self.variants.iter().map(Self::plain).collect(),
                };
                ArgSpec { one_of: self.value.clone().or(plain.one_of), ..plain }
            }

            pub fn extras(&self) -> Extras {
                Extras { $($extra: self.$extra.clone(),)+ }
            }
        }
    };
}

arg_spec! {
    /// In a variant: its guard.
    when: Expr,
    line: u32,
    /// Whether the pointer may be null; it may not by default.
    optional: bool,
    /// The pointer must be null.
    absent: bool,

    /// Of a tensor, a scalar or an `aclDataType`.
    dtypes: Vec<Dtype>,
    /// The one dtype, derived: `self.dtype`.
    dtype: Expr,
    /// A dtype with which this one must have a common type.
    promotes_with: Expr,
    /// A dtype that must convert to this one.
    cast_from: Expr,

    ranks: Ranks,
    /// The one rank, derived.
    rank: Expr,
    /// The shape, derived; `ANY` (-1) leaves a length free.
    shape: Expr,
    /// A list of such shapes, of which one must fit.
    shape_in: Expr,
    broadcasts_with: Expr,
    /// One way: a shape that this one must expand to.
    broadcasts_to: Expr,
    /// The element count, derived.
    numel: Expr,
    /// These three are lists that line up with the last axes; `ANY` leaves an axis free.
    min_shape: Expr,
    max_shape: Expr,
    multiples: Expr,
    /// `[ND]` by default. Any other format is unspecified, as is one that does not fit the rank.
    formats: Vec<Format>,
    /// The one format, derived.
    format: Expr,
    /// Promised (`true`), forbidden (`false`), or unspecified (absent): an empty tensor.
    empty: bool,
    /// Likewise for a view that is not contiguous.
    strided: bool,

    /// Of a list or an array: a number, or a list of the numbers allowed.
    length: Expr,
    /// With neither this nor `length`, an empty list or array is unspecified.
    min_length: Expr,
    max_length: Expr,
    /// Whether a list may hold null pointers.
    null_members: bool,

    /// These bound a number, a scalar's value, an array's members or a tensor's contents.
    min: Expr,
    max: Expr,
    above: Expr,
    below: Expr,
    /// A list of numbers, strings or booleans.
    one_of: Expr,
    /// A rank n: the value is an axis, in [-n, n); rank 0 counts as 1. Members must differ.
    axis_of: Expr,
    /// Members or contents do not repeat.
    distinct: bool,
    /// Members or contents never decrease.
    sorted: bool,
    /// No rule: `[low, high]`, where ordinary values lie.
    usual: Expr,
    /// What a tensor's contents mean. If absent, they stay within the example's range.
    contents: Contents,

    /// When an output is promised to be wholly written. If absent, the page does not say.
    written: Expr,
    /// When an in-place input may change; always, by default.
    updated: Expr,
    /// With what an output's values may be compared; `close` by default.
    comparable: Comparable,
    /// How many terms go into one output element, which widens the tolerance.
    terms: Expr,
    ;
    structure: StructureKind,
    total: Expr,
    max_total: Expr,
    min_part: Expr,
    max_part: Expr,
    among: Expr,
    used: Expr,
    /// The contents of a tensor or the members of an array, derived.
    values: Expr,
    transposed: Demand,
    /// The name of an input.
    may_share: String,
    must_share: String,
}

impl Facets {
    pub fn lines_mut(&mut self) -> Vec<&mut u32> {
        let own = self.line.iter_mut().chain(self.lines.values_mut());
        own.chain(self.variants.iter_mut().flat_map(Self::lines_mut)).collect()
    }
}

impl Extras {
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let parts = [&self.total, &self.max_total, &self.min_part, &self.max_part];
        parts.into_iter().chain([&self.among, &self.used, &self.values]).flatten()
    }
}

impl Reference {
    pub(crate) fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.when.iter().chain(&self.args).chain(self.kwargs.values())
    }
}

named_enum! {
    /// The second half of a facet rule's id.
    pub enum Facet as "facet" {
        Null = "null",
        Absent = "absent",
        /// `dtypes`.
        Dtype = "dtype",
        /// `dtype`, `promotes_with` and `cast_from`.
        DtypeMatch = "dtype-match",
        /// `ranks` and `rank`.
        Rank = "rank",
        /// `shape`, `shape_in`, `broadcasts_with`, `broadcasts_to` and `numel`.
        Shape = "shape",
        /// `min_shape`, `max_shape` and `multiples`.
        Size = "size",
        /// `formats`.
        Format = "format",
        /// `format`.
        FormatMatch = "format-match",
        Empty = "empty",
        Strided = "strided",
        /// `length`, `min_length` and `max_length`.
        Length = "length",
        NullMember = "null-member",
        /// `min`, `max`, `above`, `below`, `one_of` and `axis_of`, on anything but a tensor.
        Value = "value",
        /// `distinct`, `sorted` and repeated axes, on an array.
        Order = "order",
        /// The same fields on a tensor. The host cannot see contents, so this is never rejected.
        Contents = "contents",
    }
}

impl Facet {
    /// The id of this facet's rule for an argument.
    pub fn rule_id(self, argument: &str) -> String {
        [argument, "-", self.name()].concat()
    }

    /// The inverse of [`Self::rule_id`]: the position of the argument, and the facet.
    pub fn of_rule<'a>(
        id: &str,
        arguments: impl IntoIterator<Item = &'a str>,
    ) -> Option<(usize, Self)> {
        // An argument's name is a C identifier, so it has no hyphen.
        let (argument, name) = id.split_once('-')?;
        let facet = *Self::ALL.iter().find(|facet| facet.name() == name)?;
        Some((arguments.into_iter().position(|known| known == argument)?, facet))
    }
}

named_enum! {
    pub enum Contents as "meaning of contents" {
        /// Any value within the bounds, special ones included.
        Data = "data",
        /// Finite values within `usual`; what others give is not promised.
        Finite = "finite",
        /// Out of bounds it is undefined, and generated only on request.
        Index = "index",
        Count = "count",
        Probability = "probability",
    }
}

named_enum! {
    pub enum Comparable as "comparison" {
        /// Values are moved or chosen, never rounded.
        Exact = "exact",
        /// Within the tolerance of the dtype.
        Close = "close",
        /// Close, but only with results of the same SoC, and with no reference.
        SameSoc = "same-soc",
        /// Ties, duplicates or documented loss make results differ.
        Never = "never",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when: Option<Expr>,
    pub holds: Expr,
    pub otherwise: Consequence,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
}

/// Which calls must agree. What is absent is learnt from small calls.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Relations {
    /// An output element depends only on the input elements at its position.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pointwise: Option<bool>,
    /// An operand that is broadcast may be expanded instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub broadcast: Option<bool>,
    /// By tensor, an axis whose slices are independent calls; `null` where a call has none.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub batch_axes: IndexMap<String, Expr>,
}

/// The PyTorch function that computes the same. An expression that gives a tensor passes it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reference {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when: Option<Expr>,
    /// Such as `torch.nn.functional.softmax`.
    pub function: String,
    pub args: Vec<Expr>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub kwargs: IndexMap<String, Expr>,
    /// The parameters that the function's results stand for; by default the outputs, in order,
    /// or else the in-place inputs. `_` skips a result.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<String>,
}

impl ArgSpec {
    /// The expressions that decide what the argument may be, variants included.
    pub fn recipes(&self) -> Vec<&Expr> {
        let own = [
            &self.when,
            &self.dtype,
            &self.promotes_with,
            &self.cast_from,
            &self.rank,
            &self.shape,
            &self.shape_in,
            &self.broadcasts_with,
            &self.broadcasts_to,
            &self.numel,
            &self.min_shape,
            &self.max_shape,
            &self.multiples,
            &self.format,
            &self.length,
            &self.min_length,
            &self.max_length,
            &self.min,
            &self.max,
            &self.above,
            &self.below,
            &self.one_of,
            &self.axis_of,
            &self.usual,
        ];
        own.into_iter().flatten().chain(self.variants.iter().flat_map(Self::recipes)).collect()
    }

    /// Whether it limits a number, the members of an array or the contents of a tensor.
    pub fn is_bounded(&self) -> bool {
        let bounds = [&self.min, &self.max, &self.above, &self.below, &self.one_of, &self.axis_of];
        bounds.iter().any(|bound| bound.is_some())
    }

    /// The expressions that say what a call does to the argument, variants included.
    pub(crate) fn effects(&self) -> Vec<&Expr> {
        let own = [&self.written, &self.updated, &self.terms];
        own.into_iter().flatten().chain(self.variants.iter().flat_map(Self::effects)).collect()
    }
}
