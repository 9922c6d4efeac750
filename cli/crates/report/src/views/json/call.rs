//! Calls, steps and operations in JSON.

use launchtrace_analysis::findings::capture::{self, Blocker};
use launchtrace_model::occupancy::Limit;
use launchtrace_model::summary::Phase;
use launchtrace_model::{
    Bounds, Call, CallTimes, Cause, Counters, Delay, DependencyWait, Dim3, Direction, FoundBy,
    HostSplit, Launch, Mode, Placement, Source, SpanPart, Stats, Step, StreamRole, Trace, Work,
};
use serde::Serialize;

use super::usage::CallUsageJson;
use super::{Streamed, extended};

/// What an operation does. Every kind has every key.
#[derive(Serialize)]
pub struct WorkJson<'t> {
    kind: &'static str,
    name: String,
    #[serde(flatten)]
    launch: LaunchJson<'t>,
    bytes: Option<u64>,
    direction: Option<Direction>,
    cause: Option<Cause>,
    pageable: Option<bool>,
}

#[derive(Default, Serialize)]
struct LaunchJson<'t> {
    base_name: Option<&'t str>,
    full_name: Option<&'t str>,
    symbol: Option<&'t str>,
    grid: Option<Dim3>,
    block: Option<Dim3>,
    cluster: Option<Dim3>,
    registers: Option<u32>,
    registers_allocated: Option<u32>,
    shared_static: Option<u32>,
    shared_dynamic: Option<u32>,
    local: Option<u32>,
    max_threads: Option<u32>,
    cooperative: Option<bool>,
    programmatic: Option<bool>,
    reads_before_wait: Option<bool>,
    preferred_cluster: Option<Dim3>,
    shared_mode: Option<launchtrace_model::SharedMode>,
    may_launch_from_device: Option<bool>,
    blocks_per_sm: Option<u32>,
    limited_by: Option<Vec<Limit>>,
    theoretical_occupancy: Option<f64>,
    waves: Option<f64>,
    grid_per_sm: Option<f64>,
}

impl<'t> WorkJson<'t> {
    pub fn new(trace: &'t Trace, work: &Work) -> Self {
        let launch = work.launch().map(|launch| LaunchJson::new(trace, launch));
        WorkJson {
            kind: work.kind(),
            name: work.name(trace),
            launch: launch.unwrap_or_default(),
            bytes: work.bytes(),
            direction: work.direction(),
            pageable: match *work {
                Work::Copy { pageable, .. } if trace.has_usage() => Some(pageable),
                _ => None,
            },
            cause: match *work {
                Work::Sync { cause } => Some(cause),
                _ => None,
            },
        }
    }
}

impl<'t> LaunchJson<'t> {
    fn new(trace: &'t Trace, launch: &Launch) -> Self {
        let (kernel, fit) = (&trace.kernels[launch.kernel], launch.fit(trace));
        LaunchJson {
            base_name: Some(&kernel.names.base_name),
            full_name: Some(&kernel.names.full_name),
            symbol: Some(&kernel.names.symbol),
            grid: Some(launch.grid),
            block: Some(launch.block),
            cluster: launch.cluster,
            registers: launch.registers,
            registers_allocated: launch.registers_allocated,
            shared_static: launch.shared_static,
            shared_dynamic: Some(launch.shared_dynamic),
            local: launch.local,
            max_threads: launch.max_threads,
            cooperative: Some(launch.cooperative),
            programmatic: Some(launch.programmatic),
            reads_before_wait: match launch.dependency_wait(trace) {
                Some(DependencyWait::First) => Some(false),
                Some(DependencyWait::AfterRead) => Some(true),
                _ => None,
            },
            preferred_cluster: launch.preferred_cluster,
            shared_mode: launch.shared_mode,
            may_launch_from_device: Some(kernel.may_launch_from_device),
            blocks_per_sm: fit.as_ref().map(|fit| fit.blocks_per_sm),
            theoretical_occupancy: fit.as_ref().map(|fit| fit.occupancy),
            limited_by: fit.map(|fit| fit.limited_by),
            waves: launch.waves(trace),
            grid_per_sm: launch.grid_per_sm(trace),
        }
    }
}

#[derive(Serialize)]
pub struct StepJson<'t> {
    #[serde(flatten)]
    work: WorkJson<'t>,
    grid_range: Option<Bounds<Dim3>>,
    bytes_range: Option<Bounds<u64>>,
    time_ns: Option<Stats>,
    untimed: u64,
    gap_ns: Option<Stats>,
    gap_holds_untimed: bool,
    offset_ns: Option<u64>,
    share: Option<f64>,
    counters: Option<Counters>,
    direct_counters: Option<Counters>,
    skipped: u64,
    source: Option<&'t Source>,
    waves_range: Option<Bounds<f64>>,
    #[serde(flatten)]
    placement: PlacementJson,
}

#[derive(Serialize)]
pub struct PlacementJson {
    stream_role: Option<StreamRole>,
    /// The numbers of steps, from 1.
    after: Vec<usize>,
}

impl PlacementJson {
    pub fn new(placement: &Placement, position: usize) -> Self {
        PlacementJson {
            stream_role: placement.role,
            after: placement.after(position).map(|at| at + 1).collect(),
        }
    }
}

impl<'t> StepJson<'t> {
    /// `share` is the step's part of its call's span.
    pub fn new(trace: &'t Trace, step: &Step<'t>, share: Option<f64>) -> Self {
        StepJson {
            work: WorkJson::new(trace, step.work),
            grid_range: step.grids,
            bytes_range: step.bytes,
            time_ns: step.time,
            untimed: step.untimed,
            gap_ns: step.gap,
            gap_holds_untimed: step.gap_holds_untimed,
            offset_ns: step.offset,
            share,
            counters: step.counters.clone(),
            direct_counters: step.direct_counters.clone(),
            skipped: step.skipped,
            source: step.source,
            waves_range: step.by_grid(|launch| launch.waves(trace)),
            placement: PlacementJson::new(step.placement, step.position),
        }
    }
}

#[derive(Serialize)]
struct IdleJson {
    host_late: u64,
    host_wait: u64,
    dependency: u64,
    other: u64,
}

/// A call without its steps.
#[derive(Serialize)]
pub struct CallJson<'t> {
    name: &'t str,
    path: Vec<&'t str>,
    mode: Mode,
    found_by: FoundBy,
    inferred: bool,
    count: u64,
    program: &'t str,
    gpu: Option<&'t str>,
    launched_from: Vec<Vec<&'t str>>,
    pub source: Option<&'t Source>,
    pub sources: Vec<&'t Source>,
    kernels: u64,
    memsets: u64,
    copies: u64,
    syncs: u64,
    host_ns: Option<Stats>,
    span_ns: Option<Stats>,
    span_is_lower_bound: bool,
    busy_ns: Option<Stats>,
    wait_ns: Option<Stats>,
    query_ns: Option<Stats>,
    host_split_ns: Option<HostSplit>,
    first_host_split_ns: Option<HostSplit>,
    slowest_host_split_ns: Option<HostSplit>,
    work_ns: Option<u64>,
    idle_ns: Option<IdleJson>,
    host_late_untraced_ns: Option<u64>,
    overlap_ns: Option<u64>,
    pub graph_counters: Option<Counters>,
    delays: Vec<Delay>,
    pub phases: Option<Vec<Phase>>,
    streams: Vec<StreamRole>,
    capture_blockers: Vec<Blocker>,
    #[serde(flatten)]
    pub usage: Option<CallUsageJson>,
}

impl<'t> CallJson<'t> {
    pub fn new(call: Call<'t>, times: &CallTimes) -> Self {
        let (totals, sources) = (call.totals(), call.sources());
        CallJson {
            name: call.name(),
            path: call.path(),
            mode: call.mode(),
            found_by: call.found_by(),
            inferred: call.is_inferred(),
            count: call.count(),
            program: call.program(),
            gpu: call.gpu().map(|gpu| &*gpu.name),
            launched_from: call.launched_from(),
            source: sources.first().copied(),
            sources,
            kernels: totals.kernels,
            memsets: totals.memsets,
            copies: totals.copies,
            syncs: totals.syncs,
            host_ns: times.host,
            span_ns: times.span,
            span_is_lower_bound: times.span_is_lower_bound(),
            busy_ns: times.busy,
            wait_ns: times.waits,
            query_ns: times.queries,
            host_split_ns: times.host_split,
            first_host_split_ns: times.first_host_split,
            slowest_host_split_ns: times.slowest_host_split,
            work_ns: times.span_split.map(|split| split[SpanPart::Work]),
            idle_ns: times.span_split.map(|split| IdleJson {
                host_late: split[SpanPart::HostLate],
                host_wait: split[SpanPart::HostWait],
                dependency: split[SpanPart::Dependency],
                other: split[SpanPart::Other],
            }),
            host_late_untraced_ns: times.late_untraced.map(|late| late.median),
            overlap_ns: times.overlap.map(|overlap| overlap.median),
            graph_counters: call.graph_counters(),
            delays: call.delays(),
            phases: Some(call.phases()).filter(|phases| !phases.is_empty()),
            streams: call.stream_roles().collect(),
            capture_blockers: capture::blockers(call),
            usage: Some(CallUsageJson::new(call)),
        }
    }
}

/// A call with all its steps, which are written as they are computed.
pub fn with_steps<'t>(call: Call<'t>) -> impl Serialize {
    let times = call.times();
    let step = move |step: Step<'t>| StepJson::new(call.trace, &step, times.share_of_step(&step));
    let steps = Streamed::new(call.steps().map(step));
    extended(CallJson::new(call, &times), "steps", steps)
}
