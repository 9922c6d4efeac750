//! Names that differ only in their numbers, such as `step 1` and `step 2`.

/// A name's runs of digits and of other characters, in turn.
fn runs(name: &str) -> impl Iterator<Item = &str> {
    let mut rest = name;
    std::iter::from_fn(move || {
        let is_number = rest.chars().next()?.is_ascii_digit();
        let end = rest.find(|c: char| c.is_ascii_digit() != is_number);
        let run;
        (run, rest) = rest.split_at(end.unwrap_or(rest.len()));
        Some(run)
    })
}

/// The name with `*` for each number, which is equal for names that differ only in those.
pub fn without_numbers(name: &str) -> String {
    let is_number = |run: &str| run.starts_with(|c: char| c.is_ascii_digit());
    (runs(name).map(|run| if is_number(run) { "*" } else { run })).collect()
}

/// The glob for names that differ only in numbers, with `*` for each number that is not the same in all.
pub fn numbered_pattern<'n>(mut names: impl Iterator<Item = &'n str>) -> String {
    let mut pattern = Vec::from_iter(runs(names.next().unwrap_or_default()));
    for name in names {
        let pairs = pattern.iter_mut().zip(runs(name));
        pairs
            .filter(|(known, run)| *known != run)
            .for_each(|(known, _)| *known = "*");
    }
    pattern.concat()
}
