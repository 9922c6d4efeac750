//! An item of `order` or `forbid`, which names some steps.
//!
//! An item may match nothing, so a misspelt step would be a kernel that never runs, and pass.

use std::fmt;

use launchtrace_model::{Cause, Direction, Glob, Shape, Trace};
use launchtrace_text::spelling;
use regex::Regex;
use serde::Deserialize;

use super::shapes;
use crate::check::step::{Kind, Step};
use crate::gate::Unknown;

/// How people write steps, in lower case and without punctuation, and what the first match stands
/// for. `{sync}`, `{copy}` and `{api}` are as in [`PARTS`].
const OTHER_SPELLINGS: [(&str, &str); 14] = [
    (
        "({copy})?(h(to|2)d)({copy})?|{api}memcpyhtod.*",
        "copy host→device",
    ),
    (
        "({copy})?(d(to|2)h)({copy})?|{api}memcpydtoh.*",
        "copy device→host",
    ),
    (
        "({copy})?(d(to|2)d)({copy})?|{api}memcpydtod.*",
        "copy device→device",
    ),
    ("({copy})?(h(to|2)h)({copy})?", "copy host→host"),
    (
        "({copy})?(p(to|2)p)({copy})?|({copy})peer|{api}memcpypeer.*",
        "copy device→peer",
    ),
    ("{copy}|{api}memcpy.*", "copy"),
    ("memsets?(async)?|{api}memset.*", "memset"),
    (
        "stream({sync})|({sync})stream|{api}streamsync.*",
        "sync stream",
    ),
    ("event({sync})|({sync})event|{api}eventsync.*", "sync event"),
    (
        "(d|context|ctx)({sync})|({sync})(d|context|ctx)|{api}(d|ctx|thread)sync.*",
        "sync context",
    ),
    ("({sync})free|{api}(mem)?free.*", "sync free"),
    ("({sync})({copy})", "sync copy"),
    (
        r"(h|implicit|\*|{api}\*)?({sync})|\*synchroni[sz]e\*",
        "sync",
    ),
    (
        "kernels?|(kernel)?launch(es)?|{api}(graph)?launch.*",
        "kernel *",
    ),
];
const PARTS: [(&str, &str); 3] = [
    ("{sync}", "(sync|synch|synchroni[sz](e|ation)|wait)s?"),
    (
        "{copy}",
        "((mem)?(copy|copys|copies|cpy|cpys)(async)?|transfers?)",
    ),
    ("{api}", "cu(da)?"),
];

#[derive(Deserialize)]
#[serde(from = "String")]
pub struct Pattern {
    written: String,
    /// The kernels that the item names.
    kernels: Glob,
}

impl From<String> for Pattern {
    fn from(written: String) -> Self {
        let kernels = written.strip_prefix("kernel ").unwrap_or(&written).into();
        Self { written, kernels }
    }
}

impl Pattern {
    /// Whether the item names this step. Only an item that begins with the whole word names a
    /// memset, a copy or a wait, so that `*` and `copy*` stay kernels.
    pub fn names(&self, shape: Shape, trace: &Trace) -> bool {
        if let Shape::Kernel { kernel, .. } = shape {
            return self.kernels.matches_kernel(&trace.kernels[kernel]);
        }
        // The arrow is hard to type.
        let (pattern, name) = (
            self.written.replace("->", "→"),
            shapes::spelling(shape, trace),
        );
        let word = pattern.split(' ').next();
        word == name.split(' ').next()
            && (word == Some(&pattern) || Glob::from(&*pattern).matches(&name))
    }

    /// Whether the item rules this step out. A batch that goes several ways may go any.
    pub fn forbids(&self, shape: Shape, trace: &Trace) -> bool {
        let names = |shape| self.names(shape, trace);
        let mut ways = Direction::ALL.into_iter().map(Shape::Copy);
        names(shape) || (shape == Shape::Copy(Direction::Mixed) && ways.any(names))
    }

    /// What to write instead, if the item names no step or kernel of the trace and seems meant to.
    pub fn mistake(&self, trace: &Trace) -> Option<Unknown> {
        let steps = (Direction::ALL.map(Shape::Copy).into_iter())
            .chain(Cause::ALL.map(Shape::Sync))
            .chain([Shape::Memset]);
        let mut kernels = trace.kernels.values().iter();
        if steps.clone().any(|step| self.names(step, trace))
            || kernels.any(|kernel| self.kernels.matches_kernel(kernel))
        {
            return None;
        }
        let name = self.kernels.to_string();
        let without_details = Step::parse(Kind::Kernel, &name).name;
        let says_kernel = self.written.starts_with("kernel ");
        // Only a signature has spaces, and no kernel's name has a hyphen.
        let is_no_kernel = name.contains([' ', '-', '→']) && !name.contains(['(', '<', '*']);
        let starts_as_step = name
            .split_once(' ')
            .is_some_and(|(word, _)| meaning(word).is_some());
        let meant = if *without_details != name {
            format!("kernel {without_details}")
        } else if let Some(step) = meaning(&name).filter(|_| !says_kernel) {
            step.to_owned()
        } else if is_no_kernel || starts_as_step {
            let known = Vec::from_iter(steps.map(|step| shapes::spelling(step, trace)));
            spelling::nearest(&name, known.iter().map(String::as_str))?.to_owned()
        } else {
            return None;
        };
        Some(Unknown::Step {
            item: self.written.clone(),
            meant,
            kernel: (!name.contains([' ', '-', '→'])).then_some(name),
        })
    }
}

/// The step that `text` is another spelling of.
fn meaning(text: &str) -> Option<&'static str> {
    let mut text = text.to_lowercase();
    for (long, short) in [("->", "to"), ("→", "to"), ("device", "d"), ("host", "h")] {
        text = text.replace(long, short);
    }
    text.retain(|c| !" _-".contains(c));
    let text = text.trim_end_matches("()");
    let is_spelled = |spelling: &str| {
        let fill = |pattern: String, (name, part): &(&str, &str)| pattern.replace(name, part);
        let pattern = PARTS.iter().fold(format!("^({spelling})$"), fill);
        Regex::new(&pattern)
            .expect("the pattern is valid")
            .is_match(text)
    };
    let found = OTHER_SPELLINGS
        .iter()
        .find(|(spelling, _)| is_spelled(spelling));
    found.map(|&(_, step)| step)
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}
