//! Every process below the program that uses the GPU is traced, or is named in a trace that is not
//! complete. Following them harms none.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::geteuid;

use crate::sandbox::{LAUNCHTRACE, Sandbox, assert_has, built, cupti};

const WORK: &str = "repeat 7 [ launch alpha ]";
const CLEARED: &str = "env -i LD_LIBRARY_PATH=$LD_LIBRARY_PATH";

#[test]
fn a_cleared_environment_is_traced_however_the_process_is_started() {
    let functions =
        "execl execle execlp execv execvp execvpe fexecve posix_spawn posix_spawnp vfork";
    for function in functions.split(' ') {
        let command = [&built("starter"), function, &built("script"), WORK];
        Sandbox::new().trace(&command).is_exact(7);
    }
}

#[test]
fn a_shell_that_the_c_library_starts_may_clear_its_environment() {
    let command = format!(
        r#"echo "$0 it's [${{LD_PRELOAD-}}]"; {CLEARED} {} '{WORK}'"#,
        built("script")
    );
    for function in ["system", "popen"] {
        let trace = Sandbox::new().env("COMMAND", &command).script(function);
        assert_eq!(trace.is_exact(7).outcome.stdout, "sh it's []\n");
    }
}

#[test]
fn an_environment_that_is_cleared_twice_keeps_ranges_and_options() {
    let inner = format!(r#"{CLEARED} "$0" "range sort [ launch alpha ]""#);
    let trace = Sandbox::new()
        .flags("--timing none")
        .shell(&format!(r#"{CLEARED} /bin/sh -c '{inner}' "$0""#));
    trace.counts(1).has_calls(&["sort x1: alpha"]);
    assert_eq!(trace.processes()[0]["timing"], "none");
}

#[test]
fn a_process_that_clears_its_own_environment_is_traced() {
    let trace = Sandbox::new().script("clearenv range sort [ launch alpha ]");
    trace.is_exact(1).has_calls(&["sort x1: alpha"]);
}

#[test]
fn no_process_sees_another_ld_preload_than_it_was_given() {
    let print = "sh -c 'echo \"[${LD_PRELOAD-unset}]\"'";
    let command =
        format!("{print}; env -i {print}; LD_PRELOAD= {print}; LD_PRELOAD=libm.so.6 {print}");
    let trace = Sandbox::new().shell(&command);
    assert_eq!(trace.outcome.stdout, "[unset]\n[unset]\n[]\n[libm.so.6]\n");
}

#[test]
fn a_sanitized_or_static_program_runs_as_it_would_untraced() {
    for starter in ["starter-sanitized", "starter-static"].map(built) {
        let trace = Sandbox::new().shell(&format!(r#"{starter} system "$0" '{WORK}'"#));
        assert!(!trace.is_exact(7).outcome.stderr.contains("preload"));
        Sandbox::new()
            .trace(&[&starter, "system", &built("script"), WORK])
            .is_exact(7);
    }
}

#[test]
fn a_process_that_cannot_be_followed_is_named() {
    // The process stays until launchtrace gives up waiting for it, so it is sure to be seen.
    let hidden = format!(
        r#"{} execv "$0" 'launch bravo await_input'"#,
        built("starter-static")
    );
    let command = format!(r#"exec 3<&0; "$0" '{WORK}'; {hidden} <&3 &"#);
    let sandbox = Sandbox::new();
    let running = sandbox.start_traced(&["sh", "-c", &command, &built("script")]);
    let outcome = running.ended().finish().exits(0);
    let outcome = outcome
        .says("not complete: script (pid")
        .says("is not in the trace: it started without");
    outcome.says("outlived the program");
}

#[test]
fn a_process_that_starts_cuda_after_the_program_has_ended_is_traced() {
    let command = format!(r#"(while kill -0 $$ 2>/dev/null; do :; done; "$0" '{WORK}') &"#);
    Sandbox::new().shell(&command).is_exact(7);
}

#[test]
fn a_process_whose_journal_was_removed_is_named() {
    for clean in [
        "rm -r out.ltrace.journals-*",
        "rm out.ltrace.journals-*/*.ltj",
    ] {
        let trace =
            Sandbox::new().shell(&format!(r#""$0" '{WORK}'; {clean}; "$0" 'launch bravo'"#));
        trace
            .is_complete(false)
            .has_problem("untraced_process", "its journal was removed");
    }
    let trace =
        (Sandbox::new().status(125)).shell(&format!(r#""$0" '{WORK}'; rm -r out.ltrace.*"#));
    trace
        .is_complete(false)
        .has_problem("untraced_process", "script (pid");
}

#[test]
fn a_process_under_an_inner_launchtrace_is_named_by_the_outer_one() {
    let inner = format!(r#"{LAUNCHTRACE} -o inner.ltrace -- {CLEARED} "$0" '{WORK}'"#);
    let trace = Sandbox::new().shell(&format!(r#""$0" 'launch bravo'; {inner}"#));
    trace
        .is_complete(false)
        .has_problem("untraced_process", "another launchtrace");
    assert_has(&trace.outcome.stderr, "7 kernels · complete");
}

/// Only root can become another user. Anyone else is refused a journal by a directory's mode.
#[test]
fn a_process_that_may_not_write_a_journal_is_named() {
    let open = tempfile::tempdir_in("/tmp").unwrap();
    fs::set_permissions(&open, fs::Permissions::from_mode(0o755)).unwrap();
    for file in ["script", "driver/libcuda.so.1"] {
        fs::copy(
            built(file),
            open.path().join(file.rsplit('/').next().unwrap()),
        )
        .unwrap();
    }
    let other = match geteuid().is_root() {
        true => "setpriv --reuid=65534 --regid=65534 --clear-groups",
        false => "chmod 500 out.ltrace.journals-*; trap 'chmod 700 out.ltrace.journals-*' EXIT;",
    };
    let open = open.path().display();
    let command = format!(
        r#""$0" 'launch bravo'; {other} env LD_LIBRARY_PATH={open} {open}/script '{WORK}'"#
    );
    let trace = Sandbox::new().shell(&command);
    trace
        .is_complete(false)
        .has_problem("untraced_process", "could not write a journal");
}

#[test]
fn a_child_that_crashed_is_named_though_its_parent_succeeds() {
    let crash = format!("{WORK} raise 11");
    let by_shell = Sandbox::new().shell(&format!(r#""$0" '{crash}'; true"#));
    assert_has(&by_shell.outcome.stderr, "): crashed, killed by SIGSEGV");
    Sandbox::new()
        .shell(&format!(r#""$0" '{crash}' &"#))
        .has_problem("crashed", "SIGSEGV");
    for function in ["system", "popen", "posix_spawn", "posix_spawnp", "vfork"] {
        let trace = Sandbox::new().trace(&[&built("starter"), function, &built("script"), &crash]);
        trace.counts(7).has_problem("crashed", "SIGSEGV");
    }
}

#[test]
fn a_child_that_leaves_by_itself_or_is_asked_to_has_not_crashed() {
    for ending in ["_exit 0", "exit 3", "raise 15"] {
        let trace = Sandbox::new().shell(&format!(r#""$0" '{WORK} {ending}'; true"#));
        assert!(!trace.counts(7).problems().contains(&"crashed"), "{ending}");
    }
}

#[test]
fn the_gate_does_not_pass_a_run_that_lost_a_process() {
    let sandbox = Sandbox::new().env("LAUNCHTRACE_CUPTI", cupti());
    let check = |flags: &[&str], more: &str| {
        let command = format!(r#""$0" 'launch bravo'; {more}"#);
        let program = ["--", "sh", "-c", &command, &built("script")];
        sandbox.launchtrace(&[&["check", "--snapshot", "s.snap"], flags, &program].concat())
    };
    check(&["--update"], "").exits(0);
    check(&[], &format!(r#"{CLEARED} "$0" '{WORK}'"#)).exits(1);
    check(&[], &format!(r#"{LAUNCHTRACE} -- "$0" '{WORK}'"#)).exits(2);
}
