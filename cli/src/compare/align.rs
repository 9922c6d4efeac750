//! Aligns two sequences in linear time.
//!
//! A shortest diff costs the product of the lengths at worst, so long sequences are aligned a
//! window at a time. A deadline would bound the cost too, but then the answer would vary by run.

use std::hash::Hash;
use std::iter::repeat_n;

use rustc_hash::FxHashSet;
use similar::{Algorithm, DiffTag, capture_diff_slices};

/// The items, of both sequences together, that are aligned at once.
const WINDOW: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Edit {
    Keep,
    Remove,
    Add,
}

impl Edit {
    /// Whether it takes an item of the old sequence, and whether one of the new.
    pub fn takes(self) -> [bool; 2] {
        [self != Edit::Add, self != Edit::Remove]
    }
}

pub(super) struct Alignment {
    /// Between two kept items, the removed ones come first.
    pub edits: Vec<Edit>,
    /// Windows were needed, so a shorter diff may exist.
    pub approximate: bool,
}

pub(super) fn align<T: Copy + Ord + Hash>(old: &[T], new: &[T]) -> Alignment {
    if old == new {
        return Alignment {
            edits: vec![Edit::Keep; old.len()],
            approximate: false,
        };
    }
    // An item that the other sequence lacks cannot be kept. Without those, most diffs are trivial.
    let [in_old, in_new] = [old, new].map(|items| {
        let mut set = FxHashSet::default();
        items.iter().for_each(|&item| _ = set.insert(item));
        set
    });
    let shared = |item: &T| in_old.contains(item) && in_new.contains(item);
    let [old_shared, new_shared] =
        [old, new].map(|items| items.iter().copied().filter(shared).collect::<Vec<T>>());
    let inner = align_trimmed(&old_shared, &new_shared);

    let mut edits = Vec::with_capacity(old.len().max(new.len()));
    let (mut old, mut new) = (old, new);
    for gap in inner.edits.split(|&edit| edit == Edit::Keep) {
        for (items, edit) in [(&mut old, Edit::Remove), (&mut new, Edit::Add)] {
            let skipped = gap.iter().filter(|&&other| other == edit).count();
            let kept = (0..items.len())
                .filter(|&at| shared(&items[at]))
                .nth(skipped);
            edits.extend(repeat_n(edit, kept.unwrap_or(items.len())));
            *items = kept.map_or(&[], |kept| &items[kept + 1..]);
        }
        edits.push(Edit::Keep);
    }
    // No kept item follows the last gap.
    edits.pop();
    Alignment { edits, ..inner }
}

fn common<'a, T: Eq + 'a>(
    old: impl Iterator<Item = &'a T>,
    new: impl Iterator<Item = &'a T>,
) -> usize {
    old.zip(new).take_while(|(old, new)| old == new).count()
}

fn align_trimmed<T: Ord + Hash>(old: &[T], new: &[T]) -> Alignment {
    let head = common(old.iter(), new.iter());
    let tail = common(old[head..].iter().rev(), new[head..].iter().rev());
    let (mut old, mut new) = (&old[head..old.len() - tail], &new[head..new.len() - tail]);
    let mut edits = vec![Edit::Keep; head];
    let mut approximate = false;
    while old.len() + new.len() > WINDOW && !old.is_empty() && !new.is_empty() {
        approximate = true;
        let start = edits.len();
        edits.extend(first_edits(old, new));
        let taken = |side: usize| {
            edits[start..]
                .iter()
                .filter(|edit| edit.takes()[side])
                .count()
        };
        (old, new) = (&old[taken(0)..], &new[taken(1)..]);
    }
    edits.extend(shortest(old, new));
    edits.extend(repeat_n(Edit::Keep, tail));
    Alignment { edits, approximate }
}

/// At least one edit from the start of two long sequences.
fn first_edits<T: Ord + Hash>(old: &[T], new: &[T]) -> Vec<Edit> {
    let same = common(old.iter(), new.iter());
    if same > 0 {
        return vec![Edit::Keep; same];
    }
    // In proportion, so that two loops with bodies of different lengths stay in step.
    let old_part = (WINDOW * old.len() / (old.len() + new.len())).max(1);
    let mut edits = shortest(&old[..old_part], &new[..WINDOW - old_part]);
    // Near its end, a window's edits follow from where it was cut.
    edits.truncate(edits.len() / 2);
    edits
}

fn shortest<T: Ord + Hash>(old: &[T], new: &[T]) -> Vec<Edit> {
    let mut edits = Vec::new();
    for op in capture_diff_slices(Algorithm::Myers, old, new) {
        match op.as_tag_tuple() {
            (DiffTag::Equal, kept, _) => edits.extend(repeat_n(Edit::Keep, kept.len())),
            (_, removed, added) => {
                edits.extend(
                    repeat_n(Edit::Remove, removed.len()).chain(repeat_n(Edit::Add, added.len())),
                );
            }
        }
    }
    edits
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn marks(old: &str, new: &str) -> String {
        let mark = |edit: &Edit| ['=', '-', '+'][*edit as usize];
        align(old.as_bytes(), new.as_bytes())
            .edits
            .iter()
            .map(mark)
            .collect()
    }

    #[test]
    fn removed_items_come_before_added_ones() {
        assert_eq!(marks("mmhsmomo", "ihsoo"), "--+==-=-=");
        assert_eq!(marks("ab", "xyz"), "--+++");
        assert_eq!(marks("", "a"), "+");
    }

    #[test]
    fn an_extra_pass_is_added_at_the_end() {
        assert_eq!(marks("bpmpm", "bpmpmpm"), "=====++");
    }

    #[test]
    fn long_insertions_of_new_items_are_exact() {
        let burst = "x".repeat(5 * WINDOW);
        let alignment = align(b"abc", format!("a{burst}b{burst}c").as_bytes());
        assert!(!alignment.approximate && !alignment.edits.contains(&Edit::Remove));
    }

    #[test]
    fn long_loops_with_different_bodies_stay_in_step() {
        let marks = marks(&"abc".repeat(5000), &"abbc".repeat(5000));
        assert_eq!(
            (marks.matches('-').count(), marks.matches('+').count()),
            (0, 5000)
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(48))]
        #[test]
        fn edits_take_every_item_and_keep_only_equal_ones(old in vec(0..6u8, 0..1500), new in vec(1..7u8, 0..1500)) {
            let (mut olds, mut news) = (old.iter(), new.iter());
            for edit in align(&old, &new).edits {
                match edit {
                    Edit::Keep => prop_assert_eq!(olds.next().unwrap(), news.next().unwrap()),
                    Edit::Remove => prop_assert!(olds.next().is_some()),
                    Edit::Add => prop_assert!(news.next().is_some()),
                }
            }
            prop_assert_eq!((olds.len(), news.len()), (0, 0));
        }
    }
}
