//! `order`: the steps that a call must take, one after another. Steps that no item names are free.

use std::fmt;

use launchtrace_model::Call;
use launchtrace_model::align::Runs;
use rustc_hash::FxHashMap;
use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};

use super::pattern::Pattern;

#[derive(Debug)]
pub struct Item(Table);

#[derive(Debug, serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    name: Pattern,
    #[serde(default)]
    optional: bool,
    /// It may occur several times running.
    #[serde(default)]
    repeated: bool,
}

impl Item {
    pub fn pattern(&self) -> &Pattern {
        &self.0.name
    }
}

/// Where the call leaves the order. All readings of the optional items are followed at once.
pub fn breach(items: &[Item], call: Call<'_>) -> Option<String> {
    if items.is_empty() {
        return None;
    }
    // `due[i]`: item `i` may come next. The last entry stands for the end of the list.
    let mut due = vec![false; items.len() + 1];
    due[0] = true;
    pass_optional(items, &mut due);
    let mut next = due.clone();
    let mut known: FxHashMap<_, Vec<usize>> = FxHashMap::default();
    let mut position = 0;
    for run in Runs::of(call).runs() {
        let end = position + run.block.len() as u64 * run.times;
        while position < end {
            let before = due.clone();
            for work in run.block.iter().map(|&id| &call.trace.works[id]) {
                position += 1;
                let naming = |&shape: &_| {
                    let names = |&item: &usize| items[item].0.name.names(shape, call.trace);
                    (0..items.len()).filter(names).collect()
                };
                let named_by = known.entry(work.shape()).or_insert_with_key(naming);
                if named_by.is_empty() {
                    continue;
                }
                next.fill(false);
                for &item in named_by.iter().filter(|&&item| due[item]) {
                    next[item] |= items[item].0.repeated;
                    next[item + 1] = true;
                }
                if !next.contains(&true) {
                    let (name, choices) = (work.name(call.trace), choices(items, &due));
                    return Some(format!(
                        "out of order: step {position} is {name}, expected {choices}"
                    ));
                }
                pass_optional(items, &mut next);
                std::mem::swap(&mut due, &mut next);
            }
            // If a round of a loop changes nothing, no later round will.
            if due == before {
                position = end;
            }
        }
    }
    (!due[items.len()]).then(|| {
        format!(
            "out of order: the call ends, expected {}",
            choices(items, &due)
        )
    })
}

fn pass_optional(items: &[Item], due: &mut [bool]) {
    for (at, item) in items.iter().enumerate() {
        due[at + 1] |= due[at] && item.0.optional;
    }
}

fn choices(items: &[Item], due: &[bool]) -> String {
    let name = |at: usize| {
        items
            .get(at)
            .map_or("no more".to_owned(), |item| item.0.name.to_string())
    };
    (0..due.len())
        .filter(|&at| due[at])
        .map(name)
        .collect::<Vec<_>>()
        .join(" or ")
}

impl<'de> Deserialize<'de> for Item {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ItemVisitor)
    }
}

struct ItemVisitor;

impl<'de> Visitor<'de> for ItemVisitor {
    type Value = Item;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"a step, such as "scan*" or { name = "memset", optional = true }"#)
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Item, E> {
        Ok(Item(Table {
            name: name.to_owned().into(),
            optional: false,
            repeated: false,
        }))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Item, A::Error> {
        Table::deserialize(de::value::MapAccessDeserializer::new(map)).map(Item)
    }
}
