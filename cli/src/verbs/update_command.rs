//! The command that a failed gate offers, to write or accept a snapshot.

/// This process's own command line, with `--update` and any further options after the verb.
pub fn update_command(further: &[&str]) -> String {
    let words = std::env::args_os().map(|word| word.display().to_string());
    let words = Vec::from_iter(words);
    let mut words = Vec::from_iter(words.iter().map(String::as_str));
    let at = words.len().min(2);
    words.splice(at..at, [&["--update"], further].concat());
    shlex::try_join(words).unwrap_or_default()
}
