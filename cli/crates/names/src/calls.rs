//! What calls are named: the one normaliser for the names that frameworks give their ranges,
//! operators and tests.

use std::borrow::Cow;

use super::identity::{is_numbered_test, without_test_numbers};

/// The path of work that pytest's fixtures launch. One of wide scope runs in whichever test is first.
pub const FIXTURES: &str = "(fixtures)";
/// Starts the name of a frame that stands for a test case, outside the case's own function.
pub const TEST_CASE: &str = "test case ";

/// Starts the name of the call in which XLA compiles a function, and tries kernels for it.
pub const COMPILING: &str = "compiling ";

const JITTED: &str = "XlaModule:#";
const COMPILATION: &str = "XlaCompile:#module=";
/// XLA's numbers for a compilation and for an instruction in it.
const XLA_COUNTERS: [&str; 2] = ["program_id=", "unique_hlo_op_id="];
/// What PyTorch's `emit_nvtx` appends.
const TORCH_COUNTERS: [&str; 2] = [", seq = ", ", op_id = "];
const TORCH_INPUTS: &str = ", input_op_ids = ";

/// A range's name without the counters that would keep its instances apart.
pub fn without_counters(name: &str) -> Cow<'_, str> {
    if !name.contains([',', '#']) {
        return name.into();
    }
    if let Some(module) = name.strip_prefix(COMPILATION) {
        let module = module.split([',', '#']).next().unwrap_or_default();
        return format!("{COMPILING}{module}").into();
    }
    if let Some((kind, fields)) = name.strip_suffix('#').and_then(|it| it.split_once(":#")) {
        let mut fields = fields.split(',');
        let module = fields.clone().find_map(|it| it.strip_prefix("hlo_module="));
        if let Some(module) = module.filter(|_| is_jitted(name)) {
            return module.into();
        }
        let is_kept = |field: &&str| !XLA_COUNTERS.iter().any(|it| field.starts_with(it));
        let kept = Vec::from_iter(fields.by_ref().filter(is_kept));
        return format!("{kind}:#{}#", kept.join(",")).into();
    }
    let mut bare = name.split(TORCH_INPUTS).next().unwrap_or(name).to_owned();
    for counter in TORCH_COUNTERS.iter().filter(|_| is_annotated(name)) {
        if let Some((before, rest)) = bare.split_once(counter) {
            bare = before.to_owned() + rest.trim_start_matches(|it: char| it.is_ascii_digit());
        }
    }
    match bare.strip_prefix("ProfilerStep#") {
        Some(number) if number.parse::<u64>().is_ok() => "ProfilerStep".into(),
        _ => bare.into(),
    }
}

/// A range's or function's name without the source line that a test framework put in it:
/// CCCL's `"sorts keys"(0) - types_915 - 1` becomes `"sorts keys"(0) - 1`.
pub fn without_lines(name: &str) -> String {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    let stripped = name.rsplit_once(" - types_").and_then(|(test, rest)| {
        let (line, index) = rest.split_once(" - ")?;
        (is_number(line) && is_number(index)).then(|| format!("{test} - {index}"))
    });
    stripped.unwrap_or_else(|| without_test_numbers(name))
}

/// A name's runs of digits and of other characters, in turn.
fn runs(name: &str) -> impl Iterator<Item = &str> {
    let mut rest = name;
    std::iter::from_fn(move || {
        let is_number = rest.chars().next()?.is_ascii_digit();
        let end = rest.find(|it: char| it.is_ascii_digit() != is_number);
        let run;
        (run, rest) = rest.split_at(end.unwrap_or(rest.len()));
        Some(run)
    })
}

/// A key that is equal for names that differ only in their numbers.
pub fn without_numbers(name: &str) -> String {
    let is_number = |run: &str| run.starts_with(|it: char| it.is_ascii_digit());
    (runs(name).map(|run| if is_number(run) { "0" } else { run })).collect()
}

/// The glob for such names, with `*` for each number that is not the same in all.
pub fn numbered_pattern<'n>(mut names: impl Iterator<Item = &'n str>) -> String {
    let mut pattern = Vec::from_iter(runs(names.next().unwrap_or_default()));
    for name in names {
        let pairs = pattern.iter_mut().zip(runs(name));
        pairs
            .filter(|(known, run)| *known != run)
            .for_each(|(known, _)| *known = "*");
    }
    pattern.concat()
}

/// Whether a range is one run of a function that XLA compiled.
pub fn is_jitted(range: &str) -> bool {
    range.starts_with(JITTED)
}

/// Whether such a run is of a function of the program's, and no trial of the compiler's.
pub fn is_the_programs(jitted: &str) -> bool {
    ["=jit_", "=pjit_", "=pmap_"]
        .iter()
        .any(|start| jitted.contains(start))
}

pub fn is_compilation(range: &str) -> bool {
    range.starts_with(COMPILATION)
}

/// Whether a kernel is the second half of a matrix product, which cuBLAS launches from the same place
/// as the first.
pub fn is_second_half(kernel: &str) -> bool {
    kernel.contains("_split_k_kernel") || kernel.starts_with("splitKreduce")
}

/// Whether a range is one that `emit_nvtx` opened around an operator.
pub fn is_annotated(range: &str) -> bool {
    range.contains(',') && TORCH_COUNTERS.iter().any(|counter| range.contains(counter))
}

/// The test in a value of `PYTEST_CURRENT_TEST`, which is empty between tests.
pub fn of_pytest(current: &str) -> Option<&str> {
    let test = (current.strip_suffix(" (call)")).map_or(FIXTURES, without_xdist_group);
    (!current.is_empty()).then_some(test)
}

/// `--dist loadgroup` appends `@group` to an id. A path or a parameter may have an `@` of its own.
fn without_xdist_group(id: &str) -> &str {
    let Some((_, name)) = id.split_once(".py::") else {
        return id;
    };
    let parameters_end = name.rfind(']').unwrap_or(0);
    let group = name[parameters_end..].find('@');
    group.map_or(id, |at| &id[..id.len() - name.len() + parameters_end + at])
}

/// The GoogleTest case whose body this function is: `Sort.Keys` for `Sort_Keys_Test::TestBody`.
pub fn of_google_test(function: &str) -> Option<String> {
    let (suite, case) = *google_test_readings(function).first()?;
    Some(format!("{suite}.{case}"))
}

/// Each suite and case whose body this function may be, since either can hold an underscore.
pub fn google_test_readings(function: &str) -> Vec<(&str, &str)> {
    let readings = || {
        let mut scopes = function.strip_suffix("::TestBody")?.rsplit("::");
        let class = scopes.next()?;
        if let Some(suite) = scopes
            .next()
            .and_then(|scope| scope.strip_prefix("gtest_suite_"))
        {
            return Some(vec![(suite.strip_suffix('_')?, class)]);
        }
        let joined = class.strip_suffix("_Test")?;
        let joints = joined.match_indices('_');
        Some(Vec::from_iter(
            joints.map(|(at, _)| (&joined[..at], &joined[at + 1..])),
        ))
    };
    readings().unwrap_or_default()
}

/// Whether Catch2 or doctest made this function of a test case's body.
pub fn is_test_body(function: &str) -> bool {
    let outer = function.strip_suffix("::test").unwrap_or(function);
    outer.rsplit("::").next().is_some_and(is_numbered_test)
}

/// `aten::sort` for `at::_ops::sort_stable::call`.
pub fn of_operator(function: &str) -> Option<String> {
    let (entry, _) = function.strip_prefix("at::_ops::")?.split_once("::")?;
    Some(format!("aten::{}", super::overloads::operator_of(entry)))
}

/// `MulBackward0` for `torch::autograd::generated::MulBackward0::apply`.
pub fn of_autograd_node(function: &str) -> Option<&str> {
    let class = function.strip_prefix("torch::autograd::")?;
    let class = class.strip_suffix("::apply")?;
    Some(class.strip_prefix("generated::").unwrap_or(class))
}

/// As PyTorch names the node of a function that is written in Python, from `Scale.backward`.
pub fn of_python_node(function: &str) -> Option<String> {
    let class = function.strip_suffix(".backward")?.rsplit('.').next()?;
    Some(format!("{class}Backward"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_are_dropped_and_nothing_else() {
        for (raw, name) in [
            ("aten::mm, seq = 12, op_id = 340", "aten::mm"),
            (
                "aten::mm, op_id = 3, sizes = [[4, 4]], input_op_ids = [(2,0)]",
                "aten::mm, sizes = [[4, 4]]",
            ),
            ("XlaModule:#hlo_module=jit_step,program_id=7#", "jit_step"),
            (
                "Thunk:#hlo_op=add.1,unique_hlo_op_id=42#",
                "Thunk:#hlo_op=add.1#",
            ),
            (
                "XlaCompile:#module=jit_step,program_id=7#",
                "compiling jit_step",
            ),
            ("ProfilerStep#12", "ProfilerStep"),
            ("sort, n = 1024", "sort, n = 1024"),
            ("Optimizer.step#SGD.step", "Optimizer.step#SGD.step"),
        ] {
            assert_eq!(without_counters(raw), name);
        }
    }

    #[test]
    fn only_a_source_line_is_dropped() {
        assert_eq!(without_lines("\"a\"(0) - types_915 - 1"), "\"a\"(0) - 1");
        for name in ["types_915", "a - types_big - 1", "pass 3"] {
            assert_eq!(without_lines(name), name);
        }
    }

    #[test]
    fn a_pytest_id_loses_its_group_and_nothing_else() {
        for id in [
            "a.py::test_sort",
            "job@2/a.py::TestSort::test_keys[me@host]",
            "a.py::test_sort[x[0]@y]",
        ] {
            for group in ["", "@gpu", "@gpu0_slow"] {
                assert_eq!(of_pytest(&format!("{id}{group} (call)")), Some(id));
            }
        }
    }

    #[test]
    fn google_tests_are_named_as_their_filter_names_them() {
        for (function, test) in [
            ("Sort_Keys_Test::TestBody", Some("Sort.Keys")),
            ("ns::Sort_many_keys_Test::TestBody", Some("Sort.many_keys")),
            ("gtest_suite_Scan_::Sums::TestBody", Some("Scan.Sums")),
            ("Sort_Keys_Test::TestBody::{lambda#1}::operator()", None),
        ] {
            assert_eq!(of_google_test(function).as_deref(), test);
        }
    }
}
