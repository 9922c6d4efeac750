//! What a trace holds that its calls do not show, and that a user may want to select or mark.

use std::ops::AddAssign;

use super::{Bounds, Id, Process};

/// The unmarked loop in which a process launched most of its kernels, and its usual turn.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Loop {
    #[serde(skip)]
    pub process: Id<Process>,
    pub turns: u64,
    pub calls: u64,
    pub kernels: u64,
    pub kernels_range: Bounds<u64>,
    pub memsets: u64,
    pub copies: u64,
    pub syncs: u64,
}

/// What lies between `cudaProfilerStart` and `cudaProfilerStop`.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct Window {
    /// How often it was opened.
    pub openings: u64,
    pub kernels: u64,
}

impl AddAssign for Window {
    fn add_assign(&mut self, other: Window) {
        self.openings += other.openings;
        self.kernels += other.kernels;
    }
}

/// Kernels that were launched in no range while another thread had one open.
#[derive(Debug, Default)]
pub struct Bystanders {
    pub kernels: u64,
    /// The first few of those ranges.
    pub ranges: Vec<String>,
}

impl Bystanders {
    const NAMED: usize = 3;

    pub fn add(&mut self, range: &str, kernels: u64) {
        self.kernels += kernels;
        if self.ranges.len() < Self::NAMED && self.ranges.iter().all(|known| known != range) {
            self.ranges.push(range.to_owned());
        }
    }

    pub fn merge(&mut self, other: &Bystanders) {
        self.kernels += other.kernels;
        other.ranges.iter().for_each(|range| self.add(range, 0));
    }
}
