//! What a reader notes about its process besides the operations: counts and problems.

use launchtrace_format::{
    FIRST_OPTIONAL_KIND, TroubleKind, {self as format},
};
use launchtrace_model::{
    Bystanders, Delay, DelayCause, Delays, Failure, Id, Interner, Kernel, Origin, Problem,
    ProblemKind, Totals, Window,
};
use launchtrace_text::units;
use rustc_hash::FxHashMap;

/// Distinct problems of one kind that are spelled out for a process. The rest are only counted.
const MAX_PROBLEMS_OF_A_KIND: usize = 20;

#[derive(Default)]
pub struct Log {
    pub totals: Totals,
    pub instances: u64,
    /// The kernels that have no time on purpose.
    pub skipped: u64,
    /// The problems, which do not name their process yet.
    pub problems: Vec<Problem>,
    pub failures: Interner<Failure>,
    /// How often each of `failures` happened.
    pub failure_counts: Vec<u64>,
    /// The delays, by the call that they happened in, if any.
    pub delays: FxHashMap<Option<Id<Origin>>, Delays>,
    /// The kernels that ran and may launch more from the device.
    pub launchers: Vec<Id<Kernel>>,
    /// The tracer has said that conditional bodies passed their limit.
    pub has_body_overflow: bool,
    pub runs_pytest: bool,
    pub bystanders: Bystanders,
    /// The name of each NVTX domain that a range was opened in, by its id.
    pub domains: FxHashMap<u32, String>,
    window: Window,
    /// The kernels before the profiler's window, while that is open.
    window_opened: Option<u64>,
    by_kind: FxHashMap<ProblemKind, Vec<usize>>,
}

impl Log {
    /// The kernels that should have a time, if timing was on, and have none.
    pub fn lost_times(&self) -> u64 {
        (self.totals.kernels - self.totals.confirmed).saturating_sub(self.skipped)
    }

    pub fn switch_profiler(&mut self, on: bool) {
        self.window = self.window();
        self.window.openings += u64::from(on && self.window_opened.is_none());
        self.window_opened = on.then_some(self.totals.kernels);
    }

    pub fn window(&self) -> Window {
        let open = self
            .window_opened
            .map(|before| self.totals.kernels - before);
        Window {
            kernels: self.window.kernels + open.unwrap_or(0),
            ..self.window
        }
    }

    pub fn note_launcher(&mut self, kernel: Id<Kernel>) {
        if !self.launchers.contains(&kernel) {
            self.launchers.push(kernel);
        }
    }

    pub fn delay(&mut self, call: Option<Id<Origin>>, cause: format::DelayCause, host_ns: u64) {
        let cause = match cause {
            format::DelayCause::Poll => DelayCause::Poll,
            format::DelayCause::HostFunction => DelayCause::HostFunction,
            format::DelayCause::WaitValue => DelayCause::WaitValue,
            format::DelayCause::LazyLoad => DelayCause::LazyLoad,
            format::DelayCause::Unknown => return,
        };
        self.delays.entry(call).or_default().add(Delay {
            cause,
            count: 1,
            host_ns,
        });
    }

    pub fn failure(&mut self, failure: Failure) {
        let index = self.failures.id(failure).index();
        self.failure_counts.resize(self.failures.table.len(), 0);
        self.failure_counts[index] += 1;
    }

    pub fn problem(&mut self, kind: ProblemKind, affects_counts: bool, message: impl Into<String>) {
        self.problem_in(None, kind, affects_counts, message.into());
    }

    /// Notes a problem, or counts it again.
    pub fn problem_in(
        &mut self,
        call: Option<String>,
        kind: ProblemKind,
        affects_counts: bool,
        message: String,
    ) {
        let problems = &mut self.problems;
        let of_kind = self.by_kind.entry(kind).or_default();
        let mut new = Problem {
            kind,
            message,
            affects_counts,
            process: None,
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
        let message = format!("the records are inconsistent: {what}");
        self.problem(ProblemKind::Damaged, true, message);
    }

    pub fn trouble(&mut self, kind: TroubleKind, message: String) {
        self.has_body_overflow |= kind == TroubleKind::BodyLimit;
        let (kind, affects_counts) = match kind {
            TroubleKind::TracerFailed | TroubleKind::Unreadable => {
                (ProblemKind::TracerFailed, true)
            }
            TroubleKind::CuptiConflict => (ProblemKind::CuptiConflict, true),
            TroubleKind::JournalStopped => (ProblemKind::JournalStopped, true),
            TroubleKind::Damaged => (ProblemKind::Damaged, true),
            TroubleKind::StillRunning => (ProblemKind::StillRunning, true),
            TroubleKind::Untraced => (ProblemKind::UntracedProcess, true),
            TroubleKind::BodyLimit => (ProblemKind::ConditionalUnknown, true),
            TroubleKind::Environment => (ProblemKind::Environment, false),
            TroubleKind::RecordsDropped => (ProblemKind::Untimed, false),
        };
        self.problem(kind, affects_counts, message);
    }

    pub fn note_lost_chunks(&mut self, lost: u64) {
        if lost > 0 {
            let chunks = units::count(lost, "chunk");
            let message = format!("{chunks} of records missing or damaged");
            self.problem(ProblemKind::Damaged, true, message);
        }
    }
}
