//! What tells apart the calls of one trace that have the same title.

use itertools::Itertools;
use launchtrace_model::Call;
use launchtrace_text::units;
use rustc_hash::FxHashMap;

use crate::views::words;

/// A phrase for each call that has a namesake, by its [`Call::index`].
pub fn tell_apart<'t>(calls: impl Iterator<Item = Call<'t>>) -> FxHashMap<usize, String> {
    let groups = calls.into_group_map_by(|&call| words::title(call));
    let mut phrases = FxHashMap::default();
    for group in groups.into_values().filter(|group| group.len() > 1) {
        let traits = Vec::from_iter(group.iter().map(|&call| traits(call)));
        let counts = traits.iter().flatten().counts();
        for (call, own) in group.iter().zip(&traits) {
            let telling = own.iter().filter(|text| counts[text] < group.len());
            let rarest = telling.sorted_by_key(|text| counts[text]).take(2);
            phrases.insert(call.index(), rarest.format(", ").to_string());
        }
    }
    phrases
}

/// A call's lines, steps, blocks and streams, each once.
fn traits(call: Call<'_>) -> Vec<String> {
    let works = Vec::from_iter(call.works().unique_by(|work| work.shape()));
    let names = works.iter().map(|work| work.name(call.trace));
    let blocks = (works.iter()).filter_map(|work| Some(units::dim3(work.launch()?.block)));
    let lines = words::sources(call).map(|sources| format!("at {sources}"));
    (lines.into_iter().chain(names))
        .chain(blocks.map(|block| format!("block {block}")))
        .chain(call.stream_roles().map(|role| format!("on {role}")))
        .unique()
        .collect()
}
