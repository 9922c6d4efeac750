//! What the tracer cannot see or does not know never passes for complete.

use crate::sandbox::{ROOT, Sandbox, built, script};

#[test]
fn a_node_of_an_unknown_type() {
    for kind in [14, 18, 99] {
        let trace = script(&format!(
            "capture g [ launch alpha node_of_type {kind} ] replay g"
        ));
        trace
            .is_complete(false)
            .has_problem("tracer_failed", &format!("node of type {kind}"));
    }
    script("capture g [ launch alpha node_of_type 5 ] replay g").is_exact(1);
}

#[test]
fn an_unknown_entry_point_or_one_that_cannot_be_read() {
    for (command, name) in [
        ("unknown_call", "cuFromTheFuture"),
        ("decompress", "cuMemBatchDecompressAsync"),
    ] {
        script(&format!("launch alpha {command}"))
            .is_complete(false)
            .has_problem("tracer_failed", name);
    }
}

#[test]
fn an_unknown_kind_of_gpu_record() {
    script("launch unknown_record")
        .is_complete(false)
        .has_problem("tracer_failed", "kind 999");
}

#[test]
fn an_invalid_gpu_record_is_no_end_of_its_buffer() {
    script("launch invalid_record launch alpha")
        .counts(2)
        .has_problem("untimed", "invalid GPU record");
    script("capture g [ while 3 [ launch invalid_record ] ] replay g").is_complete(false);
}

#[test]
fn an_error_code_is_a_fault_a_refusal_or_unknown() {
    let failing = |code| {
        Sandbox::new()
            .env("STANDIN_EVENT_RESULT", code)
            .script("launch alpha sync_event")
    };
    for code in ["220", "226", "721", "810", "911"] {
        failing(code).has_problem("device_fault", code);
    }
    failing("400").counts(1).has_problem("refused", "400");
    failing("799")
        .is_complete(false)
        .has_problem("tracer_failed", "799");
}

#[test]
fn a_kernel_that_can_switch_or_resize_a_node() {
    let cubin = format!("{ROOT}/tests/standin/cubins/updates.cubin");
    let running =
        |kernel| Sandbox::new().trace(&[&*built("script"), "load $1 launch $2", &cubin, kernel]);
    for kernel in ["disables", "resizes", "applies"] {
        running(kernel)
            .is_complete(false)
            .has_problem("device_launch", kernel);
    }
    running("sets_argument").is_exact(1);
}

#[test]
fn a_program_that_uses_optix() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&["cp", &built("poor_disk.so"), "libnvoptix.so.1"])
        .exits(0);
    let trace = sandbox.script("launch alpha dlopen ./libnvoptix.so.1");
    trace
        .is_complete(false)
        .has_problem("tracer_failed", "OptiX");
}

#[test]
fn a_fatal_error_of_cuptis_is_not_blamed_on_another_client() {
    let trace = script("launch alpha launch breaks_cupti launch bravo");
    trace
        .is_complete(false)
        .has_problem("tracer_failed", "out of luck");
    assert!(!trace.problems().contains(&"cupti_conflict"));
}

#[test]
fn a_recaptured_launch_did_not_run() {
    script("capture g [ launch alpha ] stream recapture g [ launch alpha ] launch bravo replay g")
        .is_exact(2);
}

#[test]
fn a_cupti_with_two_generations_of_calls_traces() {
    Sandbox::new()
        .env("STANDIN_CUPTI_VERSION", "130300")
        .script("launch alpha")
        .is_exact(1);
}

#[test]
fn a_step_of_the_wall_clock_moves_no_kernel() {
    for direction in ["STANDIN_HOURS_AHEAD", "STANDIN_HOURS_BACK"] {
        let trace = Sandbox::new()
            .env(direction, "1")
            .script("range work [ launch alpha launch sets_clock launch bravo ]");
        let span = &trace.is_exact(3).call("work")["span_ns"]["median"];
        assert!(span.as_f64().unwrap() < 60e9, "{span}");
    }
}

#[test]
fn the_tracer_says_itself_that_a_domain_is_enabled() {
    script("require_own_answer require_enabled - launch alpha").is_exact(1);
}

#[test]
fn a_stale_name_after_a_reload_is_no_unseen_launch() {
    let trace = script("launch unloaded reload launch stale");
    assert_eq!(trace.counts(2).total("confirmed"), 2);
}

#[test]
fn a_stale_record_of_an_updated_node_is_excused_only_where_cupti_makes_them() {
    let text = "capture g [ launch unloaded ] replay g set_node g 0 stale replay g";
    let with = |version| {
        Sandbox::new()
            .env("STANDIN_CUPTI_VERSION", version)
            .script(text)
    };
    assert_eq!(with("28").counts(2).total("confirmed"), 2);
    with("130501")
        .is_complete(false)
        .has_problem("unseen_launch", "unloaded");
}
