//! From the keys of modes and sizes to a [`Modal`], or to what is wrong with them.

use npufuzz_model::{Signature, nearest};
use rustc_hash::FxHashMap;

use super::{Group, Meaning, Modal, Mode, ModeSet, Pin, Size};
use crate::expr::BUILT_IN_NAMES;
use crate::extension::{Extension, ModeSpec};
use crate::validate::{MAX_LETS, Problem, position};
use crate::{ArgSpec, Consequence, Contract, Expr, Spec};

const MAX_MODES: usize = ModeSet::BITS as usize;
const MAX_SIZES: usize = 32;
/// The group of the modes that name none.
const DEFAULT_GROUP: &str = "mode";

impl Modal {
    pub(crate) fn new(
        spec: &Spec,
        extension: &Extension,
        signature: &Signature,
    ) -> Result<Option<Self>, Problem> {
        let Extension { modes, sizes, undescribed, unlisted, .. } = extension;
        if modes.is_empty() && sizes.is_empty() && undescribed.is_empty() && unlisted.is_empty() {
            return Ok(None);
        }
        if modes.len() > MAX_MODES {
            return Err(Problem::at(&["modes"], format!("at most {MAX_MODES} modes")));
        }
        let undescribed =
            undescribed.iter().map(|name| position(signature, &["undescribed"], name));
        let mut modal = Self {
            modes: Vec::new(),
            groups: groups(extension)?,
            sizes: sizes_of(extension)?,
            rules: Vec::new(),
            undescribed: undescribed.collect::<Result<_, _>>()?,
            universal: Vec::new(),
            names: FxHashMap::default(),
        };
        for (position, (name, mode)) in modes.iter().enumerate() {
            modal.modes.push(modal.mode(name, mode, extension, signature)?);
            let rules = mode.rules.iter();
            modal.rules.extend(rules.map(|(id, rule)| (1 << position, id.clone(), rule.clone())));
        }
        for position in 0..modes.len() {
            modal.modes[position].companions = modal.companions_of(position);
        }
        modal.names = modal.meanings(spec, extension, signature)?;
        modal.refuse_cycles()?;
        Ok(Some(modal))
    }

    /// What follows from the layers of facets, which are made after the modes.
    pub(crate) fn complete(mut self, contract: &Contract) -> Self {
        self.universal =
            (0..contract.args.len()).map(|at| self.universal_facets(contract, at)).collect();
        for size in 0..self.sizes.len() {
            let name = &self.sizes[size].name;
            let shows = |facets: &ArgSpec| {
                let mut recipes =
                    [&facets.shape, &facets.length, &facets.one_of].into_iter().flatten();
                recipes.any(|recipe| self.names_in(recipe).contains(&name.as_str()))
            };
            let params =
                (0..contract.args.len()).filter(|&at| contract.args[at].layers().any(shows));
            self.sizes[size].params = params.collect();
        }
        self
    }

    /// Whether the contract lists the parameter under `undescribed`.
    pub fn is_undescribed(&self, param: usize) -> bool {
        self.undescribed.contains(&param)
    }

    /// The names that an expression reads, itself or through any definition of a `let`.
    pub(crate) fn names_in<'a>(&'a self, expr: &'a Expr) -> Vec<&'a str> {
        let (mut waiting, mut seen) = (Vec::from_iter(expr.names()), Vec::new());
        while let Some(name) = waiting.pop() {
            if !seen.contains(&name) {
                seen.push(name);
                if let Some(Meaning::Let(definitions)) = self.names.get(name) {
                    waiting.extend(definitions.iter().flat_map(|(_, own)| own.names()));
                }
            }
        }
        seen
    }

    fn mode(
        &self,
        name: &str,
        mode: &ModeSpec,
        extension: &Extension,
        signature: &Signature,
    ) -> Result<Mode, Problem> {
        let share = mode.share.unwrap_or(1.0);
        if !(share > 0.0 && share.is_finite()) {
            return Err(Problem::at(&["modes", name, "share"], "a share is a number above 0"));
        }
        let pins = mode.pins.iter().map(|(argument, spelt)| {
            let path = ["modes", name, "pins", argument];
            let param = position(signature, &path, argument)?;
            let ctype = signature.params[param].ctype;
            Pin::parse(param, ctype, spelt).map_err(|problem| Problem::at(&path, problem))
        });
        let own_group = self.group_of(extension.modes.get_index_of(name).unwrap_or(0));
        let set = |key: &str, names: &[String]| {
            names.iter().try_fold(0, |set: ModeSet, other| {
                let problem = |text: String| Problem::at(&["modes", name, key], text);
                let known = extension.modes.keys().map(String::as_str);
                match extension.modes.get_index_of(other) {
                    Some(at) if own_group >> at & 1 == 0 => Ok(set | 1 << at),
                    Some(_) => Err(problem(format!("`{other}` is of the same group"))),
                    None => Err(problem(unknown("mode", other, known))),
                }
            })
        };
        let only = set("only_with", &mode.only_with)?;
        let named = self.groups().filter(|group| group & only != 0).fold(0, |all, one| all | one);
        Ok(Mode {
            name: name.to_owned(),
            line: mode.line,
            share,
            socs: mode.socs.clone(),
            pins: pins.collect::<Result<_, _>>()?,
            when: mode.when.clone(),
            excluded: set("not_with", &mode.not_with)? | named & !only,
            otherwise: mode.otherwise.unwrap_or(Consequence::Unspecified),
            companions: 0,
        })
    }

    fn group_of(&self, mode: usize) -> ModeSet {
        self.groups().find(|group| group >> mode & 1 == 1).unwrap_or(0)
    }

    fn companions_of(&self, position: usize) -> ModeSet {
        let (own, group) = (&self.modes[position], self.group_of(position));
        let goes_with = |&(at, other): &(usize, &Mode)| {
            (group | own.excluded) >> at & 1 == 0
                && other.excluded >> position & 1 == 0
                && !own.pins.iter().any(|pin| other.pins.iter().any(|its| pin.contradicts(its)))
        };
        let others = self.modes.iter().enumerate().filter(goes_with);
        others.fold(1 << position, |set, (at, _)| set | 1 << at)
    }

    fn meanings(
        &self,
        spec: &Spec,
        extension: &Extension,
        signature: &Signature,
    ) -> Result<FxHashMap<String, Meaning>, Problem> {
        let mut lets = indexmap::IndexMap::<&str, Vec<_>>::new();
        let of_modes = extension.modes.values().enumerate().map(|(at, mode)| (1 << at, &mode.lets));
        for (mode, definitions) in [(0, &spec.lets)].into_iter().chain(of_modes) {
            for (name, expr) in definitions {
                lets.entry(name).or_default().push((mode, expr.clone()));
            }
        }
        if lets.len() > MAX_LETS {
            return Err(Problem::at(&["let"], format!("at most {MAX_LETS} names")));
        }
        let modes = self.modes.iter().enumerate();
        let all = (modes.map(|(at, mode)| ("modes", &*mode.name, Meaning::Mode(1 << at))))
            .chain(self.groups.iter().map(|it| ("modes", &*it.name, Meaning::Group(it.modes))))
            .chain(self.size_names().enumerate().map(|(at, it)| ("sizes", it, Meaning::Size(at))))
            .chain(lets.into_iter().map(|(name, all)| ("let", name, Meaning::Let(all))));
        let mut names = FxHashMap::default();
        for (key, name, meaning) in all {
            let is_taken = signature.position(name).is_some() || BUILT_IN_NAMES.contains(&name);
            // A parameter may well be named as the default group is, and then keeps its name.
            if name == DEFAULT_GROUP && is_taken && matches!(meaning, Meaning::Group(_)) {
                continue;
            }
            let is_word = Expr::parse(name).is_ok_and(|expr| expr.is_name(name));
            if is_taken || names.insert(name.to_owned(), meaning).is_some() {
                return Err(Problem::at(&[key, name], "the name is taken"));
            } else if !is_word {
                return Err(Problem::at(&[key, name], "an expression cannot spell this name"));
            }
        }
        Ok(names)
    }

    fn refuse_cycles(&self) -> Result<(), Problem> {
        let is_circular = |(name, meaning): &(&String, &Meaning)| match meaning {
            Meaning::Let(all) => all.iter().any(|(_, own)| self.names_in(own).contains(&&***name)),
            _ => false,
        };
        match self.names.iter().filter(is_circular).map(|(name, _)| name).min() {
            Some(name) => Err(Problem::at(&["let", name], "it is defined by itself")),
            None => Ok(()),
        }
    }

    /// The constant limits of the top level, as far as no variant or mode loosens them.
    fn universal_facets(&self, contract: &Contract, param: usize) -> ArgSpec {
        let layers = Vec::from_iter(contract.args[param].layers());
        let (own, others) = (layers[0], &layers[1..]);
        let constant = |key: fn(&ArgSpec) -> &Option<Expr>| {
            let is_sole = others.iter().all(|other| key(other).is_none());
            key(own).clone().filter(|limit| is_sole && limit.names().is_empty())
        };
        let mut pins = (0..self.modes.len()).filter_map(|mode| self.pin(mode, param));
        let may_be_null = |it: &&ArgSpec| it.optional == Some(true) || it.absent == Some(true);
        let dtypes = layers.iter().flat_map(|layer| layer.dtypes.iter().flatten().copied());
        let ranks = layers.iter().flat_map(|layer| layer.ranks).flat_map(|ranks| ranks.iter());
        ArgSpec {
            optional: Some(layers.iter().any(may_be_null) || pins.any(Pin::may_be_null)),
            dtypes: own.dtypes.as_ref().map(|_| dtypes.collect()),
            ranks: own.ranks.map(|_| ranks.collect()),
            min: constant(|facets| &facets.min),
            max: constant(|facets| &facets.max),
            above: constant(|facets| &facets.above),
            below: constant(|facets| &facets.below),
            one_of: constant(|facets| &facets.one_of),
            line: own.line,
            lines: own.lines.clone(),
            otherwise: own.otherwise.clone(),
            ..ArgSpec::default()
        }
    }
}

fn groups(extension: &Extension) -> Result<Vec<Group>, Problem> {
    let mut groups = indexmap::IndexMap::<&str, ModeSet>::new();
    for (position, mode) in extension.modes.values().enumerate() {
        *groups.entry(mode.group.as_deref().unwrap_or(DEFAULT_GROUP)).or_default() |= 1 << position;
    }
    if let Some(name) = extension.unlisted.keys().find(|name| !groups.contains_key(name.as_str())) {
        return Err(Problem::at(&["unlisted", name], unknown("group", name, groups.into_keys())));
    }
    let group = |(name, modes): (&str, ModeSet)| {
        let unlisted = extension.unlisted.get(name).copied().unwrap_or(Consequence::Unspecified);
        Group { name: name.to_owned(), modes, unlisted }
    };
    Ok(groups.into_iter().map(group).collect())
}

fn sizes_of(extension: &Extension) -> Result<Vec<Size>, Problem> {
    let mut sizes = indexmap::IndexMap::<&String, Vec<_>>::new();
    let of_modes = extension.modes.values().enumerate().map(|(at, mode)| (1 << at, &mode.sizes));
    for (mode, stated) in [(0, &extension.sizes)].into_iter().chain(of_modes) {
        for (name, size) in stated {
            sizes.entry(name).or_default().push((mode, size.clone()));
        }
    }
    if sizes.len() > MAX_SIZES {
        return Err(Problem::at(&["sizes"], format!("at most {MAX_SIZES} sizes")));
    }
    let size = |(name, statements): (&String, _)| Size {
        name: name.clone(),
        statements,
        params: Vec::new(),
    };
    Ok(sizes.into_iter().map(size).collect())
}

fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let hint = nearest(name, known).map(|meant| format!("; did you mean `{meant}`?"));
    format!("no {what} is named `{name}`{}", hint.unwrap_or_default())
}
