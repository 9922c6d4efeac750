//! Joins the GPU's records to the operations, and reports where the two sources disagree.

mod index;
mod ran;
mod records;
mod shapes;

use std::collections::BTreeMap;
use std::rc::Rc;

pub use index::{Index, Keyed};
use launchtrace_format::source::Reader;
use launchtrace_model::{Ending, Operation, ProblemKind, Timing};
use launchtrace_names::KernelName;
use launchtrace_text::units;
pub use ran::Ran;
use records::Records;
pub use shapes::Checker;

use super::definitions::Definitions;
use super::log::Log;
use super::tables::{Tables, UNNAMED};

pub struct Join<'a> {
    pub records: Records<'a>,
    pub checker: Checker,
}

impl<'a> Join<'a> {
    pub fn new(
        reader: &Reader<'a>,
        definitions: &Rc<Definitions>,
        index: &Index,
        readers: usize,
    ) -> Self {
        Join {
            records: Records::new(reader, definitions, index, readers),
            checker: Checker::new(Rc::clone(&index.shapes), Rc::clone(definitions)),
        }
    }

    /// Gives an operation that is in no graph its records.
    pub fn direct(&mut self, tables: &mut Tables, op: &mut Operation, correlation: u32) {
        self.records.offer(correlation, |ran| {
            !ran.node.is_some()
                && (self.checker.apply(tables, op, ran)
                    || self.checker.apply_stale(tables, op, ran, false))
        });
    }

    /// The same for operations that follow each other, most of which have the next record or none.
    #[inline(never)]
    pub fn direct_all(&mut self, tables: &mut Tables, ops: &mut [Operation], correlations: &[u32]) {
        let mut done = 0;
        while done < ops.len() {
            let (rest, checker) = (&mut ops[done..], &self.checker);
            done += self
                .records
                .offer_in_order(&correlations[done..], |position, ran| {
                    !ran.node.is_some() && checker.apply_latest(&mut rest[position], ran)
                });
            if let Some(op) = ops.get_mut(done) {
                self.direct(tables, op, correlations[done]);
                done += 1;
            }
        }
    }

    /// Reports the kernels that only the GPU knows of.
    pub fn finish(mut self, log: &mut Log) {
        for ran in self.records.rest() {
            self.checker.miss(&ran);
        }
        let mut by_symbol: BTreeMap<&str, u64> = BTreeMap::new();
        for (&shape, count) in &self.checker.unseen {
            let symbol = self.checker.table.symbol(shape).unwrap_or(UNNAMED);
            *by_symbol.entry(symbol).or_default() += count;
        }
        for (symbol, count) in by_symbol {
            let (name, times) = (
                KernelName::new(symbol).base_name,
                units::count(count, "time"),
            );
            log.problem(
                ProblemKind::UnseenLaunch,
                true,
                format!("the GPU ran {name} {times} more than the host was seen to launch it"),
            );
        }
    }
}

/// Reports the process's kernels that have no time or may launch from the device.
pub fn review_kernels(tables: &Tables, log: &mut Log, definitions: &Definitions) {
    for kernel in std::mem::take(&mut log.launchers) {
        let name = &tables.kernels[kernel].names.base_name;
        log.problem(
            ProblemKind::DeviceLaunch,
            true,
            format!("{name} may launch work from the device or change a graph there, which cannot be seen"),
        );
    }
    let untimed = log.lost_times();
    if untimed > 0 && definitions.process.timing != Timing::None {
        let why = match definitions.process.ending {
            Ending::Unknown => "the process ended before their GPU records were fetched",
            _ => "CUPTI gave no time for them, as after a fault or when a program exits first",
        };
        let kernels = units::count(untimed, "kernel");
        let message = format!("{kernels} counted but not timed: {why}");
        log.problem(ProblemKind::Untimed, false, message);
    }
}
