//! Where a range, a wait or a failed call lies, so that globs select it as they would a call.

use crate::{Glob, Id, Origin, PATH_SEPARATOR, Trace};

#[derive(Default)]
pub struct CallPath<'t> {
    /// The enclosing ranges, and then the call's own name. Outside every call there are none.
    pub names: Vec<&'t str>,
    /// The ranges around the graph's launch, if the call is a replay.
    pub launched_from: Vec<&'t str>,
}

impl<'t> CallPath<'t> {
    pub fn of(trace: &'t Trace, origin: Option<Id<Origin>>) -> Self {
        let Some(origin) = origin.map(|origin| &trace.origins[origin]) else {
            return CallPath::default();
        };
        let mut names = trace.path_names(origin.path);
        names.push(&trace.names[origin.name]);
        CallPath {
            names,
            launched_from: trace.path_names(origin.launched_from),
        }
    }

    pub fn title(&self) -> String {
        self.names.join(PATH_SEPARATOR)
    }

    /// Whether [`Glob::matches_call`] would hold for a call with this path.
    pub fn matches(&self, glob: &Glob) -> bool {
        let mut names = self.names.iter().chain(&self.launched_from);
        names.any(|name| glob.matches(name)) || glob.matches(&self.title())
    }
}
