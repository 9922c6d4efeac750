//! A sweep as JSON, with nothing left out.

use std::collections::{BTreeMap, BTreeSet};

use launchtrace_analysis::compare::{Diff, PhasePair, SpanParts, TimeChange};
use launchtrace_analysis::sweep::study::{
    Added, Built, Extract, Extracted, Measured, Specialisation, Standing, StudiedCall, Study,
};
use launchtrace_analysis::sweep::{Code, ConfigurationId, Cost, FailedStep, Invocation, Plan};
use launchtrace_model::Call;
use serde::Serialize;

use super::warnings;
use crate::views::columns::StepFacts;
use crate::views::compare::json::{AllBlocks, DiffJson, whole_diff};
use crate::views::findings::FindingJson;
use crate::views::json::call::{CallJson, StepJson};
use crate::views::json::{Extended, SCHEMA, Streamed, extended};
use crate::views::words;

#[derive(Serialize)]
struct ReportJson<'s, Calls> {
    schema: u32,
    complete: bool,
    pending: usize,
    plan: &'s Plan,
    sittings: &'s [Invocation],
    warnings: Vec<String>,
    findings: Vec<Extended<FindingJson<'s>, Vec<ConfigurationId>>>,
    failures: &'s [FailedStep],
    configurations: Vec<ConfigurationJson<'s>>,
    builds: Vec<BuildJson<'s>>,
    calls: Calls,
}

#[derive(Serialize)]
struct ConfigurationJson<'s> {
    parameters: BTreeMap<&'s str, &'s str>,
    baseline: ConfigurationId,
    runs: Vec<RunJson<'s>>,
    gpus: BTreeSet<&'s str>,
    drivers: BTreeSet<&'s str>,
    problems: BTreeSet<&'s str>,
    extracted: Option<Vec<BTreeMap<&'s String, &'s String>>>,
    extracted_untraced: Option<Vec<BTreeMap<&'s String, &'s String>>>,
}

#[derive(Serialize)]
struct RunJson<'s> {
    trace: &'s str,
    command: &'s str,
    complete: bool,
}

#[derive(Serialize)]
struct BuildJson<'s> {
    parameters: BTreeMap<&'s str, &'s str>,
    command: &'s Option<String>,
    cost: Option<Cost>,
    costs: &'s [Cost],
    #[serde(flatten)]
    code: &'s Code,
    added: Option<Vec<AddedJson<'s>>>,
    removed: &'s Option<Vec<Specialisation<'s>>>,
    never_launched: &'s Option<Vec<Specialisation<'s>>>,
}

#[derive(Serialize)]
struct AddedJson<'s> {
    #[serde(flatten)]
    kernel: Specialisation<'s>,
    sibling: Option<&'s str>,
    set_apart_by: Option<String>,
    launched: Option<bool>,
}

impl<'s> AddedJson<'s> {
    fn new(added: &Added<'s>) -> Self {
        let sibling = added.sibling.as_ref();
        AddedJson {
            kernel: added.kernel,
            sibling: sibling.map(|&(name, _)| name),
            set_apart_by: sibling.map(|(_, difference)| words::set_apart(difference)),
            launched: added.launched,
        }
    }
}

#[derive(Serialize)]
struct StudiedJson<'s> {
    titles: &'s [String],
    configurations: Vec<ModesJson<'s>>,
}

#[derive(Serialize)]
struct ModesJson<'s> {
    configuration: ConfigurationId,
    direct: Option<MeasuredJson<'s>>,
    replay: Option<MeasuredJson<'s>>,
}

#[derive(Serialize)]
struct MeasuredJson<'s> {
    #[serde(flatten)]
    call: CallJson<'s>,
    run_spans_ns: Vec<u64>,
    idle_share: Option<f64>,
    change: Option<TimeChange>,
    span_parts_ns: Option<SpanParts>,
    standing: Option<Standing>,
    phase_pairs: &'s [PhasePair],
    stages: Vec<StageJson<'s>>,
    diff: Option<DiffJson<AllBlocks<'s>>>,
}

#[derive(Serialize)]
struct StageJson<'s> {
    #[serde(flatten)]
    step: StepJson<'s>,
    repeats: usize,
    change: Option<TimeChange>,
}

pub fn report<'s>(study: &'s Study<'s>) -> impl Serialize {
    let (plan, results) = (&study.directory.plan, study.results);
    let build = |built: &'s Built<'s>| BuildJson {
        parameters: plan.build_values(built.id).collect(),
        command: &built.record.command,
        cost: built.record.cost,
        code: &built.record.code,
        costs: &built.record.costs,
        added: (built.added.as_ref()).map(|added| added.iter().map(AddedJson::new).collect()),
        removed: &built.removed,
        never_launched: &built.never_launched,
    };
    let finding = |(finding, ids)| extended(FindingJson::new(finding), "configurations", ids);
    ReportJson {
        findings: study.findings().into_iter().map(finding).collect(),
        schema: SCHEMA,
        complete: results.is_complete(),
        pending: results.pending,
        plan,
        sittings: &study.directory.invocations,
        warnings: warnings::all(study),
        failures: &results.failures,
        configurations: plan
            .configurations()
            .map(|id| configuration(study, id))
            .collect(),
        builds: study.builds.iter().map(build).collect(),
        calls: Streamed::new(study.calls.iter().map(call)),
    }
}

fn configuration<'s>(study: &'s Study<'s>, id: ConfigurationId) -> ConfigurationJson<'s> {
    let plan = &study.directory.plan;
    let runs = study.results.runs.get(&id).into_iter().flatten();
    let traces = runs.clone().map(|run| &run.trace);
    let processes = traces.clone().flat_map(|trace| trace.processes.values());
    let gpus = traces.clone().flat_map(|trace| trace.gpus.values());
    let counted = study.results.counters.get(&id).map(|run| &run.trace);
    let problems = traces.chain(counted).flat_map(|trace| &trace.problems);
    let runs = runs.map(|run| RunJson {
        trace: &run.name,
        command: &run.command,
        complete: run.trace.is_complete(),
    });
    let extracted = |pick: fn(&Extract) -> &Vec<Extracted>| {
        let extract = study.extract.as_ref()?;
        let own = pick(extract).iter().filter(|row| row.configuration == id);
        Some(
            own.map(|row| extract.columns.iter().zip(&row.values).collect())
                .collect(),
        )
    };
    ConfigurationJson {
        extracted: extracted(|extract| &extract.traced),
        extracted_untraced: extracted(|extract| &extract.untraced).filter(|_| plan.untraced),
        parameters: plan.values(id).collect(),
        baseline: study.baseline.of(plan, id),
        runs: runs.collect(),
        gpus: gpus.map(|gpu| &*gpu.name).collect(),
        drivers: processes
            .filter_map(|process| process.driver.as_deref())
            .collect(),
        problems: problems.map(|problem| &*problem.message).collect(),
    }
}

fn call<'s>(call: &'s StudiedCall<'s>) -> StudiedJson<'s> {
    let configurations = call.by_configuration().map(|(configuration, modes)| {
        let [direct, replay] = modes.map(|mode| mode.map(measured));
        ModesJson {
            configuration,
            direct,
            replay,
        }
    });
    StudiedJson {
        titles: &call.titles,
        configurations: configurations.collect(),
    }
}

fn measured<'s>(measured: &'s Measured<'s>) -> MeasuredJson<'s> {
    let trace = measured.call().trace;
    let stages = measured.stages().map(|stage| {
        let facts = StepFacts::within(trace, stage.step, stage.repeats, &measured.times);
        StageJson {
            step: StepJson::new(trace, &facts.step, facts.share),
            repeats: stage.repeats,
            change: stage.change,
        }
    });
    let mut call = CallJson::new(measured.call(), &measured.times);
    call.graph_counters = measured.counted.and_then(Call::graph_counters);
    let sides = [measured.baseline.0, measured.configuration.0];
    MeasuredJson {
        call,
        run_spans_ns: measured.spans(),
        idle_share: measured.idle_share(),
        change: measured.change,
        span_parts_ns: measured.diff.as_ref().and_then(Diff::span_parts),
        standing: measured.standing,
        phase_pairs: &measured.phases,
        stages: stages.collect(),
        diff: measured
            .diff_of_steps()
            .map(|diff| whole_diff(sides, diff.clone())),
    }
}
