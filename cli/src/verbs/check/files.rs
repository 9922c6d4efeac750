//! The files that the command line of `check` names.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use launchtrace_analysis::check::test_names;
use launchtrace_files::kinds::{self, Kind};
use launchtrace_files::{make_parent, resolve};

use super::Args;

/// Stands for the test's name in a path.
const TEST: &str = "{test}";

impl Args {
    /// Says what was meant if a program stands in the place of a trace, or the reverse.
    pub(super) fn check_input(&self) -> Result<()> {
        if let Some(program) = self.command.first().map(Path::new) {
            ensure!(
                !matches!(Kind::of(program), Some(Kind::Trace | Kind::Journal)),
                "{} is a trace, not a program: leave out the -- before it",
                program.display()
            );
        }
        if let Some(extra) = self.extra.first() {
            bail!(
                "unexpected argument {}: check takes one trace, and a program with its arguments goes after --",
                extra.display()
            );
        }
        Ok(())
    }

    /// Fills in [`TEST`], and refuses to write one file over another that the command names.
    pub(super) fn name_files(&mut self) -> Result<()> {
        let test = self.test_name();
        let mut seen = Vec::from_iter(self.trace.as_deref().map(identity));
        let files = [
            &mut self.snapshot,
            &mut self.rules,
            &mut self.report,
            &mut self.junit,
            &mut self.output,
        ];
        for path in files.into_iter().flatten() {
            *path = with_test(path, &test);
            let file = identity(path);
            ensure!(
                !seen.contains(&file),
                "{} is named for two purposes",
                path.display()
            );
            seen.push(file);
        }
        let outputs = [
            (&self.report, Kind::Report),
            (&self.junit, Kind::Junit),
            (&self.output, Kind::Trace),
        ];
        for (output, kind) in outputs {
            if let Some(output) = output {
                kinds::guard(output, kind)
                    .with_context(|| format!("cannot write {}", output.display()))?;
            }
        }
        Ok(())
    }

    fn test_name(&self) -> String {
        if let Some(trace) = &self.trace {
            return file_name(&[trace.file_stem().unwrap_or_default().to_owned()]);
        }
        let words = self
            .command
            .iter()
            .map(|word| word.to_string_lossy().into_owned());
        let words = test_names::of_command(&Vec::from_iter(words));
        file_name(&Vec::from_iter(words.into_iter().map(OsString::from)))
    }
}

/// The value of `TRACE`. It is checked as it is parsed, since any option that only suits a program
/// would otherwise be blamed for a missing `--`.
pub(super) fn trace(path: PathBuf) -> Result<PathBuf, String> {
    let search = std::env::var_os("PATH").unwrap_or_default();
    let is_command = || {
        path.components().count() == 1
            && !path.exists()
            && std::env::split_paths(&search).any(|directory| directory.join(&path).is_file())
    };
    if Kind::of(&path) == Some(Kind::Program) || is_command() {
        return Err("it is a program, not a trace: put -- before it".to_owned());
    }
    Ok(path)
}

fn with_test(path: &Path, test: &str) -> PathBuf {
    let filled = path.to_str().map(|text| text.replace(TEST, test));
    filled.map_or_else(|| path.to_owned(), PathBuf::from)
}

fn identity(path: &Path) -> PathBuf {
    resolve(path).unwrap_or_else(|_| path.to_owned())
}

/// `sort_test.small`. A hash stands in for whatever a file name cannot keep, so that different
/// words never get one name.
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
        name += &format!(
            ".{:08x}",
            twox_hash::XxHash3_64::oneshot(&words.join(&0)) >> 32
        );
    }
    name
}

/// Empties a report at once, so that no earlier run's outlives a run that fails.
pub(super) fn create(path: &Path) -> Result<File> {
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
        assert!(names.iter().all(|it| it.len() < 120 && !it.contains('/')));
    }
}
