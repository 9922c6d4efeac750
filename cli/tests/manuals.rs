//! The manual page, the completion scripts, and the pages of `docs/` against the code.

use std::collections::BTreeSet;
use std::fs;

use assert_cmd::Command;
use regex::Regex;
use serde_json::Value;

fn output(arguments: &[&str]) -> String {
    let done = Command::new(env!("CARGO_BIN_EXE_launchtrace"))
        .args(arguments)
        .assert()
        .success();
    String::from_utf8(done.get_output().stdout.clone()).unwrap()
}

#[test]
fn the_manual_has_every_verb_with_its_options() {
    let page = output(&["man"]).replace(r"\-", "-");
    let listed = |pattern: &str, help: &[&str]| {
        let (pattern, help) = (Regex::new(pattern).unwrap(), output(help));
        Vec::from_iter(
            pattern
                .captures_iter(&help)
                .map(|found| found[1].to_owned()),
        )
    };
    let mut verbs = listed(r"(?m)^  ([a-z]+)  +[A-Z]", &["-h"]);
    verbs.retain(|verb| verb != "help");
    assert_eq!(verbs.len(), 13);
    for verb in verbs {
        let heading = format!(".SH \"LAUNCHTRACE {}\"", verb.to_uppercase());
        let (_, rest) = page.split_once(&heading).expect(&heading);
        let section = rest.split("\n.SH").next().unwrap();
        for option in listed(r"(?m)^  (?:-., |    )(--[a-z-]+)", &[&verb, "-h"]) {
            assert!(
                option == "--help" || section.contains(&option),
                "{heading} lacks {option}"
            );
        }
    }
}

#[test]
fn bash_completes_verbs_and_values() {
    let complete = |words: &str| {
        let call = format!(
            r#"COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _launchtrace launchtrace "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}""#
        );
        Command::new("bash")
            .write_stdin(output(&["completions", "bash"]) + &call)
            .assert()
            .success()
    };
    complete("launchtrace exp").stdout("export\n");
    complete("launchtrace export --format pe").stdout("perfetto\n");
}

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// The README and every page of the manual, as one text.
fn manual() -> String {
    let pages = fs::read_dir(format!("{ROOT}/docs")).unwrap();
    let pages = pages
        .map(|page| page.unwrap().path())
        .filter(|path| path.is_file());
    let all = pages.chain([format!("{ROOT}/README.md").into()]);
    all.map(|path| fs::read_to_string(path).unwrap()).collect()
}

fn words(pattern: &str, text: &str) -> BTreeSet<String> {
    let pattern = Regex::new(pattern).unwrap();
    (pattern.captures_iter(text).map(|found| found[1].to_owned())).collect()
}

#[test]
fn the_pages_have_every_option_and_their_tables_no_other() {
    let verbs = words(r"(?m)^  ([a-z]+)  +[A-Z]", &output(&["-h"]));
    let helps = verbs.iter().filter(|verb| *verb != "help");
    let helps = String::from_iter(helps.map(|verb| output(&[verb, "-h"])));
    let (options, manual) = (words(r"(?m)^  (?:-., |    )(--[a-z-]+)", &helps), manual());
    let short = words(r"(?m)^  -., (--[a-z-]+)", &helps);
    let missing = &(&options - &short) - &words(r"(--[a-z][a-z-]*)", &manual);
    assert_eq!(missing, BTreeSet::new());
    let of_the_gpu_suite = ["--keep", "--repeat"].map(String::from).into();
    assert_eq!(
        &words(r"(?m)^\| `(--[a-z-]+)", &manual) - &options,
        of_the_gpu_suite
    );
}

fn keys_of(value: &Value, keys: &mut BTreeSet<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| keys_of(item, keys)),
        Value::Object(fields) => {
            for (key, field) in fields {
                keys.insert(key.clone());
                // The user chooses the keys inside these.
                if !["parameters", "tags", "metrics"].contains(&&**key) {
                    keys_of(field, keys);
                }
            }
        }
        _ => {}
    }
}

#[test]
fn the_pages_have_every_key_of_the_json() {
    let study = tempfile::tempdir().unwrap();
    let mut unpack = Command::new("tar");
    unpack.args(["xf", &format!("{ROOT}/samples/traces/study.tar.gz")]);
    unpack.current_dir(&study).assert().success();
    let commands = [
        "show TRACES/whole/findings.ltrace",
        "show TRACES/calls/unmarked-benchmark.ltrace",
        "show TRACES/seg-lrb-counters.ltrace",
        "show TRACES/seg-lrb-stacks.ltrace --launches",
        "show TRACES/seg-lrb-stacks.ltrace --waits",
        "show TRACES/sorts.ltrace --by-kernel",
        "compare TRACES/sorts.ltrace TRACES/sorts-newcub.ltrace",
        "check TRACES/sorts-newcub.ltrace --advisory --snapshot FIXTURES/check/sorts-v2.snap",
        "kernels FIXTURES/binary/edits/changed-old.fatbin",
        "kernels --compare FIXTURES/binary/edits/changed-old.fatbin FIXTURES/binary/edits/changed-new.fatbin",
        "sweep rdc",
    ];
    let mut keys = BTreeSet::new();
    for command in commands {
        let arguments = command.split(' ').map(|word| {
            word.replace("TRACES", &format!("{ROOT}/tests/traces"))
                .replace("FIXTURES", &format!("{ROOT}/cli/tests/fixtures"))
        });
        let mut launchtrace = Command::new(env!("CARGO_BIN_EXE_launchtrace"));
        let done = launchtrace
            .args(arguments)
            .arg("--json")
            .current_dir(&study)
            .assert();
        keys_of(
            &serde_json::from_slice(&done.success().get_output().stdout).unwrap(),
            &mut keys,
        );
    }
    assert!(keys.len() > 200);
    let named = words(r#"[`".…]([a-z][a-z_0-9]*)(?:\[\])?[`"]"#, &manual());
    assert_eq!(&keys - &named, BTreeSet::new());
}
