//! Chooses the launches to measure: a few instances of each, and never the first.

use std::env;

use launchtrace_format::settings;
use rustc_hash::FxHashMap;
use wildmatch::WildMatch;

use crate::place::Sighting;

/// The instances of a launch that are measured, counting from 0. Those between them keep their
/// times, so that a call which is made three times has one that is neither cold nor measured.
const MEASURED: [u8; 3] = [1, 3, 5];
/// A call with more launches than this may be a loop in one range, and never be made again.
const LONG_CALL: u32 = 16;
/// The launches that are remembered. Those that are first seen later are not measured.
const MAX_KEYS: usize = 1 << 20;

/// What the user has chosen. An empty list stands for everything.
pub struct Filter {
    kernels: Vec<WildMatch>,
    calls: Vec<WildMatch>,
}

pub fn lines_of(variable: &str) -> Vec<String> {
    let text = env::var(variable).unwrap_or_default();
    let lines = text.lines().filter(|line| !line.is_empty());
    lines.map(str::to_owned).collect()
}

/// The namespaces and the name at the start of a mangled symbol, as in `lrb::tier_kernel`.
fn qualified_name(symbol: &str) -> Option<String> {
    let mut rest = symbol.strip_prefix("_Z")?;
    let is_nested = rest.starts_with('N');
    let mut parts = Vec::new();
    while parts.is_empty() || is_nested {
        rest = rest.trim_start_matches(['N', 'L']);
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        let Ok(length) = rest[..digits].parse::<usize>() else {
            break;
        };
        let (part, after) = rest[digits..].split_at_checked(length)?;
        parts.push(part);
        rest = after;
    }
    Some(parts.join("::"))
}

impl Filter {
    pub fn read() -> Self {
        let globs = |variable| {
            lines_of(variable)
                .iter()
                .map(|line| WildMatch::new(line))
                .collect()
        };
        Filter {
            kernels: globs(settings::COUNTER_KERNELS),
            calls: globs(settings::COUNTER_CALLS),
        }
    }

    pub fn chooses_range(&self, name: &[u8]) -> bool {
        let name = || String::from_utf8_lossy(name);
        self.calls.iter().any(|glob| glob.matches(&name()))
    }

    /// `symbol` is `None` for a graph, which no pattern for kernels chooses.
    pub fn allows(&self, sighting: &Sighting, symbol: Option<&[u8]>) -> bool {
        let is_chosen = |symbol| {
            let symbol = String::from_utf8_lossy(symbol);
            let qualified = qualified_name(&symbol).unwrap_or(symbol.into_owned());
            let base = qualified.rsplit("::").next().unwrap_or_default();
            let matches = |glob: &WildMatch| glob.matches(base) || glob.matches(&qualified);
            self.kernels.iter().any(matches)
        };
        (self.calls.is_empty() || sighting.is_chosen)
            && (self.kernels.is_empty() || symbol.is_some_and(is_chosen))
    }
}

/// How often each launch has been seen, by its keys.
#[derive(Default)]
pub struct Seen(FxHashMap<u64, u8>);

impl Seen {
    /// Counts a launch, and says whether this instance of it is to be measured. `earlier` has the
    /// keys of the thread's launches so far in this call.
    pub fn is_due(&mut self, sighting: &Sighting, earlier: &mut Vec<u64>) -> bool {
        let mut is_due = false;
        if sighting.position == 0 {
            earlier.clear();
        }
        // The later turns of a loop of one kernel tell nothing new.
        let is_turn = sighting.is_repeat && sighting.position >= LONG_CALL;
        if let Some(key) = sighting.in_sequence.filter(|_| !is_turn) {
            if !self.0.contains_key(&key.exact) {
                // This call began like another one, whose samples say nothing about it.
                for key in earlier.drain(..) {
                    self.0.entry(key).and_modify(|count| *count = 1);
                }
            }
            earlier.push(key.exact);
            is_due |= self.count(key.exact);
            is_due |= self.count(key.coarse);
        }
        if sighting.is_loose || sighting.position >= LONG_CALL {
            // The first launch of a call has this hash as its key in the sequence too.
            is_due |= self.count(!sighting.anywhere);
        }
        is_due
    }

    fn count(&mut self, key: u64) -> bool {
        if self.0.len() == MAX_KEYS && !self.0.contains_key(&key) {
            return false;
        }
        let count = self.0.entry(key).or_default();
        MEASURED.contains(&std::mem::replace(count, count.saturating_add(1)))
    }
}
