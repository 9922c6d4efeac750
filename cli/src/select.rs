//! Globs, and the choice of calls that a report is about.

use wildmatch::WildMatch;

use crate::model::{Call, Kernel, Trace};

/// A pattern in which only `*` and `?` are special.
#[derive(Clone, Debug)]
pub struct Glob(WildMatch);

impl Glob {
    pub fn matches(&self, text: &str) -> bool {
        self.0.matches(text)
    }

    /// By base or full name, so that no other kernel can change the answer.
    pub fn matches_kernel(&self, kernel: &Kernel) -> bool {
        self.matches(&kernel.names.base_name) || self.matches(&kernel.names.full_name)
    }

    /// By its name, by any range around it or around its graph's launch, or by `path › name`.
    pub fn matches_call(&self, call: Call<'_>) -> bool {
        self.matches(call.name())
            || call.path().iter().any(|range| self.matches(range))
            || self.matches(&call.title())
            || call
                .launched_from()
                .iter()
                .flatten()
                .any(|range| self.matches(range))
    }
}

impl From<&str> for Glob {
    fn from(pattern: &str) -> Self {
        Glob(WildMatch::new(pattern))
    }
}

impl std::fmt::Display for Glob {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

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
    pub fn options(&self) -> crate::read::Options {
        crate::read::Options {
            calls: self.call.clone(),
            ..Default::default()
        }
    }

    pub fn is_everything(&self) -> bool {
        self.only.is_empty() && self.skip.is_empty()
    }

    pub fn calls<'t>(&self, trace: &'t Trace) -> Vec<Call<'t>> {
        let any = |globs: &[Glob], call| globs.iter().any(|glob| glob.matches_call(call));
        trace
            .calls()
            .filter(|&call| {
                (self.only.is_empty() || any(&self.only, call)) && !any(&self.skip, call)
            })
            .collect()
    }
}
