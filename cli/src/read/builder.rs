//! The trace while it is being built, with what keeps its tables free of duplicates.

use anyhow::{Result, ensure};
use launchtrace_format::FIRST_OPTIONAL_KIND;
use rustc_hash::FxHashMap;

use super::MAX_OPERATIONS;
use crate::model::{
    Gpu, Id, InstanceData, Interner, Kernel, Nanos, OpData, Origin, PATH_SEPARATOR, Path, PathNode,
    Problem, ProblemKind, Process, Site, Span, Text, Trace, Work,
};
use crate::names::{self, KernelName};
use crate::render::units;

/// Distinct problems of one kind that are spelled out for a process. The rest are only counted.
const MAX_PROBLEMS_OF_A_KIND: usize = 20;

#[derive(Default)]
pub struct Builder {
    pub trace: Trace,
    /// The process being read.
    pub process: Option<Id<Process>>,
    /// The wall clock at time 0.
    pub epoch: Option<u64>,
    pub texts: Interner<Text>,
    pub paths: Interner<PathNode>,
    pub works: Interner<Work>,
    pub sites: Interner<Site>,
    pub origins: Interner<Origin>,
    pub gpus: Interner<Gpu>,
    kernels: FxHashMap<String, Id<Kernel>>,
    problems: FxHashMap<(Option<Id<Process>>, ProblemKind), Vec<usize>>,
}

impl Builder {
    pub fn kernel(&mut self, symbol: String) -> Id<Kernel> {
        *self.kernels.entry(symbol).or_insert_with_key(|symbol| {
            let names = KernelName::new(if symbol.is_empty() { UNNAMED } else { symbol });
            self.trace.kernels.push(Kernel {
                names,
                name: String::new(),
                may_launch_from_device: false,
            })
        })
    }

    /// The kernel that this work launches, if any.
    pub fn kernel_of(&self, work: Id<Work>) -> Option<&Kernel> {
        self.works.table[work]
            .launch()
            .map(|launch| &self.trace.kernels[launch.kernel])
    }

    /// An instance whose details are set when it ends.
    pub fn begin_instance(&mut self) -> Id<InstanceData> {
        let zero = Nanos::default();
        self.trace.instances.push(InstanceData {
            origin: Id::at(0),
            members_end: 0,
            lead: zero,
            host_time: zero,
            query_time: zero,
        })
    }

    pub fn op(
        &mut self,
        work: Id<Work>,
        site: Id<Site>,
        host: Span,
        instance: Option<Id<InstanceData>>,
    ) -> Result<Id<OpData>> {
        ensure!(
            self.trace.ops.len() < MAX_OPERATIONS,
            "it holds more than {} operations",
            units::number(MAX_OPERATIONS as u64)
        );
        Ok(self.trace.ops.push(OpData {
            work,
            site,
            instance,
            host_start: host.start,
            host_time: Nanos::new(host.duration()),
            gpu_start: OpData::UNTIMED,
            gpu_time: Nanos::default(),
        }))
    }

    /// `path › name`
    pub fn title(&self, path: Path, name: &str) -> String {
        let mut parts = PathNode::names(path, &self.paths.table, &self.texts.table);
        parts.push(name);
        parts.join(PATH_SEPARATOR)
    }

    pub fn problem(&mut self, kind: ProblemKind, affects_counts: bool, message: String) {
        self.problem_in(None, kind, affects_counts, message);
    }

    /// Notes a problem of the process being read, or counts it again.
    pub fn problem_in(
        &mut self,
        call: Option<String>,
        kind: ProblemKind,
        affects_counts: bool,
        message: String,
    ) {
        let problems = &mut self.trace.problems;
        let of_kind = self.problems.entry((self.process, kind)).or_default();
        let mut new = Problem {
            kind,
            message,
            affects_counts,
            process: self.process,
            call,
            count: 1,
        };
        let same = |new: &Problem| {
            of_kind
                .iter()
                .copied()
                .find(|&at| problems[at].message == new.message)
        };
        if of_kind.len() >= MAX_PROBLEMS_OF_A_KIND && same(&new).is_none() {
            (new.message, new.call) = ("more problems like those above".to_owned(), None);
        }
        if let Some(at) = same(&new) {
            problems[at].count += 1;
            problems[at].affects_counts |= affects_counts;
        } else {
            of_kind.push(problems.len());
            problems.push(new);
        }
    }

    #[cold]
    pub fn unknown_record(&mut self, kind: u32) {
        if kind < FIRST_OPTIONAL_KIND {
            let message = format!(
                "records of kind {kind} come from a newer launchtrace: upgrade to read them"
            );
            self.problem(ProblemKind::Damaged, true, message);
        }
    }

    #[cold]
    pub fn inconsistent(&mut self, what: &str) {
        self.problem(
            ProblemKind::Damaged,
            true,
            format!("the records are inconsistent: {what}"),
        );
    }

    pub fn finish(self) -> Trace {
        let mut trace = Trace {
            texts: self.texts.table,
            paths: self.paths.table,
            works: self.works.table,
            sites: self.sites.table,
            origins: self.origins.table,
            gpus: self.gpus.table,
            ..self.trace
        };
        let names = names::display_names(
            &trace
                .kernels
                .values()
                .iter()
                .map(|kernel| &kernel.names)
                .collect::<Vec<_>>(),
        );
        trace
            .kernels
            .values_mut()
            .iter_mut()
            .zip(names)
            .for_each(|(kernel, name)| kernel.name = name);
        let graph_launches = trace.totals.graph_launches;
        trace.totals = trace.ops().collect();
        trace.totals.graph_launches = graph_launches;
        trace
    }
}

/// The name of a kernel that the driver would not name.
pub const UNNAMED: &str = "(unnamed kernel)";
