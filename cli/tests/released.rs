//! What was written against release 0.1 still works: its options, statuses, keys and stored files.
//!
//! `interface.txt` lists commands, each with the facts that the release gave for it. To list them
//! anew, name that release's binary in `RELEASED_LAUNCHTRACE`.

use std::collections::BTreeSet;
use std::process::Command;
use std::{env, fs};

use regex::Regex;
use serde_json::Value;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const FIXTURES: &str = "cli/tests/fixtures/release-0.1";
const CURRENT: &str = env!("CARGO_BIN_EXE_launchtrace");
const PROMPT: &str = "$ launchtrace ";

type Facts = BTreeSet<String>;

/// Each option with its short form, its default and its values.
fn options(help: &str, facts: &mut Facts) {
    let start = Regex::new(r"(?m)^  (?:(-[a-zA-Z]), |    )(--[a-z-]+)").unwrap();
    let note = Regex::new(r"\[(default|possible values): ([a-z, ]+)\]").unwrap();
    let found: Vec<_> = start.captures_iter(help).collect();
    let ends = found.iter().skip(1).map(|next| next.get_match().start());
    for (option, end) in found.iter().zip(ends.chain([help.len()])) {
        let long = &option[2];
        facts.insert(format!("option {long}"));
        facts.extend(option.get(1).map(|it| format!("{} is {long}", it.as_str())));
        let words = help[option.get_match().end()..end].split_ascii_whitespace();
        for note in note.captures_iter(&words.collect::<Vec<_>>().join(" ")) {
            for value in note[2].split(", ") {
                facts.insert(format!("{long} {}: {value}", &note[1]));
            }
        }
    }
}

/// The path of each key, with the type of what it holds.
fn keys(path: &str, value: &Value, facts: &mut Facts) {
    let kind = match value {
        Value::Object(members) => {
            for (key, member) in members {
                keys(&format!("{path}.{key}"), member, facts);
            }
            ""
        }
        Value::Array(items) => {
            for item in items {
                keys(&format!("{path}[]"), item, facts);
            }
            ""
        }
        Value::Null => "",
        Value::Bool(_) => " boolean",
        Value::Number(_) => " number",
        Value::String(_) => " string",
    };
    facts.extend([format!("key {path}"), format!("key {path}{kind}")]);
}

fn observe(binary: &str, command: &str) -> Facts {
    let arguments = shlex::split(command).unwrap();
    let mut run = Command::new(binary);
    let output = run.args(&arguments).current_dir(ROOT).output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    let mut facts = Facts::from([output.status.to_string()]);
    let has = |word: &str| arguments.iter().any(|it| it == word);
    if has("-h") {
        options(&text, &mut facts);
    } else if has("csv") {
        let columns = text.lines().next().unwrap().split(',').enumerate();
        facts.extend(columns.map(|(place, name)| format!("column {place:02} {name}")));
    } else if has("--json") {
        let report: Value = serde_json::from_str(&text).expect(command);
        if has("--summary") {
            let totals = report["totals"].as_object().unwrap().iter();
            facts.extend(totals.map(|(name, count)| format!("{name} {count}")));
            facts.insert(format!("complete {}", report["complete"]));
        } else {
            keys("", &report, &mut facts);
        }
    }
    facts
}

/// Leaves out the keys that a longer fact implies.
fn section(command: &str, facts: &Facts) -> String {
    let is_implied = |fact: &String| {
        let extends = |other: &String| {
            (other.strip_prefix(fact)).is_some_and(|rest| rest.starts_with([' ', '.', '[']))
        };
        fact.starts_with("key ") && (fact == "key " || facts.iter().any(extends))
    };
    let lines = facts.iter().filter(|fact| !is_implied(fact));
    lines.fold(format!("{PROMPT}{command}\n"), |text, it| text + it + "\n")
}

#[test]
fn every_command_gives_what_it_gave() {
    let path = format!("{ROOT}/{FIXTURES}/interface.txt");
    let mut listing = fs::read_to_string(&path).unwrap();
    if let Ok(released) = env::var("RELEASED_LAUNCHTRACE") {
        let commands = listing.lines().filter_map(|it| it.strip_prefix(PROMPT));
        let sections = commands.map(|command| section(command, &observe(&released, command)));
        listing = sections.collect();
        fs::write(&path, &listing).unwrap();
    }
    let mut lost = Vec::new();
    for section in listing.split(PROMPT).skip(1) {
        let (command, facts) = section.split_once('\n').unwrap();
        assert!(facts.contains("exit status"), "{command} has no facts");
        let observed = observe(CURRENT, command);
        let missing = facts.lines().filter(|fact| !observed.contains(*fact));
        lost.extend(missing.map(|fact| format!("{command}: {fact}")));
    }
    assert!(lost.is_empty(), "{lost:#?}");
}
