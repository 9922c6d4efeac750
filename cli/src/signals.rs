//! What the verbs that catch signals share.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

/// Leaves out the signals that we were started with ignored, as by `nohup`. Catching one would undo
/// that, for us and for any program that we run.
pub fn unless_ignored(signals: impl IntoIterator<Item = i32>) -> Vec<i32> {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    let is_heeded = |signal: &i32| mask.unwrap_or(0) >> (signal - 1) & 1 == 0;
    signals.into_iter().filter(is_heeded).collect()
}

/// Makes a write past the file size limit an error, where it would end the process without a word.
pub fn survive_file_size_limit() -> io::Result<()> {
    let catch = |signal| signal_hook::flag::register(signal, Arc::default()).map(drop);
    unless_ignored([SIGXFSZ]).into_iter().try_for_each(catch)
}

/// From now on, a signal that asks the process to end removes this file before it does so.
pub fn remove_when_interrupted(file: PathBuf) -> io::Result<()> {
    let mut signals = Signals::new(unless_ignored([SIGHUP, SIGINT, SIGTERM]))?;
    thread::Builder::new().spawn(move || {
        for signal in &mut signals {
            let _ = fs::remove_file(&file);
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    })?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::Command;
    use std::time::Duration;

    use super::*;

    /// It runs itself again, as the process that is to be interrupted.
    #[test]
    fn an_interrupted_process_removes_the_file_and_dies_of_the_signal() {
        const FILE: &str = "FILE_TO_REMOVE";
        if let Some(file) = std::env::var_os(FILE) {
            remove_when_interrupted(file.into()).unwrap();
            signal_hook::low_level::raise(SIGTERM).unwrap();
            thread::sleep(Duration::from_secs(60));
            panic!("the signal did not end the process");
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut again = Command::new(std::env::current_exe().unwrap());
        again
            .arg("signals::tests::an_interrupted")
            .env(FILE, file.path());
        assert_eq!(again.output().unwrap().status.signal(), Some(SIGTERM));
        assert!(!file.path().exists());
    }
}
