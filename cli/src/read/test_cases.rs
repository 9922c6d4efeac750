//! Names the Catch2 or doctest case that a function is the body of. Its symbol has only a number.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

/// The lines above a body's first in which its macro is looked for.
const LINES_ABOVE: usize = 8;
/// The most that is read of a source file.
const MAX_SOURCE_BYTES: u64 = 16 << 20;
const MACROS: [&str; 3] = ["TEST_CASE", "SCENARIO", "C2H_TEST"];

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
        !word.contains([' ', '/']) && MACROS.iter().any(|it| word.contains(it))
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
