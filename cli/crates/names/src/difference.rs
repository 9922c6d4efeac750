//! Says in a few words where two whole kernel names differ.

use super::identity::last_list;
use super::signature::Signature;
use super::tree::Node;

/// A longer argument is not quoted whole: the part of it that differs is.
const READABLE: usize = 48;

/// How many names are tried on each side of one, for the nearest.
const NEIGHBOURS: usize = 16;

/// One place in which two names differ, with each one's text there.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Difference {
    pub place: Place,
    pub old: String,
    pub new: String,
}

/// Arguments and parameters are numbered from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// The name with its namespaces.
    Name,
    Argument(usize),
    /// Somewhere within that argument.
    InArgument(usize),
    Parameter(usize),
}

/// The distinct differences, the plainest first. Parameters are given only if no argument differs,
/// since they mostly follow the arguments.
pub fn differences(old: &str, new: &str) -> Vec<Difference> {
    let (old, new) = (Signature::split(old), Signature::split(new));
    let mut found = in_lists([old.name, new.name], '<', Place::Argument);
    if old.qualified_name() != new.qualified_name() {
        let difference = Difference {
            place: Place::Name,
            old: old.qualified_name(),
            new: new.qualified_name(),
        };
        found.insert(0, difference);
    }
    if found.is_empty() {
        found = in_lists([old.parameters, new.parameters], '(', Place::Parameter);
    }
    if found.is_empty() && old.name != new.name {
        // The function around a local kernel has other arguments.
        let [old, new] = innermost([old.name, new.name]);
        let place = Place::Name;
        found.push(Difference { place, old, new });
    }
    found
}

/// The one of these sorted names that differs least from `name`, by its position, with the plainest
/// difference from it to `name`. Only those that sort near `name` are tried.
pub fn nearest(sorted: &[impl AsRef<str>], name: &str) -> Option<(usize, Difference)> {
    let middle = sorted.partition_point(|other| other.as_ref() < name);
    let near = middle.saturating_sub(NEIGHBOURS)..sorted.len().min(middle + NEIGHBOURS);
    let found = near.map(|at| (at, differences(sorted[at].as_ref(), name)));
    let (at, differences) =
        (found.filter(|(_, found)| !found.is_empty())).min_by_key(|(_, found)| found.len())?;
    Some((at, differences.into_iter().next()?))
}

fn in_lists(texts: [&str; 2], bracket: char, place: fn(usize) -> Place) -> Vec<Difference> {
    let lists = texts.map(|text| last_list(text, bracket));
    let mut ranked = Vec::new();
    for at in 0..lists[0].len().max(lists[1].len()) {
        let items = [0, 1].map(|side| *lists[side].get(at).unwrap_or(&"nothing"));
        if items[0] == items[1] {
            continue;
        }
        let (cores, is_long) = (
            innermost(items),
            items.iter().any(|item| item.len() > READABLE),
        );
        // A number, such as the width of a vector, mostly follows from a type.
        let is_number = Node::parse(&cores[0]).short_text().parse::<i64>().is_ok();
        let [old, new] = if is_long {
            cores
        } else {
            items.map(str::to_owned)
        };
        let place = match place(at + 1) {
            Place::Argument(number) if is_long => Place::InArgument(number),
            other => other,
        };
        ranked.push(([is_number, is_long], Difference { place, old, new }));
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    let mut distinct: Vec<Difference> = Vec::new();
    for (_, next) in ranked {
        let repeats = |known: &Difference| known.old == next.old && known.new == next.new;
        if !distinct.iter().any(repeats) {
            distinct.push(next);
        }
    }
    distinct
}

/// Descends into the first arguments that differ for as long as the templates around them agree.
fn innermost(texts: [&str; 2]) -> [String; 2] {
    let roots = texts.map(Node::parse);
    let [mut old, mut new] = roots.each_ref();
    while old.text == new.text {
        let mut pairs = old.arguments.iter().zip(&new.arguments);
        match pairs.find(|(old, new)| !old.is_like(new)) {
            Some(pair) => (old, new) = pair,
            None if old.arguments.len() == new.arguments.len() => {
                return texts.map(str::to_owned);
            }
            None => {
                let count = |node: &Node| format!("{} of {}", node.text, node.arguments.len());
                return [old, new].map(count);
            }
        }
    }
    let is_long = old.text.len().max(new.text.len()) > READABLE;
    if is_long && old.short_text() != new.short_text() {
        [old, new].map(|node| node.short_text().to_owned())
    } else {
        [old, new].map(|node| node.text.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first(old: &str, new: &str) -> (Place, String) {
        let found = differences(old, new).remove(0);
        (found.place, format!("{} → {}", found.old, found.new))
    }

    #[test]
    fn the_plainest_difference_comes_first() {
        let hub = "cub::detail::some_algorithm::with_a_long_name::policy_hub";
        let cases = [
            (
                "fast::k<int>()",
                "slow::k<int>()",
                Place::Name,
                "fast::k → slow::k",
            ),
            (
                "k<int, 4>(int)",
                "k<long, 4>(long)",
                Place::Argument(1),
                "int → long",
            ),
            (
                "k<int>()",
                "k<int, true>()",
                Place::Argument(2),
                "nothing → true",
            ),
            (
                "k(int*, int)",
                "k(int*, long)",
                Place::Parameter(2),
                "int → long",
            ),
            (
                &format!("k<{hub}<int>::P, int>()"),
                &format!("k<{hub}<long>::P, long>()"),
                Place::Argument(2),
                "int → long",
            ),
            (
                &format!("k<{hub}<int, 7>::P>()"),
                &format!("k<{hub}<int, 9>::P>()"),
                Place::InArgument(1),
                "7 → 9",
            ),
        ];
        for (old, new, place, change) in cases {
            assert_eq!(first(old, new), (place, change.to_owned()));
        }
    }
}
