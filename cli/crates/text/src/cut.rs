//! Cuts names to a width, and keeps what tells them apart.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// How much of a word is kept on each side of a place where two names part, the most that fits.
const AROUND: [usize; 5] = [10, 6, 4, 2, 1];
/// What is kept of the start of a name, however much tells it apart further on.
const LEAST_HEAD: usize = 8;

/// Cuts one text to a width.
pub type Cut = for<'t> fn(&'t str, usize) -> Cow<'t, str>;

/// `text` within `width` columns, with `…` for its middle if need be. Kernel names differ at both
/// ends: in the base name and in the last template argument.
pub fn truncate_middle(text: &str, width: usize) -> Cow<'_, str> {
    if text.width() <= width {
        return Cow::Borrowed(text);
    }
    let room = width.saturating_sub(1);
    let head = bytes_within(text.chars(), room.div_ceil(2));
    let tail = bytes_within(text[head..].chars().rev(), room / 2);
    Cow::Owned(format!("{}…{}", &text[..head], &text[text.len() - tail..]))
}

/// `text` within `width` columns, cut at the start of its template arguments while that is enough.
pub fn truncate_arguments(text: &str, width: usize) -> Cow<'_, str> {
    match text.split_once('<') {
        Some((stem, arguments))
            if text.width() > width && stem.width() + "<…>".width() <= width =>
        {
            let tail = bytes_within(arguments.chars().rev(), width - stem.width() - "<…".width());
            Cow::Owned(format!("{stem}<…{}", &arguments[arguments.len() - tail..]))
        }
        _ => truncate_middle(text, width),
    }
}

/// Gives each text that is too wide a form of its own: what `cut` gives, unless that makes it like
/// another. A form is wider than `width` only where nothing else will do.
pub fn told_apart<'t>(
    texts: impl Iterator<Item = &'t str>,
    width: usize,
    cut: Cut,
) -> FxHashMap<&'t str, String> {
    let mut alike: FxHashMap<Cow<str>, Vec<&str>> = FxHashMap::default();
    for text in texts.filter(|text| text.width() > width) {
        alike.entry(cut(text, width)).or_default().push(text);
    }
    let (mut forms, mut uses) = (FxHashMap::default(), FxHashMap::<String, usize>::default());
    for (usual, mut group) in alike {
        group.sort_unstable();
        group.dedup();
        let partings = Vec::from_iter(group.windows(2).map(|pair| parting(pair[0], pair[1])));
        for (at, text) in group.into_iter().enumerate() {
            let form = match partings[..] {
                [] => usual.to_string(),
                _ => {
                    let places = places(&partings, at);
                    let [forms @ .., least] =
                        AROUND.map(|around| with_places(text, &places, around, width));
                    forms
                        .into_iter()
                        .find(|form| form.width() <= width)
                        .unwrap_or(least)
                }
            };
            *uses.entry(form.clone()).or_default() += 1;
            forms.insert(text, form);
        }
    }
    for (text, form) in forms.iter_mut().filter(|(_, form)| uses[&**form] > 1) {
        (*text).clone_into(form);
    }
    forms
}

/// The length of what two texts begin with.
fn parting(one: &str, other: &str) -> usize {
    let common = one.chars().zip(other.chars()).take_while(|(a, b)| a == b);
    common.map(|(letter, _)| letter.len_utf8()).sum()
}

/// Where a text parts from the others of a sorted list, given where each parts from the next.
fn places(partings: &[usize], at: usize) -> Vec<usize> {
    const NEIGHBOURS: usize = 64;
    let least = |least: &mut usize, &parting: &usize| {
        *least = parting.min(*least);
        Some(*least)
    };
    let (before, after) = partings.split_at(at);
    let before = before.iter().rev().take(NEIGHBOURS).scan(usize::MAX, least);
    let mut places =
        Vec::from_iter(before.chain(after.iter().take(NEIGHBOURS).scan(usize::MAX, least)));
    places.sort_unstable();
    places.dedup();
    places
}

/// The words of `text` that hold these places, and as much of its start as there is room for.
fn with_places(text: &str, places: &[usize], around: usize, width: usize) -> String {
    let is_word = |letter: &char| letter.is_alphanumeric();
    let word = |letters: &mut dyn Iterator<Item = char>| -> usize {
        (letters.take_while(is_word).take(around).map(char::len_utf8)).sum()
    };
    let (mut rest, mut first, mut end) = (String::new(), None, 0);
    for &place in places {
        let start = (place - word(&mut text[..place].chars().rev())).max(end);
        let next = text[place..].chars().next().map_or(0, char::len_utf8);
        let stop = (place + word(&mut text[place..].chars()).max(next)).max(start);
        match &text[end..start] {
            _ if first.is_none() => first = Some(start),
            short if short.len() <= 2 => rest.push_str(short),
            _ => rest.push('…'),
        }
        rest.push_str(&text[start..stop]);
        end = stop;
    }
    rest.push_str(match &text[end..] {
        short if short.len() <= 2 => short,
        long if long.ends_with('>') => "…>",
        _ => "…",
    });
    let head = &text[..first.unwrap_or(0)];
    let room = width.saturating_sub(rest.width()).max(LEAST_HEAD);
    if head.width() <= room {
        return format!("{head}{rest}");
    }
    format!("{}…{rest}", &head[..bytes_within(head.chars(), room - 1)])
}

fn bytes_within(chars: impl Iterator<Item = char>, width: usize) -> usize {
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used <= width
    };
    chars.take_while(fits).map(char::len_utf8).sum()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn cut_all(texts: &[&str], width: usize) -> Vec<String> {
        let forms = told_apart(texts.iter().copied(), width, truncate_middle);
        let cut = |text: &&str| match forms.get(text) {
            Some(form) => form.clone(),
            None => truncate_middle(text, width).into(),
        };
        texts.iter().map(cut).collect()
    }

    #[test]
    fn template_arguments_are_cut_before_the_name() {
        assert_eq!(truncate_arguments("sort<unsigned int>", 10), "sort<…int>");
        assert_eq!(truncate_arguments("sort<unsigned int>", 6), "sor…t>");
    }

    #[test]
    fn the_words_that_differ_stay() {
        let names = [
            "DeviceSegmentedRadixSortKernel<float, false, false, (SortOrder)1, int>",
            "DeviceSegmentedRadixSortKernel<long, false, false, (SortOrder)1, int>",
            "DeviceSegmentedRadixSortKernel<long, true, false, (SortOrder)1, int>",
        ];
        let expected = [
            "DeviceSegmentedRadixSortKernel<float…>",
            "DeviceSegmentedRadixSortKerne…long, false…>",
            "DeviceSegmentedRadixSortKernel<long, true…>",
        ];
        assert_eq!(cut_all(&names, 43), expected);
    }

    proptest! {
        #[test]
        fn distinct_names_stay_distinct(
            names in prop::collection::btree_set("kernel_name<[abé, ]{0,30}, int>", 1..20),
            width in 4..40_usize,
        ) {
            let names = Vec::from_iter(names.iter().map(String::as_str));
            let cut = std::collections::BTreeSet::from_iter(cut_all(&names, width));
            prop_assert_eq!(cut.len(), names.len());
        }
    }
}
