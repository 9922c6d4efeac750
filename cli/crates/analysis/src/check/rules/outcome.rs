//! What one rule found.

use std::collections::BTreeSet;

use crate::check::failure::{Failure, Reason, Site};
use crate::gate::Unknown;

#[derive(Default)]
pub struct Outcome {
    pub failures: Vec<Failure>,
    pub unknown: BTreeSet<Unknown>,
    /// The ranges that hold more than the own steps which `order` judged.
    pub partly_ordered: BTreeSet<String>,
}

impl Outcome {
    /// Adds a failure with these reasons, if there are any.
    pub fn fail(&mut self, reasons: Vec<Reason>, site: impl FnOnce() -> Site) {
        if !reasons.is_empty() {
            self.failures.push(site().fails(reasons));
        }
    }
}
