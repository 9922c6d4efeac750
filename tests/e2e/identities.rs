//! A launch is reported with its own code, its own context and its own share of the GPU.

use serde_json::Value;

use crate::sandbox::{ROOT, Sandbox, built, script};
use crate::trace::{Trace, list};

/// Runs a script in which the modules `one`, `two` and `one_again` are loaded.
fn with_twins(text: &str) -> Trace {
    let [one, two] =
        ["one", "two"].map(|name| format!("{ROOT}/tests/standin/cubins/twin_{name}.cubin"));
    let loads = "load $1 name_module one load $2 name_module two load $1 name_module one_again";
    Sandbox::new().trace(&[built("script"), format!("{loads} {text}"), one, two])
}

fn of_first_steps<'a>(trace: &'a Trace, key: &str) -> Vec<&'a Value> {
    list(&trace.report["calls"])
        .iter()
        .map(|call| &call["steps"][0][key])
        .collect()
}

#[test]
fn kernels_of_one_name_are_one_only_if_their_code_is() {
    let in_each = |kernel| {
        let calls = ["two", "one", "one_again"]
            .map(|module| format!("use_module {module} range call [ launch {kernel} ]"));
        with_twins(&calls.join(" "))
    };
    in_each("unchanged")
        .is_exact(3)
        .has_calls(&["call x3: unchanged"]);
    let twins = in_each("work");
    twins
        .is_exact(3)
        .has_calls(&["call x1: work", "call x2: work"]);
    assert!(twins.show(&["--by-kernel"]).contains("work #2"));
}

#[test]
fn barriers_and_a_cache_preference_limit_occupancy() {
    let trace = with_twins(
        "range a [ launch uses_barriers ] range b [ launch work ] prefer_l1 work range c [ launch work ]",
    );
    assert_eq!(of_first_steps(&trace, "blocks_per_sm"), [4, 32, 8]);
}

#[test]
fn a_green_context_has_waves_of_its_own() {
    let trace =
        script("grid 3200 range work [ launch alpha ] green_stream 20 range work [ launch alpha ]");
    assert_eq!(of_first_steps(trace.is_exact(2), "waves"), [1.0, 5.0]);
}

#[test]
fn a_kernel_runs_in_the_context_of_its_stream() {
    let trace =
        script("grid 3200 name_context first context 1 stream use_context first launch alpha");
    assert_eq!(trace.is_exact(1).launches()[0]["device"], 1);
    assert_eq!(of_first_steps(&trace, "waves"), [2.0]);
}

#[test]
fn a_kernel_with_a_compiled_block_has_the_shape_that_ran() {
    let cubin = format!("{ROOT}/tests/standin/cubins/compiled_block.cubin");
    let work = "range sort [ launch fixed ]";
    let text = format!("load {cubin} grid 4 block 1 {work} capture g [ {work} ] replay g");
    let sandbox = Sandbox::new().env("STANDIN_CLUSTER", "2");
    let launches = sandbox
        .flags("--timing none")
        .script(&text)
        .counts(2)
        .launches();
    for launch in launches {
        assert_eq!([&launch["grid"][0], &launch["block"][0]], [8, 256]);
    }
}
