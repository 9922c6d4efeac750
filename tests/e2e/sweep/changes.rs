//! A sweep's results are of the code as it is now, or the sweep refuses.

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use super::{each, lines, report, sandbox, start, sweep};
use crate::sandbox::{Sandbox, assert_has, built};

/// A program of two configurations, in two runs.
const TWICE: &str = "-p v=a,b --runs 1 -o out";
const LAUNCH: &str = "exec $SCRIPT 'launch alpha'";
/// A rule for `app`, which launches `$(N)` kernels.
const MAKEFILE: &str = "$(OUT)app: template\n\tsed s/COUNT/$(N)/ template >$@; chmod +x $@\n";
const TEMPLATE: &str = "#!/bin/sh\nexec $SCRIPT 'range sort [ repeat COUNT [ launch alpha ] ]'\n";

fn shell(sandbox: &Sandbox, command: &str) {
    sandbox.run(&["sh", "-ec", command]).exits(0);
}

fn with_files(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = sandbox();
    for (name, text) in files {
        let path = sandbox.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    sandbox
}

/// The sweep refuses to go on while the file is edited, and goes on once the edit is undone.
#[track_caller]
fn assert_watches(sandbox: &Sandbox, words: &str, file: &str) {
    let (path, index) = (sandbox.path(file), lines(sandbox, "out/sweep.json"));
    let original = fs::read(&path).unwrap();
    fs::write(&path, [&original[..], b"\n"].concat()).unwrap();
    let name = path.file_name().unwrap().display();
    for words in [words, &words.replace("--runs 1", "--runs 2")] {
        let refusal = sweep(sandbox, words).exits(2);
        assert_has(&refusal.stderr, &name.to_string());
        assert_has(&refusal.stderr, "changed since the sweep began");
        assert_eq!(refusal.stdout, "");
    }
    assert_eq!(lines(sandbox, "out/sweep.json"), index);
    assert_eq!(report(sandbox, "")["complete"], true);
    fs::write(&path, original).unwrap();
    sweep(sandbox, words).exits(0);
}

#[test]
fn a_finished_sweep_notices_its_program_and_what_that_reads() {
    let elsewhere = with_files(&[("tool.sh", "true"), ("imported.py", "")]);
    let tool = elsewhere.path("tool.sh").display().to_string();
    let sandbox = with_files(&[
        (
            "app",
            &format!("#!/bin/sh\nsh bench.sh; . {tool}; {LAUNCH}"),
        ),
        ("bench.sh", "cat settings.json"),
        ("settings.json", "{}"),
        ("package/module.py", ""),
        ("argument.dat", ""),
    ]);
    shell(&sandbox, "chmod +x app");
    let words = format!("{TWICE} -- ./app {{v}} --input=argument.dat");
    sweep(&sandbox, &words).exits(0);
    let imported = elsewhere.path("imported.py").display().to_string();
    for file in [
        "app",
        "bench.sh",
        "settings.json",
        "package/module.py",
        "argument.dat",
        &tool,
        &imported,
    ] {
        assert_watches(&sandbox, &words, file);
    }
}

#[test]
fn a_library_that_a_run_loaded_is_noticed_and_so_is_another_in_its_place() {
    let (elsewhere, library) = (Sandbox::new(), built("cupti/libnvperf_host.so"));
    let install =
        format!("cp {library} libown.so.1; cp libown.so.1 libown.so.2; echo >>libown.so.2");
    shell(
        &elsewhere,
        &format!("{install}; ln -s libown.so.1 libown.so"),
    );
    let path = format!("{}:{}", elsewhere.path("").display(), built("driver"));
    let sandbox = sandbox().env("LD_LIBRARY_PATH", path);
    let words = format!(
        "{TWICE} -- {} 'dlopen libown.so launch {{v}}'",
        built("script")
    );
    sweep(&sandbox, &words).exits(0);
    assert_watches(
        &sandbox,
        &words,
        elsewhere.path("libown.so.1").to_str().unwrap(),
    );

    shell(&elsewhere, "ln -sf libown.so.2 libown.so");
    sweep(&sandbox, &words)
        .exits(2)
        .says("libown.so has changed");
    let sandbox = sandbox.env("LD_LIBRARY_PATH", built("driver"));
    sweep(&sandbox, &words).exits(2).says("LD_LIBRARY_PATH");
}

#[test]
fn the_sources_of_a_build_are_noticed_without_git() {
    let elsewhere = with_files(&[("deep/policy.cuh", "")]);
    let makefile = format!("FLAGS = -I{}\n{MAKEFILE}", elsewhere.path("").display());
    let sandbox = with_files(&[
        ("Makefile", &makefile),
        ("template", TEMPLATE),
        ("include/tuning.h", ""),
    ]);
    let words = "-p n=1,2 --build 'make -B N={n}' --runs 1 -o out -- ./app";
    sweep(&sandbox, words).exits(0);
    let header = elsewhere.path("deep/policy.cuh").display().to_string();
    for file in ["Makefile", "template", "include/tuning.h", &header] {
        assert_watches(&sandbox, words, file);
    }
}

#[test]
fn a_sweep_without_a_program_notices_a_source_elsewhere_in_its_repository() {
    let sandbox = with_files(&[
        ("include/tuning.h", ""),
        ("build/kept", ""),
        ("copy/kept", ""),
    ]);
    shell(&sandbox, "git init -q; git add include");
    let sweep_in = |directory: &str| {
        let build = "--build 'cp $FIXTURES/second.cubin code' -o ../out";
        let command = format!("cd {directory}; {} sweep {build}", super::LAUNCHTRACE);
        sandbox.run(&["sh", "-c", &command])
    };
    sweep_in("build").exits(0);
    sweep_in("copy")
        .exits(2)
        .says("the working directory has changed");
    shell(&sandbox, "echo >>include/tuning.h");
    sweep_in("build").exits(2).says("tuning.h has changed");
}

#[test]
fn a_script_that_was_mended_does_not_add_to_the_runs_of_the_old_one() {
    let sandbox = with_files(&[("bench.sh", "exit 1")]);
    let words = format!("{TWICE} -- sh bench.sh {{v}}");
    sweep(&sandbox, &words).exits(1);
    // No run has succeeded yet, so nothing can be mixed.
    fs::write(sandbox.path("bench.sh"), format!("test $1 = a && {LAUNCH}")).unwrap();
    sweep(&sandbox, &words).exits(1);
    fs::write(sandbox.path("bench.sh"), LAUNCH).unwrap();
    sweep(&sandbox, &words)
        .exits(2)
        .says("bench.sh has changed");
    assert_eq!(each(&report(&sandbox, ""), "/configuration"), json!([0]));
}

#[test]
fn an_edit_during_the_last_run_stops_the_sweep_and_that_run_does_not_count() {
    let script = format!("test ! -e ran || echo >>helper.py; touch ran; {LAUNCH}");
    let sandbox = with_files(&[("bench.sh", &script), ("helper.py", "")]);
    let words = format!("{TWICE} -- sh bench.sh {{v}}");
    sweep(&sandbox, &words)
        .exits(2)
        .says("helper.py has changed");
    assert_eq!(report(&sandbox, "")["pending"], 1);
}

#[test]
fn an_edit_during_a_build_repeats_the_builds_that_may_have_missed_it() {
    let sandbox = with_files(&[
        ("count.h", "1"),
        ("generated.h", ""),
        ("template", TEMPLATE),
    ]);
    let build = "echo {v} >generated.h; sed s/COUNT/$(cat count.h)/ template >app; chmod +x app; \
        echo {v} >>builds; test {v} != b || echo 3 >count.h";
    let words = format!("-p v=a,b,c --runs 1 -o out --build '{build}' -- ./app");
    sweep(&sandbox, &words).exits(0);
    assert_eq!(
        each(&report(&sandbox, ""), "/direct/kernels"),
        json!([3, 3, 3])
    );
    sweep(&sandbox, &words).exits(0);
    assert_eq!(lines(&sandbox, "builds"), ["a", "b", "c", "a", "b"]);
}

#[test]
fn logs_results_and_notes_do_not_keep_a_sweep_from_resuming() {
    let script = format!(
        "echo $1 >>old.log; echo $$ >new.csv; echo $$ >tuned.py; echo $$ >$2
        if test -p stop; then echo $$ >late.txt; echo >stop; cat stop; fi; {LAUNCH}"
    );
    let mut files = vec![("bench.sh", &*script)];
    files.extend(["old.log", "late.txt", "a.json", "notes.txt"].map(|name| (name, "earlier\n")));
    let sandbox = with_files(&files);
    let words = |runs| format!("-p v=a,b --runs {runs} -o out -- sh bench.sh {{v}} {{v}}.json");
    sweep(&sandbox, &words(1)).exits(0);
    shell(
        &sandbox,
        "echo >>notes.txt; rm new.csv; touch bench.sh; mkfifo stop",
    );
    let running = start(&sandbox, &words(2));
    shell(&sandbox, "cat stop");
    running.signal_group(Signal::KILL).finish();
    shell(&sandbox, "rm stop");
    sweep(&sandbox, &words(2)).exits(0);
    assert_eq!(report(&sandbox, "")["complete"], true);
    assert_eq!(lines(&sandbox, "old.log").len(), 6);
}

#[test]
fn a_directory_that_does_not_say_what_it_measured_is_reported_on_and_not_resumed() {
    let sandbox = with_files(&[("bench.sh", LAUNCH)]);
    let words = format!("{TWICE} -- sh bench.sh {{v}}");
    sweep(&sandbox, &words).exits(0);
    shell(&sandbox, "rm -f out/inputs.json");
    sweep(&sandbox, &words).exits(2).says("cannot be resumed");
    assert_eq!(report(&sandbox, "")["complete"], true);
}

#[test]
fn a_build_that_finds_another_builds_program_up_to_date_fails() {
    for (build, program) in [
        ("make N={n}", "./app"),
        ("make N={n} >make-{n}.log", "./app {n}"),
        ("make N={n}", "sh -c \"./app {n}\""),
    ] {
        let sandbox = with_files(&[("Makefile", MAKEFILE), ("template", TEMPLATE)]);
        let words = |out| format!("-p n=1,2 --build '{build}' --runs 1 -o {out} -- {program}");
        let cause = "n=2 failed: it wrote no program, library or binary";
        sweep(&sandbox, &words("out")).exits(1).says(cause);
        assert_eq!(each(&report(&sandbox, ""), "/configuration"), json!([0]));
        // The first build now finds a program too.
        let again = sweep(&sandbox, &words("again")).exits(1).says(cause);
        again.says("n=1 failed: it wrote no program, library or binary");
    }
}

#[test]
fn a_build_that_finds_another_builds_binary_up_to_date_fails() {
    let sandbox = with_files(&[("Makefile", "code:\n\tcp $(FIXTURES)/$(FILE) code\n")]);
    let words = "-p file=second.cubin,plain.fatbin --build 'make FILE={file}' --binary code -o out";
    let cause = "file=plain.fatbin failed: it wrote no program, library or binary";
    sweep(&sandbox, words).exits(1).says(cause);
}

#[test]
fn a_build_with_a_program_of_its_own_may_be_up_to_date() {
    let sandbox = with_files(&[("Makefile", MAKEFILE), ("template", TEMPLATE)]);
    shell(&sandbox, "make N=1 OUT=1; make N=2 OUT=2");
    let words = "-p n=1,2 --build 'make N={n} OUT={n}' --runs 1 -o out -- ./{n}app";
    sweep(&sandbox, words).exits(0);
    assert_eq!(
        each(&report(&sandbox, ""), "/direct/kernels"),
        json!([1, 2])
    );
}

#[test]
fn builds_that_write_the_same_bytes_are_warned_of() {
    let sandbox = sandbox();
    let words = format!("{TWICE} --build 'cp $SCRIPT app; echo {{v}}' -- ./app 'launch alpha'");
    sweep(&sandbox, &words).exits(0);
    let warning = "the build for v=b made the same files as the build for v=a, byte for byte";
    assert_eq!(report(&sandbox, "")["warnings"], json!([warning]));
}
