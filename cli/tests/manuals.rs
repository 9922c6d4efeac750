//! The manual page and the completion scripts.

use assert_cmd::Command;
use clap::CommandFactory;
use launchtrace::verbs::Cli;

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
    for verb in Cli::command()
        .get_subcommands()
        .filter(|verb| !verb.is_hide_set())
    {
        let heading = format!(".SH \"LAUNCHTRACE {}\"", verb.get_name().to_uppercase());
        let section = page
            .split(&heading)
            .nth(1)
            .expect(&heading)
            .split("\n.SH")
            .next()
            .unwrap();
        let options = verb
            .get_arguments()
            .filter(|argument| !argument.is_hide_set());
        for option in options.filter_map(clap::Arg::get_long) {
            assert!(
                section.contains(&format!("--{option}")),
                "{heading} lacks --{option}"
            );
        }
    }
    // `Cli` lacks this verb.
    assert!(page.contains(".SH \"LAUNCHTRACE SWEEP\"") && page.contains("--baseline"));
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
