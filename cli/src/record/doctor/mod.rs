//! Looks for what tracing needs, and then tries it on one real kernel.

mod thorough;
mod trial;

use std::path::PathBuf;

use anyhow::Result;
use cupti_sys::probe::{self, Case, Failure};
use launchtrace_locate as locate;
use launchtrace_model::{ProblemKind, Trace};
use launchtrace_report::views::doctor::{Finding, Status, is_healthy};
use launchtrace_text::units;

pub use thorough::suggestion;
use trial::Trial;
pub use trial::be_probe;

use crate::record::{self, RecordArgs};

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn add(&mut self, subject: &'static str, status: Status, detail: impl ToString) {
        let detail = detail.to_string();
        self.0.push(Finding {
            subject,
            status,
            detail,
        });
    }
}

pub fn examine(cupti: Option<PathBuf>, is_thorough: bool) -> Vec<Finding> {
    let mut findings = Findings::default();
    let release = format!(
        "{} for {}",
        env!("CARGO_PKG_VERSION"),
        std::env::consts::ARCH
    );
    findings.add("launchtrace", Status::Ok, release);
    let driver = locate::driver_library();
    match &driver {
        Some(path) => findings.add("driver", Status::Ok, path.display()),
        None => findings.add("driver", Status::Failed, record::NO_DRIVER),
    }
    let libraries = locate::cupti_libraries(None);
    for found in &libraries {
        let (path, major, origin) = (found.path.display(), found.major, &found.origin);
        let detail = format!("{path} (CUDA {major}, {origin})");
        findings.add("CUPTI found", Status::Note, detail);
    }
    let has_cupti = !libraries.is_empty() || cupti.is_some();
    if !has_cupti {
        let detail = format!("none found: {}", locate::HOW_TO_GET_CUPTI);
        findings.add("CUPTI", Status::Failed, detail);
    }
    if driver.is_some() && has_cupti {
        match trace_probe(cupti.clone(), false, &mut findings) {
            Ok(trace) => judge(&trace, &mut findings),
            Err(error) => findings.add("test kernel", Status::Failed, format!("{error:#}")),
        }
    }
    if is_healthy(&findings.0) {
        // Tracing does not need counters, so their lack is only a note.
        let (status, detail) = match counters_obstacle(cupti.clone()) {
            Some(obstacle) => (Status::Note, obstacle),
            None => (
                Status::Ok,
                "--counters works: the test kernel was measured".to_owned(),
            ),
        };
        findings.add("counters", status, detail);
        if is_thorough {
            thorough::examine(cupti, status == Status::Ok, &mut findings);
        }
    }
    findings.0
}

/// Why the test kernel could not be measured, if it could not.
fn counters_obstacle(cupti: Option<PathBuf>) -> Option<String> {
    let mut findings = Findings::default();
    let trace = match trace_probe(cupti, true, &mut findings) {
        Ok(trace) if trace.calls().any(|call| call.has_counted_steps()) => return None,
        Ok(trace) => trace,
        Err(error) => return Some(format!("no counters: {error:#}")),
    };
    let mut messages = trace.problems.into_iter().map(|problem| problem.message);
    let refusal = messages.find(|message| message.contains("no counters"));
    let crash = (findings.0.into_iter()).find(|finding| finding.status == Status::Failed);
    let why = refusal.or(crash.map(|finding| finding.detail));
    Some(why.unwrap_or("no counters: the test kernel was not measured".into()))
}

fn trace_probe(cupti: Option<PathBuf>, counters: bool, findings: &mut Findings) -> Result<Trace> {
    let mut options = RecordArgs::default();
    (options.tracer.cupti, options.counters) = (cupti, counters);
    let trial = Trial::of(Case::Plain, &options)?;
    findings.add("tracer", Status::Ok, trial.attachment.library.display());
    for note in &trial.attachment.replaced {
        findings.add("environment", Status::Note, note);
    }
    if let Err(Failure::Failed(why)) = trial.tally {
        let detail =
            format!("a kernel could not be launched ({why}); see whether nvidia-smi lists a GPU");
        findings.add("GPU", Status::Failed, detail);
    }
    Ok(trial.trace)
}

fn judge(trace: &Trace, findings: &mut Findings) {
    for process in trace.processes.values() {
        if let (Some(driver), Some(release), Some(path)) =
            (&process.driver, &process.cupti, &process.cupti_path)
        {
            findings.add("driver version", Status::Ok, driver);
            findings.add("CUPTI chosen", Status::Ok, format!("{path} ({release})"));
        }
    }
    for gpu in trace.gpus.values() {
        let (architecture, sms) = (gpu.architecture(), gpu.limits.sms);
        let detail = format!("{} ({architecture}, {sms} SMs)", gpu.name);
        findings.add("GPU", Status::Ok, detail);
    }
    for problem in &trace.problems {
        if problem.kind != ProblemKind::Untimed {
            findings.add("tracing", Status::Failed, &problem.message);
        }
    }
    let launch = trace
        .calls()
        .flat_map(|call| call.steps())
        .find(|step| step.work.launch().is_some());
    let time = launch.as_ref().and_then(|step| Some(step.time?.median));
    let outcome = match (launch, time) {
        (_, Some(time)) => &format!("was traced and took {}", units::duration(time)),
        (Some(_), None) => "was counted but not timed: this CUPTI may be too old for the GPU",
        (None, None) => "was not traced",
    };
    let status = time.map_or(Status::Failed, |_| Status::Ok);
    let name = probe::KERNEL;
    findings.add("test kernel", status, format!("{name} {outcome}"));
}
