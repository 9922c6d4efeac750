//! Describes what shares each stream, and what events order, where several threads submit work.

use itertools::Itertools;
use launchtrace_model::summary::{Resource, StreamUser};
use launchtrace_model::{Interner, Path, Text, Trace};

use super::contents::{NO_TEST, Topic};
use super::ranges::{Entry, predecessor_name, title};
use crate::check::step::{Kind, Step, Steps};

/// One sequence for each stream, of its users in the order of their names.
pub fn shared(trace: &Trace, steps: &mut Interner<Step>) -> Vec<Entry> {
    let users = trace.summary.range_uses.iter().filter_map(|used| {
        let Resource::OnStream {
            stream,
            user,
            has_choice,
        } = used.resource
        else {
            return None;
        };
        let topic = if has_choice {
            Topic::Stream
        } else {
            Topic::Beside
        };
        let line = match user {
            StreamUser::Call(call) => (Kind::UsedBy, title(trace.path_names(Some(call)))),
            StreamUser::Wait => (Kind::UsedBy, "a host wait".into()),
            StreamUser::Record => (Kind::UsedBy, "an event's record".into()),
            StreamUser::Await => (Kind::UsedBy, "a wait for an event".into()),
            StreamUser::Legacy => (Kind::BlockingStream, "beside the default stream".into()),
            StreamUser::OtherThread => (
                Kind::UsedBy,
                "another thread than the default stream".into(),
            ),
        };
        Some(((used.process, used.range, topic, stream), line))
    });
    let streams = users.sorted().dedup().chunk_by(|(stream, _)| *stream);
    let entries = streams
        .into_iter()
        .map(|((process, test, topic, _), users)| Entry {
            process,
            title: test_title(trace, test),
            topic,
            steps: users
                .map(|(_, (kind, name))| steps.id(Step::new(kind, &name, Vec::new())))
                .collect(),
            count: None,
        });
    entries.collect()
}

/// One sequence of one line for each order that a thread makes for another.
pub fn handovers(trace: &Trace, is_update: bool, steps: &mut Interner<Step>) -> Vec<Entry> {
    let entries = trace.summary.range_uses.iter().filter_map(|used| {
        let Resource::Handover { from, to, is_spare } = used.resource else {
            return None;
        };
        let later = to.map_or("a host wait".into(), |_| title(trace.path_names(to)));
        let line = format!("{}, in {later}", predecessor_name(trace, None, from));
        (!is_spare || !is_update).then(|| Entry {
            process: used.process,
            title: test_title(trace, used.range),
            topic: Topic::Handover,
            steps: Steps::from_iter([steps.id(Step::new(Kind::Follows, &line, Vec::new()))]),
            count: None,
        })
    });
    entries.collect()
}

fn test_title(trace: &Trace, test: Path) -> Text {
    test.map_or(NO_TEST.into(), |_| title(trace.path_names(test)))
}
