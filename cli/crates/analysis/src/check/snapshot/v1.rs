//! Format 1, which becomes ordinary contents as it is parsed.
//!
//! Format 1's lines are a subset of the later formats'. It holds fewer facts, does not remember its selection,
//! and keeps source lines in the names of tests. An update can renew only the architecture that
//! ran, so a later file lists those that still come from format 1 on a line of their own.

use itertools::Itertools;
use launchtrace_files::snapshot::{Stored, first_word};
use launchtrace_model::PATH_SEPARATOR;
use launchtrace_names::calls::without_lines;

use super::contents::{Contents, Sections};
use crate::check::facts::Fact;

/// The first word of the line that lists those architectures.
pub const KEY: &str = "format-1";
const OMITTED: [Fact; 4] = [
    Fact::WholeNames,
    Fact::LaunchAttributes,
    Fact::Waits,
    Fact::FailedCalls,
];

/// Corrects the `contents` that were parsed from `stored` as if it were all of the present format.
pub fn migrate(stored: &Stored, contents: &mut Contents) {
    let lines = stored.lines().map(|(_, line)| first_word(line));
    let lists = lines.filter(|&(key, _)| key == KEY);
    let listed = Vec::from_iter(lists.flat_map(|(_, names)| names.split_whitespace()));
    for (name, listing) in &mut contents.architectures {
        if stored.version == 1 || listed.contains(&name.as_str()) {
            listing.omitted = OMITTED.into();
            listing.sections = without_source_lines(std::mem::take(&mut listing.sections));
        }
    }
    if stored.version == 1 {
        contents.globs = None;
    }
}

/// Calls whose titles differ only in a source line become one.
fn without_source_lines(sections: Sections) -> Sections {
    let mut migrated = Sections::new();
    for (mut key, section) in sections {
        let names = key.title.split(PATH_SEPARATOR);
        key.title = names.map(without_lines).join(PATH_SEPARATOR).into();
        let sequences = &mut migrated.entry(key).or_default().sequences;
        for (steps, seen) in section.sequences {
            let total = &mut sequences.entry(steps).or_default().instances;
            *total = seen
                .instances
                .map(|count| count.saturating_add(total.unwrap_or(0)));
        }
    }
    migrated
}

/// The line that keeps the meaning of the architectures which no update has renewed, if any.
pub fn line(contents: &Contents) -> Option<String> {
    let old = (contents.architectures.iter())
        .filter(|(_, listing)| listing.omitted.contains(&Fact::WholeNames));
    let names = old.map(|(name, _)| name).join(" ");
    (!names.is_empty()).then(|| format!("{KEY} {names}"))
}
