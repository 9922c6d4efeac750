//! A sweep as JSON, with nothing left out.

use std::collections::{BTreeMap, BTreeSet};

use launchtrace_analysis::compare::Judgement;
use launchtrace_analysis::compare::phases::PhasePair;
use launchtrace_analysis::sweep::study::{
    Built, Extract, Measured, Specialisation, Standing, StudiedCall,
};
use launchtrace_analysis::sweep::{Code, ConfigurationId, Cost, Failure, Plan, Sitting, Study};
use serde::Serialize;

use super::stages;
use crate::views::compare::json::DiffJson;
use crate::views::json::{CallJson, SCHEMA, StepJson, Streamed};

#[derive(Serialize)]
struct ReportJson<'s, Calls> {
    schema: u32,
    complete: bool,
    pending: usize,
    plan: &'s Plan,
    sittings: &'s [Sitting],
    warnings: &'s [String],
    failures: &'s [Failure],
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
    #[serde(flatten)]
    code: &'s Code,
    added: &'s Option<Vec<Specialisation>>,
    removed: &'s Option<Vec<Specialisation>>,
    never_launched: &'s Option<Vec<Specialisation>>,
}

#[derive(Serialize)]
struct StudiedJson<'s> {
    titles: &'s [String],
    configurations: Vec<EntryJson<'s>>,
}

#[derive(Serialize)]
struct EntryJson<'s> {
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
    change: Option<Judgement>,
    standing: Option<Standing>,
    phase_pairs: &'s [PhasePair],
    stages: Vec<StageJson<'s>>,
    diff: Option<DiffJson<'s>>,
}

#[derive(Serialize)]
struct StageJson<'s> {
    #[serde(flatten)]
    step: StepJson<'s>,
    repeats: usize,
    change: Option<Judgement>,
}

pub fn report<'s>(study: &'s Study<'s>) -> impl Serialize {
    let (plan, findings) = (&study.directory.plan, study.findings);
    let build = |built: &'s Built<'s>| BuildJson {
        parameters: plan.build_values(built.id).collect(),
        command: &built.record.command,
        cost: built.record.cost,
        code: &built.record.code,
        added: &built.added,
        removed: &built.removed,
        never_launched: &built.never_launched,
    };
    ReportJson {
        schema: SCHEMA,
        complete: findings.is_complete(),
        pending: findings.pending,
        plan,
        sittings: &study.directory.sittings,
        warnings: &study.warnings,
        failures: &findings.failures,
        configurations: plan
            .configurations()
            .map(|id| configuration(study, id))
            .collect(),
        builds: study.builds.iter().map(build).collect(),
        calls: Streamed::new(study.calls.iter().map(call)),
    }
}

fn configuration<'s>(study: &'s Study<'s>, id: ConfigurationId) -> ConfigurationJson<'s> {
    let (plan, runs) = (
        &study.directory.plan,
        study.findings.runs.get(&id).into_iter().flatten(),
    );
    let traces = runs.clone().map(|run| &run.trace);
    let processes = traces.clone().flat_map(|it| it.processes.values());
    let runs = runs.map(|run| RunJson {
        trace: &run.name,
        command: &run.command,
        complete: run.trace.is_complete(),
    });
    let extracted = study.extract.as_ref().map(|Extract { columns, rows }| {
        let own = rows.iter().filter(|row| row.configuration == id);
        own.map(|row| columns.iter().zip(&row.values).collect())
            .collect()
    });
    ConfigurationJson {
        extracted,
        parameters: plan.values(id).collect(),
        baseline: study.baseline.of(plan, id),
        runs: runs.collect(),
        gpus: traces
            .clone()
            .flat_map(|it| it.gpus.values())
            .map(|it| &*it.name)
            .collect(),
        drivers: processes.filter_map(|it| it.driver.as_deref()).collect(),
        problems: traces
            .chain(study.findings.counters.get(&id).map(|run| &run.trace))
            .flat_map(|it| &it.problems)
            .map(|it| &*it.message)
            .collect(),
    }
}

fn call<'s>(call: &'s StudiedCall<'s>) -> StudiedJson<'s> {
    let entries = call.entries.iter().map(|entry| {
        let sides = [entry.baseline.0, entry.configuration.0];
        let [direct, replay] = entry
            .modes
            .each_ref()
            .map(|it| Some(measured(it.as_ref()?, sides)));
        EntryJson {
            configuration: entry.configuration,
            direct,
            replay,
        }
    });
    StudiedJson {
        titles: &call.titles,
        configurations: entries.collect(),
    }
}

fn measured<'s>(measured: &'s Measured<'s>, sides: [usize; 2]) -> MeasuredJson<'s> {
    let stages = measured.stages().map(|stage| {
        let facts = stages::facts(measured, &stage);
        StageJson {
            step: StepJson::new(facts.trace, &facts.step, facts.share),
            repeats: stage.repeats,
            change: stage.change,
        }
    });
    MeasuredJson {
        call: CallJson::new(measured.call(), &measured.times).counted_by(measured.counted),
        run_spans_ns: measured.spans(),
        idle_share: measured.idle_share(),
        change: measured.change,
        standing: measured.standing,
        phase_pairs: &measured.phases,
        stages: stages.collect(),
        diff: measured
            .has_other_steps()
            .then(|| DiffJson::new(sides, measured.diff.clone())),
    }
}
