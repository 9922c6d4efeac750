//! The files that the command line of `check` names.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use launchtrace_analysis::check::test_names;
use launchtrace_files::kinds::Kind;
use launchtrace_files::{make_parent, resolve};

/// The placeholder for the test's name in a path.
const TEST: &str = "{test}";

/// What [`TEST`] stands for: the trace's name, or else the command's.
pub fn test_name(trace: Option<&Path>, command: &[OsString]) -> String {
    if let Some(trace) = trace {
        return file_name(&[trace.file_stem().unwrap_or_default().to_owned()]);
    }
    let words = command.iter().map(|word| word.display().to_string());
    let words = test_names::of_command(&Vec::from_iter(words));
    file_name(&Vec::from_iter(words.into_iter().map(OsString::from)))
}

/// Fills in [`TEST`] in each of `paths`, and refuses two that are one file, or that are the trace.
pub fn fill_in<'p>(
    paths: impl Iterator<Item = &'p mut PathBuf>,
    test: &str,
    trace: Option<&Path>,
) -> Result<()> {
    let identity = |path: &Path| resolve(path).unwrap_or_else(|_| path.to_owned());
    let mut seen = BTreeSet::from_iter(trace.map(identity));
    for path in paths {
        if let Some(text) = path.to_str() {
            *path = text.replace(TEST, test).into();
        }
        ensure!(
            seen.insert(identity(path)),
            "{} is named for two purposes",
            path.display()
        );
    }
    Ok(())
}

/// The value of `TRACE`. It is checked as it is parsed, since any option that only suits a program
/// would otherwise be blamed for a missing `--`.
pub fn trace(path: PathBuf) -> Result<PathBuf, String> {
    let is_command = || !path.exists() && which::which_global(&path).is_ok();
    if Kind::of(&path) == Some(Kind::Program) || is_command() {
        return Err("it is a program, not a trace: put -- before it".to_owned());
    }
    Ok(path)
}

/// Joins words into a name such as `sort_test.small`. A hash stands in for whatever a file name
/// cannot keep, so that different words never get one name.
fn file_name(words: &[OsString]) -> String {
    const MAX_LENGTH: usize = 100;
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-=+".contains(byte);
    let words: Vec<&[u8]> = words.iter().map(|word| word.as_encoded_bytes()).collect();
    let is_exact = words.iter().copied().flatten().all(is_plain);
    let shown = |byte: u8| {
        if is_plain(&byte) || byte == b'.' {
            char::from(byte)
        } else {
            '_'
        }
    };
    let mut name: String = words.join(&b'.').into_iter().map(shown).collect();
    if !is_exact || name.len() > MAX_LENGTH {
        name.truncate(MAX_LENGTH);
        name += &format!(".{:08x}", launchtrace_files::digest(&words.join(&0)) >> 32);
    }
    name
}

/// Empties a report at once, so that no earlier run's outlives a run that fails.
pub fn create(path: &Path) -> Result<File> {
    make_parent(path)
        .and_then(|()| File::create(path))
        .with_context(|| format!("cannot write {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn different_arguments_give_different_file_names() {
        let long = "x".repeat(300);
        let commands = [
            &["t", "a b"][..],
            &["t", "a/b"],
            &["t", "a_b"],
            &["t", "a.b"],
            &["t", "a", "b"],
            &["t.a", "b"],
            &["t", &long, "1"],
            &["t", &long, "2"],
        ];
        let name = |words: &&[&str]| file_name(&Vec::from_iter(words.iter().map(OsString::from)));
        let names: std::collections::HashSet<String> = commands.iter().map(name).collect();
        assert_eq!(names.len(), commands.len());
        assert!(
            names
                .iter()
                .all(|name| name.len() < 120 && !name.contains('/'))
        );
    }
}
