//! Allocations, loads and graph work in JSON.

use launchtrace_model::{Amount, Call, Usage, UsageKind, Used};
use serde::Serialize;

/// A `T` for each kind that occurs.
#[derive(Serialize)]
pub struct ByKind<T> {
    allocations: Option<T>,
    frees: Option<T>,
    loads: Option<T>,
    captures: Option<T>,
    instantiations: Option<T>,
    updates: Option<T>,
    prefetches: Option<T>,
}

impl<T> ByKind<T> {
    fn new(of: impl Fn(UsageKind) -> Option<T>) -> Self {
        ByKind {
            allocations: of(UsageKind::Allocation),
            frees: of(UsageKind::Free),
            loads: of(UsageKind::Load),
            captures: of(UsageKind::Capture),
            instantiations: of(UsageKind::Instantiation),
            updates: of(UsageKind::Update),
            prefetches: of(UsageKind::Prefetch),
        }
    }
}

pub fn amounts(usage: &Usage) -> ByKind<Amount> {
    ByKind::new(|kind| Some(usage[kind]).filter(|amount| amount.count > 0))
}

#[derive(Serialize)]
pub struct CallUsageJson {
    #[serde(flatten)]
    inside: ByKind<Used>,
    before: ByKind<Used>,
}

impl CallUsageJson {
    pub fn new(call: Call<'_>) -> Self {
        CallUsageJson {
            inside: ByKind::new(|kind| call.used(kind).inside),
            before: ByKind::new(|kind| call.used(kind).before),
        }
    }
}
