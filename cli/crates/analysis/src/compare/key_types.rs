//! The type of the keys that a call works on, which tells apart calls of one name.

use launchtrace_model::{Call, Text};
use rustc_hash::FxHashMap;

use super::Side;

/// For each call of a side, by its index in the trace.
pub(super) struct KeyTypes(FxHashMap<usize, KeyType>);

struct KeyType {
    name: Text,
    /// The side has a call of the same title with another type.
    is_telling: bool,
}

impl KeyTypes {
    /// A call's type is that of its last kernel that has one, since the kernels that count, bin or
    /// partition before the real work are instantiated for offsets.
    pub fn new(side: &Side<'_>) -> Self {
        let kernels = side.trace.kernels.values().iter();
        let of_kernel = Vec::from_iter(kernels.map(|it| it.names.key_type().map(Text::from)));
        let typed = |call: &Call<'_>| {
            let types = call
                .works()
                .filter_map(|it| of_kernel[it.launch()?.kernel.index()].clone());
            Some((call.index(), call.title(), types.last()?))
        };
        let typed = Vec::from_iter(side.calls.iter().filter_map(typed));
        // For each title, its type, or `None` once it has had two.
        let mut only_types: FxHashMap<&str, Option<&Text>> = FxHashMap::default();
        for (_, title, name) in &typed {
            let only = only_types.entry(title).or_insert(Some(name));
            only.take_if(|only| *only != name);
        }
        let entry = |(index, title, name): &(usize, String, Text)| {
            let (name, is_telling) = (name.clone(), only_types[&**title].is_none());
            (*index, KeyType { name, is_telling })
        };
        KeyTypes(typed.iter().map(entry).collect())
    }

    pub fn of(&self, call: Call<'_>) -> Option<&Text> {
        self.0.get(&call.index()).map(|it| &it.name)
    }

    pub fn is_telling(&self, call: Call<'_>) -> bool {
        self.0.get(&call.index()).is_some_and(|it| it.is_telling)
    }
}
