//! The names of test cases in pytest, GoogleTest, Catch2 and doctest.

use crate::identity::{is_numbered_test, without_test_numbers};

/// The path of work that pytest's fixtures launch. One of wide scope runs in whichever test is first.
pub const FIXTURES: &str = "(fixtures)";

/// Starts the name of a frame that stands for a test case, outside the case's own function.
pub const TEST_CASE: &str = "test case ";

/// A range's or function's name without the source line that a test framework put in it:
/// CCCL's `"sorts keys"(0) - types_915 - 1` becomes `"sorts keys"(0) - 1`.
pub fn without_lines(name: &str) -> String {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let stripped = name.rsplit_once(" - types_").and_then(|(test, rest)| {
        let (line, index) = rest.split_once(" - ")?;
        (is_number(line) && is_number(index)).then(|| format!("{test} - {index}"))
    });
    stripped.unwrap_or_else(|| without_test_numbers(name))
}

/// The same without the offset of a function in a stripped binary, which is named `module+0xoffset`.
pub fn without_build(name: &str) -> String {
    let is_offset = |digits: &str| digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    match name.rsplit_once("+0x") {
        Some((module, offset)) if is_offset(offset) => without_lines(module),
        _ => without_lines(name),
    }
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

#[cfg(test)]
mod tests {
    use super::*;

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
