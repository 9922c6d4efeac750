//! Each key of a rules file, kept and broken.

use std::fs;

use crate::{FIXTURES, Synthetic, Workdir, assert_has, recording};

/// Each case is a rule's keys, and what it must say; nothing, if it must pass.
#[track_caller]
pub fn assert_cases(dir: &Workdir, trace: &str, head: &str, cases: &[(&str, &str)]) {
    for (keys, message) in cases {
        let status = i32::from(!message.is_empty());
        assert_has(
            &dir.rules(&format!("{head}\n{keys}"), trace, status),
            message,
        );
    }
}

#[test]
fn version_1_passes_however_it_is_saved() {
    let rules = fs::read_to_string(format!("{FIXTURES}/check/sorts-v1.toml")).unwrap();
    for rules in [
        format!("\u{feff}{}", rules.replace('\n', "  \r\n\r\n")),
        rules,
    ] {
        assert_has(
            &Workdir::new().rules(&rules, &recording("sorts"), 0),
            "3 rules checked",
        );
    }
}

#[test]
fn every_launch_of_the_segmented_radix_sort() {
    let head = "[[call]]\nname = 'cub::DeviceSegmentedRadixSort'\n[[call.kernel]]\nname = '*'";
    let cases = [
        ("block = { any = [192, [384, 1, 1]] }", ""),
        ("block = { min = 192, max = 384 }\nlaunches = 6", ""),
        (
            "block = 384",
            "step 5, kernel DeviceSegmentedRadixSortKernel<false>: block 192, expected 384",
        ),
        ("block = 384", "10 of the 30 launches"),
        ("block = [192, 2, 1]", "block 384, expected 192×2"),
        ("grid = 100000", ""),
        ("grid = { max = 132 }", "grid 100000, expected at most 132"),
        (
            "registers = { max = 128 }",
            "registers 168, expected at most 128",
        ),
        (
            "shared = { max = 30000 }",
            "shared 30,208, expected at most 30,000",
        ),
        ("local = 0", "local 8, expected 0"),
        (
            "occupancy = { min = 25 }",
            "occupancy 19, expected at least 25",
        ),
        ("launches = 5", "6 launches of *, expected 5"),
        (
            "[[call.kernel]]\nname = 'typo'",
            "no kernel of these calls matches typo",
        ),
        ("[[call.kernel]]\nname = 'typo'\noptional = true", ""),
    ];
    assert_cases(&Workdir::new(), &recording("seg-radix"), head, &cases);
}

#[test]
fn a_later_instance_cannot_hide_behind_the_first() {
    let dir = Workdir::new();
    let trace = dir.trace(Synthetic::new().call("f", "k/256/1").call("f", "k/256/9"));
    assert_cases(
        &dir,
        trace,
        "[[call]]\nname = 'f'\n[[call.kernel]]\nname = 'k'",
        &[("grid = 1", "grid 9, expected 1")],
    );
}

#[test]
fn a_figure_that_the_trace_lacks_cannot_be_judged() {
    let dir = Workdir::new();
    let rules = "[[call]]\nname = 'f'\n[[call.kernel]]\nname = 'k'\nregisters = { max = 64 }";
    let said = dir.rules(rules, dir.trace(Synthetic::new().call("f", "k")), 2);
    assert_has(&said, "r.toml:1: `registers` is not known for k");
}

#[test]
fn counts_order_and_forbidden_kernels() {
    let dir = Workdir::new();
    let trace = dir.trace(Synthetic::new().call("f", "memset count pass pass readback sync last"));
    let cases = [
        (
            "kernels = 4\nmemsets = 1\ncopies = 1\nsyncs = 1\ncopies_host_to_device = 0",
            "",
        ),
        ("kernels = { max = 3 }", "4 kernels, expected at most 3"),
        ("memsets = 0", "1 memset, expected 0"),
        ("syncs = 0", "1 host wait, expected 0"),
        (
            "copies_device_to_host = 0",
            "1 device→host copy, expected 0",
        ),
        ("instances = 2", "1 instance, expected 2"),
        (
            "forbid = ['other', 'sync stream', 'copy host->device', 'sync*']",
            "",
        ),
        (
            "forbid = ['sync']",
            "step 6, sync context: forbidden by sync",
        ),
        ("forbid = ['memset']", "step 1, memset: forbidden by memset"),
        (
            "forbid = ['copy device->host']",
            "step 5, copy device→host: forbidden",
        ),
        ("forbid = ['pa*']", "step 3, kernel pass: forbidden by pa*"),
        (
            "order = ['memset', 'count', 'copy device→host', 'sync', 'last']",
            "",
        ),
        (
            "order = ['count', { name = 'init', optional = true }, { name = 'pass', repeated = true }]",
            "",
        ),
        (
            "order = [{ name = '*', optional = true, repeated = true }, 'last']",
            "",
        ),
        (
            "order = ['last', 'count']",
            "step 2 is count, expected last",
        ),
        (
            "order = ['count', 'pass']",
            "step 4 is pass, expected no more",
        ),
        ("order = ['count', 'tail']", "the call ends, expected tail"),
    ];
    assert_cases(&dir, trace, "[[call]]\nname = 'f'", &cases);
}

#[test]
fn another_spelling_of_a_step_is_refused_with_the_right_one() {
    let dir = Workdir::new();
    let trace = dir.trace(Synthetic::new().call("f", "scan readback sync"));
    let cases: [(&str, &[&str]); 10] = [
        (
            "sync",
            &[
                "syncs",
                "Sync",
                "wait",
                "host waits",
                "synchronize",
                "*Synchronize",
            ],
        ),
        (
            "sync stream",
            &[
                "cudaStreamSynchronize",
                "sync strem",
                "stream_sync",
                "sync Stream",
            ],
        ),
        (
            "sync context",
            &["cudaDeviceSynchronize()", "cuCtxSynchronize", "sync device"],
        ),
        ("sync free", &["cudaFree", "cuMemFree_v2"]),
        (
            "copy",
            &["memcpy", "copies", "cudaMemcpyAsync", "cudaMemcpy*"],
        ),
        (
            "copy device→host",
            &[
                "d2h",
                "copy DtoH",
                "copies_device_to_host",
                "copy devce->host",
            ],
        ),
        (
            "copy host→device",
            &["cudaMemcpyHostToDevice", "copy host -> device", "HtoD"],
        ),
        ("memset", &["Memsets", "cuMemsetD8Async", "memset 4 B"]),
        ("kernel *", &["kernel", "launches", "cudaLaunchKernel"]),
        ("kernel scan", &["kernel scan, block 256"]),
    ];
    for (step, spellings) in cases {
        for (spelling, key) in spellings
            .iter()
            .flat_map(|each| [(each, "forbid"), (each, "order")])
        {
            let said = dir.rules(
                &format!("[[call]]\nname = 'f'\n{key} = ['{spelling}']"),
                trace,
                2,
            );
            assert_has(
                &said,
                &format!("r.toml:1: unknown step `{spelling}`; did you mean `{step}`?"),
            );
        }
    }
}

#[test]
fn a_kernel_may_be_named_like_a_step() {
    let dir = Workdir::new();
    let trace = dir.trace(Synthetic::new().call("f", "wait memcpy_kernel readback sync"));
    let cases = [
        (
            "forbid = ['sync_ranks', 'copy_kernel', 'memcpy2*', 'cudaAddKernel']",
            "",
        ),
        (
            "forbid = ['kernel memcpy', 'kernel sync', 'void copy<int>(int*, int)']",
            "",
        ),
        ("order = ['wait', 'kernel memcpy*', 'sync']", ""),
        (
            "forbid = ['memcpy_kernel']",
            "step 2, kernel memcpy_kernel: forbidden",
        ),
        ("forbid = ['kernel *']", "step 1, kernel wait: forbidden"),
    ];
    assert_cases(&dir, trace, "[[call]]\nname = 'f'", &cases);
}

#[test]
fn nothing_forbidden_hides_behind_its_arguments_or_in_a_batch() {
    let dir = Workdir::new();
    let trace = dir.trace(Synthetic::new().call("f", "_ZN2ns4fillIiEEvPT_ _ZN2ns4copyEPi batch"));
    let cases = [
        ("forbid = ['ns::fill']", "step 1, kernel fill: forbidden"),
        ("forbid = ['ns::*py']", "step 2, kernel copy: forbidden"),
        ("forbid = ['other::fill']", ""),
        (
            "[[call.kernel]]\nname = 'ns::fill'\nlaunches = 0",
            "1 launch of ns::fill, expected 0",
        ),
        (
            "forbid = ['copy device->host']",
            "step 3, copy mixed: forbidden",
        ),
    ];
    assert_cases(&dir, trace, "[[call]]\nname = 'f'", &cases);
}

#[test]
fn selection_and_warm_up() {
    let dir = Workdir::new();
    let trace = Synthetic::new()
        .within("cold", |it| it.call("sort", "init k"))
        .within("hot", |it| it.call("sort", "k").call("sort", "k"));
    let cases = [
        ("name = 'sort'", "FAIL cold › sort"),
        (
            "name = 'sort'\npath = 'h*'\nprogram = 'app'\narchitecture = 'sm_9?'\nmode = 'direct'",
            "",
        ),
        ("name = 'sort'\nskip_first = 1\ninstances = 2", ""),
        (
            "name = 'sort'\nskip_first = 3",
            "`skip_first` leaves no instance",
        ),
        (
            "name = 'sort'\nmode = 'replay'",
            "have another path, program, architecture or mode",
        ),
        (
            "name = 'sotr'",
            "no call matches sotr: the nearest name is sort",
        ),
        ("name = 'sotr'\noptional = true", ""),
    ];
    assert_cases(&dir, dir.trace(trace), "[[call]]\nkernels = 1", &cases);
}

#[test]
fn only_a_stated_absence_may_match_nothing() {
    let dir = Workdir::new();
    let trace = dir.trace(Synthetic::new().call("sort", "count scatter"));
    let kernel = "name = 'sort'\n[[call.kernel]]\nname = 'scater'";
    let cases = [
        (
            "name = 'sotr'\ninstances = { max = 3 }",
            "the nearest name is sort",
        ),
        ("name = 'sotr'\nsyncs = 0", "the nearest name is sort"),
        ("name = 'sotr'\ninstances = 0", ""),
        ("name = 'sort'\ninstances = 0", "1 instance, expected 0"),
        (
            &format!("{kernel}\nlaunches = {{ max = 2 }}"),
            "the nearest name is scatter",
        ),
        (
            &format!("{kernel}\nlaunches = {{ max = 2 }}\noptional = true"),
            "",
        ),
        (&format!("{kernel}\nlaunches = 0"), ""),
    ];
    assert_cases(&dir, trace, "[[call]]", &cases);
}

#[test]
fn a_replay_needs_a_direct_call_and_the_reverse() {
    let (dir, head) = (Workdir::new(), "[[call]]\nreplay_equals_direct = true");
    let cases = [
        ("name = 'cub::*'", ""),
        ("name = 'cub::*'\nmode = 'direct'", "found no replay"),
        ("name = 'cub::*'\nmode = 'replay'", "no direct call"),
    ];
    assert_cases(&dir, &recording("torch"), head, &cases);
}

#[test]
fn budgets_hold_for_the_binaries_as_they_were_loaded() {
    let dir = Workdir::new();
    let library = dir.0.path().canonicalize().unwrap().join("libscale.so");
    fs::copy(format!("{FIXTURES}/binary/zstd.so"), &library).unwrap();
    let trace = dir.trace(Synthetic::new().loads(&library).call("f", "k"));
    let cases = [
        ("path = 'libscale.so'\nduplicates = 3", ""),
        (
            "path = 'libscale.so'\nduplicates = 0",
            "duplicates is 3, expected 0",
        ),
        ("path = 'libother.so'", "no binary has this path"),
    ];
    assert_cases(&dir, trace, "[[binary]]", &cases);
    fs::copy(format!("{FIXTURES}/binary/rdc.so"), &library).unwrap();
    assert_has(
        &dir.rules("[[binary]]\npath = '*.so'", trace, 2),
        "has changed since it was traced",
    );
}

#[test]
fn mistakes_name_file_line_and_nearest_key() {
    let cases = [
        (
            "kernals = 6",
            "r.toml:3: unknown key `kernals`; did you mean `kernels`?",
        ),
        (
            "kernels = 'six'",
            "r.toml:3: invalid type: string \"six\", expected a count",
        ),
        (
            "kernels = { mx = 1 }",
            "r.toml:3: unknown key `mx`; did you mean `max`?",
        ),
        (
            "kernels = -1",
            "r.toml:3: invalid value: -1, expected a count",
        ),
        (
            "kernels = 1.5",
            "r.toml:3: invalid type: float, expected a count",
        ),
        ("kernels = = 1", "r.toml:3: "),
        (
            "mode = 'replayed'",
            ":3: unknown value `replayed`; did you mean `replay`?",
        ),
        ("mode = 1", "r.toml:3: invalid type: integer `1`"),
        (
            "order = [{ name = 'a', optinal = true }]",
            "did you mean `optional`?",
        ),
        (
            "[[call.kernel]]\nname = 'k'\nblok = 1",
            "r.toml:5: unknown key `blok`; did you mean `block`?",
        ),
        (
            "[[call.kernel]]\nname = 'k'\nblock = [192, 384]",
            "for a choice, write { any = [192, 384] }",
        ),
        ("[[call.kernel]]\nblock = 1", "missing key `name`"),
        (
            "[[binary]]\npath = 'a'\nduplicate = 0",
            "did you mean `duplicates`?",
        ),
        (
            "[[calls]]",
            "r.toml:3: unknown key `calls`; did you mean `call`?",
        ),
    ];
    let (dir, trace) = (Workdir::new(), recording("sorts"));
    for (keys, message) in cases {
        assert_has(
            &dir.rules(&format!("[[call]]\nname = '*'\n{keys}"), &trace, 2),
            message,
        );
    }
    assert_has(&dir.rules("# nothing", &trace, 2), "has no [[call]] rule");
    assert_has(
        &dir.rules("version = 2\nnew = 1", &trace, 2),
        "has version 2",
    );
}
