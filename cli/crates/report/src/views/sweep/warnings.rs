//! Words a sweep's warnings.

use itertools::Itertools;
use launchtrace_analysis::sweep::study::{Doubt, Study};
use launchtrace_text::units;

use crate::views::compare;

/// The sweep's own doubts, and then each distinct warning of its comparisons.
pub fn all(study: &Study<'_>) -> Vec<String> {
    let plan = &study.directory.plan;
    let name = |build| plan.build_name(build);
    let own = study.doubts.iter().map(|doubt| match *doubt {
        Doubt::OtherRevision => {
            "the sweep was resumed in another state of the git repository".to_owned()
        }
        Doubt::UnreadableImages(build, count) => {
            let images = units::count(count, "image");
            format!(
                "{images} of {} cannot be read, so kernels may be missing",
                name(build)
            )
        }
        Doubt::NoDeviceCode(build) => format!(
            "{} wrote no file with device code; name one with --binary",
            name(build)
        ),
        Doubt::SameFiles(build, first) => {
            let [build, first] = [build, first].map(name);
            format!("{build} made the same files as {first}, byte for byte")
        }
        Doubt::NoCounters(id) => format!(
            "no counters were read for {}; a call is measured from its second instance on",
            plan.label(id)
        ),
    });
    let of_comparisons = study.comparisons.iter().flat_map(|comparison| {
        let label = |side: usize| comparison.sides[side].label.clone();
        (comparison.warnings.iter()).map(move |warning| compare::words::warning(warning, &label))
    });
    own.chain(of_comparisons).unique().collect()
}
