//! A call that has begun and may still gain operations.

use launchtrace_model::{FoundBy, Id, Mode, Name, Origin, Path, PathNode, RawTitle, Source, Table};

use super::clock::Moment;
use super::naming::Trail;
use crate::builder::Builder;
use crate::sink::{Finished, OpenInstance};

/// What a call is known as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label {
    pub name: Id<Name>,
    /// The name as the program gave it, if raw names are wanted and it has one.
    pub raw_name: Option<Id<Name>>,
    pub trail: Trail,
    pub found_by: FoundBy,
    pub inferred: bool,
    /// The call matched `--call`.
    pub chosen: bool,
    pub is_library: bool,
    pub source: Option<Id<Source>>,
}

impl Label {
    pub fn new(name: Id<Name>, trail: Trail, found_by: FoundBy) -> Self {
        Label {
            name,
            raw_name: None,
            trail,
            found_by,
            inferred: false,
            chosen: false,
            is_library: false,
            source: None,
        }
    }

    pub fn raw(self) -> RawTitle {
        RawTitle {
            path: self.trail.raw,
            name: self.raw_name,
        }
    }

    pub fn direct(self) -> Origin {
        self.origin(Mode::Direct, None)
    }

    pub fn origin(self, mode: Mode, launched_from: Path) -> Origin {
        Origin {
            name: self.name,
            path: self.trail.path,
            mode,
            found_by: self.found_by,
            inferred: self.inferred,
            is_library: self.is_library,
            source: self.source,
            launched_from,
        }
    }
}

/// A call as it was captured, of which each launch of its graph makes an instance. Two calls that
/// are alike still have a template each.
pub struct Template {
    pub label: Label,
    /// The ranges that were open at its first operation, if their contents are wanted.
    pub around: Vec<CapturedRange>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CapturedRange {
    /// The range's number among the process's.
    pub number: u64,
    pub node: Id<PathNode>,
}

#[derive(Default)]
pub struct Templates {
    pub table: Table<Template>,
    /// How often a label has changed after its template was made.
    pub revisions: u64,
}

pub struct OpenCall {
    pub label: Label,
    running: Option<Running>,
    pub template: Option<Id<Template>>,
}

/// The instance of a call in which something has run.
struct Running {
    instance: OpenInstance,
    /// The start of its first driver call, and the end of its last.
    began: Moment,
    ended: Moment,
    /// Where its first graph was launched from, as long as graphs are all that it has run.
    only_replays: Option<Path>,
}

impl OpenCall {
    pub fn new(label: Label) -> Self {
        OpenCall {
            label,
            running: None,
            template: None,
        }
    }

    /// The instance for an operation that runs now.
    #[inline]
    pub fn add(&mut self, builder: &mut Builder<'_>, host: [Moment; 2]) -> OpenInstance {
        let running = self.run(builder, host, None);
        running.only_replays = None;
        running.instance
    }

    /// The instance for the operations of a graph that is launched now.
    pub fn add_replay(
        &mut self,
        builder: &mut Builder<'_>,
        host: [Moment; 2],
        from: Path,
    ) -> OpenInstance {
        self.run(builder, host, Some(from)).instance
    }

    #[inline]
    fn run(
        &mut self,
        builder: &mut Builder<'_>,
        [began, ended]: [Moment; 2],
        replay: Option<Path>,
    ) -> &mut Running {
        let running = self.running.get_or_insert_with(|| Running {
            instance: builder.begin_instance(),
            began,
            ended,
            only_replays: replay,
        });
        if began.time < running.began.time {
            running.began = began;
        }
        if ended.time > running.ended.time {
            running.ended = ended;
        }
        running
    }

    #[inline]
    pub fn instance(&self) -> Option<OpenInstance> {
        Some(self.running.as_ref()?.instance)
    }

    pub fn extend(&mut self, end: Moment) {
        if let Some(running) = &mut self.running
            && end.time >= running.ended.time
        {
            running.ended = end;
        }
    }

    /// `range` has the call's start and end, if a range marked it.
    pub fn close(
        self,
        builder: &mut Builder<'_>,
        templates: &mut Templates,
        range: Option<[Moment; 2]>,
    ) {
        if let Some(template) = self.template {
            let old = std::mem::replace(&mut templates.table[template].label, self.label);
            templates.revisions += u64::from(old != self.label);
        }
        self.finish(builder, range);
    }

    /// Ends the instance, if anything has run.
    pub fn finish(self, builder: &mut Builder<'_>, range: Option<[Moment; 2]>) {
        let Some(running) = self.running else {
            return;
        };
        let origin = match running.only_replays {
            Some(launched_from) => self.label.origin(Mode::Replay, launched_from),
            None => self.label.direct(),
        };
        let [began, ended] = range.unwrap_or([running.began, running.ended]);
        let (host, host_split) = began.until(&ended);
        let finished = Finished {
            origin: builder.tables.origins.id(origin),
            raw: self.label.raw(),
            host,
            host_split,
        };
        builder.finish(running.instance, finished);
    }
}
