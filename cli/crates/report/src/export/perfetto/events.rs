//! What the timeline says of each thing: its category, its name and its arguments.

use launchtrace_model::{Instance, Mode, Op, PATH_SEPARATOR, Problem, Range, Trace, UsageEvent};

use super::proto::Event;
use super::writer::{Value, Writer};
use crate::views::columns::{Plain, StepFacts, TIMELINE};
use crate::views::problems;

fn integer(value: Option<impl Into<u64>>) -> Option<Value<'static>> {
    value.map(|value| Value::Integer(value.into()))
}

fn membership(op: Op<'_>) -> [(&'static str, Option<Value<'_>>); 2] {
    let name = op.instance().map(|instance| Value::Text(instance.name()));
    let index = op.instance().map(|instance| instance.index() as u64);
    [("call", name), ("instance", integer(index))]
}

pub fn problem(writer: &mut Writer<'_>, trace: &Trace, problem: &Problem) -> Event {
    let (lead, _) = problems::lead(problem.affects_counts);
    let name = format!("{lead}{}", problems::describe(trace, problem));
    writer.event("problem", &name, [])
}

pub fn range(writer: &mut Writer<'_>, range: &Range) -> Event {
    writer.event("range", &range.name, [])
}

pub fn usage(writer: &mut Writer<'_>, trace: &Trace, usage: &UsageEvent) -> Event {
    let UsageEvent { kind, amount, .. } = usage;
    let source = amount
        .source
        .map(|source| trace.sources[source].to_string());
    let arguments = [
        (
            "bytes",
            integer(Some(amount.bytes).filter(|&bytes| bytes > 0)),
        ),
        (
            "memory",
            amount
                .memory
                .iter()
                .next()
                .map(|memory| Value::Text(memory.into())),
        ),
        ("source", source.as_deref().map(Value::Text)),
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
    writer.event(
        "submit",
        "launch graph",
        counts.map(|(name, count)| (name, integer(Some(count as u64)))),
    )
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
    let figures = Vec::from_iter(
        TIMELINE
            .iter()
            .map(|column| (column.name, column.plain(&step))),
    );
    let arguments = figures.iter().map(|(name, figure)| {
        let value = figure.as_ref().map(|figure| match *figure {
            Plain::Text(ref text) => Value::Text(text),
            Plain::Integer(value) => Value::Integer(value),
            Plain::Real(value) => Value::Real(value),
        });
        (*name, value)
    });
    writer.event(category, name, membership(op).into_iter().chain(arguments))
}

pub fn call(writer: &mut Writer<'_>, instance: Instance<'_>) -> Event {
    let joined = |path: Vec<&str>| (!path.is_empty()).then(|| path.join(PATH_SEPARATOR));
    let path = joined(instance.path());
    let launched_from = instance.launched_from().and_then(joined);
    let source = instance.source().map(ToString::to_string);
    let arguments = [
        ("instance", integer(Some(instance.index() as u64))),
        ("steps", integer(Some(instance.data.steps))),
        ("path", path.as_deref().map(Value::Text)),
        ("launched_from", launched_from.as_deref().map(Value::Text)),
        ("source", source.as_deref().map(Value::Text)),
    ];
    let category = if instance.mode() == Mode::Replay {
        "replay"
    } else {
        "call"
    };
    writer.event(category, instance.name(), arguments)
}
