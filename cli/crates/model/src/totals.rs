//! Counts of operations by kind.

use std::ops::AddAssign;

use serde::Serialize;

use crate::Work;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Totals {
    /// Launches that the driver accepted, with graphs expanded.
    pub kernels: u64,
    /// The kernels that the GPU timed.
    pub confirmed: u64,
    pub memsets: u64,
    pub copies: u64,
    pub syncs: u64,
    /// Graph launches are counted for the whole trace only.
    pub graph_launches: u64,
}

impl Totals {
    /// Counts one more operation.
    #[inline]
    pub fn count(&mut self, work: &Work, timed: bool) {
        self.count_alike(work, timed, 1);
    }

    #[inline]
    pub fn count_alike(&mut self, work: &Work, timed: bool, count: u64) {
        match work {
            Work::Kernel(_) => {
                self.kernels += count;
                self.confirmed += count * u64::from(timed);
            }
            Work::Memset { .. } => self.memsets += count,
            Work::Copy { .. } => self.copies += count,
            Work::Sync { .. } => self.syncs += count,
        }
    }

    pub fn operations(self) -> u64 {
        self.kernels + self.memsets + self.copies + self.syncs
    }

    pub fn times(self, factor: u64) -> Totals {
        Totals {
            kernels: self.kernels * factor,
            confirmed: self.confirmed * factor,
            memsets: self.memsets * factor,
            copies: self.copies * factor,
            syncs: self.syncs * factor,
            graph_launches: self.graph_launches * factor,
        }
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Totals) {
        self.kernels += other.kernels;
        self.confirmed += other.confirmed;
        self.memsets += other.memsets;
        self.copies += other.copies;
        self.syncs += other.syncs;
        self.graph_launches += other.graph_launches;
    }
}
