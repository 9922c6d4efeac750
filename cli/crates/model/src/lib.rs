//! What a trace means. The reader builds it, and the analyses and views read it.
//!
//! An *operation* is one launch, memset, copy or host wait that ran. An *instance* is one execution
//! of a call, and its operations are its *steps*. Instances that agree *fold* into a [`Call`], which
//! is all that a [`Trace`] has to keep: its size follows the distinct calls, not the launches.
//!
//! Times are nanoseconds since the trace began, with host and GPU on one axis.

#![forbid(unsafe_code)]

pub mod account;
pub mod align;
mod call;
mod counters;
mod delay;
mod direct_calls;
mod fit;
mod glob;
mod histogram;
pub mod idle;
mod instance;
mod kernel_summary;
mod notes;
pub mod occupancy;
mod op;
mod operation;
mod origin;
mod placement;
mod problem;
mod process;
mod range_totals;
pub mod repeats;
mod request;
mod rows;
mod samples;
pub mod select;
mod stats;
mod steps;
pub mod summary;
mod table;
mod totals;
mod trace;
mod usage;
mod work;

pub use account::{HostPart, HostSplit, SpanPart, SpanSplit};
pub use call::Call;
pub use counters::{Counters, Reading, Readings};
pub use delay::{Delay, DelayCause, Delays, DelaysByCall};
pub use direct_calls::DirectCalls;
pub use fit::Fit;
pub use glob::Glob;
pub use instance::{Instance, InstanceData, Membership};
pub use kernel_summary::KernelSummary;
pub use notes::{Bystanders, Loop, Window};
pub use op::Op;
pub use operation::{Operation, Site, Span, TimingState};
pub use origin::{
    FoundBy, Lines, Mode, Name, Origin, PATH_SEPARATOR, Path, PathNode, RawTitle, Source, Text,
    Title,
};
pub use placement::{Placement, StreamRole};
pub use problem::{FailedCall, Failure, Problem, ProblemKind};
pub use process::{Ending, Gpu, Module, Process, Run, Timing};
pub use range_totals::RangeTotals;
pub use request::{Fold, Grouping, Request};
pub use rows::{Entry, Order, Range, Rows, UsageEvent};
pub use samples::{Samples, median};
pub use stats::{Bounds, Stats};
pub use steps::{Block, CallTimes, Step};
pub use summary::{Cohort, Summary, Used};
pub use table::{Id, Interner, Table};
pub use totals::Totals;
pub use trace::Trace;
pub use usage::{
    Amount, Figure, Footprint, InAndBefore, MemoryKind, MemoryKinds, Usage, UsageKind,
};
pub use work::{
    Cause, Code, DependencyWait, Dim3, Direction, Kernel, Launch, Shape, SharedMode, Work, volume,
};
