//! Looks for what tracing needs, and then tries it on one real kernel.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use cupti_sys::probe;
use launchtrace_locate as locate;
use serde::Serialize;

use crate::model::{ProblemKind, Trace};
use crate::read;
use crate::record::{self, Attachment, Extras, TracerArgs};
use crate::render::units;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    Note,
    Failed,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub subject: &'static str,
    pub status: Status,
    pub detail: String,
}

pub fn is_healthy(findings: &[Finding]) -> bool {
    findings
        .iter()
        .all(|finding| finding.status != Status::Failed)
}

/// The traced child's side. It is a process of its own because a broken CUDA setup can crash it.
pub fn be_probe() -> ExitCode {
    probe::launch_kernel().map_or_else(
        |error| {
            println!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

pub fn examine(cupti: Option<PathBuf>) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut add = |subject, status, detail: String| {
        findings.push(Finding {
            subject,
            status,
            detail,
        })
    };
    let driver = locate::driver_library();
    match &driver {
        Some(path) => add("driver", Status::Ok, path.display().to_string()),
        None => add("driver", Status::Failed, record::NO_DRIVER.to_owned()),
    }
    let libraries = locate::cupti_libraries(None);
    for found in &libraries {
        add(
            "CUPTI found",
            Status::Note,
            format!(
                "{} (CUDA {}, {})",
                found.path.display(),
                found.major,
                found.origin
            ),
        );
    }
    let has_cupti = !libraries.is_empty() || cupti.is_some();
    if !has_cupti {
        add(
            "CUPTI",
            Status::Failed,
            format!("none found: {}", locate::HOW_TO_GET_CUPTI),
        );
    }
    if driver.is_some() && has_cupti {
        match trace_probe(cupti.clone(), &Extras::default(), &mut add) {
            Ok(trace) => judge(&trace, &mut add),
            Err(error) => add("test kernel", Status::Failed, format!("{error:#}")),
        }
    }
    if is_healthy(&findings) {
        findings.push(try_counters(cupti));
    }
    findings
}

/// Tracing does not need counters, so their lack is only a note.
fn try_counters(cupti: Option<PathBuf>) -> Finding {
    let mut crash = None;
    let mut add = |_, status, detail| {
        crash = crash
            .take()
            .or((status == Status::Failed).then_some(detail))
    };
    let (status, detail) = match trace_probe(cupti, &Extras::with_counters(), &mut add) {
        Ok(trace) if trace.calls().any(|call| call.has_counted_steps()) => (
            Status::Ok,
            "--counters works: the test kernel was measured".to_owned(),
        ),
        Ok(trace) => {
            let problem = trace
                .problems
                .iter()
                .find(|it| it.message.contains("no counters"));
            let why = problem.map(|it| it.message.clone()).or(crash);
            (
                Status::Note,
                why.unwrap_or("no counters: the test kernel was not measured".to_owned()),
            )
        }
        Err(error) => (Status::Note, format!("no counters: {error:#}")),
    };
    Finding {
        subject: "counters",
        status,
        detail,
    }
}

type Add<'a> = &'a mut dyn FnMut(&'static str, Status, String);

fn trace_probe(cupti: Option<PathBuf>, extras: &Extras, add: Add<'_>) -> Result<Trace> {
    let directory = tempfile::tempdir().context("cannot make a temporary directory")?;
    std::fs::write(directory.path().join(read::DIRECTORY_MARKER), "")?;
    let attachment = Attachment::new(
        &TracerArgs {
            cupti,
            ..TracerArgs::default()
        },
        directory.path(),
    )?
    .with(extras);
    add(
        "tracer",
        Status::Ok,
        attachment.library.display().to_string(),
    );
    attachment
        .replaced
        .into_iter()
        .for_each(|note| add("environment", Status::Note, note));

    let mut probe = std::process::Command::new(std::env::current_exe()?);
    let ran = probe
        .args(["doctor", "--probe"])
        .envs(attachment.variables)
        .output()?;
    if !ran.status.success() {
        let said = String::from_utf8_lossy(&ran.stdout);
        let why = if said.is_empty() {
            ran.status.to_string()
        } else {
            said.trim().to_owned()
        };
        add(
            "GPU",
            Status::Failed,
            format!("a kernel could not be launched ({why}); see whether nvidia-smi lists a GPU"),
        );
    }
    read::open(directory.path(), &read::Options::default())
}

fn judge(trace: &Trace, add: Add<'_>) {
    for process in trace.processes.values() {
        if let (Some(driver), Some(release), Some(path)) =
            (&process.driver, &process.cupti, &process.cupti_path)
        {
            add("driver version", Status::Ok, driver.clone());
            add("CUPTI chosen", Status::Ok, format!("{path} ({release})"));
        }
    }
    for gpu in trace.gpus.values() {
        add(
            "GPU",
            Status::Ok,
            format!(
                "{} ({}, {} SMs)",
                gpu.name,
                gpu.architecture(),
                gpu.limits.sms
            ),
        );
    }
    for problem in trace
        .problems
        .iter()
        .filter(|problem| problem.kind != ProblemKind::Untimed)
    {
        add("tracing", Status::Failed, problem.message.clone());
    }
    let name = probe::KERNEL.to_string_lossy();
    match trace
        .ops()
        .find(|op| op.kernel().is_some())
        .map(|op| op.time())
    {
        Some(Some(time)) => add(
            "test kernel",
            Status::Ok,
            format!("{name} was traced and took {}", units::duration(time)),
        ),
        Some(None) => add(
            "test kernel",
            Status::Failed,
            format!("{name} was counted but not timed: this CUPTI may be too old for the GPU"),
        ),
        None => add(
            "test kernel",
            Status::Failed,
            format!("{name} was not traced"),
        ),
    }
}
