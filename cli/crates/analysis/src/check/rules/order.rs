//! `order`: the steps that a call must take, one after another. Steps that no item names are free.

use launchtrace_model::Call;
use launchtrace_model::align::Runs;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Deserializer};
use serde_untagged::UntaggedEnumVisitor;

use super::pattern::Pattern;
use crate::check::failure::Reason;

/// One item of the list: a name, or a table of these keys. `remote` makes the derived function for
/// the table an inherent one, which the trait's function calls.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, remote = "Self")]
pub struct Item {
    pub name: Pattern,
    #[serde(default)]
    optional: bool,
    /// The step may occur several times running.
    #[serde(default)]
    repeated: bool,
}

impl<'de> Deserialize<'de> for Item {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let once = |name: &str| Item {
            name: name.to_owned().into(),
            optional: false,
            repeated: false,
        };
        UntaggedEnumVisitor::new()
            .expecting(r#"a step, such as "scan*" or { name = "memset", optional = true }"#)
            .string(|name| Ok(once(name)))
            .map(|table| Item::deserialize(serde::de::value::MapAccessDeserializer::new(table)))
            .deserialize(deserializer)
    }
}

/// Where the call leaves the order. All readings of the optional items are followed at once.
pub fn breach(items: &[Item], call: Call<'_>) -> Option<Reason> {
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
                    let names = |&item: &usize| items[item].name.names(shape, call.trace);
                    (0..items.len()).filter(names).collect()
                };
                let named_by = known.entry(work.shape()).or_insert_with_key(naming);
                if named_by.is_empty() {
                    continue;
                }
                next.fill(false);
                for &item in named_by.iter().filter(|&&item| due[item]) {
                    next[item] |= items[item].repeated;
                    next[item + 1] = true;
                }
                if !next.contains(&true) {
                    let step = (position, work.name(call.trace));
                    return Some(out_of_order(items, &due, Some(step)));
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
    (!due[items.len()]).then(|| out_of_order(items, &due, None))
}

fn pass_optional(items: &[Item], due: &mut [bool]) {
    for (at, item) in items.iter().enumerate() {
        due[at + 1] |= due[at] && item.optional;
    }
}

fn out_of_order(items: &[Item], due: &[bool], step: Option<(u64, String)>) -> Reason {
    let due_items = items.iter().zip(due).filter(|&(_, &is_due)| is_due);
    Reason::OutOfOrder {
        step,
        items: due_items.map(|(item, _)| item.name.to_string()).collect(),
        may_end: due[items.len()],
    }
}
