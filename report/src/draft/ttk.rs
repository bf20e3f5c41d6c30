//! A case as a row for the vendor's test kit, whose cells are Python literals.

use npufuzz_contract::Contract;
use npufuzz_model::{Arg, CType, Direction, Dtype, Hit, Number, Param, Tensor};

/// `None` where TTK cannot express the call. No cell can start like a spreadsheet formula.
pub(super) fn table(id: &str, contract: &Contract, hit: &Hit) -> Option<String> {
    if hit.case.deterministic
        // It fills a range at random and gives each tensor its own memory.
        || hit.case.is_extended()
        || !hit.history.is_empty()
        || hit.stopped_at == Some(npufuzz_model::Depth::Descriptors)
    {
        return None;
    }
    let args = || contract.signature.params.iter().zip(hit.case.args.values());
    let is_tensor = |param: &Param| matches!(param.ctype, CType::Tensor | CType::TensorList);
    let tensors: Vec<_> = args().filter(|(param, _)| is_tensor(param)).collect();
    let each = |cell: fn(&Tensor) -> Option<String>| {
        tuple(tensors.iter().map(|(_, arg)| nested(arg, cell)))
    };
    let positions = |directions: &[Direction]| {
        let all = tensors.iter().enumerate();
        let matching = all.filter(|(_, (param, _))| directions.contains(&param.direction));
        tuple(matching.map(|(position, _)| Some(position.to_string())))
    };
    let inputs = tensors.iter().filter(|(param, _)| param.direction != Direction::Out);
    // TTK counts one entry for each parameter, and a list of scalars must be a tuple of some.
    let scalars = args().filter_map(|(param, arg)| match (param.ctype, arg) {
        (CType::Scalar, Arg::Null) => Some(Some("None".to_owned())),
        (CType::Scalar, scalar) => Some(scalar_dtype(scalar)),
        (CType::ScalarList, Arg::List(members)) if !members.is_empty() => {
            Some(tuple(members.iter().map(scalar_dtype)))
        }
        (CType::ScalarList, _) => Some(None),
        _ => None,
    });
    let has_value = |param: &Param, arg: &Arg| param.ctype != CType::Scalar || *arg != Arg::Null;
    let attributes = args().filter(|(param, arg)| !is_tensor(param) && has_value(param, arg));
    let attributes = attributes
        .map(|(param, arg)| Some(format!("'{}': {}", param.name, literal(param.ctype, arg)?)));
    let cells = [
        (
            "testcase_name",
            format!("npufuzz_{}", id.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_")),
        ),
        ("api_name", contract.signature.operator.clone()),
        ("tensor_view_shapes", each(|tensor| lengths(&tensor.shape))?),
        ("tensor_dtypes", each(|tensor| dtype(tensor.dtype))?),
        ("tensor_formats", each(|tensor| Some(format!("'{}'", tensor.format)))?),
        ("tensor_storage_shapes", each(|tensor| lengths(&tensor.storage_shape()))?),
        ("tensor_view_strides", each(|tensor| lengths(&tensor.effective_strides()))?),
        ("tensor_view_offsets", each(|tensor| Some(tensor.offset.to_string()))?),
        ("output_tensor_indexes", positions(&[Direction::Out, Direction::InOut])?),
        ("output_inplace_indexes", positions(&[Direction::InOut])?),
        ("input_data_ranges", tuple(inputs.map(|(_, arg)| nested(arg, range)))?),
        ("scalar_dtypes", tuple(scalars)?),
        ("attributes", format!("{{{}}}", attributes.collect::<Option<Vec<_>>>()?.join(", "))),
    ];
    let (header, row): (Vec<_>, Vec<_>) =
        cells.into_iter().filter(|(_, cell)| cell != "()").unzip();
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(header).ok()?;
    writer.write_record(row).ok()?;
    String::from_utf8(writer.into_inner().ok()?).ok()
}

fn nested(arg: &Arg, cell: fn(&Tensor) -> Option<String>) -> Option<String> {
    match arg {
        Arg::Tensor(tensor) => cell(tensor),
        // An empty tuple would read as a tensor of rank 0.
        Arg::List(members) if members.is_empty() => None,
        Arg::List(members) => tuple(members.iter().map(|member| cell(member.as_tensor()?))),
        _ => Some("None".to_owned()),
    }
}

fn tuple(members: impl Iterator<Item = Option<String>>) -> Option<String> {
    let members = members.collect::<Option<Vec<_>>>()?;
    Some(format!("({}{})", members.join(","), if members.len() == 1 { "," } else { "" }))
}

fn lengths(lengths: &[i64]) -> Option<String> {
    tuple(lengths.iter().map(|length| Some(length.to_string())))
}

fn dtype(dtype: Dtype) -> Option<String> {
    (dtype.bits() >= 8).then(|| format!("'{dtype}'"))
}

fn scalar_dtype(arg: &Arg) -> Option<String> {
    if let Arg::Scalar(scalar) = arg { dtype(scalar.dtype) } else { None }
}

fn range(tensor: &Tensor) -> Option<String> {
    let mut values = if tensor.values.is_empty() {
        tensor.effective_range().to_vec()
    } else {
        tensor.values.clone()
    };
    values.sort_by(|left, right| left.as_f64().total_cmp(&right.as_f64()));
    tuple([values.first(), values.last()].into_iter().map(|bound| number(*bound?)))
}

fn number(number: Number) -> Option<String> {
    number.as_f64().is_finite().then(|| number.to_string())
}

fn literal(ctype: CType, arg: &Arg) -> Option<String> {
    match arg {
        Arg::Null => Some("None".to_owned()),
        Arg::Bool(value) => Some(if *value { "True" } else { "False" }.to_owned()),
        Arg::Text(name) if ctype == CType::DataType => {
            Some(name.parse::<Dtype>().ok()?.code().to_string())
        }
        Arg::Text(text) => serde_json::to_string(text).ok(),
        Arg::List(members) => {
            let members =
                members.iter().map(|member| literal(ctype, member)).collect::<Option<Vec<_>>>()?;
            Some(format!("[{}]", members.join(", ")))
        }
        other => number(other.as_number()?),
    }
}
