//! Aligns two sequences in linear time.
//!
//! A shortest diff costs the product of the lengths at worst. So this is Myers's search with a
//! bound on its depth: where that is not enough, it starts again from halfway along the path that
//! got furthest. `similar` bounds the cost by a deadline, with which the answer would vary by run.

mod long;
mod runs;

use std::hash::Hash;
use std::iter::repeat_n;

pub use long::align_runs;
pub use runs::Runs;
use rustc_hash::FxHashSet;

/// The most removals and additions that one search looks ahead.
const DEPTH: usize = 256;

/// An item that was removed, added or kept: what it is on each side that has it.
pub type Pair<T> = [Option<T>; 2];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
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

pub struct Alignment {
    /// Between two kept items, the removed ones come first.
    pub edits: Vec<Edit>,
    /// One search was not enough, so a shorter diff may exist.
    pub approximate: bool,
}

impl Alignment {
    /// The positions of the items that each edit takes.
    pub fn positions(&self) -> impl Iterator<Item = Pair<usize>> {
        let mut next = [0.., 0..];
        self.edits
            .iter()
            .map(move |&edit| [0, 1].map(|side| edit.takes()[side].then(|| next[side].next())?))
    }
}

pub fn align<T: Copy + Eq + Hash>(old: &[T], new: &[T]) -> Alignment {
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

fn align_trimmed<T: Eq>(old: &[T], new: &[T]) -> Alignment {
    let head = common(old.iter(), new.iter());
    let tail = common(old[head..].iter().rev(), new[head..].iter().rev());
    let (mut old, mut new) = (&old[head..old.len() - tail], &new[head..new.len() - tail]);
    let mut edits = vec![Edit::Keep; head];
    let mut approximate = false;
    while !old.is_empty() && !new.is_empty() {
        let mut path = search(old, new);
        if path.last() != Some(&[old.len(), new.len()]) {
            // Near its end, a path's choices follow from where the search stopped.
            path.truncate(DEPTH / 2);
            approximate = true;
        }
        let mut at = [0, 0];
        for next in path {
            let [removed, added] = [next[0] - at[0], next[1] - at[1]];
            edits.extend((removed != added).then_some(if removed > added {
                Edit::Remove
            } else {
                Edit::Add
            }));
            edits.extend(repeat_n(Edit::Keep, removed.min(added)));
            at = next;
        }
        (old, new) = (&old[at[0]..], &new[at[1]..]);
    }
    edits.extend(repeat_n(Edit::Remove, old.len()).chain(repeat_n(Edit::Add, new.len())));
    edits.extend(repeat_n(Edit::Keep, tail));
    Alignment { edits, approximate }
}

/// How many items of the old and of the new sequence have been taken.
type Point = [usize; 2];

/// The path that gets furthest within [`DEPTH`]: where it stands after the common start, and then
/// after each removal or addition with the equal items that follow it.
fn search<T: Eq>(old: &[T], new: &[T]) -> Vec<Point> {
    let slide = |[x, y]: Point| {
        let same = common(old[x..].iter(), new[y..].iter());
        [x + same, y + same]
    };
    // The better way to have made `removals` in the round after `before`, and where it came from.
    let step = |before: &[Option<Point>], removals: usize| {
        let at = |index: usize| Some((index, (*before.get(index)?)?));
        let by_removing = removals
            .checked_sub(1)
            .and_then(at)
            .map(|(from, [x, y])| ([x + 1, y], from));
        let by_adding = at(removals).map(|(from, [x, y])| ([x, y + 1], from));
        let is_inside = |&([x, y], _): &(Point, usize)| x <= old.len() && y <= new.len();
        by_removing
            .filter(is_inside)
            .max(by_adding.filter(is_inside))
    };
    // For each number of edits, and each number of removals among them, the furthest point.
    let mut rounds = vec![vec![Some(slide([0, 0]))]];
    let end = Some([old.len(), new.len()]);
    while let Some(last) = rounds
        .last()
        .filter(|last| rounds.len() <= DEPTH && !last.contains(&end))
    {
        let next =
            (0..=last.len()).map(|removals| step(last, removals).map(|(point, _)| slide(point)));
        rounds.push(next.collect());
    }

    let last = &rounds[rounds.len() - 1];
    let mut removals = (0..last.len())
        .max_by_key(|&at| last[at].map(|[x, y]| x + y))
        .unwrap_or(0);
    let mut path = Vec::from_iter(last[removals]);
    for before in rounds.iter().rev().skip(1) {
        (_, removals) = step(before, removals).expect("a point was reached from the round before");
        path.extend(before[removals]);
    }
    path.reverse();
    path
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
        let burst = "x".repeat(5 * DEPTH);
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

    #[test]
    fn a_loop_stays_in_step_though_it_runs_less_often() {
        let marks = marks(&"abcde".repeat(6000), &"abbcde".repeat(5000));
        assert!(marks.starts_with(&"==+===".repeat(4700)));
    }

    proptest! {
        #[test]
        fn a_short_diff_is_a_shortest_one(old in vec(0..4u8, 0..40), new in vec(0..4u8, 0..40)) {
            let mut longest = vec![vec![0; new.len() + 1]; old.len() + 1];
            for (x, y) in (0..old.len()).flat_map(|x| (0..new.len()).map(move |y| (x, y))) {
                let through = longest[x][y] + usize::from(old[x] == new[y]);
                longest[x + 1][y + 1] = through.max(longest[x][y + 1]).max(longest[x + 1][y]);
            }
            let kept = align(&old, &new).edits.into_iter().filter(|&edit| edit == Edit::Keep);
            prop_assert_eq!(kept.count(), longest[old.len()][new.len()]);
        }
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
