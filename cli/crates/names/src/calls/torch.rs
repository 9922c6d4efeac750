//! PyTorch's operators, its autograd nodes and the ranges that it opens.

/// What `emit_nvtx` appends to an operator's name.
const COUNTERS: [&str; 2] = [", seq = ", ", op_id = "];
const INPUTS: &str = ", input_op_ids = ";

/// A range's name without PyTorch's counters, if it has any.
pub fn without_counters(range: &str) -> String {
    let mut bare = range.split(INPUTS).next().unwrap_or(range).to_owned();
    for counter in COUNTERS {
        if let Some((before, rest)) = bare.split_once(counter) {
            bare = before.to_owned() + rest.trim_start_matches(|c: char| c.is_ascii_digit());
        }
    }
    match bare.strip_prefix("ProfilerStep#") {
        Some(number) if number.parse::<u64>().is_ok() => "ProfilerStep".into(),
        _ => bare,
    }
}

/// Whether a range is one that `emit_nvtx` opened around an operator.
pub fn is_annotated(range: &str) -> bool {
    range.contains(',') && COUNTERS.iter().any(|counter| range.contains(counter))
}

/// `aten::sort` for `at::_ops::sort_stable::call`.
pub fn of_operator(function: &str) -> Option<String> {
    let (entry, _) = function.strip_prefix("at::_ops::")?.split_once("::")?;
    Some(format!("aten::{}", crate::overloads::operator_of(entry)))
}

/// `MulBackward0` for `torch::autograd::generated::MulBackward0::apply`.
pub fn of_autograd_node(function: &str) -> Option<&str> {
    let class = function.strip_prefix("torch::autograd::")?;
    let class = class.strip_suffix("::apply")?;
    Some(class.strip_prefix("generated::").unwrap_or(class))
}

/// `ScaleBackward` for `Scale.backward`, as PyTorch names a node that is written in Python.
pub fn of_python_node(function: &str) -> Option<String> {
    let class = function.strip_suffix(".backward")?.rsplit('.').next()?;
    Some(format!("{class}Backward"))
}
