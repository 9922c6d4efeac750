//! Which of a process's kernels are the same, and what each is called in a report.

use std::hash::BuildHasher;

use launchtrace_format::{Attributes, KernelDetails};
use launchtrace_model::{Code, Kernel, Table};
use launchtrace_names as names;
use rustc_hash::{FxBuildHasher, FxHashMap};

/// A kernel as the journal defines it. One function has a new definition for each configuration.
pub struct Recorded {
    pub id: u32,
    pub symbol: String,
    pub attributes: Option<Attributes>,
    pub details: KernelDetails,
}

impl Recorded {
    fn own_code(&self) -> Option<Code> {
        let KernelDetails {
            code,
            barriers,
            virtual_resources,
            dependency_wait,
            ..
        } = self.details;
        (code != 0).then_some(Code {
            digest: code,
            virtual_resources,
            barriers,
            dependency_wait,
        })
    }

    fn code_by_needs(&self) -> Option<Code> {
        let needs = self
            .attributes
            .map(|compiled| [compiled.registers, compiled.shared_static, compiled.local])?;
        Some(Code {
            digest: FxBuildHasher.hash_one(needs),
            ..Code::default()
        })
    }
}

/// The code of each. One that says less than another of its symbol is taken to be that one.
pub fn codes(kernels: &[Recorded]) -> Vec<Code> {
    let first_of = |code: fn(&Recorded) -> Option<Code>| -> FxHashMap<&str, Code> {
        let known = kernels
            .iter()
            .rev()
            .filter_map(|kernel| Some((&*kernel.symbol, code(kernel)?)));
        known.collect()
    };
    let (digested, described) = (
        first_of(Recorded::own_code),
        first_of(Recorded::code_by_needs),
    );
    let code = |kernel: &Recorded| {
        (kernel.own_code())
            .or_else(|| digested.get(&*kernel.symbol).copied())
            .or_else(|| kernel.code_by_needs())
            .or_else(|| described.get(&*kernel.symbol).copied())
    };
    kernels
        .iter()
        .map(|kernel| code(kernel).unwrap_or_default())
        .collect()
}

/// Gives each its display name. Later kernels of one symbol are numbered: `work`, `work #2`.
pub fn name_all(kernels: &mut Table<Kernel>) {
    let (mut distinct, mut positions) = (Vec::new(), FxHashMap::default());
    let position_of = kernels.values().iter().map(|kernel| {
        *positions.entry(&kernel.names.symbol).or_insert_with(|| {
            distinct.push(&kernel.names);
            distinct.len() - 1
        })
    });
    let position_of: Vec<usize> = position_of.collect();
    let names = names::report_names(&distinct);
    let mut uses = vec![0; names.len()];
    for (kernel, position) in kernels.values_mut().iter_mut().zip(position_of) {
        uses[position] += 1;
        kernel.name = match uses[position] {
            1 => names[position].clone(),
            number => format!("{} #{number}", names[position]),
        };
    }
}
