//! A parallel map with one scratch state a thread, so that memory follows the cores, not the items.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, ScopedJoinHandle};

const MAX_THREADS: usize = 16;

/// Maps `items` in order. After an error no further item is started, and the earliest is returned.
pub fn try_map<T: Sync, State: Default, U: Send, E: Send>(
    items: &[T],
    work: impl Fn(&mut State, &T) -> Result<U, E> + Sync,
) -> Result<Vec<U>, E> {
    let next = AtomicUsize::new(0);
    let drain = || {
        let mut state = State::default();
        let mut results = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else {
                return results;
            };
            let result = work(&mut state, item);
            if result.is_err() {
                next.store(items.len(), Ordering::Relaxed);
            }
            results.push((index, result));
        }
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let mut results = thread::scope(|scope| {
        // A thread that cannot be started only makes the work slower.
        let others: Vec<_> = (1..cores.min(MAX_THREADS).min(items.len()))
            .filter_map(|_| thread::Builder::new().spawn_scoped(scope, drain).ok())
            .collect();
        let mut results = drain();
        for other in others {
            results.extend(finish(other));
        }
        results
    });
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

pub fn map<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    let Ok(results) = try_map(items, |(): &mut (), item| {
        Ok::<_, std::convert::Infallible>(work(item))
    });
    results
}

/// Runs `aside` on another thread while this one runs `here`.
pub fn join<A: Send, B>(aside: impl Fn() -> A + Sync, here: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|scope| {
        let other = thread::Builder::new().spawn_scoped(scope, &aside);
        let second = here();
        (other.map_or_else(|_| aside(), finish), second)
    })
}

fn finish<T>(thread: ScopedJoinHandle<T>) -> T {
    let joined = thread.join();
    joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
