//! Contracts for operators that an installation declares and no page describes.

use std::collections::BTreeMap;
use std::path::PathBuf;

use npufuzz_contract::Contract;

use crate::{Import, package, tree};

/// A contract for each of the operators that a header under `folders` declares, or why there is
/// none. An earlier folder wins. It has the signature, and the dtypes that a package lists.
pub fn contracts_from_headers<'a>(
    folders: &[PathBuf],
    operators: impl IntoIterator<Item = &'a str>,
) -> BTreeMap<&'a str, Result<Contract, String>> {
    let files =
        Vec::from_iter(folders.iter().flat_map(|folder| tree::files_under(folder).flatten()));
    let (headers, kernels) = (
        tree::headers(&files, &mut Import::default()),
        package::kernels(&files, &mut Import::default()),
    );
    let contract = |operator: &str| {
        let paths = headers.get(operator)?;
        let by_soc = kernels.get(operator);
        let spec = package::contract(operator, &paths[0], by_soc.unwrap_or(&BTreeMap::new()), None);
        Some(
            spec.and_then(Contract::from_spec)
                .map_err(|why| format!("{}: {why}", paths[0].display())),
        )
    };
    operators.into_iter().filter_map(|operator| Some((operator, contract(operator)?))).collect()
}
