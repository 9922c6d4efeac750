//! A trace as a whole in JSON.

use std::borrow::Cow;
use std::collections::BTreeMap;

use launchtrace_analysis::findings::{FindingId, Findings};
use launchtrace_analysis::show::ranks::{OtherRanks, Ranks, UnequalCalls};
use launchtrace_model::{Amount, Delay, Id, Loop, ProblemKind, Process, Totals, Trace, Window};
use serde::Serialize;

use super::usage::{self, ByKind};
use super::{Extended, SCHEMA, extended};
use crate::views::findings::{self, FindingJson};
use crate::views::words;

/// What every report on one trace starts with.
#[derive(Serialize)]
pub struct TraceJson<'t> {
    schema: u32,
    pub complete: bool,
    problems: Vec<ProblemJson<'t>>,
    findings: Vec<FindingJson<'t>>,
    findings_unseen: &'t [FindingId],
    pub command: Option<&'t [String]>,
    exit_status: Option<u8>,
    signal: Option<u8>,
    tags: BTreeMap<String, String>,
    pub processes: Vec<ProcessJson<'t>>,
    totals: Totals,
    delays: Vec<Delay>,
    ranks: Option<RanksJson>,
    loops: Vec<Extended<&'t Loop, u32>>,
    profiler_window: Option<Window>,
    notes: Vec<String>,
    usage: ByKind<Amount>,
    usage_at_end: ByKind<Amount>,
    lacks: &'static [&'static str],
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
pub struct ProcessJson<'t> {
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
    pub fn new(trace: &'t Trace, found: &'t Findings) -> Self {
        let problems = trace.problems.iter().map(|problem| ProblemJson {
            kind: problem.kind,
            message: &problem.message,
            affects_counts: problem.affects_counts,
            count: problem.count,
            call: problem.call.as_deref(),
            pid: problem.process.map(|process| trace.processes[process].pid),
        });
        let run = trace.run.as_ref();
        let with_pid = |found: &'t Loop| extended(found, "pid", trace.processes[found.process].pid);
        TraceJson {
            schema: SCHEMA,
            complete: trace.is_complete(),
            problems: problems.collect(),
            findings: findings::json(&found.list),
            findings_unseen: &found.unseen,
            command: run.map(|run| &run.command[..]),
            exit_status: run.and_then(|run| run.ending.status()),
            signal: run.and_then(|run| run.ending.signal()),
            tags: trace.tags.iter().cloned().collect(),
            processes: trace.processes.ids().map(|id| process(trace, id)).collect(),
            totals: trace.totals,
            delays: trace.loose_delays(),
            ranks: Ranks::of(trace).map(ranks),
            loops: trace.summary.loops.iter().map(with_pid).collect(),
            profiler_window: Some(trace.window).filter(|window| window.openings > 0),
            notes: Vec::from_iter(words::bystanders(trace)),
            usage: usage::amounts(&trace.summary.usage),
            usage_at_end: usage::amounts(&trace.summary.usage_at_end),
            lacks: match trace.has_usage() {
                true => &[],
                false => &["allocations", "frees", "loads", "prefetches", "per-thread"],
            },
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
        timing: process.timing_label(),
        stacks: process.stacks,
        driver: process.driver.as_deref(),
        cupti: process.cupti.as_deref(),
        cupti_path: process.cupti_path.as_deref(),
        gpus: gpus.collect(),
    }
}

#[derive(Serialize)]
struct RanksJson {
    usual: Vec<u32>,
    others: Vec<OtherRanksJson>,
}

#[derive(Serialize)]
struct OtherRanksJson {
    ranks: Vec<u32>,
    differences: Vec<UnequalCallsJson>,
}

#[derive(Serialize)]
struct UnequalCallsJson {
    call: String,
    count: u64,
    usual_count: u64,
}

fn ranks(Ranks { usual, others }: Ranks<'_>) -> RanksJson {
    let unequal = |calls: &UnequalCalls| UnequalCallsJson {
        call: words::title(calls.call),
        count: calls.count,
        usual_count: calls.usual_count,
    };
    let other = |OtherRanks { ranks, differences }| OtherRanksJson {
        ranks,
        differences: differences.iter().map(unequal).collect(),
    };
    let others = others.into_iter().map(other).collect();
    RanksJson { usual, others }
}
