//! Shares out among a graph's launches the records that name none of them.
//!
//! Before 13.1, CUPTI gives the records of a conditional node's body no correlation id. They are
//! placed by time, which takes knowing the launches that come after. So a process that has such
//! records is first *surveyed*: it is read once only to list those launches.

use std::collections::BTreeMap;
use std::rc::Rc;

use launchtrace_model::{ProblemKind, Span};
use rustc_hash::FxHashMap;

use super::plan::Plan;
use crate::gpu::{Join, Ran};
use crate::log::Log;

/// When the host made a launch.
#[derive(Clone, Copy)]
pub struct Turn {
    pub submitted: u64,
    pub waits_before: u64,
}

#[derive(Default)]
pub struct Sharing {
    pub is_surveying: bool,
    graphs: BTreeMap<u32, History>,
}

/// The launches of one executable graph, which the GPU runs one after another.
struct History {
    plan: Rc<Plan>,
    turns: Vec<Turn>,
    /// The span of each launch's correlated records, as long as every launch has some.
    bounds: Option<Vec<Span>>,
    /// Whether the host waited between each launch and the next.
    waited: bool,
    /// The launch that is read next, and the records that were met before their launch.
    next: usize,
    early: BTreeMap<usize, Vec<Ran>>,
    /// A guess for each outermost conditional node.
    guesses: FxHashMap<usize, Guess>,
    guessed: bool,
}

impl Sharing {
    /// Adds the launch's share to its correlated `records`. A survey gives `None`.
    pub(super) fn share(
        &mut self,
        join: &mut Join<'_>,
        plan: &Rc<Plan>,
        turn: Turn,
        records: &mut Vec<Ran>,
    ) -> Option<()> {
        if self.is_surveying {
            let history = self.graphs.entry(plan.graph);
            history
                .or_insert_with(|| History::new(plan))
                .add(turn, records);
            return None;
        }
        if let Some(history) = self.graphs.get_mut(&plan.graph) {
            history.take(join, records);
        }
        Some(())
    }

    pub(super) fn report(&self, log: &mut Log) {
        for _ in self.graphs.values().filter(|history| history.guessed) {
            let message = "a graph was launched again with no wait between, and no kernel runs before or after its \
                conditional node: the total is exact, but which launch ran each iteration is inferred";
            log.problem(ProblemKind::GraphUnmatched, false, message);
        }
    }
}

impl History {
    fn new(plan: &Rc<Plan>) -> Self {
        History {
            plan: Rc::clone(plan),
            turns: Vec::new(),
            bounds: Some(Vec::new()),
            waited: true,
            next: 0,
            early: BTreeMap::new(),
            guesses: FxHashMap::default(),
            guessed: false,
        }
    }

    fn add(&mut self, turn: Turn, records: &[Ran]) {
        let last = self.turns.last();
        self.waited &= last.is_none_or(|last| last.waits_before < turn.waits_before);
        self.turns.push(turn);
        let span = records.iter().filter_map(|ran| ran.span).reduce(Span::join);
        match (&mut self.bounds, span) {
            (Some(bounds), Some(span)) => bounds.push(span),
            _ => self.bounds = None,
        }
    }

    /// Goes through the records in order of time, until no more can be the next launch's.
    fn take(&mut self, join: &mut Join<'_>, records: &mut Vec<Ran>) {
        let launch = self.next;
        self.next += 1;
        records.extend(self.early.remove(&launch).into_iter().flatten());
        let is_under_way =
            |guess: &Guess| !guess.expected.is_empty() && guess.launch <= Some(launch);
        while (self.early.is_empty() || self.guesses.values().any(is_under_way))
            && let Some(ran) = join.records.next_uncorrelated(self.plan.graph)
        {
            match self.launch_of(&ran) {
                later if later > launch => self.early.entry(later).or_default().push(ran),
                _ => records.push(ran),
            }
        }
    }

    fn launch_of(&mut self, ran: &Ran) -> usize {
        let (plan, start) = (&*self.plan, ran.start());
        let node = plan.by_number.get(&ran.node.index).copied();
        let outermost = node.map(|node| plan.ancestors(node).last().unwrap_or(node));
        match (&self.bounds, outermost.map(|node| &plan.nodes[node])) {
            (Some(bounds), Some(outer)) if outer.follows_kernel => {
                let begun = bounds.partition_point(|span| span.start <= start);
                begun.saturating_sub(1)
            }
            (Some(bounds), Some(outer)) if outer.precedes_kernel => {
                let ended = bounds.partition_point(|span| span.end < start);
                ended.min(bounds.len() - 1)
            }
            _ => {
                self.guessed |= !self.waited;
                let submitted = self.turns.partition_point(|turn| turn.submitted <= start);
                let latest = submitted.saturating_sub(1);
                match node.zip(outermost).filter(|_| !self.waited) {
                    Some((node, outer)) => (self.guesses.entry(outer))
                        .or_insert_with(|| Guess::new(plan, outer))
                        .place(node, latest),
                    None => latest,
                }
            }
        }
    }
}

/// Gives a conditional node's records to the latest launch that the host had made, but only a whole
/// iteration at a time.
struct Guess {
    /// The kernels of each body that run once in every iteration.
    bodies: Vec<Vec<usize>>,
    /// The steps of the iteration under way that are still to come.
    expected: Vec<usize>,
    launch: Option<usize>,
}

impl Guess {
    fn new(plan: &Plan, conditional: usize) -> Self {
        let kernels = |body: &Vec<usize>| {
            let mut members = plan.flatten(body);
            members.retain(|&node| plan.nodes[node].is_kernel());
            members
        };
        Guess {
            bodies: plan.nodes[conditional].bodies.iter().map(kernels).collect(),
            expected: Vec::new(),
            launch: None,
        }
    }

    fn place(&mut self, node: usize, latest: usize) -> usize {
        if self.expected.is_empty()
            && let Some(body) = self.bodies.iter().find(|body| body.contains(&node))
        {
            (self.expected, self.launch) = (body.clone(), Some(latest));
        }
        self.expected.retain(|&other| other != node);
        self.launch.unwrap_or(latest)
    }
}
