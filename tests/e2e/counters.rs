//! `--counters`. The stand-in's occupancy is a launch's block over 1,024 threads, and each block of
//! its grid moves 1,000 bytes.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, built, cupti};
use crate::trace::{Trace, list};

const SORT: &str = "range sort [ block 256 grid 8 launch alpha block 512 grid 2 launch bravo ]";

fn counted(text: &str) -> Trace {
    Sandbox::new().flags("--counters").script(text)
}

/// One figure of each step's counters.
fn figures(call: &Value, key: &str) -> Value {
    list(&call["steps"])
        .iter()
        .map(|step| step["counters"][key].clone())
        .collect()
}

#[test]
fn three_instances_are_measured_and_kept_out_of_the_times() {
    let trace = counted(&format!("repeat 10 [ {SORT} ]"));
    trace.counts(20).has_calls(&["sort x10: alpha bravo"]);
    assert_eq!(trace.problems(), [""; 0]);
    let call = trace.call("sort");
    let expected = json!({
        "achieved_occupancy": 0.25, "sm_active": 0.5, "dram_bytes": 8000,
        "dram_bytes_per_second": 8_000_000_000_u64, "samples": 3, "grid": [8, 1, 1], "metrics": {},
        "instructions": 1800, "imbalance": 2.0, "excess_instructions": null,
    });
    assert_eq!(call["steps"][0]["counters"], expected);
    assert_eq!(figures(call, "achieved_occupancy"), json!([0.25, 0.5]));
    let step = &call["steps"][0];
    // The instance after a measured one keeps only its kernels' own times.
    for (times, samples) in [
        (&call["span_ns"], 3),
        (&call["host_ns"], 3),
        (&step["time_ns"], 6),
    ] {
        assert!(
            times["first"].is_u64() && times["samples"] == samples,
            "{times}"
        );
    }
    assert_eq!([&step["untimed"], &step["skipped"]], [0, 3]);
    assert!(trace.show(&[]).contains("4 of 10 instances timed"));
    let launches = trace.launches();
    let untimed = |key| launches.iter().filter(|it| it[key].is_null()).count();
    assert_eq!([untimed("time_ns"), untimed("host_ns")], [6, 6]);
}

#[test]
fn a_call_that_is_made_once_is_timed_and_not_measured() {
    let trace = counted(SORT);
    assert_eq!(
        figures(trace.is_exact(2).call("sort"), "samples"),
        json!([null, null])
    );
}

#[test]
fn each_use_of_one_kernel_in_a_call_is_measured() {
    let trace = counted("repeat 7 [ range sort [ repeat 4 [ launch pass ] ] ]");
    assert_eq!(figures(trace.call("sort"), "samples"), json!([3, 3, 3, 3]));
}

#[test]
fn a_late_call_that_begins_like_an_earlier_one_is_measured_whole() {
    let trace = counted(
        "repeat 9 [ range f [ launch alpha launch bravo ] ] repeat 2 [ range f [ launch alpha launch late ] ]",
    );
    assert_eq!(figures(&trace.report["calls"][1], "samples"), json!([1, 1]));
}

#[test]
fn a_step_whose_grid_is_never_the_same_is_measured() {
    let turn = |power| format!("range f [ grid {} launch alpha ] ", 1 << power);
    let trace = counted(&String::from_iter((0..8).map(turn)));
    assert_eq!(figures(trace.call("f"), "samples"), json!([1]));
}

#[test]
fn the_counters_of_two_sizes_are_not_mixed_or_set_beside_the_other_sizes_time() {
    let size = |grid| format!("repeat 6 [ range f [ grid {grid} launch alpha ] ] ");
    let trace = counted(&(size(4) + &size(4000)));
    let counters = &trace.call("f")["steps"][0]["counters"];
    assert_eq!(
        json!([counters["grid"][0], counters["dram_bytes"]]),
        json!([4000, 4_000_000])
    );
    let of_phase =
        |phase: usize| &trace.call("f")["phases"][phase]["steps"][0]["counters"]["dram_bytes"];
    assert_eq!([of_phase(0), of_phase(1)], [4000, 4_000_000]);
    let text = trace.show(&[]);
    assert_eq!(text.matches("achieved").count(), 1, "{text}");
}

#[test]
fn loops_are_measured_without_ranges_and_with_numbered_ones() {
    for text in [
        "repeat 50 [ launch alpha ]",
        "repeat 50 [ push_unique launch alpha pop ]",
    ] {
        let trace = counted(text);
        assert_eq!(trace.counts(50).total("confirmed"), 47, "{text}");
    }
}

#[test]
fn a_call_around_a_measured_one_loses_its_times_too() {
    let flags = Sandbox::new().flags("--counters-call inner");
    let trace = flags.script(
        "repeat 3 [ range outer [ launch alpha range inner [ launch bravo ] launch alpha ] ]",
    );
    let outer = trace.call("outer");
    assert_eq!(figures(outer, "samples"), json!([null, null]));
    assert_eq!(
        [
            &outer["span_ns"]["samples"],
            &outer["steps"][0]["time_ns"]["samples"]
        ],
        [1, 2]
    );
    assert_eq!(figures(trace.call("inner"), "samples"), json!([1]));
}

#[test]
fn kernels_are_chosen_by_base_or_qualified_name() {
    let text =
        "repeat 2 [ range f [ launch _ZN3lrb4tierILi4EEEvPi launch _Z9tier_plusv launch plain ] ]";
    for (glob, expected) in [
        ("tier", json!([1, null, null])),
        ("lrb::*", json!([1, null, null])),
        ("tier*", json!([1, 1, null])),
        ("pla?n", json!([null, null, 1])),
    ] {
        let trace = Sandbox::new()
            .flags(&format!("--counters-kernel {glob}"))
            .script(text);
        assert_eq!(figures(trace.call("f"), "samples"), expected, "{glob}");
    }
}

#[test]
fn a_replay_is_measured_as_a_whole_and_points_to_its_direct_call() {
    let trace = counted(&format!(
        "repeat 2 [ {SORT} ] capture g [ {SORT} range more [ grid 5 launch charlie ] ] repeat 7 [ replay g ]"
    ));
    assert_eq!(trace.counts(25).problems(), [""; 0]);
    let [replay, more] = [1, 2].map(|at| &trace.report["calls"][at]);
    assert_eq!(figures(replay, "samples"), json!([null, null]));
    for call in [replay, more] {
        assert_eq!(
            [
                &call["graph_counters"]["dram_bytes"],
                &call["graph_counters"]["samples"]
            ],
            [15_000, 3]
        );
        assert_eq!(
            [
                &call["steps"][0]["time_ns"]["max"],
                &call["span_ns"]["samples"]
            ],
            [1000, 3]
        );
    }
    assert_eq!(replay["steps"][1]["direct_counters"]["dram_bytes"], 2000);
    assert!(more["steps"][0]["direct_counters"].is_null());
    let shown = trace.show(&[]);
    assert!(
        shown.contains("the whole graph") && shown.contains("the direct call's"),
        "{shown}"
    );
}

#[test]
fn graphs_with_conditional_nodes_stay_exact() {
    counted("capture g [ launch alpha while 5 [ launch bravo ] ] repeat 4 [ replay g sync ]")
        .is_exact(24);
}

#[test]
fn nothing_is_measured_while_a_stream_is_captured() {
    let trace = counted(
        "capture g [ repeat 3 [ range captured [ launch alpha ] ] stream repeat 3 [ range direct [ launch bravo ] ] ]",
    );
    trace
        .counts(3)
        .has_problem("environment", "a stream was being captured");
    assert_eq!(figures(trace.call("direct"), "samples"), json!([null]));
}

#[test]
fn a_kernel_that_waits_for_the_host_is_given_up_and_later_ones_are_measured() {
    let trace = counted(&format!(
        "repeat 3 [ range held [ launch blocks launch alpha ] sync ] repeat 2 [ {SORT} ]"
    ));
    trace
        .counts(10)
        .has_problem("environment", "waits for the host or another kernel");
    assert_eq!(figures(trace.call("held"), "samples"), json!([null, null]));
    assert_eq!(
        figures(trace.call("sort"), "dram_bytes"),
        json!([8000, 2000])
    );
}

#[test]
fn the_launches_of_other_threads_do_not_leak_in() {
    let trace = counted(
        "init threads 8 [ stream repeat 300 [ push_unique grid 3 launch alpha pop range sort [ repeat 15 [ grid 7 launch bravo ] ] ] ]",
    );
    assert_eq!(trace.counts(8 * 300 * 16).problems(), [""; 0]);
    assert_eq!(
        figures(trace.call("sort"), "dram_bytes"),
        json!(vec![7000; 15])
    );
}

#[test]
fn the_profiler_follows_contexts_as_they_come_and_go() {
    let call = |name| format!("repeat 2 [ range {name} [ launch alpha ] ]");
    let trace = counted(&format!(
        "{} destroy_context {} context 0 {} context 1 {}",
        call("a"),
        call("b"),
        call("c"),
        call("d")
    ));
    for name in ["a", "b", "c", "d"] {
        assert_eq!(figures(trace.call(name), "samples"), json!([1]), "{name}");
    }
}

#[test]
fn further_metrics_are_read_or_refused_with_the_reason() {
    let metrics = "nonsense,sm__ctas_launched.sum,sm__throughput.avg.pct_of_peak_sustained_elapsed";
    let trace = Sandbox::new()
        .flags(&format!("--counters-metric {metrics}"))
        .script(&format!("repeat 2 [ {SORT} ]"));
    trace.counts(4).has_problem(
        "environment",
        "\"nonsense\" is refused: this GPU has no metric",
    );
    trace.has_problem("environment", "needs 8 passes");
    assert_eq!(
        figures(trace.call("sort"), "metrics")[0],
        json!({"sm__ctas_launched.sum": 8.0})
    );
    assert!(trace.show(&[]).contains("sm__ctas_launched.sum 8"));
}

#[test]
fn each_obstacle_gets_one_message_and_the_program_runs_on() {
    let with = |name, value| (Sandbox::new().env(name, value), cupti());
    let alone = Sandbox::new();
    let copy = alone.path("libcupti.so.13");
    std::fs::copy(cupti(), &copy).unwrap();
    for ((sandbox, cupti), words) in [
        (
            with("STANDIN_PROFILER_RESULT", "35"),
            "NVreg_RestrictProfilingToAdminUsers=0",
        ),
        (
            with("STANDIN_PROFILER_RESULT", "26"),
            "another process holds them",
        ),
        (with("STANDIN_PROFILER_RESULT", "999"), "(999)"),
        (with("STANDIN_MAJOR", "7"), "sm_70; use one of sm_75"),
        (with("STANDIN_MPS", "1"), "MPS; stop"),
        (
            (Sandbox::new(), built("old-cupti/libcupti.so.13")),
            "older than CUDA 12.6 Update 2",
        ),
        (
            (alone, copy.display().to_string()),
            "libnvperf_host.so is not beside",
        ),
    ] {
        let (script, text) = (built("script"), format!("repeat 9 [ {SORT} ]"));
        let doctor = sandbox
            .launchtrace(&["doctor", "--json", "--cupti", &cupti])
            .exits(0);
        assert!(doctor.stdout.contains(words), "{}", doctor.stdout);
        let outcome = sandbox
            .launchtrace(&[
                "run",
                "-o",
                "t",
                "--counters",
                "--cupti",
                &cupti,
                "--",
                &script,
                &text,
            ])
            .exits(0);
        assert_eq!(
            outcome.stderr.matches("launchtrace: no counters: ").count(),
            1,
            "{}",
            outcome.stderr
        );
        Trace::read(sandbox, "t", outcome)
            .counts(18)
            .has_problem("environment", words);
    }
    let doctor = Sandbox::new()
        .launchtrace(&["doctor", "--cupti", &cupti()])
        .exits(0);
    assert!(
        doctor.stdout.contains("--counters works"),
        "{}",
        doctor.stdout
    );
}

#[test]
fn a_snapshot_is_the_same_with_counters_and_rules_can_bound_them() {
    let (sandbox, cupti, script) = (Sandbox::new(), cupti(), built("script"));
    let text = format!("repeat 3 [ {SORT} sync ] capture g [ {SORT} ] repeat 3 [ replay g ]");
    let check = |flags: &[&str]| {
        sandbox.launchtrace(
            &[
                &["check", "--cupti", &cupti],
                flags,
                &["--", &script, &text],
            ]
            .concat(),
        )
    };
    check(&["--snapshot", "s", "--update"]).exits(0);
    check(&["--snapshot", "s", "--counters"]).exits(0);
    let bound = |key: &str| {
        let rule = format!("[[call]]\nname = 'sort'\n[[call.kernel]]\nname = '*'\n{key}\n");
        std::fs::write(sandbox.path("rules.toml"), rule).unwrap();
    };
    bound("achieved_occupancy = { min = 25 }\nsm_active = 50\ndram_bytes = { max = 8000 }");
    check(&["--rules", "rules.toml", "--counters"]).exits(0);
    check(&["--rules", "rules.toml"])
        .exits(2)
        .says("has no counters");
    check(&["--rules", "rules.toml", "--counters-kernel", "alpha"])
        .exits(2)
        .says("bravo in sort has no counters");
    bound("achieved_occupancy = { min = 26 }");
    check(&["--rules", "rules.toml", "--counters"])
        .exits(1)
        .says("step 1, kernel alpha: achieved_occupancy 25, expected at least 26");
}

#[test]
fn compare_and_the_exports_set_achieved_beside_theoretical_occupancy() {
    let sandbox = counted(&format!("repeat 3 [ {SORT} ]")).sandbox;
    let other =
        "repeat 3 [ range sort [ block 128 grid 16 launch alpha block 512 grid 2 launch bravo ] ]";
    sandbox
        .launchtrace(&[
            "run",
            "-o",
            "b.ltrace",
            "--counters",
            "--cupti",
            &cupti(),
            "--",
            &built("script"),
            other,
        ])
        .exits(0);
    let compared = sandbox
        .launchtrace(&["compare", "out.ltrace", "b.ltrace"])
        .exits(0)
        .stdout;
    assert!(
        ["achieved", "25%→13%", "50%", "--counters slows"]
            .iter()
            .all(|it| compared.contains(it)),
        "{compared}"
    );
    let exported = |name| {
        sandbox
            .launchtrace(&["export", "out.ltrace", "-o", name])
            .exits(0);
        String::from_utf8_lossy(&std::fs::read(sandbox.path(name)).unwrap()).into_owned()
    };
    let csv = exported("t.csv");
    let lines = Vec::from_iter(csv.lines());
    assert!(
        lines[0].contains(r#""achieved_occupancy","sm_active","dram_bytes""#),
        "{csv}"
    );
    assert!(
        lines[1].contains(",0.250000,0.500000,8000,")
            && lines[6].contains(",0.500000,0.500000,2000,"),
        "{csv}"
    );
    assert!(exported("t.pftrace").contains("achieved_occupancy"));
}

#[test]
fn a_launch_in_a_green_context_is_counted_and_not_measured() {
    let trace = counted(
        "repeat 6 [ aside [ green_stream 8 range green [ launch alpha ] ] range whole [ launch bravo ] ]",
    );
    trace.counts(12).has_problem("environment", "green context");
    assert_eq!(figures(trace.call("green"), "samples"), json!([null]));
    assert_eq!(figures(trace.call("whole"), "samples"), json!([3]));
}

#[test]
fn a_call_on_a_new_stream_is_measured_again() {
    let trace = counted("init repeat 3 [ stream repeat 12 [ range f [ launch alpha ] ] ]");
    let phases = list(&trace.call("f")["phases"]).iter();
    let samples = phases.map(|phase| phase["steps"][0]["counters"]["samples"].clone());
    assert_eq!(Value::from_iter(samples), json!([3, 3, 3]));
}

#[test]
fn an_integrated_gpu_has_all_counters_but_those_of_dram() {
    let sandbox = Sandbox::new()
        .env("STANDIN_INTEGRATED", "1")
        .flags("--counters");
    let trace = sandbox.script(&format!("repeat 3 [ {SORT} ]"));
    assert_eq!(
        figures(trace.call("sort"), "achieved_occupancy"),
        json!([0.25, 0.5])
    );
    assert_eq!(
        figures(trace.call("sort"), "dram_bytes"),
        json!([null, null])
    );
}
