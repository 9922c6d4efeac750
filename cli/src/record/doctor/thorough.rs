//! `doctor --thorough`: holds the traces of the hard cases against the counts that their kernels keep.

use std::fs::File;
use std::path::PathBuf;

use cupti_sys::probe::{Case, Failure};
use launchtrace_model::Trace;
use launchtrace_report::views::doctor::Status;
use launchtrace_text::units::{count, number};

use super::{Findings, Trial};
use crate::record::options::TimingMode;
use crate::record::{RecordArgs, library};

/// The GPUs and the release of the driver that the GPU suite has passed on.
const TRIED_GPUS: [&str; 2] = ["NVIDIA H100", "NVIDIA H200"];
const TRIED_DRIVER: &str = "580.";

#[derive(Clone, Copy, PartialEq)]
enum Watch {
    Timed,
    Sampled,
    Counted,
}

const TRIALS: [(&str, Case, Watch); 7] = [
    ("child graphs", Case::Children, Watch::Timed),
    ("graph updates", Case::Updates, Watch::Timed),
    ("graph loops", Case::Loops, Watch::Timed),
    ("threads", Case::Threads, Watch::Timed),
    ("blocking calls", Case::BlockingCalls, Watch::Timed),
    ("sampling", Case::Long, Watch::Sampled),
    ("counted graphs", Case::Updates, Watch::Counted),
];

pub(super) fn examine(cupti: Option<PathBuf>, has_counters: bool, findings: &mut Findings) {
    for (subject, case, watch) in TRIALS {
        if watch == Watch::Counted && !has_counters {
            continue;
        }
        let mut options = RecordArgs::default();
        (options.tracer.cupti, options.counters) = (cupti.clone(), watch == Watch::Counted);
        if watch == Watch::Sampled {
            options.tracer.timing = Some(TimingMode::Sampled);
        }
        let (status, detail) = match Trial::of(case, &options) {
            Ok(trial) => judge(&trial, watch),
            Err(error) => (Status::Failed, format!("{error:#}")),
        };
        findings.add(subject, status, detail);
    }
}

fn judge(Trial { tally, trace, .. }: &Trial, watch: Watch) -> (Status, String) {
    let tally = match tally {
        Ok(tally) => tally,
        Err(Failure::Unsupported) => {
            return (Status::Note, "not tried: the driver is too old".to_owned());
        }
        Err(Failure::Failed(why)) => return (Status::Failed, format!("the program failed: {why}")),
    };
    let kernels = count(tally.kernels, "kernel");
    let waits = count(tally.waits, "host wait");
    let totals = trace.totals;
    let timed = number(totals.confirmed);
    let problem = trace.problems.iter().find(|problem| problem.affects_counts);
    if let Some(problem) = problem {
        return (Status::Failed, problem.message.clone());
    }
    let fault = match watch {
        _ if totals.kernels != tally.kernels => format!(
            "the GPU ran {kernels}, and the trace has {}",
            number(totals.kernels)
        ),
        _ if totals.syncs != tally.waits => format!(
            "the program made {waits}, and the trace has {}",
            number(totals.syncs)
        ),
        Watch::Timed if totals.confirmed < tally.kernels => {
            format!("only {timed} of {kernels} were timed")
        }
        Watch::Sampled if totals.confirmed == 0 => format!("none of {kernels} was timed"),
        Watch::Counted if trace.calls().all(|call| call.graph_counters().is_none()) => {
            "no graph was measured".to_owned()
        }
        _ => {
            return (
                Status::Ok,
                format!("{kernels} and {waits}, as the program counted; {timed} timed"),
            );
        }
    };
    (Status::Failed, fault)
}

/// What to say after the first trace on a GPU or a driver that launchtrace has not been tried on.
pub fn suggestion(trace: &Trace) -> Option<String> {
    let gpus = trace.gpus.values().iter().map(|gpu| &gpu.name);
    let mut gpus = gpus.filter(|name| !TRIED_GPUS.iter().any(|tried| name.starts_with(tried)));
    let processes = trace.processes.values().iter();
    let drivers = processes.filter_map(|process| process.driver.as_ref());
    let mut drivers = drivers.filter(|release| !release.starts_with(TRIED_DRIVER));
    let untried = gpus
        .next()
        .cloned()
        .or_else(|| Some(format!("driver {}", drivers.next()?)))?;
    let name = format!(
        "suggested-{}",
        untried.replace(|letter: char| !letter.is_ascii_alphanumeric(), "-")
    );
    File::create_new(library::unpack().ok()?.with_file_name(name)).ok()?;
    Some(format!(
        "it has not been tried on {untried}; `launchtrace doctor --thorough` checks its counts there in seconds"
    ))
}
