//! The names under which stored snapshots may know a test. These keep more of a runner's options,
//! and take every word that starts with a slash for a path.

use std::collections::{BTreeMap, BTreeSet};

use super::{PYTEST, file_name, of_owner, test_name, unwrapped};
use crate::check::step::spell;
use crate::model::{Process, Text, Trace};

const LEFT_OUT: [&str; 14] = [
    "--gtest_also_run_disabled_tests",
    "--gtest_brief",
    "--gtest_color",
    "--gtest_output",
    "--gtest_print_time",
    "--gtest_random_seed",
    "--gtest_shuffle",
    "--colour-mode",
    "--durations",
    "--order",
    "--out",
    "--reporter",
    "--rng-seed",
    "--use-colour",
];

/// What each process is listed as in a snapshot by test that lists the programs `listed`. A test
/// keeps an earlier name that is listed, unless another test of the run has a claim to it.
pub fn listed_names(trace: &Trace, listed: &BTreeSet<Text>) -> Vec<Text> {
    let both = Vec::from_iter(trace.processes.ids().map(|id| {
        let current = of_owner(trace, id, true);
        let earlier = (current != PYTEST).then(|| process_name(&trace.processes[id]));
        [earlier.as_ref().unwrap_or(&current), &current].map(|name| spell(name))
    }));
    let mut claims: BTreeMap<&Text, BTreeSet<&Text>> = BTreeMap::new();
    for [earlier, current] in &both {
        for name in [current, earlier] {
            claims.entry(name).or_default().insert(current);
        }
    }
    let choose = |[earlier, current]: &[Text; 2]| {
        let is_kept = listed.contains(earlier) && claims[earlier].len() == 1;
        Text::clone(if is_kept { earlier } else { current })
    };
    both.iter().map(choose).collect()
}

fn process_name(process: &Process) -> String {
    let (mut kept, mut arguments) = (Vec::new(), process.command.iter().skip(1));
    while let Some(argument) = arguments.next() {
        let option = argument.split('=').next().unwrap_or_default();
        if !LEFT_OUT.contains(&option) {
            kept.push(without_directories(argument));
        } else if option == argument && !option.starts_with("--gtest") {
            arguments.next();
        }
    }
    test_name(&process.program, kept)
}

/// The earlier form of [`of_command`](super::of_command).
pub fn command_name(command: &[String]) -> Vec<String> {
    unwrapped(command, |words, _| {
        words.iter().copied().map(without_directories).collect()
    })
}

fn without_directories(word: &str) -> String {
    match word.find("=/") {
        _ if word.starts_with('/') => file_name(word).to_owned(),
        Some(at) => format!("{}={}", &word[..at], file_name(&word[at + 1..])),
        None => word.to_owned(),
    }
}
