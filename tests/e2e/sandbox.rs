//! Runs commands in a directory and an environment of their own, with the stand-ins as CUDA.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::TempDir;

use crate::trace::Trace;

pub const LAUNCHTRACE: &str = env!("CARGO_BIN_EXE_launchtrace");
pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
/// After this long a command is taken to hang.
const PATIENCE: Duration = Duration::from_secs(120);

/// The path of a file that `tests/standin/Makefile` builds.
pub fn built(name: &str) -> String {
    static BUILD: LazyLock<String> = LazyLock::new(|| {
        let headers = format!("{ROOT}/target/test-tools/headers/13.0");
        assert!(
            Path::new(&headers).is_dir(),
            "the stand-ins need headers: run tests/setup/install"
        );
        let build = format!("{}/standin", env!("CARGO_TARGET_TMPDIR"));
        // Some test runners start a process for each test.
        let lock = File::create(format!("{build}.lock")).unwrap();
        lock.lock().unwrap();
        let make = Command::new("make")
            .args([
                "-C",
                &format!("{ROOT}/tests/standin"),
                &format!("BUILD={build}"),
            ])
            .output()
            .expect("the stand-ins need make");
        assert!(
            make.status.success(),
            "{}",
            String::from_utf8_lossy(&make.stderr)
        );
        build
    });
    format!("{}/{name}", *BUILD)
}

pub fn cupti() -> String {
    built("cupti/libcupti.so.13")
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

#[derive(Debug, Default)]
pub struct Outcome {
    /// The exit status, or the negated signal.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "\n{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert_has(&self.stderr, text);
        self
    }
}

/// A command in a process group of its own, which is killed if it hangs or the test fails.
pub struct Running {
    child: Child,
    watchdog: Sender<()>,
}

impl Running {
    /// Waits until the program has printed `ready`.
    pub fn ready(mut self) -> Self {
        let mut line = String::new();
        let mut stdout = BufReader::with_capacity(1, self.child.stdout.as_mut().unwrap());
        stdout.read_line(&mut line).unwrap();
        if line != "ready\n" {
            panic!("not ready: {line:?} {:?}", self.finish());
        }
        self
    }

    pub fn input(mut self, text: &str) -> Self {
        self.child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
        self
    }

    pub fn signal(self, signal: Signal) -> Self {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self
    }

    /// As a terminal does for Ctrl-C.
    pub fn signal_group(self, signal: Signal) -> Self {
        kill_process_group(Pid::from_child(&self.child), signal).unwrap();
        self
    }

    /// Waits for the command with its input still open, so that only a signal can end it.
    pub fn ended(mut self) -> Self {
        let input = self.child.stdin.take();
        self.child.wait().unwrap();
        self.child.stdin = input;
        self
    }

    /// Closes the input, and waits for everything that holds the output.
    pub fn finish(self) -> Outcome {
        let output = self.child.wait_with_output().unwrap();
        self.watchdog
            .send(())
            .expect("the command hung, and was killed");
        Outcome {
            status: output
                .status
                .code()
                .or(output.status.signal().map(|signal| -signal))
                .unwrap(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

pub struct Sandbox {
    directory: TempDir,
    variables: Vec<(String, OsString)>,
    flags: Vec<String>,
    status: i32,
}

impl Sandbox {
    pub fn new() -> Self {
        let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let home = directory.path().to_owned();
        let sandbox = Sandbox {
            directory,
            variables: Vec::new(),
            flags: Vec::new(),
            status: 0,
        };
        // Under emulation, this prefix holds the other processor's C library and binutils.
        let sandbox = match std::env::var("QEMU_LD_PREFIX") {
            Ok(prefix) => sandbox
                .env("PATH", format!("{prefix}/bin:/usr/bin:/bin"))
                .env("QEMU_LD_PREFIX", prefix),
            Err(_) => sandbox.env("PATH", "/usr/bin:/bin"),
        };
        sandbox
            .env("HOME", &home)
            .env("TMPDIR", &home)
            .env("LD_LIBRARY_PATH", built("driver"))
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.into(), value.as_ref().into()));
        self
    }

    /// Flags for `launchtrace run`.
    pub fn flags(mut self, flags: &str) -> Self {
        self.flags.extend(flags.split(' ').map(String::from));
        self
    }

    /// The exit status that [`Self::trace`] expects.
    pub fn status(self, status: i32) -> Self {
        Sandbox { status, ..self }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn start(&self, command: &[impl AsRef<OsStr>]) -> Running {
        // The variables are for the command alone, since `env` itself must not be preloaded into.
        let assignments = (self.variables.iter())
            .map(|(name, value)| [OsStr::new(name), value].join(OsStr::new("=")));
        // A shell starts its background jobs with SIGINT ignored, and this test may be one.
        let child = Command::new("env")
            .args(["--default-signal", "--"])
            .args(assignments)
            .args(command)
            .env_clear()
            .current_dir(&self.directory)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let ((watchdog, finished), group) = (mpsc::channel(), Pid::from_child(&child));
        std::thread::spawn(move || {
            if let Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) =
                finished.recv_timeout(PATIENCE)
            {
                drop(finished);
                let _ = kill_process_group(group, Signal::KILL);
            }
        });
        Running { child, watchdog }
    }

    pub fn run(&self, command: &[impl AsRef<OsStr>]) -> Outcome {
        self.start(command).finish()
    }

    pub fn launchtrace(&self, arguments: &[&str]) -> Outcome {
        self.run(&[&[LAUNCHTRACE], arguments].concat())
    }

    /// Starts `launchtrace run` on a program, to write `out.ltrace`.
    pub fn start_traced(&self, program: &[impl AsRef<OsStr>]) -> Running {
        let cupti = cupti();
        let own = [LAUNCHTRACE, "run", "-o", "out.ltrace", "--cupti", &cupti].into_iter();
        let words = own
            .chain(self.flags.iter().map(String::as_str))
            .chain(["--"]);
        let command = words
            .map(OsStr::new)
            .chain(program.iter().map(AsRef::as_ref));
        self.start(&command.collect::<Vec<_>>())
    }

    #[track_caller]
    pub fn trace(self, program: &[impl AsRef<OsStr>]) -> Trace {
        let outcome = self.start_traced(program).finish().exits(self.status);
        Trace::read(self, "out.ltrace", outcome)
    }

    /// Traces a program in the language of `tests/standin/programs/script.cpp`.
    #[track_caller]
    pub fn script(self, text: &str) -> Trace {
        self.trace(&[&*built("script"), text])
    }

    /// Traces a shell command in which `$0` is that interpreter.
    #[track_caller]
    pub fn shell(self, command: &str) -> Trace {
        self.trace(&["sh", "-c", command, &built("script")])
    }
}

#[track_caller]
pub fn script(text: &str) -> Trace {
    Sandbox::new().script(text)
}
