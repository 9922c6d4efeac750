//! Names the test case that a function is the body of, where its symbol does not. That of a Catch2
//! or doctest case has only a number, and GoogleTest's does not show where the suite's name ends.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use launchtrace_names::calls::google_test_readings;
use memchr::memmem;

/// The lines above a body's first in which its macro is looked for.
const LINES_ABOVE: usize = 8;
/// The most that is read of a source file.
const MAX_SOURCE_BYTES: u64 = 16 << 20;
const MACROS: [&str; 3] = ["TEST_CASE", "SCENARIO", "C2H_TEST"];

/// Whether a function is the body of a GoogleTest case that its symbol leaves in doubt.
pub fn is_ambiguous(function: &str) -> bool {
    google_test_readings(function).len() > 1
}

/// `Radix_Sort.Keys` for such a function. A test registers both its names, so they are among the
/// `strings` of its binary, unless the compiler made instructions of the suite's.
pub fn in_strings(function: &str, strings: &[u8]) -> Option<String> {
    let has = |name: &str| memmem::find(strings, format!("{name}\0").as_bytes()).is_some();
    let mut readings = google_test_readings(function);
    readings.retain(|(_, case)| has(case));
    let with_suite = readings.iter().find(|(suite, _)| has(suite));
    let (suite, case) = with_suite.or(readings.first())?;
    Some(format!("{suite}.{case}"))
}

/// The name in the source, or else the place of the body: `sorts.cu:42`.
pub fn name(file: &str, line: u32) -> String {
    let place = || format!("{}:{line}", file.rsplit('/').next().unwrap_or(file));
    in_source(Path::new(file), line as usize).unwrap_or_else(place)
}

fn in_source(file: &Path, line: usize) -> Option<String> {
    let source = File::open(file.is_file().then_some(file)?).ok()?;
    let lines = BufReader::new(source.take(MAX_SOURCE_BYTES)).split(b'\n');
    // The compiler gives the line of the macro or that of the body's brace, which may follow it.
    let first = line.saturating_sub(LINES_ABOVE + 1);
    let near = lines
        .map_while(Result::ok)
        .skip(first)
        .take(line - first + LINES_ABOVE);
    let near = Vec::from_iter(near.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));
    let opens_case = |text: &String| {
        let word = text.split_once('(').map_or("", |(before, _)| before.trim());
        !word.contains([' ', '/']) && MACROS.iter().any(|name| word.contains(name))
    };
    let start = near.get(..line - first)?.iter().rposition(opens_case)?;
    first_string(near[start..].concat().split_once('(')?.1)
}

/// The first string literal among the macro's arguments.
fn first_string(arguments: &str) -> Option<String> {
    let (before, rest) = arguments.split_once('"')?;
    let (mut letters, mut name) = (rest.chars(), String::new());
    loop {
        match letters.next().filter(|_| !before.contains('{'))? {
            '"' => return Some(name).filter(|name| !name.is_empty()),
            '\\' => name.extend(letters.next()),
            letter => name.push(letter),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_google_test_is_split_as_its_binary_spells_it() {
        for (strings, name) in [
            ("Radix_Sort\0Keys\0", "Radix_Sort.Keys"),
            ("Radix\0Sort_Keys\0", "Radix.Sort_Keys"),
            ("Radix_Sort\0Merge\0Sort_Keys\0", "Radix_Sort.Keys"),
            ("Keys\0", "Radix_Sort.Keys"),
        ] {
            let found = in_strings("Radix_Sort_Keys_Test::TestBody", strings.as_bytes());
            assert_eq!(found.as_deref(), Some(name));
        }
    }

    #[test]
    fn the_name_is_that_of_the_nearest_macro_above() {
        let source = tempfile::NamedTempFile::new().unwrap();
        let text = "TEST_CASE(\"one\") {}\nTEST_CASE_METHOD(Keys,\n  \"a \\\"b\\\"\", \"[tag]\")\n{\n}\n\
            TEST_CASE() { run(\"no name\"); }\n";
        std::fs::write(&source, text).unwrap();
        let file = source.path().to_str().unwrap();
        assert_eq!(
            [1, 2, 4].map(|line| name(file, line)),
            ["one", "a \"b\"", "a \"b\""]
        );
        assert!(name(file, 6).ends_with(":6") && name(file, 900).ends_with(":900"));
        assert_eq!(name("/gone/sorts.cu", 42), "sorts.cu:42");
    }
}
