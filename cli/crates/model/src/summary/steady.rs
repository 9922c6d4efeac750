//! What a stable snapshot holds of a range beside the steps of its calls.

use crate::{Id, Kernel, MemoryKind, Mode, Name, Path, PathNode, Process};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Resource {
    /// `is_kept` says that the memory outlived its test or its process, as a caching allocator's does.
    Allocation {
        memory: MemoryKind,
        bytes: u64,
        is_kept: bool,
    },
    Prefetch {
        bytes: u64,
    },
    Instantiation,
    GraphUpdate,
    Poll,
    HostFunction,
    WaitValue,
    /// A stream was made to wait for an event.
    WaitEvent(AwaitedEvent),
    /// An event holds the call back until another has ended.
    AfterEvent(Predecessor),
    /// An event holds a call or else a host wait back until a call has ended, with another thread
    /// in between. The range is the test.
    Handover {
        from: Predecessor,
        to: Path,
        /// The order satisfies a snapshot that lists it, and is not written to one.
        is_spare: bool,
    },
    /// A digest of some calls on one thread, and another of how their instances stand to each other.
    /// The range is the first of them.
    Weave {
        aspect: Aspect,
        /// The calls are those of one test or outermost range.
        is_nested: bool,
        calls: u32,
        digest: u32,
    },
    /// A host wait reaches the call through an event, which is not simply the one after it.
    JoinedByWait,
    /// The host wait after the call is for an event that does not come after it.
    MissedByWait,
    /// The call began on another stream than the thread's call before it: the one so many streams
    /// back, or else a new one.
    SwitchBefore(Option<u8>),
    /// A wait after the call was for another stream than the call began on.
    SwitchAfter(Option<u8>),
    /// A use just before or after the call was on another stream than the call began on.
    SwitchInUse {
        used: QueuedUse,
        is_before: bool,
        back: Option<u8>,
        is_on_default: bool,
    },
    /// The call began on a stream that none of its earlier instances did.
    FurtherStream,
    /// The call follows earlier work of the legacy stream, because its own stream is blocking.
    AfterLegacy,
    /// Later work of the legacy stream follows the call, for the same reason.
    BeforeLegacy,
    /// One of the streams that several threads have a part in has this user, in the range's test.
    OnStream {
        stream: u32,
        user: StreamUser,
        /// The test has several streams of its own, which are not all one thread's.
        has_choice: bool,
    },
    /// The call was made for the first time with this many blocks or bytes in its first step, after
    /// `earlier` other such calls.
    FirstCall {
        earlier: u32,
        size: u64,
    },
    /// The range itself was entered, and had a call inside.
    Instance,
}

impl Resource {
    /// The other calls that it names.
    pub fn calls_mut(&mut self) -> [Option<&mut Id<PathNode>>; 2] {
        match self {
            Resource::AfterEvent(Predecessor { call, .. })
            | Resource::OnStream {
                user: StreamUser::Call(call),
                ..
            } => [Some(call), None],
            Resource::Handover { from, to, .. } => [Some(&mut from.call), to.as_mut()],
            _ => [None, None],
        }
    }
}

/// What takes its turn on a stream, and is no step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
pub enum QueuedUse {
    #[strum(serialize = "an allocation")]
    Allocation,
    #[strum(serialize = "a free")]
    Free,
    #[strum(serialize = "a prefetch")]
    Prefetch,
    #[strum(serialize = "a host function")]
    HostFunction,
    #[strum(serialize = "a wait-value")]
    WaitValue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Predecessor {
    pub call: Id<PathNode>,
    /// The call has had a later instance than the one that is waited for.
    pub is_stale: bool,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, strum::EnumString,
)]
#[strum(serialize_all = "lowercase")]
pub enum Aspect {
    /// Which instance comes after which on the host.
    Order,
    /// Which instance a stream, an event or a host wait puts after which.
    Streams,
    /// Which instance a graph's edges put after which.
    Graph,
    /// Where each [`QueuedUse`] stands among the steps.
    Uses,
    /// How many instances have each size.
    Sizes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum StreamUser {
    Call(Id<PathNode>),
    /// A host wait that is part of no call.
    Wait,
    Record,
    Await,
    /// The stream is blocking, and another thread uses the legacy stream.
    Legacy,
    /// Some thread uses this or another stream, and another the legacy stream.
    OtherThread,
}

/// How an event stands to the stream that it was recorded on, when another waits for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
pub enum AwaitedEvent {
    #[strum(serialize = "")]
    Other,
    #[strum(serialize = "of its own stream")]
    Own,
    #[strum(serialize = "never recorded")]
    Unrecorded,
}

/// How often a process used a resource in one range, or outside all.
#[derive(Clone, Copy, Debug)]
pub struct RangeUse {
    pub process: Id<Process>,
    pub range: Path,
    pub resource: Resource,
    pub count: u64,
}

/// A call or a range directly inside another range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Child {
    /// There is none for the outer range's own steps.
    pub name: Option<Id<Name>>,
    pub mode: Mode,
    /// The kernel that a call begins with, which tells apart its paths.
    pub kernel: Option<Id<Kernel>>,
}

/// The children of some instance of a range, each listed the first time that it follows another.
#[derive(Debug)]
pub struct RangeOrder {
    pub process: Id<Process>,
    pub range: Id<PathNode>,
    pub children: Vec<Child>,
}
