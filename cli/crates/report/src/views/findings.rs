//! The words for findings, and for what blocks a capture.

use std::io::{self, Write};

use itertools::{Itertools, chain};
use launchtrace_analysis::findings::capture::{self, Blocker, Cause};
use launchtrace_analysis::findings::{Finding, FindingId, Level};
use launchtrace_model::{Call, Mode, PATH_SEPARATOR, Source};
use launchtrace_text::units;
use serde::Serialize;
use strum::VariantArray;

use crate::render::{Document, style};

const MANUAL: &str = include_str!("../../../../../docs/findings.md");
/// Findings that are spelled out before the rest is left to `--all`.
const SHOWN: usize = 6;

/// What is wrong, and what comes of it.
fn fault(finding: &Finding) -> String {
    use FindingId::*;
    let step = match (finding.step, &finding.subject) {
        (Some(step), Some(subject)) => format!("step {step}, {subject},"),
        (_, subject) => subject.clone().unwrap_or("a launch".into()),
    };
    let times = units::count(finding.count, "later instance");
    let cost = units::duration(finding.host_ns);
    match finding.id {
        EscapedCapture => {
            format!("{step} ran once while its thread was capturing, and is in no replay.")
        }
        DependentLaunchWithoutWait => {
            format!(
                "{step} may start before the kernel ahead of it ends, and its code never waits for that."
            )
        }
        DefaultStream if finding.is_ordered => {
            format!(
                "{step} is on the default stream and other steps are not, which costs their overlap."
            )
        }
        DefaultStream => {
            format!("{step} is on the default stream, in no order with the call's other steps.")
        }
        UnforkedStream => format!(
            "{step} is on a stream that does not follow the call's first, so it can run too early."
        ),
        UnjoinedStream => format!(
            "{step} is on a side stream that nothing waits for, so it can outlast the call."
        ),
        RefusedLaunch => format!("the driver refused {step}, which never ran."),
        AllocatesEachTime => {
            let bytes = units::bytes(finding.bytes / finding.count.max(1));
            format!(
                "each of {times} got {bytes} of fresh memory from the driver, in {cost} together."
            )
        }
        LoadsAfterWarmUp => format!("{times} loaded or compiled code, in {cost} together."),
        RebuildsGraph => format!("{times} instantiated a new graph."),
    }
}

fn fix(id: FindingId) -> &'static str {
    use FindingId::*;
    match id {
        EscapedCapture => "Launch it on the stream that is being captured.",
        DependentLaunchWithoutWait => {
            "Call cudaGridDependencySynchronize() in the kernel, and build it for sm_90 or later."
        }
        DefaultStream => "Pass it the call's stream.",
        UnforkedStream => "Record an event on the first stream, and make this one wait for it.",
        UnjoinedStream => "Record an event after it, and make the call's stream wait for that.",
        RefusedLaunch => {
            "Check the launch's result, and its block and shared memory against the kernel's limits."
        }
        AllocatesEachTime => {
            "Keep the memory, or take it from a pool with a high release threshold."
        }
        LoadsAfterWarmUp => "Load once and keep the module, or warm up with every shape.",
        RebuildsGraph => {
            "Keep the executable graph and update it, or pad the inputs to a few shapes."
        }
    }
}

pub fn message(finding: &Finding) -> String {
    format!("{} {}", fault(finding), fix(finding.id))
}

/// `default-stream in step › sort, ×10, at sort.cu:42`
pub fn heading(finding: &Finding) -> String {
    let title = chain!(&finding.path, &finding.call).join(PATH_SEPARATOR);
    let origins = finding.places.iter().map(|place| place.1).unique().count() as u64;
    let parts = [
        Some(match finding.call {
            Some(_) => format!("{} in {title}", finding.id),
            None => finding.id.to_string(),
        }),
        (origins > 1).then(|| format!("and {}", units::count(origins - 1, "other place"))),
        Some(units::times(finding.count)),
        finding.source.as_ref().map(|source| format!("at {source}")),
    ];
    parts.into_iter().flatten().join(", ")
}

pub fn unseen(ids: &[FindingId]) -> String {
    format!("this trace cannot show {}", ids.iter().format(", "))
}

/// One finding, after `owner` if there are several traces.
pub fn write_one(document: &mut Document, finding: &Finding, owner: &str) -> io::Result<()> {
    let style = match finding.level {
        Level::Error => style::BAD,
        Level::Warning => style::WARNING,
    };
    let lead = format!("{}: ", finding.level);
    document.paragraph(&lead, &format!("{owner}{}", heading(finding)), style.bold())?;
    document.paragraph("  ", &message(finding), Default::default())
}

pub fn write(document: &mut Document, findings: &[Finding], owner: &str) -> io::Result<()> {
    let shown = document.layout.top(findings, SHOWN);
    let Some(first) = shown.first() else {
        return Ok(());
    };
    document.gap()?;
    shown
        .iter()
        .try_for_each(|finding| write_one(document, finding, owner))?;
    document.rest(findings.len(), shown.len())?;
    document.note(&format!(
        "`launchtrace findings {}` has an example.",
        first.id
    ))
}

#[derive(Serialize)]
pub struct FindingJson<'a> {
    id: FindingId,
    level: Level,
    call: Option<&'a str>,
    path: &'a [String],
    step: Option<usize>,
    count: u64,
    source: Option<&'a Source>,
    message: String,
}

impl<'a> FindingJson<'a> {
    pub fn new(finding: &'a Finding) -> Self {
        FindingJson {
            id: finding.id,
            level: finding.level,
            call: finding.call.as_deref(),
            path: &finding.path,
            step: finding.step,
            count: finding.count,
            source: finding.source.as_ref(),
            message: message(finding),
        }
    }
}

pub fn json(findings: &[Finding]) -> Vec<FindingJson<'_>> {
    findings.iter().map(FindingJson::new).collect()
}

/// `step 4 waits on the host`
pub fn blocker(Blocker { step, cause }: Blocker) -> String {
    let subject = step.map_or("it".into(), |step| format!("step {step}"));
    let deed = match cause {
        Cause::HostWait => "waits on the host",
        Cause::Allocation => "allocates outside a pool",
        Cause::Query => "polls",
        Cause::DefaultStream => "is on the default stream",
        Cause::UnforkedStream => "is on a stream that was not forked",
        Cause::UnjoinedStream => "is on a stream that is not joined",
    };
    format!("{subject} {deed}")
}

/// Whether a direct call could be captured.
pub fn capture_verdict(call: Call<'_>, limit: usize) -> Option<String> {
    let blockers = capture::blockers(call);
    let more = blockers.len().saturating_sub(limit);
    let told = blockers.into_iter().take(limit).map(blocker);
    let more = (more > 0).then(|| format!("and {more} more"));
    let verdict = match told.chain(more).join("; ") {
        told if !told.is_empty() => told,
        _ if call.trace.has_usage() => "no blocker seen".to_owned(),
        _ => "no blocker seen, though this trace lacks allocations".to_owned(),
    };
    (call.mode() == Mode::Direct).then(|| format!("capture: {verdict}"))
}

/// The manual's section on a finding.
fn section(id: FindingId) -> &'static str {
    let mut sections = MANUAL.split("\n## ");
    let found = sections.find_map(|section| section.strip_prefix(&format!("{id}\n")));
    found.expect("the manual has every finding").trim()
}

/// Explains one finding in the manual's words, or else lists all with their first sentences.
pub fn explain(out: &mut dyn Write, id: Option<FindingId>) -> io::Result<()> {
    if let Some(id) = id {
        return writeln!(out, "{id}\n\n{}", section(id));
    }
    for &id in FindingId::VARIANTS {
        let summary = section(id).lines().next().unwrap_or_default();
        writeln!(out, "{id}\n  {summary}")?;
    }
    writeln!(
        out,
        "\n`launchtrace findings ID` explains one, with an example."
    )
}
