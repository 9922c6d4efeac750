//! The manual page and the completion scripts.

use assert_cmd::Command;
use regex::Regex;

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
