//! The four forms of a failure.

use serde_json::json;

use crate::{Synthetic, Workdir, assert_has, recording};

/// A snapshot of a call, and a trace in which it has a smaller block and a read-back.
fn regression(dir: &Workdir) -> &'static str {
    let trace = |steps| {
        dir.trace(
            Synthetic::new()
                .within("test", |it| it.call("select", steps))
                .exits(0),
        )
    };
    dir.update(trace("memset a b a b a b a b"), crate::BLOCK);
    trace("memset a b a b a/128 b a b readback sync")
}

#[test]
fn text_shows_the_call_the_diff_and_the_remedy() {
    let dir = Workdir::new();
    let text = dir.compare(regression(&dir), 1);
    let expected = "\
FAIL test › select
  in app, against the snapshot
  1 copy, expected 0
  1 host wait, expected 0
  step 6, kernel a: block 128, expected block 256
      …
       3  3  kernel b, block 256
       4  4  kernel a, block 256
       5  5  kernel b, block 256
    -  6     kernel a, block 256
    +     6  kernel a, block 128
       7  7  kernel b, block 256
       8  8  kernel a, block 256
       9  9  kernel b, block 256
    +    10  copy device→host
    +    11  sync context

If the change is intended, accept it:
  launchtrace check --update --snapshot s.snap t.ltrace

launchtrace check: differs · 1 of 1 call failed
";
    assert_eq!(
        text.replace(env!("CARGO_BIN_EXE_launchtrace"), "launchtrace"),
        expected
    );
}

#[test]
fn the_remedy_works_in_a_shell() {
    let dir = Workdir::new();
    let arguments = [
        "--snapshot",
        "it's new.snap",
        "--only",
        "cub::*",
        &recording("sorts"),
    ];
    let report = dir.json(&arguments, 2);
    let mut shell = assert_cmd::Command::new("sh");
    shell
        .current_dir(&dir.0)
        .args(["-c", report["update_command"].as_str().unwrap()])
        .assert()
        .success();
    dir.check(&arguments, 0);
}

#[test]
fn json_markdown_and_junit_carry_the_same_failure() {
    let dir = Workdir::new();
    let arguments = ["--snapshot", "s.snap", regression(&dir), "--junit", "j.xml"];
    let report = dir.json(&arguments, 1);
    let failure = &report["failures"][0];
    assert_eq!(
        (&report["verdict"], &failure["call"]),
        (&json!("differs"), &json!("test › select"))
    );
    let added =
        json!({"change": "added", "expected": null, "found": 6, "step": "kernel a, block 128"});
    assert_eq!(failure["diff"]["lines"][4], added);

    assert_has(&dir.read("j.xml"), r#"tests="2" failures="1" errors="0""#);
    assert_has(&dir.read("j.xml"), "+     6  kernel a, block 128");
    let markdown = dir.check(&[&arguments[..], &["--format", "markdown"]].concat(), 1);
    assert_has(&markdown, "### `test › select`");
    assert_has(&markdown, "\n+     6  kernel a, block 128\n");
}

#[test]
fn junit_counts_what_cannot_be_judged_as_an_error() {
    let dir = Workdir::new();
    dir.check(
        &[
            "--snapshot",
            "none.snap",
            "--junit",
            "j.xml",
            &recording("sorts"),
        ],
        2,
    );
    assert_has(&dir.read("j.xml"), r#"tests="1" failures="0" errors="1""#);
}

#[test]
fn names_stay_text() {
    let dir = Workdir::new();
    dir.update(dir.trace(Synthetic::new().call("f", "k")), &[]);
    let trace = dir.trace(Synthetic::new().call("<b>]]>&\x1b[2J\n# `x`\u{ffff}", "```\n<i>\x07"));
    let arguments = ["--snapshot", "s.snap", trace, "--junit", "j.xml"];
    assert_has(&dir.check(&arguments, 1), r"<b>]]>&\u{1b}[2J\n# `x`");
    let xml = dir.read("j.xml");
    assert_has(&xml, r"&lt;b&gt;]]&gt;&amp;\u{1b}[2J\n");
    assert!(!xml.contains(['\x1b', '\x07', '\u{ffff}']) && !xml.contains("<i>"));
    let markdown = dir.check(&[&arguments[..], &["--format", "markdown"]].concat(), 1);
    assert_has(&markdown, "### `` <b>");
    assert_has(&markdown, "````diff\n+   1  kernel ```\\n<i>");
}

#[test]
fn many_failures_fit_a_screen_and_all_can_be_had() {
    let dir = Workdir::new();
    let calls = |steps| {
        dir.trace((0..2000).fold(Synthetic::new(), |trace, n| {
            trace.call(&format!("f{n}"), steps)
        }))
    };
    dir.update(calls("a"), &[]);
    let trace = calls("a b");
    let text = dir.compare(trace, 1);
    assert_has(&text, "FAIL 2,000 calls: 2 kernels, expected 1");
    assert!(text.lines().count() < 80);
    assert_eq!(
        dir.check(&["--snapshot", "s.snap", "--all", trace], 1)
            .matches("FAIL")
            .count(),
        2000
    );
    assert_eq!(
        dir.json(&["--snapshot", "s.snap", trace], 1)["failures"]
            .as_array()
            .unwrap()
            .len(),
        2000
    );
}

#[test]
fn a_long_call_has_a_short_snapshot_and_a_short_diff() {
    let (dir, half) = (Workdir::new(), "a b ".repeat(10_000));
    let trace = |steps: String| dir.trace(Synthetic::new().call("f", steps.trim()));
    assert_eq!(
        dir.update(trace(format!("{half}{half}")), crate::BLOCK)
            .lines()
            .count(),
        11
    );

    let text = dir.compare(trace(format!("{half}sync {half}")), 1);
    assert_has(&text, "+       20001  sync context");
    assert!(text.lines().count() < 25, "{text}");

    let text = dir.compare(trace(format!("memset {half}{half}sync")), 1);
    assert_has(&text, "… and more differences");
    assert!(!text.contains("    - "), "{text}");
}

#[test]
fn a_name_is_no_command_mention_or_formula_in_any_report() {
    let dir = Workdir::new();
    let wrapped = format!("{} ::error::b", "x".repeat(99));
    let names = [
        "::warning::a",
        &wrapped,
        "c ##[error]d",
        "@octocat #12",
        "e;=1+1",
    ];
    let calls = names
        .iter()
        .fold(Synthetic::new(), |trace, name| trace.call(name, "a"));
    let trace = dir.trace(calls);
    dir.write("r.toml", "[[call]]\nname = '*'\nkernels = 2");
    let run = |arguments: &str| {
        let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_launchtrace"));
        let command = command.current_dir(&dir.0).args(arguments.split(' '));
        let said = String::from_utf8(command.output().unwrap().stdout).unwrap();
        assert_has(&said, "warning");
        let is_command = |line: &&str| line.trim_start().starts_with("::") || line.contains("##[");
        assert_eq!(said.lines().find(is_command), None, "{arguments}");
        said
    };
    for verb in ["show", "compare t.ltrace", "check --rules r.toml"] {
        for format in ["text", "markdown", "json"] {
            run(&format!("{verb} {trace} --format {format}"));
        }
    }
    let json: serde_json::Value = serde_json::from_str(&run("show t.ltrace --json")).unwrap();
    assert_eq!(json["calls"][2]["name"], names[2]);
    assert_has(
        &run("show t.ltrace --format markdown"),
        "### `@octocat` `#12`",
    );
    assert_has(&run("export t.ltrace --format csv -o -"), ",\"e;'=1+1\",");
}
