//! Attaching without the wrapper, finding CUPTI, living beside other tools, and `doctor`.

use std::fs;

use crate::sandbox::{LAUNCHTRACE, Sandbox, assert_has, built, cupti};
use crate::trace::Trace;

const WORK: &str = "range sort [ launch alpha launch bravo ]";
const WORK_FOUND: &[&str] = &["sort x1: alpha bravo"];

/// The tracer's file, as `launchtrace env` names it.
fn tracer(sandbox: &Sandbox) -> String {
    let printed = sandbox.launchtrace(&["env", "unused"]).exits(0).stdout;
    let words = shlex::split(&printed).unwrap();
    let path = words
        .iter()
        .find_map(|word| word.strip_prefix("CUDA_INJECTION64_PATH="));
    path.unwrap_or_else(|| panic!("no injection in {printed}"))
        .into()
}

fn preloaded() -> Sandbox {
    let sandbox = Sandbox::new();
    let tracer = tracer(&sandbox);
    sandbox
        .env("LD_PRELOAD", tracer)
        .env("LAUNCHTRACE_CUPTI", cupti())
}

/// Copies the stand-in CUPTI to a place inside the sandbox.
fn install_cupti(sandbox: &Sandbox, place: &str) -> String {
    let path = sandbox.path(place);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::copy(cupti(), &path).unwrap();
    path.to_str().unwrap().into()
}

#[test]
fn the_variables_of_env_attach_any_number_of_programs_from_anywhere() {
    let sandbox = Sandbox::new().env("LAUNCHTRACE_CUPTI", cupti());
    let command =
        r#"set -ea; eval "$("$0" env "it's here")"; mkdir other; cd other; "$1" "$2"; "$1" "$2""#;
    let outcome = sandbox
        .run(&["sh", "-c", command, LAUNCHTRACE, &built("script"), WORK])
        .exits(0);
    assert_eq!((&*outcome.stdout, &*outcome.stderr), ("", ""));
    Trace::read(sandbox, "it's here", outcome)
        .is_exact(4)
        .has_calls(&["sort x2: alpha bravo"]);
}

#[test]
fn preloading_alone_attaches_and_children_write_to_the_same_directory() {
    let sandbox = preloaded();
    fs::create_dir(sandbox.path("other")).unwrap();
    let outcome = sandbox
        .run(&[&*built("script"), "chdir other exec $1", WORK])
        .exits(0);
    assert_eq!(outcome.stderr, "");
    Trace::read(sandbox, "launchtrace-journals", outcome)
        .is_exact(2)
        .has_calls(WORK_FOUND);
}

#[test]
fn preloading_leaves_nothing_for_a_program_without_cuda() {
    let sandbox = preloaded();
    assert_eq!(sandbox.run(&["echo", "plain"]).exits(0).stderr, "");
    assert!(!sandbox.path("launchtrace-journals").exists());
}

#[test]
fn preloading_keeps_another_tools_injection_and_says_so() {
    let sandbox = preloaded().env("CUDA_INJECTION64_PATH", "other-tool.so");
    let outcome = sandbox.run(&["printenv", "CUDA_INJECTION64_PATH"]).exits(0);
    assert_eq!(outcome.says("other-tool.so").stdout, "other-tool.so\n");
}

#[test]
fn a_directory_that_cannot_be_written_costs_one_line_and_the_program_runs_on() {
    let sandbox = preloaded().env("LAUNCHTRACE_DIR", "file/journals");
    fs::write(sandbox.path("file"), "").unwrap();
    let outcome = sandbox
        .run(&[&*built("script"), &format!("{WORK} print done")])
        .exits(0);
    assert_eq!(outcome.stderr.lines().count(), 1, "{}", outcome.stderr);
    assert_eq!(outcome.says("file/journals").stdout, "done\n");
}

#[test]
fn run_keeps_an_existing_preload() {
    let sandbox = Sandbox::new().env("LD_PRELOAD", "libm.so.6");
    let trace = sandbox.shell(&format!(r#"echo "$LD_PRELOAD"; "$0" '{WORK}'"#));
    trace.is_exact(2);
    assert!(trace.outcome.stdout.contains("libm.so.6"));
}

#[test]
fn run_reports_an_injection_that_it_replaces() {
    for name in ["CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH"] {
        let trace = Sandbox::new().env(name, "other-tool.so").script(WORK);
        trace
            .counts(2)
            .has_calls(WORK_FOUND)
            .has_problem("environment", name);
        trace.outcome.says("other-tool.so");
    }
}

#[test]
fn a_cupti_client_that_was_first_is_named_and_the_program_runs_on() {
    let text = format!("subscribe $1 {WORK} print done");
    let trace = Sandbox::new()
        .status(125)
        .trace(&[built("script"), text, cupti()]);
    trace
        .is_complete(false)
        .has_problem("cupti_conflict", "rival");
    assert_eq!(trace.outcome.stdout, "subscribed 0\ndone\n");
}

#[test]
fn a_cupti_client_that_comes_later_takes_nothing_away() {
    let text = format!("init subscribe $1 {WORK}");
    let trace = Sandbox::new().trace(&[built("script"), text, cupti()]);
    trace.counts(2).has_calls(WORK_FOUND);
    assert_eq!(trace.outcome.stdout, "subscribed 39\n");
}

#[test]
fn a_cupti_that_is_too_new_or_no_cupti_at_all_is_named_and_the_program_runs_on() {
    for (name, value, words) in [
        ("STANDIN_CUPTI_TOO_NEW", "1", "too new"),
        ("LAUNCHTRACE_CUPTI", "libm.so.6", "cannot load CUPTI"),
    ] {
        let sandbox = preloaded()
            .env(name, value)
            .env("LAUNCHTRACE_DIR", "journals");
        let outcome = sandbox.run(&[&*built("script"), &format!("{WORK} print done")]);
        assert_eq!(outcome.stdout, "done\n");
        let trace = Trace::read(sandbox, "journals", outcome.exits(0).says(words));
        trace.is_complete(false).has_problem("tracer_failed", words);
    }
}

#[test]
fn cupti_is_found_without_a_flag() {
    let sandbox = Sandbox::new();
    let chosen = install_cupti(&sandbox, "cuda/extras/CUPTI/lib64/libcupti.so.13");
    let too_new = install_cupti(&sandbox, "cuda/lib64/libcupti.so.14");
    let older = install_cupti(&sandbox, "cuda/lib/libcupti.so.12");
    fs::write(too_new, "").and(fs::write(older, "")).unwrap();
    let home = sandbox.path("cuda");
    let sandbox = sandbox.env("CUDA_HOME", home);
    let outcome = sandbox
        .launchtrace(&["--", &built("script"), WORK])
        .exits(0);
    let trace = Trace::read(sandbox, "script.ltrace", outcome);
    assert!(trace.is_exact(2).report.to_string().contains(&chosen));
}

#[test]
fn the_cupti_that_the_program_has_loaded_is_the_one_used() {
    let sandbox = Sandbox::new();
    install_cupti(&sandbox, "cuda/lib64/libcupti.so.13");
    let own = install_cupti(&sandbox, "own/libcupti.so.13");
    let home = sandbox.path("cuda");
    let sandbox = sandbox.env("CUDA_HOME", home);
    let program = [
        "--",
        "env",
        &format!("LD_PRELOAD={own}"),
        &built("script"),
        WORK,
    ];
    let outcome = sandbox.launchtrace(&program).exits(0);
    let trace = Trace::read(sandbox, "env.ltrace", outcome);
    assert!(trace.is_exact(2).report.to_string().contains(&own));
}

#[test]
fn doctor_names_the_gpu_and_every_cupti_and_traces_a_kernel() {
    let sandbox = Sandbox::new();
    let found = [
        install_cupti(&sandbox, "cuda/lib64/libcupti.so.13"),
        install_cupti(
            &sandbox,
            "venv/lib/python3.12/site-packages/nvidia/cu13/lib/libcupti.so.13",
        ),
        install_cupti(&sandbox, "conda/lib/libcupti.so.12"),
    ];
    let places = ["cuda", "venv", "conda"].map(|place| sandbox.path(place));
    let sandbox = sandbox
        .env("CUDA_HOME", &places[0])
        .env("VIRTUAL_ENV", &places[1])
        .env("CONDA_PREFIX", &places[2]);
    let report = sandbox.launchtrace(&["doctor"]).exits(0).stdout;
    for expected in found
        .iter()
        .map(String::as_str)
        .chain(["Stand-in GPU A", "13.0", "kernel"])
    {
        assert_has(&report, expected);
    }
}

#[test]
fn doctor_fails_where_nothing_can_be_traced() {
    for (name, value) in [("STANDIN_DEVICES", "0"), ("STANDIN_CUPTI_TOO_NEW", "1")] {
        let sandbox = Sandbox::new().env(name, value);
        install_cupti(&sandbox, "cuda/lib64/libcupti.so.13");
        let home = sandbox.path("cuda");
        sandbox
            .env("CUDA_HOME", home)
            .launchtrace(&["doctor"])
            .exits(1);
    }
}

#[test]
fn a_cupti_that_survives_long_loops_is_preferred_to_the_first_and_to_the_loaded_one() {
    let sandbox = Sandbox::new()
        .env("CUDA_HOME", "older")
        .env("CUDA_PATH", "later");
    for (toolkit, release) in [("older", "2025.3.1"), ("later", "2025.4.1")] {
        let directory = sandbox.path(toolkit).join("lib64");
        std::fs::create_dir_all(&directory).unwrap();
        let library = directory.join(format!("libcupti.so.{release}"));
        std::fs::copy(cupti(), &library).unwrap();
        std::os::unix::fs::symlink(library, directory.join("libcupti.so.13")).unwrap();
    }
    for text in [
        "launch alpha",
        "dlopen older/lib64/libcupti.so.13 launch alpha",
    ] {
        sandbox
            .launchtrace(&["-o", "t.ltrace", "--", &built("script"), text])
            .exits(0);
        let shown = sandbox
            .launchtrace(&["show", "--summary", "--json", "t.ltrace"])
            .stdout;
        assert!(
            shown.contains("later/lib64/libcupti.so.2025.4.1"),
            "{shown}"
        );
    }
}

#[test]
fn a_thorough_doctor_fails_where_records_are_dropped() {
    let doctor =
        |sandbox: Sandbox| sandbox.launchtrace(&["doctor", "--thorough", "--cupti", &cupti()]);
    assert_has(
        &doctor(Sandbox::new()).exits(0).stdout,
        "50 kernels and 5 host waits, as the program counted",
    );
    let report = doctor(Sandbox::new().env("STANDIN_DROPS_EVERY", "7"))
        .exits(1)
        .stdout;
    assert_has(&report, "only 3,429 of 4,000 kernels were timed");
    assert_has(&report, "the GPU ran 50 kernels, and the trace has 43");
}

#[test]
fn the_first_trace_on_an_untried_gpu_suggests_the_thorough_doctor() {
    let (sandbox, script) = (Sandbox::new(), built("script"));
    let suggests = || {
        let outcome = sandbox.launchtrace(&["--cupti", &cupti(), "--", &script, WORK]);
        outcome.exits(0).stderr.contains("doctor --thorough")
    };
    assert_eq!([suggests(), suggests()], [true, false]);
}

#[test]
fn a_cupti_that_knows_blackwell_is_preferred_to_the_first() {
    let sandbox = Sandbox::new();
    install_cupti(&sandbox, "cuda/lib64/libcupti.so.12");
    let newer = install_cupti(&sandbox, "venv/lib/libcupti.so.12");
    fs::create_dir(sandbox.path("venv/include")).unwrap();
    fs::write(
        sandbox.path("venv/include/cupti_version.h"),
        "#define CUPTI_API_VERSION 28\n",
    )
    .unwrap();
    let [toolkit, environment] = ["cuda", "venv"].map(|place| sandbox.path(place));
    let sandbox = sandbox
        .env("CUDA_HOME", toolkit)
        .env("VIRTUAL_ENV", environment)
        .env("STANDIN_CUDA_VERSION", "12090");
    let report = sandbox.launchtrace(&["doctor"]).stdout;
    assert_has(
        report
            .lines()
            .find(|line| line.contains("CUPTI chosen"))
            .unwrap(),
        &newer,
    );
}
