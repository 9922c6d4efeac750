//! Names for tests that stay the same when a source file is edited or a checkout moves.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use launchtrace_model::{Id, Process, Trace};
use launchtrace_names::calls::without_lines;
use memchr::memmem;

/// What every process that runs pytest is listed as.
pub const PYTEST: &str = "pytest";
/// Options of Catch2 that say how a test runs and reports, and not which test it is. Each
/// has a value.
const RUNNER_OPTIONS: [&str; 12] = [
    "--abortx",
    "--colour-mode",
    "--durations",
    "--min-duration",
    "--order",
    "--out",
    "--reporter",
    "--rng-seed",
    "--use-colour",
    "--verbosity",
    "--wait-for-keypress",
    "--warn",
];
/// Options of the same kind that have no value.
const RUNNER_FLAGS: [&str; 5] = [
    "--abort",
    "--allow-running-no-tests",
    "--break",
    "--invisibles",
    "--success",
];
const REPORTERS: [&str; 9] = [
    "automake",
    "compact",
    "console",
    "json",
    "junit",
    "sonarqube",
    "tap",
    "teamcity",
    "xml",
];
/// The only options of GoogleTest that bear on what runs.
const GOOGLE_CHOICES: [&str; 3] = ["--gtest_filter", "--gtest_flagfile", "--gtest_repeat"];
/// Catch2 takes any of these characters between an option and its value in one word.
const SEPARATORS: [char; 3] = ['=', ':', ' '];

/// What a process's calls are listed under: its program, or else the test that it ran.
pub fn of_owner(trace: &Trace, id: Id<Process>, by_test: bool) -> String {
    let process = &trace.processes[id];
    if process.runs_pytest {
        // pytest's calls name their tests, and its workers start under other names than it does.
        PYTEST.to_owned()
    } else if by_test {
        of_process(process)
    } else {
        process.program.clone()
    }
}

/// The test that a process ran: its program, and the arguments that choose a test case.
fn of_process(process: &Process) -> String {
    let arguments = process.command.iter().skip(1).map(String::as_str);
    let is_path = |word: &str| is_path(Path::new(word), &process.executable);
    let cases = test_arguments(&Vec::from_iter(arguments), is_path)
        .into_iter()
        .map(|argument| {
            let case = argument
                .strip_prefix("--gtest_filter=")
                .unwrap_or(&argument);
            // Catch2 is given a test's name with its commas and brackets escaped.
            without_lines(&case.replace('\\', ""))
        });
    [process.program.clone()].into_iter().chain(cases).join(" ")
}

/// The arguments that choose a test, without the directories of absolute paths.
fn test_arguments(mut arguments: &[&str], is_path: impl Fn(&str) -> bool) -> Vec<String> {
    let mut kept = Vec::new();
    while let [argument, rest @ ..] = arguments {
        arguments = rest;
        let (option, own_value) = match argument.split_once(SEPARATORS) {
            Some((option, value)) => (option, Some(value)),
            None => (*argument, None),
        };
        let value = own_value.or(rest.first().copied());
        if value.is_some_and(|value| is_for_the_runner(option, value)) {
            arguments = &rest[usize::from(own_value.is_none())..];
        } else if !is_runner_flag(option) {
            kept.push(without_directories(argument, &is_path));
        }
    }
    kept
}

/// Whether an option says only how tests run. Other programs use the same letters as Catch2, so a
/// short option counts only with a value that it has there.
fn is_for_the_runner(option: &str, value: &str) -> bool {
    let first_part = value.split("::").next().unwrap_or(value).to_lowercase();
    match option {
        "-d" => ["yes", "no"].contains(&value),
        "-o" => value.contains('/') || value.starts_with('%') || has_extension(Path::new(value)),
        "-r" => REPORTERS.contains(&&*first_part),
        "-v" => ["quiet", "normal", "high"].contains(&value),
        "-w" => ["NoAssertions", "NoTests", "UnmatchedTestSpec"].contains(&value),
        _ => RUNNER_OPTIONS.contains(&option),
    }
}

fn is_runner_flag(option: &str) -> bool {
    RUNNER_FLAGS.contains(&option)
        || (option.starts_with("--gtest_") && !GOOGLE_CHOICES.contains(&option))
}

/// Whether a word that starts with a slash is a path, and not a test's name such as `/gpu/sort`.
/// The file itself may be gone by now, or on another machine.
fn is_path(word: &Path, executable: &Path) -> bool {
    let top: PathBuf = word.components().take(2).collect();
    has_extension(word) || executable.starts_with(&top) || top.is_dir()
}

fn has_extension(path: &Path) -> bool {
    let extension = path.extension().and_then(|extension| extension.to_str());
    extension.is_some_and(|extension| extension.starts_with(char::is_alphabetic))
}

/// The words that name a command in a file's name. CMake and `env` only start the test, so they
/// are left out, as are the arguments that do not choose a test.
pub fn of_command(command: &[String]) -> Vec<String> {
    let words: Vec<&str> = command.iter().map(String::as_str).collect();
    let Some((program, arguments)) = words.split_first() else {
        return Vec::new();
    };
    let executable = Path::new(program);
    let is_path = |word: &str| is_path(Path::new(word), executable) || !is_catch2(executable);
    let plain = |words: &[&str]| test_arguments(words, is_path);
    let rest = |count: usize| &command[command.len() - count..];
    match (file_name(program), arguments) {
        ("cmake", ["-E", "env", tail @ ..]) | ("env", tail) if !tail.is_empty() => {
            let is_setting = |word: &&&str| word.contains('=') || word.starts_with('-');
            let settings = tail.iter().take_while(is_setting).count();
            let variables = tail[..settings]
                .iter()
                .filter(|word| !word.starts_with('-'));
            let test = of_command(rest(tail.len() - settings));
            [test, plain(&Vec::from_iter(variables.copied()))].concat()
        }
        ("cmake", ["-E", "chdir", _, tail @ ..] | ["-E", "time", tail @ ..]) => {
            of_command(rest(tail.len()))
        }
        ("cmake", _) if arguments.contains(&"-P") => {
            let values = arguments.iter().filter(|word| !["-D", "-P"].contains(word));
            let values = values.map(|word| word.split_once('=').map_or(*word, |(_, value)| value));
            let values = values.filter(|value| !value.is_empty());
            // The script's variables name programs and directories.
            Vec::from_iter(values.map(|value| without_directories(value, |_| true)))
        }
        (name, _) => [vec![name.to_owned()], plain(arguments)].concat(),
    }
}

/// Whether a program has Catch2's command line, which takes any word as a test's name.
fn is_catch2(program: &Path) -> bool {
    let has_options = |bytes: Vec<u8>| memmem::find(&bytes, b"--filenames-as-tags").is_some();
    program.is_file() && std::fs::read(program).is_ok_and(has_options)
}

fn file_name(path: &str) -> &str {
    let name = Path::new(path).file_name();
    name.and_then(|name| name.to_str()).unwrap_or(path)
}

/// Cuts a path to its file name: `/src/data/keys.bin` becomes
/// `keys.bin`, and `--input=/src/keys.bin` `--input=keys.bin`.
fn without_directories(word: &str, is_path: impl Fn(&str) -> bool) -> String {
    let Some((before, path)) = word.find('/').map(|at| word.split_at(at)) else {
        return word.to_owned();
    };
    let is_value = before.ends_with('=') || (word.starts_with('-') && before.ends_with(SEPARATORS));
    if (before.is_empty() || is_value) && is_path(path) {
        format!("{before}{}", file_name(path))
    } else {
        word.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(command: &str) -> Vec<String> {
        shlex::split(command).unwrap()
    }

    fn process_name(command: &str) -> String {
        of_process(&Process {
            program: "t".to_owned(),
            executable: "/checkout/build/t".into(),
            command: words(command),
            ..Process::default()
        })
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
            assert_eq!(process_name(command), name);
        }
    }

    #[test]
    fn the_options_of_a_runner_are_left_out_in_every_spelling() {
        for options in [
            "'--reporter junit' '--out /build/reports/keys.xml'",
            "-r JUnit::out=/build/keys.xml -o keys.xml -d yes -v high -w NoAssertions",
            "-r=xml -o:/build/keys '-d no'",
            "--rng-seed:5 --verbosity quiet --success --min-duration=0.5",
            "--gtest_fail_fast --gtest_break_on_failure --gtest_output=xml:/build/keys.xml",
        ] {
            assert_eq!(process_name(&format!("t {options} keys")), "t keys");
            assert_eq!(
                of_command(&words(&format!("t keys {options}"))),
                ["t", "keys"]
            );
        }
    }

    #[test]
    fn what_may_choose_a_test_stays() {
        for command in [
            "t -d 64 -r 3 -o 1.5 -v 2 -w 8",
            "t --name sort -c small --gtest_repeat=2",
            "t /gpu/sort/small -p /gpu/scan/small --case=/gpu/scan/large",
        ] {
            assert_eq!(process_name(command), command);
        }
    }

    #[test]
    fn a_path_need_not_exist() {
        let command = "t /checkout/data /tmp/gone/keys '--input /src/a.bin' --more:/src/b.bin";
        assert_eq!(
            process_name(command),
            "t data keys --input a.bin --more:b.bin"
        );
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
