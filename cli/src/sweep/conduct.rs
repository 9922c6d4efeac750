//! Does the steps of a plan that its directory lacks.

use std::fs::{self, File};
use std::process::Command;

use anyhow::{Context, Result, anyhow, bail, ensure};
use launchtrace_analysis::sweep::{
    BuildId, Directory, FailedStep, RunId, RunKind, RunRecord, modules,
};
use launchtrace_read as read;
use launchtrace_text::units::few;

use super::build::{self, failure, log_to};
use super::inputs::{self, Inputs};
use super::outputs::{self, Records};
use super::shell;
use super::store::{self, write};
use super::supervisor::Supervisor;

pub enum Event<'a> {
    /// A step starts, after `done` of the `all` that are of its kind.
    Starting {
        step: &'a str,
        done: usize,
        all: usize,
    },
    Failed(&'a FailedStep),
}

/// Makes every build and then every run, going on past those that fail. Steps that failed before
/// are tried again. It refuses to add to results of other code, or to present them as current.
pub fn conduct(directory: &Directory, tell: &mut dyn FnMut(Event<'_>)) -> Result<()> {
    let (mut inputs, records) = resume(directory)?;
    store::save(directory)?;
    inputs.begin_invocation(directory);
    let mut conductor = Conductor {
        supervisor: Supervisor::new().context("cannot catch signals")?,
        directory,
        inputs,
        records,
        tell,
    };
    conductor.inputs.save(directory)?;
    let outcome = conductor.builds().and_then(|()| conductor.runs());
    conductor.inputs.end_invocation(directory);
    let saved = conductor.inputs.save(directory);
    conductor.supervisor.finish()?;
    outcome.and(saved)
}

/// The inputs and the builds of earlier invocations, if they still hold.
fn resume(directory: &Directory) -> Result<(Inputs, Records)> {
    let plan = &directory.plan;
    let shown = directory.path.display();
    let mut records = Records::new();
    for build in plan.builds() {
        records.extend(directory.build_record(build)?.map(|record| (build, record)));
    }
    let mut has_results =
        plan.program.is_empty() && records.values().any(|record| record.failure.is_none());
    for run in directory.plan.all_runs() {
        has_results = has_results || is_done(directory, run)?;
    }
    let (mut inputs, changes) = match Inputs::read(directory)? {
        Some(mut inputs) => {
            let mut changes = inputs.changes_since_invocation(directory);
            // A build that was interrupted may have written the others' files.
            if records.len() == plan.builds().len() {
                changes.extend(changed_outputs(directory, &records));
            }
            if changes.is_empty() {
                return Ok((inputs, records));
            }
            (inputs, changes)
        }
        None if has_results => bail!(
            "{shown} does not say which code it measured, so it cannot be resumed; give -o a new directory, or report on it with: launchtrace sweep {shown}"
        ),
        None => Default::default(),
    };
    if has_results {
        refuse(directory, changes)?;
    }
    inputs.forget();
    for &build in records.keys() {
        fs::remove_file(directory.build_file(build, "json"))?;
    }
    Ok((inputs, Records::new()))
}

fn changed_outputs(directory: &Directory, records: &Records) -> Vec<String> {
    let changed = outputs::changed(directory, records);
    changed.iter().map(|path| inputs::shown(path)).collect()
}

/// Fails if there are any changes.
fn refuse(directory: &Directory, mut changes: Vec<String>) -> Result<()> {
    changes.sort();
    changes.dedup();
    let verb = if changes.len() == 1 { "has" } else { "have" };
    ensure!(
        changes.is_empty(),
        "{} {verb} changed since the sweep began, so {} does not measure the code as it is now; undo that, or give -o a new directory",
        few(&changes),
        directory.path.display()
    );
    Ok(())
}

fn is_done(directory: &Directory, run: RunId) -> Result<bool> {
    let record = directory.run_record(run)?;
    Ok(record.is_some_and(|record| record.failure.is_none())
        && (matches!(run.kind, RunKind::Untraced(_)) || directory.run_file(run, "ltrace").exists()))
}

struct Conductor<'a> {
    directory: &'a Directory,
    inputs: Inputs,
    records: Records,
    supervisor: Supervisor,
    tell: &'a mut dyn FnMut(Event<'_>),
}

impl Conductor<'_> {
    fn builds(&mut self) -> Result<()> {
        let directory = self.directory;
        let mut pending = directory.plan.builds();
        pending.retain(|build| {
            let record = self.records.get(build);
            record.is_none_or(|record| record.failure.is_some())
        });
        loop {
            for (done, &build) in pending.iter().enumerate() {
                if directory.plan.builds_anything() {
                    let (step, all) = (&directory.plan.build_name(build), pending.len());
                    (self.tell)(Event::Starting { step, done, all });
                }
                self.build(build)?;
            }
            let stale = self.records.iter().filter(|(_, record)| {
                record.failure.is_none() && self.inputs.may_be_newer_than(record)
            });
            pending = stale.map(|(&build, _)| build).collect();
            if pending.is_empty() {
                return Ok(());
            }
            for run in directory.plan.all_runs() {
                if pending.contains(&directory.plan.build_of(run.configuration)) {
                    let _ = fs::remove_file(directory.run_file(run, "json"));
                }
            }
        }
    }

    fn build(&mut self, build: BuildId) -> Result<()> {
        let directory = self.directory;
        let built = build::build(directory, build, &mut self.supervisor);
        let interrupted = build::empty_record();
        self.inputs
            .note_build(built.as_ref().unwrap_or(&interrupted));
        let record = built?;
        self.inputs.save(directory)?;
        write(&directory.build_file(build, "json"), &record)?;
        if let Some(failure) = directory.build_failure(build, &record) {
            (self.tell)(Event::Failed(&failure));
        }
        self.records.insert(build, record);
        Ok(())
    }

    fn runs(&mut self) -> Result<()> {
        let directory = self.directory;
        refuse(directory, changed_outputs(directory, &self.records))?;
        outputs::prune(directory, &self.records);
        let (plan, mut runs) = (&directory.plan, directory.plan.all_runs());
        // A new order in each round keeps drift, and what ran just before, from favouring any.
        let rounds = runs.chunks_mut(plan.configurations().len());
        (0..)
            .zip(rounds)
            .for_each(|(seed, round)| fastrand::Rng::with_seed(seed).shuffle(round));

        let mut pending = Vec::new();
        for run in runs {
            let is_built = self.records[&plan.build_of(run.configuration)]
                .failure
                .is_none();
            if is_built && !is_done(directory, run)? {
                pending.push(run);
            }
        }
        for (done, &run) in pending.iter().enumerate() {
            let (step, all) = (&directory.plan.run_name(run), pending.len());
            (self.tell)(Event::Starting { step, done, all });
            self.run(run)?;
        }
        // The tree is left as the last build made it.
        let built = self
            .records
            .iter()
            .filter(|(_, record)| record.failure.is_none());
        let last = built.max_by_key(|(_, record)| record.finished);
        match last.filter(|_| !pending.is_empty()) {
            Some((&build, _)) => outputs::restore(directory, &self.records, build),
            None => Ok(()),
        }
    }

    /// A run counts only if the code was the same at its end.
    fn run(&mut self, run: RunId) -> Result<()> {
        let (directory, records) = (self.directory, &self.records);
        outputs::restore(
            directory,
            records,
            directory.plan.build_of(run.configuration),
        )?;
        let before = outputs::listing(directory, records);
        let started = build::now();
        let record = record(directory, run, &mut self.supervisor);
        let during = started..build::now();

        // The report tells of a trace that cannot be read.
        let source = read::source(&directory.run_file(run, "ltrace")).ok();
        let summary = source
            .and_then(|source| read::summarise(source.into(), Default::default(), &|| ()).ok());
        let loaded = Vec::from_iter(summary.iter().flat_map(|read| modules(&read.trace)));
        let mut changes = self.inputs.note_run(&loaded, during);
        if outputs::listing(directory, records) != before {
            changes.extend(changed_outputs(directory, records));
        }
        refuse(directory, changes).map_err(|refusal| {
            anyhow!("{refusal}. Code that the program writes itself must not be there at the start")
        })?;

        let record =
            record.with_context(|| format!("cannot start {}", directory.plan.run_name(run)))?;
        self.inputs.save(directory)?;
        write(&directory.run_file(run, "json"), &record)?;
        if let Some(failure) = directory.run_failure(run, record) {
            (self.tell)(Event::Failed(&failure));
        }
        Ok(())
    }
}

/// Each traced run is a `launchtrace run` of its own, so the command that is kept repeats it.
fn record(directory: &Directory, run: RunId, supervisor: &mut Supervisor) -> Result<RunRecord> {
    let (plan, trace) = (&directory.plan, directory.run_file(run, "ltrace"));
    // An attempt that failed or was interrupted may have left these.
    let _ = fs::remove_file(directory.run_file(run, "json"));
    let _ = fs::remove_file(&trace);
    let mut words = vec![
        "run".into(),
        "--quiet".into(),
        format!("--output={}", trace.display()),
    ];
    words.extend(plan.flags.iter().cloned());
    words.extend((run.kind == RunKind::Counters).then(|| "--counters".to_owned()));
    let values = plan.values(run.configuration);
    words.extend(values.map(|(name, value)| format!("--tag={name}={value}")));
    words.push("--".to_owned());
    let program = plan.fill(run.configuration, &plan.program);
    let (start, words) = match run.kind {
        RunKind::Untraced(_) => (program[0].clone().into(), program),
        _ => (
            std::env::current_exe()?,
            [vec!["launchtrace".to_owned()], words, program].concat(),
        ),
    };

    let mut command = Command::new(start);
    log_to(
        command.args(&words[1..]),
        &File::create(directory.run_file(run, "log"))?,
    )?;
    Ok(RunRecord {
        failure: failure(supervisor.run(&mut command)?.status),
        command: shell::joined(&words),
    })
}
