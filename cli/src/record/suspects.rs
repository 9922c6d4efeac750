//! The ways in which tracing itself may have made a program fail.

use itertools::Itertools;
use launchtrace_model::{ProblemKind, Trace};

/// The start of the file name of each library that holds a CUPTI client, and that client.
const CLIENTS: [(&str, &str); 5] = [
    ("libproton", "Triton's Proton"),
    ("libtorch_cuda", "torch.profiler"),
    ("libkineto", "torch.profiler"),
    ("xla_cuda_plugin", "jax.profiler"),
    ("libtensorflow_cc", "TensorFlow's profiler"),
];

/// What to tell the user of a program that has failed. CUPTI gives its first client no sign that it
/// turned another away, so a loaded library is all the evidence there is.
pub fn suspects(trace: &Trace) -> Vec<String> {
    let processes = trace.processes.values().iter();
    let modules = processes.flat_map(|process| &process.modules);
    let names: Vec<_> = modules
        .filter_map(|module| module.path.file_name()?.to_str())
        .collect();
    let is_loaded = |library| names.iter().any(|name| name.starts_with(library));
    let loaded = CLIENTS.iter().filter(|(library, _)| is_loaded(*library));
    let clients = loaded.map(|(_, client)| client).dedup().join(" or ");

    let mut suspects = Vec::new();
    if !clients.is_empty() {
        suspects.push(format!(
            "if the program uses {clients}, that is the likely cause of its failure: CUPTI serves one \
             profiler, and launchtrace was first. Turn the other off, or run without launchtrace"
        ));
    }
    let problems = || trace.problems.iter();
    if problems().any(|problem| problem.kind == ProblemKind::DeviceFault)
        && problems().any(|problem| problem.message.contains("--body-kernels"))
    {
        suspects.push(
            "the likely cause of the GPU's fault is CUPTI's buffer for conditional bodies, which \
             launches that were already queued overran. Raise --body-kernels, or use CUPTI 13.1 or later, or \
             --timing none"
                .to_owned(),
        );
    }
    suspects
}
