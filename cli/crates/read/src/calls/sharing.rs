//! Finds what shares each stream where several threads submit work. The order of two threads' calls
//! follows the schedule, and which of them a stream orders does not.

use std::collections::BTreeSet;

use itertools::Itertools;
use launchtrace_format::StreamKind;
use launchtrace_model::Path;
use launchtrace_model::summary::{Resource, StreamUser};

use super::thread::ThreadId;
use crate::order::Stream;
use crate::sink::Sink;

/// Uses sort by test, and then by stream.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Use {
    /// The pytest test, which every thread of the process is in.
    test: Path,
    /// The legacy stream is `None`, and its users are not told apart.
    own: Option<OwnUse>,
    thread: ThreadId,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct OwnUse {
    stream: u64,
    is_blocking: bool,
    user: StreamUser,
}

#[derive(Default)]
pub struct Sharing {
    uses: BTreeSet<Use>,
    last: Option<Use>,
}

impl Sharing {
    #[inline]
    pub fn add(&mut self, test: Path, thread: ThreadId, stream: Stream, user: StreamUser) {
        let own = match stream.kind {
            StreamKind::PerThread => return,
            StreamKind::Legacy => None,
            kind => Some(OwnUse {
                stream: stream.id,
                is_blocking: kind == StreamKind::Blocking,
                user,
            }),
        };
        let new = Use { test, thread, own };
        if self.last.replace(new) != Some(new) {
            self.uses.insert(new);
        }
    }

    /// Hands on the streams that another thread than `main` has a part in. One thread's calls have
    /// [an order](super::switches), and calls on the only stream have no other to be on.
    pub fn finish(self, sink: &mut dyn Sink, main: Option<ThreadId>) {
        let uses = Vec::from_iter(self.uses);
        let stream_of = |used: &Use| used.own.map(|own| own.stream);
        let has_one_thread = |uses: &[&[Use]]| {
            let uses = uses.iter().copied().flatten();
            uses.map(|used| used.thread).all_equal()
        };
        let mut stream = 0;
        for of_test in uses.chunk_by(|a, b| a.test == b.test) {
            let (legacy, own) =
                of_test.split_at(of_test.partition_point(|used| used.own.is_none()));
            let legacy = Vec::from_iter(legacy.iter().copied().take(2));
            let streams = Vec::from_iter(own.chunk_by(|a, b| stream_of(a) == stream_of(b)));
            let has_choice = streams.len() > 1 && !has_one_thread(&streams);
            let is_beside = |uses: &[Use]| !legacy.is_empty() && !has_one_thread(&[&legacy, uses]);
            let mut hand_on = |users: &mut dyn Iterator<Item = StreamUser>| {
                for user in users {
                    let resource = Resource::OnStream {
                        stream,
                        user,
                        has_choice,
                    };
                    sink.range_use(of_test[0].test, resource);
                }
                stream += 1;
            };
            if !has_choice && !own.is_empty() && is_beside(own) {
                hand_on(&mut [StreamUser::OtherThread].into_iter());
            }
            for uses in streams {
                let follows_legacy =
                    uses[0].own.is_some_and(|own| own.is_blocking) && is_beside(uses);
                let is_off_main = uses.iter().any(|used| Some(used.thread) != main);
                if follows_legacy || (has_choice && is_off_main) {
                    let users = uses.iter().filter_map(|used| Some(used.own?.user));
                    hand_on(&mut users.chain(follows_legacy.then_some(StreamUser::Legacy)));
                }
            }
        }
    }
}
