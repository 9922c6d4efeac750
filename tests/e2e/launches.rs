//! What is recorded of each operation, in each timing mode, and at what cost.

use serde_json::json;

use crate::sandbox::{ROOT, Sandbox, built, script};
use crate::trace::{distinct, list};

const MIXED: &str = "range work [ launch alpha memset 256 launch bravo copy_back sync_stream ]";

#[test]
fn a_launch_has_its_shape_registers_and_time() {
    let trace = script("range work [ launch_cluster _Z5alphaPj ]");
    let step = &trace.is_exact(1).call("work")["steps"][0];
    let expected = json!({
        "symbol": "_Z5alphaPj", "base_name": "alpha", "grid": [8, 4, 2], "block": [16, 8, 1],
        "cluster": [2, 1, 1], "shared_dynamic": 512, "registers": 10, "registers_allocated": 16,
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&step[field], value, "{field}");
    }
    assert_eq!(step["time_ns"]["median"], 1000);
}

#[test]
fn every_timing_mode_gives_the_same_steps_and_times_only_what_it_says() {
    for (mode, timed) in [
        ("none", ""),
        ("kernels", "kernel kernel"),
        ("all", "kernel memset kernel copy"),
    ] {
        let trace = Sandbox::new()
            .flags(&format!("--timing {mode}"))
            .script(MIXED);
        trace
            .counts(2)
            .has_calls(&["work x1: alpha memset bravo copy sync"]);
        assert_eq!(trace.problems(), [""; 0]);
        let steps = list(&trace.call("work")["steps"]);
        assert_eq!(
            (&steps[0]["registers"], &steps[1]["bytes"]),
            (&json!(5), &json!(256))
        );
        let on_gpu = steps
            .iter()
            .filter(|step| step["kind"] != "sync" && !step["time_ns"].is_null());
        let kinds: Vec<_> = on_gpu.map(|step| step["kind"].as_str().unwrap()).collect();
        assert_eq!(kinds.join(" "), timed, "{mode}");
    }
}

#[test]
fn a_refused_launch_is_a_problem_and_is_not_counted() {
    let trace = script("range work [ launch alpha block 2048 launch bravo ]");
    trace
        .counts(1)
        .has_calls(&["work x1: alpha"])
        .has_problem("refused", "bravo");
}

#[test]
fn a_function_handle_that_is_reused_is_the_new_kernel() {
    let trace = script("range work [ launch alpha reload launch charlie reload launch alpha ]");
    trace
        .is_exact(3)
        .has_calls(&["work x1: alpha sync sync charlie sync sync alpha"]);
    assert_eq!(trace.call("work")["steps"][3]["registers"], 7);
}

#[test]
fn a_stream_handle_that_is_reused_is_a_new_stream() {
    let trace = script("repeat 5 [ stream launch alpha launch alpha destroy_stream ]");
    assert_eq!(distinct(&trace.is_exact(10).launches(), "stream").len(), 5);
}

#[test]
fn correlation_ids_may_wrap() {
    let sandbox = Sandbox::new().env("STANDIN_FIRST_CORRELATION", "0xffffff00");
    sandbox
        .script("capture g [ launch bravo ] repeat 300 [ launch alpha replay g ]")
        .is_exact(600);
}

#[test]
fn a_symbol_beyond_the_limit_is_cut_and_still_counted() {
    let trace = script(&format!("range work [ launch {} ]", "k".repeat(100_000)));
    let symbol = trace.is_exact(1).call("work")["steps"][0]["symbol"]
        .as_str()
        .unwrap();
    assert_eq!(symbol.len(), launchtrace_format::MAX_SYMBOL);
}

#[test]
fn a_kernel_whose_code_launches_from_the_device_makes_the_trace_incomplete() {
    for (cubin, kernel, launches) in [
        ("graphs", "launches_graph", true),
        ("graphs", "launches_through_function", true),
        ("graphs", "sets_condition", false),
        ("graphs", "innocent", false),
        ("kernels", "launches_kernel", true),
        ("kernels", "launches_through_function", true),
        ("kernels", "launches_through_pointer", true),
        ("kernels", "innocent", false),
    ] {
        let cubin = format!("{ROOT}/tests/standin/cubins/{cubin}.cubin");
        for work in [
            format!("launch {kernel}"),
            format!("capture g [ launch {kernel} ] replay g"),
        ] {
            let trace =
                Sandbox::new().trace(&[&built("script"), &format!("load $1 {work}"), &cubin]);
            if launches {
                trace
                    .is_complete(false)
                    .has_problem("device_launch", kernel);
            } else {
                trace.is_exact(1);
            }
        }
    }
}

#[test]
fn the_steady_launch_path_allocates_nothing() {
    for flags in [
        "--timing none",
        "--timing kernels",
        "--timing all",
        "--stacks",
    ] {
        let sandbox = Sandbox::new().flags(flags);
        let outcome = sandbox
            .start_traced(&[built("allocations")])
            .finish()
            .exits(0);
        assert_eq!(
            outcome.says("30,000").stdout,
            "first some\nsteady 0\n",
            "{flags}"
        );
    }
}

#[test]
fn a_preferred_cluster_and_the_mode_of_shared_memory_are_recorded() {
    let launches = script("launch_cluster alpha launch_preferring alpha").launches();
    let of = |key: &str| serde_json::json!([launches[0][key], launches[1][key]]).to_string();
    assert_eq!(of("preferred_cluster"), "[null,[4,1,1]]");
    assert_eq!(of("shared_mode"), r#"[null,"allow_oversized"]"#);
}
