//! Replays against what the kernels themselves counted on the GPU.

use std::collections::BTreeMap;
use std::fs;

use super::{json, kernels, list, repository};

/// Executions by call, kernel and grid.
type Counts = BTreeMap<(String, String, u64), u64>;

fn counted_on_the_gpu() -> BTreeMap<String, Counts> {
    let table = fs::read_to_string(repository().join("tests/traces/graphs/executed.tsv")).unwrap();
    let mut recordings: BTreeMap<String, Counts> = BTreeMap::new();
    for line in table.lines().skip(1) {
        let [recording, call, kernel, grid, count] = line.split('\t').collect::<Vec<_>>()[..]
        else {
            panic!("{line}");
        };
        let key = (call.to_owned(), kernel.to_owned(), grid.parse().unwrap());
        *recordings
            .entry(recording.to_owned())
            .or_default()
            .entry(key)
            .or_default() += count.parse::<u64>().unwrap();
    }
    recordings
}

#[test]
fn every_execution_is_counted_timed_and_under_the_call_that_was_captured() {
    let recordings = counted_on_the_gpu();
    assert!(recordings.len() > 50);
    for (name, mut expected) in recordings {
        let report = json(&format!("graphs/{name}"), &["--split"]);
        let mut listed = Counts::new();
        for call in list(&report, "calls") {
            let marked = if call["found_by"] == "nvtx" {
                call["name"].as_str().unwrap()
            } else {
                ""
            };
            for step in kernels(call) {
                let key = (
                    marked.to_owned(),
                    step["base_name"].as_str().unwrap().to_owned(),
                    step["grid"][0].as_u64().unwrap(),
                );
                *listed.entry(key).or_default() += call["count"].as_u64().unwrap();
            }
        }
        expected.retain(|_, count| *count > 0);
        assert_eq!(listed, expected, "{name}");
        // No body has a record in these, and nothing in them says that CUPTI had room for any.
        assert_eq!(
            report["complete"],
            ![
                "conditionals-if_untaken",
                "conditionals-while_never_entered"
            ]
            .contains(&&*name),
            "{name}"
        );
        assert_eq!(
            report["totals"]["confirmed"], report["totals"]["kernels"],
            "{name}"
        );
    }
}

#[test]
fn an_iteration_is_never_split_between_two_launches() {
    let report = json("graphs/conditionals-only_a_loop", &["--only", "body"]);
    let [body] = list(&report, "calls") else {
        panic!("{report}")
    };
    assert_eq!((&body["count"], &body["kernels"]), (&16.into(), &2.into()));
    assert_eq!(report["problems"][0]["kind"], "graph_unmatched");
}

#[test]
fn a_memset_in_a_loop_runs_once_an_iteration() {
    let report = json("graphs/conditionals-memset_in_body", &[]);
    assert_eq!(report["totals"]["memsets"], 12);
}

#[test]
fn a_recording_that_does_not_know_a_compiled_block_takes_it_from_the_gpu() {
    let report = json("limits/compiled-block-0.1", &[]);
    let step = &report["calls"][0]["steps"][0];
    assert_eq!([&step["grid"][0], &step["block"][0]], [8, 256]);
    assert_eq!(report["complete"], true);
}
