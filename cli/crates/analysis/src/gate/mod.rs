//! What `check` and `kernels` have in common: the report, its verdict and a snapshot's update.

mod changes;
mod remarks;
mod report;

pub use changes::{Changes, differing};
pub use remarks::{Doubt, Note, Obstacle, Unknown};
pub use report::{Checked, Remedy, Report, Revision, Update, Verdict};
