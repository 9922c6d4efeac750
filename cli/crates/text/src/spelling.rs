//! Finds the word that a user most likely meant.

use crate::cut::truncate_middle;

/// The most similar of `known`.
pub fn nearest<'k>(word: &str, known: impl IntoIterator<Item = &'k str>) -> Option<&'k str> {
    let word: String = word.to_lowercase().chars().take(200).collect();
    let scored = known
        .into_iter()
        .map(|known| (strsim::jaro_winkler(&word, &known.to_lowercase()), known));
    scored
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, known)| known)
}

/// Says that `word` is no known `what`, and offers the nearest that is.
pub fn unknown<'k>(what: &str, word: &str, known: impl IntoIterator<Item = &'k str>) -> String {
    let hint =
        nearest(word, known).map_or(String::new(), |meant| format!("; did you mean `{meant}`?"));
    format!("unknown {what} `{}`{hint}", truncate_middle(word, 60))
}
