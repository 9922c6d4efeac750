//! One instance as it ran: a lane for the host, one for each stream, and one for the gaps.

use itertools::Itertools;
use launchtrace_model::{Call, Mode, Op, Span, SpanPart, UsageEvent};
use launchtrace_text::units;
use serde::Serialize;

use super::charts::Charts;
use super::texts::{Text, Texts};
use crate::views::usage;

const HOST: &str = "host";
const GAPS: &str = "gaps";

#[derive(Serialize)]
pub struct Timeline {
    instance: u64,
    on_gpu: bool,
    length: u64,
    /// How long before the first drawn time the host began, if that is too long to draw.
    host_lead: u64,
    marks: Vec<Mark>,
    untimed: usize,
    left_out: usize,
}

#[derive(Serialize)]
struct Mark {
    /// The step that the mark is, submits or comes before.
    position: Option<usize>,
    lane: Text,
    name: Text,
    kind: &'static str,
    start: i64,
    time: u64,
    /// The steps on other streams that the mark's step waits for.
    after: Vec<usize>,
}

impl Timeline {
    pub fn new(call: Call<'_>, charts: &Charts<'_>, texts: &Texts) -> Option<Self> {
        let (typical, on_gpu) = (charts.typical.as_ref()?, charts.histogram.on_gpu);
        let ops = Vec::from_iter(typical.ops.iter().map(|&(op, _)| op));
        let timed = Vec::from_iter(
            ops.iter()
                .filter_map(|&op| Some((op, op.gpu().filter(|_| on_gpu)?))),
        );
        let host = ops
            .iter()
            .map(|op| op.host())
            .fold(typical.host, Span::join);
        let gpu = timed.iter().map(|&(_, span)| span).reduce(Span::join);
        // A host that is far ahead of the GPU, or goes on long after it, must not squeeze the steps.
        let window = gpu.map_or(host, |gpu| {
            let (whole, room) = (gpu.join(host), gpu.duration().max(20_000));
            let start = Some(whole.start).filter(|start| gpu.start - start <= room);
            let end = Some(whole.end).filter(|end| end - gpu.end <= room);
            Span {
                start: start.unwrap_or(gpu.start),
                end: end.unwrap_or(gpu.end),
            }
        });
        let position = |op: Op<'_>| op.step().map(|step| step as usize);
        let mark = |position, lane: &str, name: String, kind, span: Span| Mark {
            position,
            lane: texts.add(lane),
            name: texts.add(name),
            kind,
            start: span.start.wrapping_sub(window.start).cast_signed(),
            time: span.duration(),
            after: Vec::new(),
        };

        // On the host, all that one driver call submitted is one mark.
        let together =
            ops.chunk_by(|one, other| one.host() == other.host() && !other.work().is_sync());
        let mut marks = Vec::from_iter(together.map(|ops| {
            let op = ops[0];
            let (name, kind) = match op.mode() {
                Mode::Replay => ("graph launch".to_owned(), "graph"),
                _ if ops.len() > 1 => (format!("batch of {}", ops.len()), op.work().kind()),
                _ => (op.work().name(call.trace), op.work().kind()),
            };
            mark(position(op), HOST, name, kind, op.host())
        }));
        let used = typical.usage.iter();
        marks.extend(used.map(|event| mark(None, HOST, use_of(event), "usage", event.span)));
        marks.retain(|mark| {
            mark.start < window.duration().cast_signed()
                && mark.start.saturating_add_unsigned(mark.time) >= 0
        });
        for &(op, span) in &timed {
            let (name, kind) = (op.work().name(call.trace), op.work().kind());
            marks.push(Mark {
                after: position(op).map_or(Vec::new(), |at| op.placement().after(at).collect()),
                ..mark(position(op), &stream_of(op), name, kind, span)
            });
        }
        for &(op, parts) in typical.ops.iter().filter(|_| on_gpu) {
            let length: u64 = parts.values().sum();
            let end = op.gpu().map_or(0, |span| span.start);
            let cause = parts.into_iter().max_by_key(|&(_, time)| time);
            if let Some((part, 1..)) = cause {
                // A step that was submitted later may have filled the gap.
                let (start, others) = (end - length, timed.iter().map(|(_, span)| span));
                let filling = others
                    .filter(|span| span.end > start)
                    .map(|span| span.start);
                let end = filling.fold(end, u64::min);
                if start < end {
                    let (name, kind) = cause_of(part);
                    let span = Span { start, end };
                    marks.push(mark(position(op), GAPS, name.to_owned(), kind, span));
                }
            }
        }
        let untimed = ops
            .iter()
            .filter(|op| on_gpu && !op.work().is_sync() && op.gpu().is_none());
        Some(Timeline {
            instance: typical.number,
            on_gpu,
            length: window.duration(),
            host_lead: window.start.saturating_sub(host.start),
            untimed: untimed.count(),
            left_out: call.length() - ops.len(),
            marks: Some(marks).filter(|marks| !marks.is_empty())?,
        })
    }
}

/// The stream's role, which is the same in every instance.
fn stream_of(op: Op<'_>) -> String {
    let device = op.device().filter(|&device| device > 0);
    let role = op.placement().role.map(|role| role.to_string());
    let parts = [
        device.map(|device| format!("GPU {device}")),
        role,
        Some("stream".to_owned()),
    ];
    parts.into_iter().flatten().join(" ")
}

fn use_of(event: &UsageEvent) -> String {
    match event.amount.bytes {
        0 => usage::noun(event.kind).to_owned(),
        bytes => format!("{} of {}", usage::noun(event.kind), units::bytes(bytes)),
    }
}

/// The name and the kind of a gap's mark.
fn cause_of(part: SpanPart) -> (&'static str, &'static str) {
    match part {
        SpanPart::HostLate => ("host late", "gap caused"),
        SpanPart::HostWait => ("host wait", "gap caused"),
        SpanPart::Dependency => ("dependency", "gap caused"),
        SpanPart::Work | SpanPart::Other => ("queued", "gap"),
    }
}
