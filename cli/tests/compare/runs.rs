//! `--by`, on made-up runs of a call whose kernels are shorter than their launches.

use std::path::Path;

use launchtrace_format::Timing;
use launchtrace_synthetic::{Setup, Writer};
use serde_json::Value;

use crate::{parse, run, stdout};

/// What a launch took in each run of each side, in nanoseconds. The host has two speeds, as one
/// with an H200 was seen to have.
const PACES: [[u64; 5]; 2] = [
    [8100, 5700, 7900, 8000, 5900],
    [7800, 8200, 5800, 5600, 8000],
];

#[derive(Clone, Copy)]
struct Program {
    kernel: &'static str,
    launches: u32,
    /// Its own work on the host between two launches, in percent of a launch.
    pause: u64,
}

const TEN: Program = Program {
    kernel: "short",
    launches: 10,
    pause: 0,
};

fn record(path: &Path, side: &str, program: Program, pace: u64) {
    let tag = format!("side={side}");
    let mut setup = Setup::new(vec![b"app"], Timing::Kernels);
    setup.process.tags = vec![tag.as_bytes()];
    let mut out = Writer::create(path, setup);
    let launch = out.timed_kernel(program.kernel.as_bytes(), 1, 32, 16);
    out.tick = 0;
    for _ in 0..8 {
        out.open(0, b"call");
        for _ in 0..program.launches {
            out.now += pace + pace * program.pause / 100;
            out.run(launch, pace, 1000);
        }
        out.close(0);
    }
    out.finish();
}

/// Records `old0` to `old4` and `new0` to `new4`, and gives their names.
fn recorded(new: Program, paces: [[u64; 5]; 2]) -> (tempfile::TempDir, Vec<String>) {
    let (directory, mut names) = (tempfile::tempdir().unwrap(), Vec::new());
    for ((side, program), paces) in [("old", TEN), ("new", new)].into_iter().zip(paces) {
        for (number, pace) in paces.into_iter().enumerate() {
            let name = format!("{side}{number}");
            record(&directory.path().join(&name), side, program, pace);
            names.push(name);
        }
    }
    (directory, names)
}

fn span(new: Program, paces: [[u64; 5]; 2]) -> Value {
    let (directory, names) = recorded(new, paces);
    let arguments = ["--by", "side", "--json"]
        .into_iter()
        .chain(names.iter().map(String::as_str));
    parse(&stdout(run(directory.path(), &Vec::from_iter(arguments))))["calls"][0]["diffs"][0]["span"].take()
}

#[test]
fn a_change_is_found_through_the_changing_speed_of_the_host() {
    for new in [
        Program {
            launches: 13,
            ..TEN
        },
        Program { pause: 30, ..TEN },
    ] {
        let span = span(new, PACES);
        assert_eq!(span["trend"], "slower", "{span}");
        let [low, high] = [0, 1].map(|end| span["interval"][end].as_f64().unwrap());
        assert!(1.25 < low && high < 1.35, "{span}");
    }
}

#[test]
fn the_speed_of_the_host_is_no_change() {
    let mostly_fast = [5700, 5800, 5600, 8100, 7900];
    assert_eq!(span(TEN, [PACES[0], mostly_fast])["trend"], "within_spread");
}

#[test]
fn launches_that_all_cost_more_are_a_change() {
    let paces = [
        [5700, 5800, 5600, 5900, 5750],
        [8100, 7900, 8000, 8200, 7950],
    ];
    assert_eq!(span(TEN, paces)["trend"], "slower");
}

#[test]
fn the_launches_of_another_kernel_say_nothing_of_the_host() {
    let other = Program {
        kernel: "other",
        launches: 13,
        pause: 0,
    };
    assert_eq!(span(other, PACES)["trend"], "within_spread");
}

#[test]
fn one_run_a_side_gets_no_verdict_and_is_told_how_to_get_one() {
    let (directory, _) = recorded(TEN, PACES);
    let text = stdout(run(directory.path(), &["old1", "new1"]));
    assert!(
        text.contains("(one run cannot tell)") && text.contains("--by"),
        "{text}"
    );
}

#[test]
fn runs_that_cannot_be_pooled_are_refused() {
    let (directory, _) = recorded(TEN, PACES);
    for (arguments, cause) in [
        (["side", "old0", "./old0"], "is given twice"),
        (["side", "old0", "old1"], "every trace has side=old"),
        (["absent", "old0", "new0"], "old0 has no tag absent"),
    ] {
        let refused = run(directory.path(), &[&["--by"], &arguments[..]].concat()).code(2);
        assert!(String::from_utf8_lossy(&refused.get_output().stderr).contains(cause));
    }
}
