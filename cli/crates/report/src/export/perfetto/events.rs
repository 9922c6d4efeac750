//! What the timeline says of each thing: its category, its name and its arguments.

use std::borrow::Cow;

use launchtrace_model::{Instance, Mode, Op, PATH_SEPARATOR, Problem, Trace, UsageEvent};

use super::proto::Event;
use super::writer::Writer;
use crate::views::columns::{Plain, StepFacts, TIMELINE};
use crate::views::problems;

fn text<'a>(text: impl Into<Cow<'a, str>>) -> Plain<'a> {
    Plain::Text(text.into())
}

fn membership(op: Op<'_>) -> [(&'static str, Option<Plain<'_>>); 2] {
    let name = op.instance().map(|instance| text(instance.name()));
    let index = op.instance().map(|instance| instance.index() as u64);
    [("call", name), ("instance", index.map(Plain::Integer))]
}

pub fn problem(writer: &mut Writer<'_>, trace: &Trace, problem: &Problem) -> Event {
    let (lead, _) = problems::lead(problem.affects_counts);
    let name = format!("{lead}{}", problems::describe(trace, problem));
    writer.event("problem", &name, [])
}

pub fn usage(writer: &mut Writer<'_>, trace: &Trace, usage: &UsageEvent) -> Event {
    let UsageEvent { kind, amount, .. } = usage;
    let bytes = (amount.bytes > 0).then_some(Plain::Integer(amount.bytes));
    let memory = amount.memory.iter().next().map(<&str>::from);
    let source = amount.source.map(|id| trace.sources[id].to_string());
    let arguments = [
        ("bytes", bytes),
        ("memory", memory.map(text)),
        ("source", source.map(text)),
    ];
    writer.event("usage", kind.into(), arguments)
}

/// The driver call behind an operation. If the GPU did not time it, this is all that shows of it.
pub fn submission(writer: &mut Writer<'_>, trace: &Trace, op: Op<'_>) -> Event {
    let (work, name) = (op.work(), op.work().name(trace));
    let name = if work.launch().is_some() {
        format!("launch {name}")
    } else {
        name
    };
    let category = if work.is_sync() { "sync" } else { "submit" };
    match op.gpu() {
        Some(_) => writer.event(category, &name, membership(op)),
        None => described(writer, trace, op, category, &name),
    }
}

pub fn graph_launch(writer: &mut Writer<'_>, ops: &[Op<'_>]) -> Event {
    let untimed = ops.iter().filter(|op| op.gpu().is_none()).count();
    let counts = [("operations", ops.len()), ("untimed", untimed)];
    let arguments = counts.map(|(name, count)| (name, Some(Plain::Integer(count as u64))));
    writer.event("submit", "launch graph", arguments)
}

pub fn execution(writer: &mut Writer<'_>, trace: &Trace, op: Op<'_>) -> Event {
    described(writer, trace, op, op.work().kind(), &op.work().name(trace))
}

fn described(
    writer: &mut Writer<'_>,
    trace: &Trace,
    op: Op<'_>,
    category: &str,
    name: &str,
) -> Event {
    let step = StepFacts::of_op(trace, op);
    let arguments = TIMELINE
        .iter()
        .map(|column| (column.name, column.plain(&step)));
    writer.event(category, name, membership(op).into_iter().chain(arguments))
}

pub fn call(writer: &mut Writer<'_>, instance: Instance<'_>) -> Event {
    let joined = |path: Vec<&str>| (!path.is_empty()).then(|| path.join(PATH_SEPARATOR));
    let path = joined(instance.path());
    let launched_from = instance.launched_from().and_then(joined);
    let source = instance.source().map(ToString::to_string);
    let arguments = [
        ("instance", Some(Plain::Integer(instance.index() as u64))),
        ("steps", Some(Plain::Integer(instance.data.steps))),
        ("path", path.map(text)),
        ("launched_from", launched_from.map(text)),
        ("source", source.map(text)),
    ];
    let category = match instance.mode() {
        Mode::Direct => "call",
        Mode::Replay => "replay",
    };
    writer.event(category, instance.name(), arguments)
}
