//! `launchtrace sweep`, from its command line to its directory and its report.

mod changes;
mod study;

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::sandbox::{LAUNCHTRACE, Outcome, ROOT, Running, Sandbox, assert_has, built, cupti};
use crate::trace::list;

/// `$SCRIPT` is the interpreter of the stand-ins' programs, and `$FIXTURES` holds some binaries.
fn sandbox() -> Sandbox {
    let fixtures = format!("{ROOT}/cli/tests/fixtures/binary");
    let sandbox = Sandbox::new().env("LAUNCHTRACE_CUPTI", cupti());
    sandbox
        .env("SCRIPT", built("script"))
        .env("FIXTURES", fixtures)
        // The sandbox lies in launchtrace's own repository, whose sources are not the sweep's.
        .env("GIT_CEILING_DIRECTORIES", env!("CARGO_TARGET_TMPDIR"))
}

/// `words` are as a shell would split them.
fn sweep(sandbox: &Sandbox, words: &str) -> Outcome {
    start(sandbox, words).finish()
}

fn start(sandbox: &Sandbox, words: &str) -> Running {
    let words = shlex::split(&format!("sweep {words}")).unwrap();
    sandbox.start(&[&[LAUNCHTRACE.to_owned()], &words[..]].concat())
}

fn report(sandbox: &Sandbox, flags: &str) -> Value {
    serde_json::from_str(
        &sweep(sandbox, &format!("out --json {flags}"))
            .exits(0)
            .stdout,
    )
    .unwrap()
}

fn lines(sandbox: &Sandbox, file: &str) -> Vec<String> {
    let text = fs::read_to_string(sandbox.path(file)).unwrap();
    text.lines().map(str::to_owned).collect()
}

/// A figure of the first call, for each configuration.
fn each(report: &Value, pointer: &str) -> Value {
    let entries = list(&report["calls"][0]["configurations"]).iter();
    entries
        .map(|it| it.pointer(pointer).cloned().unwrap_or_default())
        .collect()
}

#[test]
fn each_build_is_made_once_and_its_runs_take_turns_though_all_builds_write_one_file() {
    let sandbox = sandbox();
    let program = "#!/bin/sh\necho N $1 >>runs\nexec $SCRIPT \"grid $1 range sort [ repeat N [ launch alpha ] ]\"\n";
    fs::write(sandbox.path("source"), program).unwrap();
    let build = "echo {n} >>builds; sed s/N/{n}/ source >app; chmod +x app";
    let words = format!("-p n=1,2 -p grid=4,8 --build '{build}' --runs 3 -o out -- ./app {{grid}}");
    sweep(&sandbox, &words)
        .exits(0)
        .says("2/12 run 1 of n=")
        .says(" left\n");

    assert_eq!(lines(&sandbox, "builds"), ["1", "2"]);
    let runs = lines(&sandbox, "runs");
    assert_eq!(runs.len(), 12);
    for round in runs.chunks(4) {
        let mut round = round.to_vec();
        round.sort();
        assert_eq!(round, ["1 4", "1 8", "2 4", "2 8"]);
    }
    assert_eq!(lines(&sandbox, "app")[1], "echo 2 $1 >>runs");
    let report = report(&sandbox, "--baseline n=2");
    assert_eq!(report["complete"], true);
    assert_eq!(each(&report, "/direct/kernels"), json!([1, 1, 2, 2]));
    assert_eq!(
        each(&report, "/direct/stages/0/grid/0"),
        json!([4, 8, 4, 8])
    );
    assert_eq!(each(&report, "/direct/diff/old"), json!([2, 3, null, null]));
    assert_eq!(report["builds"][1]["command"], build.replace("{n}", "2"));
    assert!(report["builds"][1]["cost"]["peak_bytes"].as_u64().unwrap() > 100_000);
}

#[test]
fn the_directory_reports_anywhere_and_its_traces_pool_by_their_tags() {
    let sandbox = sandbox();
    let call = "range sort [ launch alpha repeat {n} [ launch bravo ] ]";
    let program = format!("{} '{call} capture g [ {call} ] replay g'", built("script"));
    sweep(
        &sandbox,
        &format!("-p n=1,20 --runs 2 -o first -- {program}"),
    )
    .exits(0);
    fs::rename(sandbox.path("first"), sandbox.path("out")).unwrap();
    let sandbox = sandbox.env("LD_LIBRARY_PATH", "");

    assert_eq!(
        each(&report(&sandbox, ""), "/replay/kernels"),
        json!([2, 21])
    );
    let text = sweep(&sandbox, "out").exits(0).stdout;
    for part in [
        "2 configurations · 4 runs",
        "Stages of sort",
        "from A, n=1, to B, n=20",
        "★",
    ] {
        assert_has(&text, part);
    }
    assert!(
        lines(&sandbox, "out/report.html")
            .concat()
            .contains(r#"class="plot""#)
    );
    let compare = format!("{LAUNCHTRACE} compare --by n --json out/runs/*.ltrace");
    let compared = sandbox.run(&["sh", "-c", &compare]).exits(0).stdout;
    let sides = &serde_json::from_str::<Value>(&compared).unwrap()["sides"];
    let sides = Vec::from_iter(
        list(sides)
            .iter()
            .map(|it| json!([it["label"], it["runs"]])),
    );
    assert_eq!(sides, [json!(["1", 2]), json!(["20", 2])]);
}

#[test]
fn figures_that_the_program_printed_are_medians_over_its_runs() {
    let sandbox = sandbox();
    let program = r#"echo >>$0; n=$(wc -l <$0); echo "sort took $((n * n))$0 ms"; echo "run$n took 1 ms"; exec $SCRIPT "launch alpha""#;
    sweep(
        &sandbox,
        &format!("-p v=0,5 --runs 4 -o out -- sh -c '{program}' {{v}}"),
    )
    .exits(0);
    let flag = r"--extract '(?<what>\w+) took (?<ms>\d+)'";
    let rows = &report(&sandbox, flag)["configurations"][1]["extracted"];
    let all = "run1 or run2 or run3 or run4";
    assert_eq!(
        *rows,
        json!([{"what": "sort", "ms": "45"}, {"what": all, "ms": "1"}])
    );
    let text = sweep(&sandbox, &format!("out --format markdown {flag}")).stdout;
    assert!(
        text.contains("| 0 | sort | 40 |\n| 5 | sort | 45 |"),
        "{text}"
    );
    for (pattern, cause) in [
        ("took", "name what to take"),
        ("(?<a>absent)", "matches no line"),
    ] {
        sweep(&sandbox, &format!("out --extract '{pattern}'"))
            .exits(2)
            .says(cause);
    }
}

#[test]
fn counters_come_from_a_run_of_their_own_whose_times_are_not_used() {
    let sandbox = sandbox();
    let call = "range sort [ launch alpha repeat 4 [ block {block} launch bravo ] block 32 ]";
    let script = built("script");
    let program = format!(
        "{script} 'repeat {{n}} [ {call} ] capture g [ {call} ] repeat {{n}} [ replay g ]'"
    );
    let words = format!(
        "-p n=8,1 -p block=256,512 --baseline block=256 --counters --runs 2 -o out -- {program}"
    );
    let text = sweep(&sandbox, &words).exits(0).stdout;
    for part in [
        "achieved",
        "excess",
        "no counters were read for n=1 block=256",
    ] {
        assert_has(&text, part);
    }
    let report = report(&sandbox, "");
    for step in [
        "/direct/stages/1/counters",
        "/replay/stages/1/direct_counters",
    ] {
        let achieved = each(&report, &format!("{step}/achieved_occupancy"));
        assert_eq!(achieved, json!([0.25, 0.5, null, null]));
    }
    assert_eq!(each(&report, "/direct/span_ns/samples")[0], 14);
    assert_eq!(each(&report, "/replay/graph_counters/samples")[0], 3);
}

#[test]
fn a_call_with_phases_is_judged_phase_by_phase_and_none_is_the_best() {
    let sandbox = sandbox();
    let call = "repeat 12 [ range sort [ launch alpha ] sync ]";
    let program = format!("{} 'grid 1 {call} grid {{grid}} {call}'", built("script"));
    let words = format!("-p grid=4000,8000 --runs 2 -o out -- {program}");
    let text = sweep(&sandbox, &words).exits(0).stdout;
    assert!(text.contains("Phases of sort"), "{text}");
    let report = report(&sandbox, "");
    assert_eq!(each(&report, "/direct/standing"), json!([null, null]));
    assert_eq!(
        each(&report, "/direct/phase_pairs/1/new/count"),
        json!([12, 12])
    );
    assert_eq!(
        each(&report, "/direct/phase_pairs/0/span/trend"),
        json!([null, "within_spread"])
    );
}

#[test]
fn without_a_program_it_reports_the_code_that_each_build_wrote() {
    let sandbox = sandbox().env("LD_LIBRARY_PATH", "");
    let build = "mkdir -p deep; cd deep; cp $FIXTURES/{file} code";
    let words = format!("-p file=second.cubin,plain.fatbin,second.cu --build '{build}' -o out");
    let text = sweep(&sandbox, &words).exits(0).stdout;
    assert!(text.contains("the build for file=second.cu wrote no file with device code"));
    let builds = &report(&sandbox, "")["builds"];
    let counted = |at: usize| list(&builds[at]["kernels"]).len();
    let fatbin = format!("{ROOT}/cli/tests/fixtures/binary/plain.fatbin");
    let listed = sandbox.launchtrace(&["kernels", &fatbin, "--json"]).stdout;
    let listed: Value = serde_json::from_str(&listed).unwrap();
    assert_eq!(listed["totals"]["kernels"], counted(1));
    assert_eq!(builds[1]["binaries"], json!(["deep/code"]));
    assert!(counted(1) > counted(0));
    let [added, removed] = ["added", "removed"].map(|key| list(&builds[1][key]).len());
    assert_eq!(counted(0) + added - removed, counted(1));
    assert_eq!(
        [&builds[1]["never_launched"], &builds[2]["removed"]],
        [&Value::Null; 2]
    );
}

#[test]
fn kernels_that_no_run_launched_are_listed() {
    let (sandbox, cubin) = (
        sandbox(),
        format!("{ROOT}/cli/tests/fixtures/binary/second.cubin"),
    );
    let words = |kernel: &str, out| {
        let script = built("script");
        format!("--binary {cubin} --runs 1 --json -o {out} -- {script} 'launch {kernel}'")
    };
    let build = |words: String| {
        let report = sweep(&sandbox, &words).exits(0).stdout;
        serde_json::from_str::<Value>(&report).unwrap()["builds"][0].take()
    };
    let none = build(words("other", "none"));
    let all = list(&none["kernels"]);
    assert_eq!(list(&none["never_launched"]).len(), all.len());
    let one = build(words(all[0]["symbol"].as_str().unwrap(), "one"));
    assert_eq!(list(&one["never_launched"]).len(), all.len() - 1);
}

#[test]
fn a_failed_build_or_run_is_shown_with_its_output_and_tried_again_later() {
    let sandbox = sandbox();
    let build = "test {v} != unbuilt -o -e mended || { echo no such header; exit 3; }";
    let program = r#"test $0 != broken -o -e mended || { echo wrong result; exit 4; }; exec $SCRIPT "launch alpha""#;
    let words = format!(
        "-p v=unbuilt,broken,good --runs 1 --build '{build}' -o out -- sh -c '{program}' {{v}}"
    );
    let text = sweep(&sandbox, &words).exits(1).stdout;
    for part in [
        "NOT COMPLETE",
        "FAIL the build for v=unbuilt\n  exit status 3",
        "\n  no such header",
        "FAIL run 1 of v=broken",
        "\n  wrong result",
    ] {
        assert_has(&text, part);
    }
    assert_eq!(each(&report(&sandbox, ""), "/configuration"), json!([2]));
    fs::write(sandbox.path("mended"), "").unwrap();
    sweep(&sandbox, &words).exits(0).says("2/2 run 1");
    assert_eq!(report(&sandbox, "")["complete"], true);
}

#[test]
fn an_interrupted_sweep_resumes_and_repeats_nothing_that_was_done() {
    let sandbox = sandbox();
    fs::write(sandbox.path("runs"), "").unwrap();
    sandbox.run(&["mkfifo", "third"]).exits(0);
    let program = r#"echo $0 >>runs; test $(wc -l <runs) != 3 || { echo >third; sleep 100; }; exec $SCRIPT "launch alpha""#;
    let words =
        format!("-p v=a,b --build 'echo >>builds' --runs 2 -o out -- sh -c '{program}' {{v}}");
    let running = start(&sandbox, &words);
    sandbox.run(&["cat", "third"]).exits(0);
    sweep(&sandbox, &words)
        .exits(2)
        .says("another sweep is writing to out");
    running.signal_group(Signal::KILL).finish();

    let text = sweep(&sandbox, "out").exits(0).stdout;
    assert!(
        text.contains("NOT COMPLETE") && text.contains("2 steps to go"),
        "{text}"
    );
    sweep(&sandbox, &words).exits(0);
    assert_eq!(
        [
            lines(&sandbox, "builds").len(),
            lines(&sandbox, "runs").len()
        ],
        [1, 5]
    );
    sweep(&sandbox, &words.replace("--runs 2", "--runs 3")).exits(0);
    assert_eq!(lines(&sandbox, "runs").len(), 7);
    sweep(&sandbox, &words.replace("a,b", "a,c"))
        .exits(2)
        .says("out holds another sweep");
}

#[test]
fn a_program_that_changed_since_the_sweep_began_is_neither_run_nor_replaced() {
    let sandbox = sandbox();
    let words =
        "-p v=a,b --build 'cp $SCRIPT app; echo {v} >>app' -o out --runs 1 -- ./app 'launch alpha'";
    sweep(&sandbox, words).exits(0);
    fs::write(sandbox.path("app"), "mine").unwrap();
    sweep(&sandbox, &words.replace("--runs 1", "--runs 2"))
        .exits(2)
        .says("app has changed since the sweep began");
    assert_eq!(lines(&sandbox, "app"), ["mine"]);
}

#[test]
fn a_run_that_loaded_a_library_of_a_later_build_is_a_failure() {
    let (sandbox, elsewhere) = (sandbox(), Sandbox::new());
    let (driver, elsewhere) = (built("driver/libcuda.so.1"), elsewhere.path(""));
    let build = format!("cp $SCRIPT app; echo {{v}} >>app; cp {driver} $LD_LIBRARY_PATH");
    let sandbox = sandbox.env("LD_LIBRARY_PATH", elsewhere);
    let words = format!("-p v=a,b --build '{build}' -o out --runs 1 -- ./app 'launch alpha'");
    sweep(&sandbox, &words).exits(1);
    let report = report(&sandbox, "");
    assert_eq!(report["failures"][0]["step"], "run 1 of v=a");
    let ending = report["failures"][0]["ending"].as_str().unwrap();
    assert_has(ending, "libcuda.so.1, which the build for v=b wrote later");
    assert_eq!(each(&report, "/configuration"), json!([1]));
}

#[test]
fn launchtraces_own_libraries_are_no_part_of_a_build() {
    let (sandbox, cache) = (sandbox(), Sandbox::new());
    let (library, preload) = (
        built("cupti/libnvperf_host.so"),
        cache.path("liblaunchtrace-preload.so"),
    );
    let sandbox = sandbox.env("LAUNCHTRACE_CACHE", cache.path(""));
    // The second build is the first to unpack the libraries.
    let unpack = format!(
        "{LAUNCHTRACE} -o {} -- true; cp {library} {}",
        cache.path("trace").display(),
        preload.display()
    );
    let build = format!("cp $SCRIPT app; echo {{v}} >>app; test {{v}} = a || {{ {unpack}; }}");
    let program = format!("./app 'dlopen {} launch alpha'", preload.display());
    sweep(
        &sandbox,
        &format!("-p v=a,b --build '{build}' -o out --runs 1 -- {program}"),
    )
    .exits(0);
    let report = report(&sandbox, "");
    assert_eq!([&report["warnings"], &report["failures"]], [&json!([]); 2]);
}

#[test]
fn a_signal_that_ends_the_sweep_ends_all_processes_of_its_step() {
    // The inner shell is no child of launchtrace's, and waits until it is ended.
    let step = r#"test -e resumed || sh -c "echo \$\$ >started; read line <never"; exec $SCRIPT "launch alpha""#;
    for (words, signal) in [
        (format!("-- sh -c '{step}'"), Signal::TERM),
        (format!("--build '{step}'"), Signal::TERM),
        (format!("--build '{step}'"), Signal::HUP),
    ] {
        let (sandbox, words) = (sandbox(), format!("--runs 1 -o out {words}"));
        sandbox.run(&["mkfifo", "started", "never"]).exits(0);
        let running = start(&sandbox, &words);
        let pid = sandbox.run(&["cat", "started"]).stdout;
        let running = running.signal(signal).ended();
        let stat = fs::read_to_string(format!("/proc/{}/stat", pid.trim()));
        assert!(
            stat.as_ref().map_or(true, |stat| stat.contains(") Z ")),
            "{stat:?}"
        );
        running.finish().exits(-signal.as_raw());
        assert_eq!(report(&sandbox, "")["pending"], 1);
        fs::write(sandbox.path("resumed"), "").unwrap();
        sweep(&sandbox, &words).exits(0);
    }
}

#[test]
fn a_refusal_leaves_the_directory_as_it_was() {
    let sandbox = sandbox();
    sweep(&sandbox, "--build true -o out").exits(0);
    fs::write(sandbox.path("out/.lock"), "mine").unwrap();
    sweep(&sandbox, "--build false -o out")
        .exits(2)
        .says("holds another sweep");
    assert_eq!(lines(&sandbox, "out/.lock"), ["mine"]);

    fs::create_dir(sandbox.path("other")).unwrap();
    fs::write(sandbox.path("other/sweep.json"), "mine").unwrap();
    sweep(&sandbox, "--build true -o other")
        .exits(2)
        .says("cannot read other/sweep.json");
    assert_eq!(fs::read_dir(sandbox.path("other")).unwrap().count(), 1);
}

#[test]
fn a_value_stays_one_argument_and_stays_text_everywhere() {
    let sandbox = sandbox();
    let values = [
        "two words",
        "$(touch run)`touch run`;'\"",
        "../../up",
        "<img src=x>|a",
        "a,b",
    ];
    let parameter = format!("v={}", values.map(|it| it.replace(',', "\\,")).join(","));
    let program = r#"printf '%s\n' "$0" >>arguments; exec $SCRIPT "launch alpha""#;
    let build = r#"printf '%s\n' {v} "{v}" >>built"#;
    let words = [
        "sweep", "-p", &parameter, "--build", build, "--runs", "1", "-o", "out", "--", "sh", "-c",
        program, "{v}",
    ];
    sandbox.launchtrace(&words).exits(0);
    assert_eq!(lines(&sandbox, "built"), values.map(|it| [it; 2]).concat());
    let arguments = lines(&sandbox, "arguments");
    assert!(
        values
            .iter()
            .all(|value| arguments.iter().any(|it| it == value))
    );
    assert!(!sandbox.path("run").exists());
    assert!(sandbox.path("out/runs/002-______up-run1.ltrace").exists());
    let page = lines(&sandbox, "out/report.html").concat();
    assert!(page.contains("&lt;img src=x>|a</td>") && !page.contains("<img"));
}

#[test]
fn bad_input_is_refused_before_anything_runs() {
    let sandbox = sandbox();
    let many = Vec::from_iter((0..40).map(|it| it.to_string())).join(",");
    for (words, cause) in [
        (
            "-p a=1,2 -- app {a} {b}".to_owned(),
            "{b} is not a parameter",
        ),
        ("-p a=1,2 -- app".to_owned(), "the parameter a is unused"),
        (
            "-p a=1 -p a=2 -- app {a}".to_owned(),
            "the parameter a is given twice",
        ),
        ("-p a=1,1 -- app {a}".to_owned(), "a value is given twice"),
        ("-p a -- app".to_owned(), "NAME=A,B"),
        (
            "-p a=1 --baseline a=2 -- app {a}".to_owned(),
            "a is one of 1",
        ),
        (
            "-p a=1 --tag a=2 -- app {a}".to_owned(),
            "both a parameter and a --tag",
        ),
        (
            format!("-p a={many} -p b={many} -- app {{a}} {{b}}"),
            "1,600 configurations, over the limit of 1,000",
        ),
        (
            format!("-p a={many} --runs 300 -- app {{a}}"),
            "over the limit of 10,000 runs",
        ),
    ] {
        sweep(&sandbox, &format!("--build 'touch ran' -o out {words}"))
            .exits(2)
            .says(cause);
        assert!(!sandbox.path("ran").exists() && !sandbox.path("out").exists());
    }
    fs::write(sandbox.path("mine"), "").unwrap();
    sweep(&sandbox, "--build 'touch ran' -o .")
        .exits(2)
        .says("holds other files");
    sweep(&sandbox, ".")
        .exits(2)
        .says("is not a sweep's directory");
}

#[test]
fn a_configuration_whose_kernel_was_refused_gets_no_star_and_no_change() {
    let sandbox = sandbox();
    let work = "capture g [ range solve [ launch alpha block {b} repeat 30 [ launch bravo ] ] ] repeat 8 [ replay g ] sync";
    let words = format!(
        "-p b=256,512,2048 --runs 5 -o out -- {} '{work}'",
        built("script")
    );
    sweep(&sandbox, &words).exits(0);
    let report = report(&sandbox, "");
    let [standings, changes] =
        ["standing", "change"].map(|key| each(&report, &format!("/replay/{key}")));
    assert!(
        list(&standings)[..2].contains(&json!("best")),
        "{standings}"
    );
    assert_eq!([&standings[2], &changes[2]], [&Value::Null; 2]);
    assert!(changes[1].is_object());
}

#[test]
fn a_kernel_has_one_name_in_all_tables_and_its_ptx_is_given_apart() {
    let sandbox = sandbox();
    let (fatbin, script) = (
        format!("{ROOT}/cli/tests/fixtures/binary/plain.fatbin"),
        built("script"),
    );
    let program = format!("{script} 'range sort [ launch _Z5scaleIiLi{{n}}EEvPT_ ]'");
    let words = format!("-p n=32,64 --binary {fatbin} --runs 1 -o out -- {program}");
    sweep(&sandbox, &words).exits(0);
    assert_eq!(
        each(&report(&sandbox, ""), "/direct/stages/0/name"),
        json!(["scale<32>", "scale<64>"])
    );
    let text = sweep(&sandbox, "out --all --format markdown").stdout;
    for part in [
        ": 3 kernels, 1.6 KiB of machine code, 2.1 KiB of PTX",
        "| kernel | machine code | PTX |",
        "| `scale<128>` | 512 B | 642 B |",
    ] {
        assert_has(&text, part);
    }
}
