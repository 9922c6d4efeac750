//! Finds blocks that repeat in a sequence, so that text can show each of them once.

/// The longest block that is looked for.
const MAX_LENGTH: usize = 256;

/// The items from `start` on are a block of `length`, `times` over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Repeat {
    pub start: usize,
    pub length: usize,
    pub times: usize,
}

impl Repeat {
    /// The one item at `start`.
    pub fn once(start: usize) -> Self {
        Repeat {
            start,
            length: 1,
            times: 1,
        }
    }
}

/// Covers `0..count` in order. An item that is in no repetition is a block of its own.
/// `same` compares the items at two positions.
pub fn find(count: usize, same: impl Fn(usize, usize) -> bool) -> impl Iterator<Item = Repeat> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let repeat = (start < count).then(|| longest_at(start, count, &same))?;
        start += repeat.length * repeat.times;
        Some(repeat)
    })
}

/// The repetition from `start` that saves the most lines.
fn longest_at(start: usize, count: usize, same: &impl Fn(usize, usize) -> bool) -> Repeat {
    let mut best = Repeat::once(start);
    let saved = |repeat: Repeat| repeat.length * (repeat.times - 1);
    for length in 1..=MAX_LENGTH.min((count - start) / 2) {
        // Two periods of one long run are multiples of a third, which has been found already.
        if best.times > 1 && best.length * best.times >= best.length + MAX_LENGTH {
            break;
        }
        let matching = (start + length..count)
            .take_while(|&at| same(at - length, at))
            .count();
        let repeat = Repeat {
            start,
            length,
            times: 1 + matching / length,
        };
        if saved(repeat) > saved(best) {
            best = repeat;
        }
    }
    // Folding a pair of single steps would save one line and hide that they differ.
    if saved(best) > 1 {
        best
    } else {
        Repeat::once(start)
    }
}

/// The loop whose rounds make up the second half of the items, from where it begins.
pub fn final_loop<T: PartialEq>(items: &[T]) -> Option<Repeat> {
    let length = period(&items[items.len() / 2..]);
    let breaks = |&at: &usize| items[at] != items[at + length];
    let start = (0..items.len() - length)
        .rfind(breaks)
        .map_or(0, |at| at + 1);
    let times = (items.len() - start).checked_div(length)?;
    Some(Repeat {
        start,
        length,
        times,
    })
}

/// The length of the shortest block whose repetition gives `items`, where the last round may be cut.
fn period<T: PartialEq>(items: &[T]) -> usize {
    // For each prefix, the length of its longest proper prefix that is also its suffix.
    let mut borders = vec![0; items.len()];
    for at in 1..items.len() {
        let mut border = borders[at - 1];
        while border > 0 && items[at] != items[border] {
            border = borders[border - 1];
        }
        borders[at] = border + usize::from(items[at] == items[border]);
    }
    items.len() - borders.last().unwrap_or(&0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folded(text: &str) -> String {
        let letters = text.as_bytes();
        let show = |Repeat {
                        start,
                        length,
                        times,
                    }| match times {
            1 => text[start..start + length].to_owned(),
            _ => format!("({}){times}", &text[start..start + length]),
        };
        find(letters.len(), |a, b| letters[a] == letters[b])
            .map(show)
            .collect()
    }

    #[test]
    fn folds_the_passes_of_a_radix_sort() {
        assert_eq!(folded("mmhsmomomomo"), "mmhs(mo)4");
    }

    #[test]
    fn prefers_the_block_that_saves_most() {
        assert_eq!(folded("aaabaaabaaabc"), "(aaab)3c");
        assert_eq!(folded("aaaaaa"), "(a)6");
        assert_eq!(folded("abc"), "abc");
        assert_eq!(folded(""), "");
    }

    #[test]
    fn finds_the_shortest_period() {
        let texts = ["abaabaab", "aaaa", "abc", "abcabd", ""];
        assert_eq!(texts.map(|text| period(text.as_bytes())), [3, 1, 3, 6, 0]);
    }

    #[test]
    fn a_long_run_is_compared_once() {
        let compared = std::cell::Cell::new(0);
        let same = |_, _| {
            compared.set(compared.get() + 1);
            true
        };
        assert_eq!(find(100_000, same).count(), 1);
        assert_eq!(compared.get(), 99_999);
    }
}
