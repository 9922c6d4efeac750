//! The JSON form of the model. Keys are only ever added, and an absent value is `null`.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::{self, Write};

use launchtrace_model::occupancy::Limit;
use launchtrace_model::summary::Phase;
use launchtrace_model::{
    Bounds, Call, CallTimes, Cause, Counters, Delay, Dim3, Direction, FoundBy, Id, Launch, Loop,
    Mode, ProblemKind, Process, Source, Stats, Step, Totals, Trace, Window, Work,
};
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::ranks::{self, RanksJson};
use super::words;
use crate::render::ci_log;

pub const SCHEMA: u32 = 1;

pub fn write(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(ci_log::Json(&mut *out), value)?;
    writeln!(out)
}

/// A list that is written as its items are made, and so never held whole. It serialises once.
pub struct Streamed<I>(Cell<Option<I>>);

impl<I> Streamed<I> {
    pub fn new(items: I) -> Self {
        Streamed(Cell::new(Some(items)))
    }
}

impl<I: Iterator<Item: Serialize>> Serialize for Streamed<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.take().into_iter().flatten())
    }
}

/// What every report on one trace starts with.
#[derive(Serialize)]
pub struct TraceJson<'t> {
    schema: u32,
    pub complete: bool,
    problems: Vec<ProblemJson<'t>>,
    command: Option<&'t [String]>,
    exit_status: Option<u8>,
    signal: Option<u8>,
    tags: BTreeMap<String, String>,
    processes: Vec<ProcessJson<'t>>,
    totals: Totals,
    delays: Vec<Delay>,
    ranks: Option<RanksJson>,
    loops: Vec<Extended<&'t Loop, u32>>,
    profiler_window: Option<Window>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct ProblemJson<'t> {
    kind: ProblemKind,
    message: &'t str,
    affects_counts: bool,
    count: u64,
    call: Option<&'t str>,
    pid: Option<u32>,
}

#[derive(Serialize)]
struct ProcessJson<'t> {
    program: &'t str,
    pid: u32,
    complete: bool,
    parent: u32,
    executable: Cow<'t, str>,
    command: &'t [String],
    host: &'t str,
    rank: Option<u32>,
    exit_status: Option<u8>,
    timing: &'static str,
    stacks: bool,
    driver: Option<&'t str>,
    cupti: Option<&'t str>,
    cupti_path: Option<&'t str>,
    gpus: Vec<GpuJson<'t>>,
}

#[derive(Serialize)]
struct GpuJson<'t> {
    name: &'t str,
    architecture: String,
    sms: u32,
}

impl<'t> TraceJson<'t> {
    pub fn new(trace: &'t Trace) -> Self {
        let problems = trace.problems.iter().map(|problem| ProblemJson {
            kind: problem.kind,
            message: &problem.message,
            affects_counts: problem.affects_counts,
            count: problem.count,
            call: problem.call.as_deref(),
            pid: problem.process.map(|process| trace.processes[process].pid),
        });
        let run = trace.run.as_ref();
        let with_pid = |it: &'t Loop| extended(it, "pid", trace.processes[it.process].pid);
        TraceJson {
            schema: SCHEMA,
            complete: trace.is_complete(),
            problems: problems.collect(),
            command: run.map(|run| &run.command[..]),
            exit_status: run.and_then(|run| run.ending.status()),
            signal: run.and_then(|run| run.ending.signal()),
            tags: trace.tags.iter().cloned().collect(),
            processes: trace.processes.ids().map(|id| process(trace, id)).collect(),
            totals: trace.totals,
            delays: trace.loose_delays(),
            ranks: ranks::json(trace),
            loops: trace.summary.loops.iter().map(with_pid).collect(),
            profiler_window: Some(trace.window).filter(|window| window.openings > 0),
            notes: Vec::from_iter(words::bystanders(trace)),
        }
    }
}

fn process(trace: &Trace, id: Id<Process>) -> ProcessJson<'_> {
    let process = &trace.processes[id];
    let gpus = process.gpus.iter().map(|&id| GpuJson {
        name: &trace.gpus[id].name,
        architecture: trace.gpus[id].architecture(),
        sms: trace.gpus[id].limits.sms,
    });
    ProcessJson {
        program: &process.program,
        pid: process.pid,
        complete: trace.is_process_complete(id),
        parent: process.parent,
        executable: process.executable.to_string_lossy(),
        command: &process.command,
        host: &process.host,
        rank: process.rank,
        exit_status: process.ending.status(),
        timing: trace.processes[id].timing_label(),
        stacks: process.stacks,
        driver: process.driver.as_deref(),
        cupti: process.cupti.as_deref(),
        cupti_path: process.cupti_path.as_deref(),
        gpus: gpus.collect(),
    }
}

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
            direction: match *work {
                Work::Copy { direction, .. } => Some(direction),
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
        }
    }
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
    source: Option<&'t Source>,
    sources: Vec<&'t Source>,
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
    graph_counters: Option<Counters>,
    delays: Vec<Delay>,
    phases: Option<Vec<Phase>>,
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
            graph_counters: call.graph_counters(),
            delays: call.delays(),
            phases: Some(call.phases()).filter(|phases| !phases.is_empty()),
        }
    }

    /// With the counters of the same call in another run.
    pub fn counted_by(self, other: Option<Call<'_>>) -> Self {
        let graph_counters = other.and_then(Call::graph_counters);
        CallJson {
            graph_counters,
            ..self
        }
    }
}

pub fn call<'t>(call: Call<'t>) -> impl Serialize {
    let times = call.times();
    let step = move |step: Step<'t>| StepJson::new(call.trace, &step, times.share_of_step(&step));
    let steps = Streamed::new(call.steps().map(step));
    extended(CallJson::new(call, &times), "steps", steps)
}

/// An object with one more key, whose value may be streamed.
pub fn extended<O, T>(object: O, key: &'static str, value: T) -> Extended<O, T> {
    let more = BTreeMap::from([(key, value)]);
    Extended { object, more }
}

#[derive(Serialize)]
pub struct Extended<O, T> {
    #[serde(flatten)]
    object: O,
    #[serde(flatten)]
    more: BTreeMap<&'static str, T>,
}

/// An untyped object with one more key, whose value may be streamed.
pub fn with<T: Serialize>(object: Value, key: &'static str, value: T) -> impl Serialize {
    extended(object, key, value)
}

/// What every report on one trace starts with, untyped.
pub fn summary(trace: &Trace) -> Value {
    serde_json::to_value(TraceJson::new(trace)).expect("its keys are strings")
}

/// A call without its steps, untyped.
pub fn call_head(call: Call<'_>, times: &CallTimes) -> Value {
    serde_json::to_value(CallJson::new(call, times)).expect("its keys are strings")
}
