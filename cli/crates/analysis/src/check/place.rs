//! The place of a range, a wait or a failure. Globs select it as they would a call in that place.

use launchtrace_model::select::Selection;
use launchtrace_model::{Glob, Origin, PATH_SEPARATOR, Trace};

#[derive(Default)]
pub struct Place<'t> {
    /// The ranges around it, and then its own name. It is empty outside every call.
    pub names: Vec<&'t str>,
    /// For a replay, the ranges around the graph's launch.
    pub launched_from: Vec<&'t str>,
}

impl<'t> Place<'t> {
    pub fn of_origin(trace: &'t Trace, origin: Option<&Origin>) -> Self {
        origin.map_or_else(Place::default, |origin| Place {
            names: [
                trace.path_names(origin.path),
                vec![&trace.names[origin.name]],
            ]
            .concat(),
            launched_from: trace.path_names(origin.launched_from),
        })
    }

    pub fn title(&self) -> String {
        self.names.join(PATH_SEPARATOR)
    }

    /// As [`Glob::matches_call`].
    pub fn matches(&self, glob: &Glob) -> bool {
        let mut names = self.names.iter().chain(&self.launched_from);
        names.any(|name| glob.matches(name)) || glob.matches(&self.title())
    }

    pub fn is_in(&self, selection: &Selection) -> bool {
        selection.keeps(|glob| self.matches(glob))
    }
}
