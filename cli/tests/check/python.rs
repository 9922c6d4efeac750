//! A pytest suite over PyTorch, and a rule on the range around `backward()`.

use serde_json::json;

use super::{Workdir, assert_has, recording};

fn suite(run: &str) -> String {
    recording(&format!("calls/suite-{run}"))
}

#[test]
fn one_snapshot_holds_for_any_number_of_workers() {
    for (written, others) in [
        ("n2-stacks", &["n0-stacks", "n3-stacks"][..]),
        ("n3", &["n0"]),
    ] {
        let dir = Workdir::new();
        dir.update(&suite(written), &[]);
        for other in others {
            dir.compare(&suite(other), 0);
        }
    }
}

#[test]
fn a_regression_names_its_test_and_its_line() {
    let dir = Workdir::new();
    dir.update(&suite("n3-stacks"), &[]);
    let report = dir.json(&["--snapshot", "s.snap", &suite("regress-stacks")], 1);
    let [failure] = &report["failures"].as_array().unwrap()[..] else {
        panic!("{report}");
    };
    assert_eq!(
        json!([failure["call"], failure["sources"][0]["line"]]),
        json!(["suite.py::test_scaled › aten::abs", 27])
    );
}

#[test]
fn a_rule_counts_the_kernels_of_autograds_threads() {
    for trace in ["calls/models-backward", "calls/models-backward-stacks"] {
        for range in ["direct", "captured"] {
            let rule = |most| format!("[[call]]\nname = '{range}'\nkernels = {{ max = {most} }}\n");
            assert_has(
                &Workdir::new().rules(&rule(3), &recording(trace), 1),
                "4 kernels",
            );
            Workdir::new().rules(&rule(4), &recording(trace), 0);
        }
    }
}
