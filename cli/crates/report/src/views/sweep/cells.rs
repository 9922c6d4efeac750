//! How the tables of a sweep name its configurations and calls.

use launchtrace_analysis::sweep::study::{MODES, StudiedCall};
use launchtrace_analysis::sweep::{ConfigurationId, Plan};
use launchtrace_text::units::few;

use crate::render::{Cell, Column};

/// `backend=cub bits=32 and 3 more`
pub fn among(plan: &Plan, mut ids: impl ExactSizeIterator<Item = ConfigurationId>) -> String {
    let first = ids.next().map(|id| plan.label(id)).unwrap_or_default();
    match ids.len() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

/// The names of the parameters that vary.
pub fn varying(plan: &Plan) -> impl Iterator<Item = &str> {
    let varying = plan
        .parameters
        .iter()
        .filter(|parameter| parameter.varies());
    varying.map(|parameter| &*parameter.name)
}

pub fn parameter_columns(plan: &Plan) -> impl Iterator<Item = Column> {
    varying(plan).map(Column::left)
}

pub fn parameter_cells(plan: &Plan, id: ConfigurationId) -> impl Iterator<Item = Cell> {
    varying(plan).map(move |name| plan.value(id, name).into())
}

/// The positions in [`MODES`] of those in which some configuration made the call.
pub fn modes(call: &StudiedCall<'_>) -> Vec<usize> {
    let occurs = |&mode: &usize| {
        call.measured
            .iter()
            .any(|measured| measured.call().mode() == MODES[mode])
    };
    (0..MODES.len()).filter(occurs).collect()
}

/// `skewed › cub::sort, lrb::sort`, with the ranges that all share given once.
pub fn title(StudiedCall { titles, measured }: &StudiedCall<'_>) -> String {
    let path = titles[0]
        .strip_suffix(measured[0].call().name())
        .unwrap_or("");
    let names: Option<Vec<_>> = titles
        .iter()
        .map(|title| title.strip_prefix(path))
        .collect();
    names.map_or_else(|| few(titles), |names| format!("{path}{}", few(&names)))
}
