//! Names for tests that stay the same when a source file is edited or a checkout moves.

use std::path::Path;

use crate::model::{Id, Process, Trace};
use crate::names::calls::without_lines;

/// What every process that runs pytest is listed as.
pub const PYTEST: &str = "pytest";
/// Options of GoogleTest and Catch2 that say how a test runs and reports, and not which test it is.
const NO_PART_OF_A_NAME: [&str; 14] = [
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

/// What a process's calls are listed under: its program, or else the test that it ran.
pub fn of_owner(trace: &Trace, id: Id<Process>, by_test: bool) -> String {
    let process = &trace.processes[id];
    if trace.provenance.processes[id.index()].runs_pytest {
        // Its calls name their tests, and its workers are started under other names than it is.
        PYTEST.to_owned()
    } else if by_test {
        of_process(&process.program, &process.command)
    } else {
        process.program.clone()
    }
}

/// The test that a process ran: its program, and the arguments that choose a test case.
fn of_process(program: &str, command: &[String]) -> String {
    let (mut words, mut arguments) = (vec![program.to_owned()], command.iter().skip(1));
    while let Some(argument) = arguments.next() {
        let option = argument.split('=').next().unwrap_or_default();
        if !NO_PART_OF_A_NAME.contains(&option) {
            let case = argument.strip_prefix("--gtest_filter=").unwrap_or(argument);
            // Catch2 is given a test's name with its commas and brackets escaped.
            let case = without_directories(case).replace('\\', "");
            words.push(without_lines(&case));
        } else if option == argument && !option.starts_with("--gtest") {
            // Catch2's options take their value from the next word.
            arguments.next();
        }
    }
    words.join(" ")
}

/// The words that name a command in a file's name. CMake and `env` only start the test, so they
/// are left out, as are the directories of absolute paths.
pub fn of_command(command: &[String]) -> Vec<String> {
    let words: Vec<&str> = command.iter().map(String::as_str).collect();
    let plain = |words: &[&str]| Vec::from_iter(words.iter().map(|it| without_directories(it)));
    let Some((program, arguments)) = words.split_first() else {
        return Vec::new();
    };
    let rest = |count: usize| &command[command.len() - count..];
    match (file_name(program), arguments) {
        ("cmake", ["-E", "env", tail @ ..]) | ("env", tail) if !tail.is_empty() => {
            let is_setting = |word: &&&str| word.contains('=') || word.starts_with('-');
            let settings = tail.iter().take_while(is_setting).count();
            let variables = tail[..settings].iter().filter(|it| !it.starts_with('-'));
            let test = of_command(rest(tail.len() - settings));
            [test, plain(&Vec::from_iter(variables.copied()))].concat()
        }
        ("cmake", ["-E", "chdir", _, tail @ ..] | ["-E", "time", tail @ ..]) => {
            of_command(rest(tail.len()))
        }
        ("cmake", _) if arguments.contains(&"-P") => {
            let values = arguments.iter().filter(|word| !["-D", "-P"].contains(word));
            let values = values.map(|word| word.split_once('=').map_or(*word, |(_, value)| value));
            plain(&Vec::from_iter(values.filter(|value| !value.is_empty())))
        }
        (name, _) => [vec![name.to_owned()], plain(arguments)].concat(),
    }
}

fn file_name(path: &str) -> &str {
    let name = Path::new(path).file_name();
    name.and_then(|name| name.to_str()).unwrap_or(path)
}

/// `/src/data/keys.bin` becomes `keys.bin`, and `--input=/src/keys.bin` `--input=keys.bin`.
fn without_directories(word: &str) -> String {
    match word.find("=/") {
        _ if word.starts_with('/') => file_name(word).to_owned(),
        Some(at) => format!("{}={}", &word[..at], file_name(&word[at + 1..])),
        None => word.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(command: &str) -> Vec<String> {
        shlex::split(command).unwrap()
    }

    #[test]
    fn a_process_is_named_as_its_test_is() {
        let cases = [
            (
                "t --gtest_filter=Sort.Keys --gtest_also_run_disabled_tests",
                "t Sort.Keys",
            ),
            (
                r"t 'sorts\, stably' --rng-seed 7 --order=rand",
                "t sorts, stably",
            ),
            (
                "t --input=/src/keys.bin /src/more.bin 64",
                "t --input=keys.bin more.bin 64",
            ),
        ];
        for (command, name) in cases {
            assert_eq!(of_process("t", &words(command)), name);
        }
    }

    #[test]
    fn a_command_is_named_without_its_wrapper_and_its_checkout() {
        let cases = [
            ("/build/t small", "t small"),
            (
                "/usr/bin/cmake -E env SIZE=4 /build/t small",
                "t small SIZE=4",
            ),
            ("cmake -E chdir /build/data /build/t", "t"),
            (
                "cmake -DTEST=/build/t -D ARGS=small -P /src/run.cmake",
                "t small run.cmake",
            ),
        ];
        for (command, name) in cases {
            assert_eq!(of_command(&words(command)).join(" "), name);
        }
    }
}
