//! The commands that a report offers for seeing more.

use std::path::Path;

use itertools::Itertools;

/// The path of the trace that is shown.
#[derive(Clone, Copy)]
pub struct Hints<'a>(pub &'a Path);

impl Hints<'_> {
    pub fn how_to_see_all(self) -> String {
        format!("{} shows all", self.command("--all"))
    }

    /// The command that shows this trace with these options.
    pub fn command(self, options: &str) -> String {
        let file = self.0.to_string_lossy();
        let file = shlex::try_quote(&file).unwrap_or_default();
        format!("`launchtrace show {file} {options}`")
    }
}

/// The options that fold the calls which match these globs.
pub fn merge_options(globs: &[String]) -> String {
    let option = |glob: &String| format!("--merge {}", shlex::try_quote(glob).unwrap_or_default());
    globs.iter().map(option).join(" ")
}
