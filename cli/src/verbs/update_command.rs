//! The command that a failed gate offers, to write or accept a snapshot.

/// This process's own command line, with `--update` and any further options after the verb.
pub fn update_command(further: &[&str]) -> String {
    let words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    let mut words = Vec::from_iter(words);
    let at = words.len().min(2);
    words.splice(
        at..at,
        ["--update"]
            .iter()
            .chain(further)
            .map(|&word| word.to_owned()),
    );
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}
