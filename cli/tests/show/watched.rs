//! Counters and sampled times.

use super::{json, kernels, list, show};

#[test]
fn counters() {
    insta::assert_snapshot!(show("seg-lrb-counters", &["--only", "lrb::sort"]));
}

#[test]
fn achieved_occupancy_is_below_the_theoretical_and_a_replay_has_the_direct_calls() {
    let report = json("seg-lrb-counters", &["--only", "lrb::sort"]);
    let [direct, replay] = list(&report, "calls") else {
        panic!("{report}")
    };
    assert_eq!(kernels(direct).count(), 7);
    for (ours, replayed) in kernels(direct).zip(kernels(replay)) {
        let achieved = ours["counters"]["achieved_occupancy"].as_f64();
        assert!(Some(0.0) < achieved && achieved < ours["theoretical_occupancy"].as_f64());
        assert!(replayed["counters"].is_null());
        assert_eq!(replayed["direct_counters"], ours["counters"]);
    }
}

#[test]
fn sampled_replays_are_all_counted_and_no_time_holds_a_pause() {
    let report = json("sampled/pausing_replays", &[]);
    assert_eq!(report["totals"]["kernels"], 3 * 3920 + 2 * 80);
    assert!(report["complete"] == true && list(&report, "problems").is_empty());
    for step in list(&report, "calls").iter().flat_map(kernels) {
        let longest = step["time_ns"]["max"].as_u64().unwrap();
        assert!(
            longest < 20_000 && step["skipped"] != 0 && step["untimed"] == 0,
            "{step}"
        );
    }
}
