//! Aligns sequences of any length, a window at a time, and steps over their loops.

use std::hash::Hash;

use super::{Pair, Runs, align};
use crate::repeats;

/// Items of each sequence that are aligned at once.
const WINDOW: u64 = 1 << 17;

pub struct Paired<T> {
    pub pairs: Runs<Pair<T>>,
    /// A shorter diff may exist.
    pub approximate: bool,
}

/// Items may be kept if `key` gives the same for them. It is told the side, 0 or 1.
pub fn align_runs<T: Copy + Ord, K: Copy + Eq + Hash>(
    sides: [&Runs<T>; 2],
    key: impl Fn(usize, T) -> K,
) -> Paired<T> {
    let (mut pairs, mut approximate, mut at) = (Runs::default(), false, [0, 0]);
    loop {
        let ends = [0, 1].map(|side| sides[side].len().min(at[side] + WINDOW));
        let items = [0, 1].map(|side| sides[side].slice(at[side]..ends[side]));
        let keys =
            [0, 1].map(|side| Vec::from_iter(items[side].iter().map(|&item| key(side, item))));
        let alignment = align(&keys[0], &keys[1]);
        let items_at = |pair: Pair<usize>| [0, 1].map(|side| Some(items[side][pair[side]?]));
        let mut window = Vec::from_iter(alignment.positions().map(items_at));
        approximate |= alignment.approximate;
        if ends == sides.map(Runs::len) {
            pairs.push(window, 1);
            return Paired { pairs, approximate };
        }
        approximate |= keys.iter().all(|side| !side.is_empty()) && keys[0] != keys[1];
        // Near its end, an alignment follows from where the window stopped.
        window.truncate(WINDOW as usize / 2);
        let found = repeats::final_loop(&window).filter(|found| found.length <= window.len() / 4);
        let (start, length) = found.map_or((window.len(), 0), |found| (found.start, found.length));
        let (before, block) = (&window[..start], &window[start..start + length]);
        pairs.push(before.iter().copied(), 1);
        let (lead, round) = (taken(before), taken(block));
        let seen = (window.len() - start).checked_div(length).unwrap_or(0) as u64;
        let after = |side: usize, rounds: u64| at[side] + lead[side] + rounds * round[side];
        let more = [0, 1].into_iter().filter(|&side| round[side] > 0);
        let more = more.map(|side| sides[side].further_rounds(after(side, seen), round[side]));
        let rounds = seen + more.min().unwrap_or(0);
        pairs.push(block.iter().copied(), rounds);
        at = [0, 1].map(|side| after(side, rounds));
    }
}

/// How many items of each side those pairs hold.
fn taken<T>(pairs: &[Pair<T>]) -> [u64; 2] {
    [0, 1].map(|side| pairs.iter().filter(|pair| pair[side].is_some()).count() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn looped(parts: &[(&str, u64)]) -> Runs<u8> {
        let mut runs = Runs::default();
        for (block, times) in parts {
            runs.push(block.bytes(), *times);
        }
        runs
    }

    /// The removed and the added items. Each side must be given back whole, in a few runs.
    fn changes(old: &[(&str, u64)], new: &[(&str, u64)]) -> [u64; 2] {
        let sides = [looped(old), looped(new)];
        let pairs = align_runs(sides.each_ref(), |_, item| item).pairs;
        assert!(pairs.runs().len() < 10, "{} runs", pairs.runs().len());
        for side in [0, 1] {
            let mut again = Runs::default();
            for run in pairs.runs() {
                again.push(run.block.iter().filter_map(|pair| pair[side]), run.times);
            }
            assert!(again == sides[side]);
        }
        [1, 0].map(|lacking| {
            let alone = pairs.weighted().filter(|(pair, _)| pair[lacking].is_none());
            alone.map(|(_, times)| times).sum()
        })
    }

    #[test]
    fn endless_loops_take_no_time_and_no_room() {
        let turns = 1 << 40;
        let plain = [("abc", turns)];
        assert_eq!(changes(&plain, &plain), [0, 0]);
        assert_eq!(changes(&plain, &[("abxc", turns)]), [0, turns]);
        assert_eq!(changes(&plain, &[("abc", turns / 2)]), [3 * turns / 2, 0]);
        let interrupted = [("abc", turns / 2), ("x", 1), ("abc", turns / 2)];
        assert_eq!(changes(&plain, &interrupted), [0, 1]);
    }
}
