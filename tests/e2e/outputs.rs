//! Runs that share the name of their trace.

use std::fs;

use crate::sandbox::{LAUNCHTRACE, Sandbox, built, cupti};

fn sandbox() -> Sandbox {
    Sandbox::new().env("LAUNCHTRACE_CUPTI", cupti())
}

#[test]
fn each_run_judges_what_it_recorded() {
    let (sandbox, script) = (sandbox(), built("script"));
    let (good, bad) = (
        "range sort [ launch alpha ]",
        "range sort [ launch alpha launch bravo ]",
    );
    let check = [
        LAUNCHTRACE,
        "check",
        "--snapshot",
        "s.snap",
        "-o",
        "shared.ltrace",
    ];
    sandbox
        .run(&[&check[..], &["--update", "--", &script, good]].concat())
        .exits(0);
    for _ in 0..10 {
        let runs = [(good, 0), (bad, 1), (good, 0), (bad, 1)].map(|(text, status)| {
            (
                sandbox.start(&[&check[..], &["--", &script, text]].concat()),
                status,
            )
        });
        for (running, status) in runs {
            running.finish().exits(status);
        }
    }
}

#[test]
fn a_run_that_recorded_nothing_leaves_the_earlier_traces() {
    let (sandbox, script) = (sandbox(), built("script"));
    let run = |text| sandbox.launchtrace(&["-o", "t.ltrace", "--", &script, text]);
    let kept = || ["t.ltrace", "t.ltrace.old"].map(|name| fs::read(sandbox.path(name)).unwrap());
    run("print usage").exits(0);
    run("launch alpha").exits(0);
    assert!(!sandbox.path("t.ltrace.old").exists());
    run("launch bravo").exits(0);
    let before = kept();
    for (text, status) in [("print usage", 0), ("init exit 1", 1)] {
        run(text)
            .exits(status)
            .says("t.ltrace still holds an earlier run");
        assert_eq!(kept(), before);
    }
}

#[test]
fn a_file_that_has_the_name_of_the_earlier_trace_is_not_replaced() {
    let sandbox = sandbox();
    fs::write(sandbox.path("t.old"), "notes").unwrap();
    sandbox
        .launchtrace(&["-o", "t", "--", "true"])
        .exits(125)
        .says("t.old");
    assert_eq!(fs::read_to_string(sandbox.path("t.old")).unwrap(), "notes");
}
