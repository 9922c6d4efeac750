//! Finds the word that a user most likely meant.

use crate::cut::truncate_middle;

/// The most similar of `known`.
pub fn nearest<'k>(word: &str, known: impl IntoIterator<Item = &'k str>) -> Option<&'k str> {
    let word: String = word.to_lowercase().chars().take(200).collect();
    let scored = known
        .into_iter()
        .map(|it| (strsim::jaro_winkler(&word, &it.to_lowercase()), it));
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, it)| it)
}

/// Says that `word` is no known `what`, and offers the nearest that is.
pub fn unknown<'k>(what: &str, word: &str, known: impl IntoIterator<Item = &'k str>) -> String {
    let hint = nearest(word, known).map_or(String::new(), |it| format!("; did you mean `{it}`?"));
    format!("unknown {what} `{}`{hint}", truncate_middle(word, 60))
}
