//! Pairs the items of two lists by ever looser keys.
//!
//! Each key takes its pairs from what the keys before it left over, in linear time.

use std::hash::Hash;

use indexmap::IndexMap;
use smallvec::SmallVec;

/// The old and the new items of one key, which are mostly one each.
type Group<T> = [SmallVec<[T; 1]>; 2];

/// The old and the new items that have no partner yet, each in their first order.
pub struct Unpaired<T>([Vec<T>; 2]);

impl<T: Copy> Unpaired<T> {
    pub fn new(old: impl IntoIterator<Item = T>, new: impl IntoIterator<Item = T>) -> Self {
        Unpaired([Vec::from_iter(old), Vec::from_iter(new)])
    }

    /// Takes `[old, new]` pairs of equal keys. Items that share a key pair in order.
    pub fn take<K: Hash + Eq>(&mut self, key: impl Fn(T) -> K) -> Vec<[T; 2]> {
        one_to_one(self.take_counted(key, |[old, new]| [old.min(new); 2]))
    }

    /// Takes the pairs whose key occurs just once on each side.
    pub fn take_unique<K: Hash + Eq>(&mut self, key: impl Fn(T) -> K) -> Vec<[T; 2]> {
        one_to_one(self.take_counted(key, |counts| [usize::from(counts == [1, 1]); 2]))
    }

    /// Takes all the old and all the new items of each key that both sides have.
    pub fn take_groups<K: Hash + Eq>(&mut self, key: impl Fn(T) -> K) -> Vec<[Vec<T>; 2]> {
        let groups = self.take_counted(key, |counts| counts).into_iter();
        groups.map(|group| group.map(SmallVec::into_vec)).collect()
    }

    /// The old and the new items that no key paired.
    pub fn rest(self) -> [Vec<T>; 2] {
        self.0
    }

    /// `how_many` is told how many items of a key each side has, and says how many to take.
    fn take_counted<K: Hash + Eq>(
        &mut self,
        key: impl Fn(T) -> K,
        how_many: impl Fn([usize; 2]) -> [usize; 2],
    ) -> Vec<Group<T>> {
        if self.0.iter().any(Vec::is_empty) {
            return Vec::new();
        }
        let mut positions: IndexMap<K, Group<usize>> = IndexMap::new();
        for (side, items) in self.0.iter().enumerate() {
            for (position, &item) in items.iter().enumerate() {
                positions.entry(key(item)).or_default()[side].push(position);
            }
        }
        let mut left = (self.0.each_ref()).map(|items| Vec::from_iter(items.iter().map(Some)));
        let shared =
            (positions.into_values()).filter(|sides| !sides.iter().any(SmallVec::is_empty));
        let groups = Vec::from_iter(shared.map(|positions| {
            let counts = how_many(positions.each_ref().map(SmallVec::len));
            [0, 1].map(|side| {
                let taken = positions[side][..counts[side]].iter();
                SmallVec::from_iter(taken.filter_map(|&at| left[side][at].take().copied()))
            })
        }));
        self.0 = left.map(|items| items.into_iter().flatten().copied().collect());
        groups
    }
}

fn one_to_one<T>(groups: Vec<Group<T>>) -> Vec<[T; 2]> {
    let pairs = groups
        .into_iter()
        .flat_map(|[old, new]| std::iter::zip(old, new));
    pairs.map(Into::into).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(old: &'static str, new: &'static str) -> Unpaired<&'static str> {
        Unpaired::new(old.split(' '), new.split(' '))
    }

    #[test]
    fn a_looser_key_pairs_what_is_left_in_order() {
        let mut unpaired = words("a1 c1 a2 a3 a4", "b1 a2 a5 a6");
        assert_eq!(unpaired.take(|word| word), [["a2", "a2"]]);
        assert_eq!(
            unpaired.take(|word| &word[..1]),
            [["a1", "a5"], ["a3", "a6"]]
        );
        assert_eq!(unpaired.rest(), [vec!["c1", "a4"], vec!["b1"]]);
    }

    #[test]
    fn an_ambiguous_key_makes_a_group_and_no_unique_pair() {
        let mut unpaired = words("a1 a2 b1 c1", "a3 b2");
        assert_eq!(unpaired.take_unique(|word| &word[..1]), [["b1", "b2"]]);
        let groups = unpaired.take_groups(|word| &word[..1]);
        assert_eq!(groups, [[vec!["a1", "a2"], vec!["a3"]]]);
        assert_eq!(unpaired.rest(), [vec!["c1"], vec![]]);
    }
}
