//! The choice of calls that a report is about.

pub(crate) mod unmatched;

pub use crate::model::Glob;
use crate::model::{Call, Options, Trace};

// The options of a verb that reports on calls. A doc comment here would replace that verb's help.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Selection {
    /// Make the outermost range or function with this name a call (repeatable)
    #[arg(long, value_name = "GLOB")]
    pub call: Vec<Glob>,

    /// Keep only calls with this name, or inside a range with it (repeatable)
    #[arg(long, value_name = "GLOB")]
    pub only: Vec<Glob>,

    /// Leave out calls with this name, or inside a range with it (repeatable)
    #[arg(long, value_name = "GLOB")]
    pub skip: Vec<Glob>,
}

impl Selection {
    /// How to read a trace for this selection.
    pub fn options(&self) -> Options {
        Options {
            calls: self.call.clone(),
            ..Default::default()
        }
    }

    pub fn is_everything(&self) -> bool {
        self.only.is_empty() && self.skip.is_empty()
    }

    pub fn calls<'t>(&self, trace: &'t Trace) -> Vec<Call<'t>> {
        let is_kept = |&call: &Call<'_>| self.keeps(|glob| glob.matches_call(call));
        trace.calls().filter(is_kept).collect()
    }

    /// Whether `--only` and `--skip` leave something, given which globs match it.
    pub(crate) fn keeps(&self, matches: impl Fn(&Glob) -> bool) -> bool {
        (self.only.is_empty() || self.only.iter().any(&matches)) && !self.skip.iter().any(matches)
    }
}
