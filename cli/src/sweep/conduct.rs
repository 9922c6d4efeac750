//! Does the steps of a plan that its directory lacks.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};

use super::build::{self, failure, log_to};
use super::directory::{RunRecord, typed, write};
use super::outputs::{self, Records};
use super::{Directory, Failure, RunId};

pub enum Event<'a> {
    /// A step starts, after `done` of the `all` that are of its kind.
    Starting {
        step: &'a str,
        done: usize,
        all: usize,
    },
    Failed(&'a Failure),
}

/// Makes every build and then every run, going on past those that fail. Steps that failed before
/// are tried again.
pub fn conduct(directory: &Directory, tell: &mut dyn FnMut(Event<'_>)) -> Result<()> {
    let records = builds(directory, tell)?;
    outputs::prune(directory, &records);
    let (plan, mut runs) = (&directory.plan, directory.runs());
    // A new order in each round keeps drift, and what ran just before, from favouring any.
    let rounds = runs.chunks_mut(plan.configurations().len());
    (0..)
        .zip(rounds)
        .for_each(|(seed, round)| fastrand::Rng::with_seed(seed).shuffle(round));

    let mut pending = Vec::new();
    for run in runs {
        let is_done = directory
            .run_record(run)?
            .is_some_and(|it| it.failure.is_none())
            && directory.run_file(run, "ltrace").exists();
        if !is_done && records[&plan.build_of(run.configuration)].failure.is_none() {
            pending.push(run);
        }
    }
    for (done, &run) in pending.iter().enumerate() {
        let (step, all) = (&directory.run_name(run), pending.len());
        outputs::restore(directory, &records, plan.build_of(run.configuration))?;
        tell(Event::Starting { step, done, all });
        let record = record(directory, run).with_context(|| format!("cannot start {step}"))?;
        write(&directory.run_file(run, "json"), &record)?;
        (directory.run_failure(run, record).iter()).for_each(|it| tell(Event::Failed(it)));
    }
    // The tree is left as the last build made it.
    let last = records.iter().max_by_key(|(_, record)| record.finished);
    match last.filter(|_| !pending.is_empty()) {
        Some((&build, _)) => outputs::restore(directory, &records, build),
        None => Ok(()),
    }
}

fn builds(directory: &Directory, tell: &mut dyn FnMut(Event<'_>)) -> Result<Records> {
    let (mut records, mut pending) = (Records::new(), Vec::new());
    for build in directory.plan.builds() {
        match directory.build_record(build)? {
            Some(record) if record.failure.is_none() => drop(records.insert(build, record)),
            _ => pending.push(build),
        }
    }
    for (done, &build) in pending.iter().enumerate() {
        if directory.plan.build.is_some() {
            let (step, all) = (&directory.build_name(build), pending.len());
            tell(Event::Starting { step, done, all });
        }
        let record = build::build(directory, build)?;
        write(&directory.build_file(build, "json"), &record)?;
        (directory.build_failure(build, &record).iter()).for_each(|it| tell(Event::Failed(it)));
        records.insert(build, record);
    }
    Ok(records)
}

/// Each run is a `launchtrace run` of its own, so the command that is kept repeats it.
fn record(directory: &Directory, run: RunId) -> Result<RunRecord> {
    let (plan, trace) = (&directory.plan, directory.run_file(run, "ltrace"));
    // An attempt that failed or was interrupted may have left one.
    let _ = fs::remove_file(&trace);
    let mut words = vec![
        "run".into(),
        "--quiet".into(),
        format!("--output={}", trace.display()),
    ];
    words.extend(plan.flags.iter().cloned());
    words.extend(run.number.is_none().then(|| "--counters".to_owned()));
    let values = plan.values(run.configuration);
    words.extend(values.map(|(name, value)| format!("--tag={name}={value}")));
    words.push("--".to_owned());
    words.extend(plan.fill(run.configuration, &plan.program));

    let mut command = Command::new(std::env::current_exe()?);
    log_to(command.args(&words), &directory.run_file(run, "log"))?;
    Ok(RunRecord {
        failure: failure(command.status()?),
        command: format!("launchtrace {}", typed(&words)),
    })
}
