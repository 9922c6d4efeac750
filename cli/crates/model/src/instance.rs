//! One execution of a call.

use super::summary::CallData;
use super::{Call, Footprint, Id, InAndBefore, Mode, Origin, RawTitle, Site, Source, Span, Trace};

#[derive(Clone, Copy, Debug)]
pub struct InstanceData {
    /// The instance's number among all of the trace's.
    pub number: u64,
    pub call: Id<CallData>,
    pub origin: Id<Origin>,
    pub raw: RawTitle,
    pub steps: u64,
    pub host: Span,
    pub gpu_span: Option<Span>,
    /// The site of its first timed operation, or else of its first.
    pub site: Site,
    pub footprint: InAndBefore<Footprint>,
}

/// An operation's place in its instance.
#[derive(Clone, Copy, Debug)]
pub struct Membership {
    pub instance: InstanceData,
    /// The operation's position, from 0.
    pub step: u64,
}

/// One execution of a call. It has at least one operation.
#[derive(Clone, Copy)]
pub struct Instance<'t> {
    trace: &'t Trace,
    pub data: InstanceData,
}

impl<'t> Instance<'t> {
    pub fn new(trace: &'t Trace, data: InstanceData) -> Self {
        Instance { trace, data }
    }

    /// The instance's number among all the trace's instances, below [`Trace::instance_count`].
    pub fn index(self) -> usize {
        self.data.number as usize
    }

    /// The call that it folds into.
    pub fn call(self) -> Call<'t> {
        Call::new(self.trace, self.data.call)
    }

    fn origin(self) -> &'t Origin {
        &self.trace.origins[self.data.origin]
    }

    /// Whether its name or its path is not that of its call.
    pub fn has_raw_names(self) -> bool {
        let (RawTitle { path, name }, origin) = (self.data.raw, self.origin());
        name.is_some_and(|name| name != origin.name) || (path.is_some() && path != origin.path)
    }

    /// The name as the program gave it, with any counter that its call's name lacks.
    pub fn name(self) -> &'t str {
        &self.trace.names[self.data.raw.name.unwrap_or(self.origin().name)]
    }

    /// The ranges around it, outermost first. For a replay, those at the time of capture.
    pub fn path(self) -> Vec<&'t str> {
        self.trace
            .path_names(self.data.raw.path.or(self.origin().path))
    }

    /// The ranges around the launch of a replay's graph.
    pub fn launched_from(self) -> Option<Vec<&'t str>> {
        (self.mode() == Mode::Replay).then(|| self.trace.path_names(self.origin().launched_from))
    }

    pub fn mode(self) -> Mode {
        self.origin().mode
    }

    pub fn source(self) -> Option<&'t Source> {
        self.trace.source(self.origin())
    }

    /// The instance's time on the host: its range, or else from its first driver call to its last.
    /// For a replay, the graph's launch.
    pub fn host(self) -> Span {
        self.data.host
    }

    /// The span from the first timed operation to the last. There is none if a kernel is untimed.
    pub fn gpu_span(self) -> Option<Span> {
        self.data.gpu_span
    }
}
