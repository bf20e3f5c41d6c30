//! Pages may come without their headers, examples and sources. An earlier import stands in for
//! those, so that only a change of the page itself changes a fact.

use std::collections::BTreeSet;

use npufuzz_contract::{Contract, Spec, Tag};
use npufuzz_model::{Signature, Soc};

use super::known_good;
use crate::prototype::Prototype;

/// The earlier names, if the page declares the same types.
pub fn prototype(earlier: &Contract, on_page: &Prototype) -> Option<Prototype> {
    let declarations = earlier.spec.signature.clone();
    let signature =
        Signature::new(earlier.operator(), declarations.iter().map(String::as_str)).ok()?;
    let types = |signature: &Signature| Vec::from_iter(signature.params.iter().map(|p| p.ctype));
    (types(&signature) == types(&on_page.signature))
        .then_some(Prototype { signature, declarations })
}

/// Rules give way to the earlier example only as far as they did before: it is no evidence against
/// a rule that the page has gained since.
pub fn example(spec: &mut Spec, earlier: &Contract, signature: &Signature, socs: &[Soc]) {
    let Some(mut call) = earlier.example().cloned() else { return };
    let mut adopted = spec.clone();
    let unread = |spec: &Spec| BTreeSet::from_iter(&spec.unread).len();
    if signature.conform(&mut call).is_ok()
        && known_good::adopt(&mut adopted, [call].into_iter(), socs).is_ok()
        && unread(&adopted) <= unread(spec).max(unread(&earlier.spec))
    {
        *spec = adopted;
    }
}

/// The tags that come from an operator's sources.
pub fn tags(spec: &mut Spec, earlier: &Contract) {
    let known = [Tag::DataDependent, Tag::HostRead].into_iter().filter(|&tag| earlier.has_tag(tag));
    spec.tags = Vec::from_iter(BTreeSet::from_iter(spec.tags.drain(..).chain(known)));
}
