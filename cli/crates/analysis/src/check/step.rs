//! A step as a check sees it: what ran, and those details of it that are held to.

use std::fmt;

use launchtrace_files::stored;
use launchtrace_model::align::Runs;
use launchtrace_model::{Id, Kernel, Launch, Text, Trace, Work};
use launchtrace_text::{escape, units};

use super::snapshot::Strictness;

pub type Steps = Runs<Id<Step>>;

/// The first words of a launch's details. Any other detail begins with a number.
const DETAILS: [&str; 9] = [
    "block",
    "cluster",
    "cooperative",
    "programmatic",
    "grid",
    "registers",
    "shared",
    "local",
    "error",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Kernel,
    Memset,
    Copy,
    Sync,
    /// A launch or another call that the driver refused.
    Refused,
    /// A call that broke a capture.
    Capture,
}

impl Kind {
    pub const ALL: [Kind; 6] = [
        Kind::Kernel,
        Kind::Memset,
        Kind::Copy,
        Kind::Sync,
        Kind::Refused,
        Kind::Capture,
    ];

    /// The first word of its line.
    pub fn word(self) -> &'static str {
        match self {
            Kind::Kernel => "kernel",
            Kind::Memset => "memset",
            Kind::Copy => "copy",
            Kind::Sync => "sync",
            Kind::Refused => "refused",
            Kind::Capture => "capture",
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Kind::Sync => "host wait",
            Kind::Refused => "refused call",
            Kind::Capture => "failed capture",
            other => other.word(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Step {
    pub kind: Kind,
    /// A kernel's name, a copy's direction, a wait's cause or the function that failed.
    pub name: Text,
    /// Such as `block 256`.
    pub details: Vec<Text>,
}

/// Which details of a launch a step holds.
#[derive(Clone, Copy)]
pub struct Detail {
    pub strictness: Strictness,
    /// With the block: its cluster, and whether the launch is cooperative or programmatic.
    pub attributes: bool,
}

impl Step {
    /// Reads what follows the first word of a line. Observed steps are made this way too, so that
    /// a name which looks like a detail is split alike on both sides.
    pub fn new(kind: Kind, text: &str) -> Self {
        let is_detail = |part: &str| {
            let word = part.split(' ').next().unwrap_or_default();
            let is_quota = kind == Kind::Sync && word.parse::<u64>().is_ok();
            (DETAILS.contains(&word) || is_quota) && !part.contains(['>', ')'])
        };
        let (mut name, mut details) = (text, Vec::new());
        while let Some((rest, last)) = name.rsplit_once(',').filter(|it| is_detail(it.1.trim())) {
            details.push(Vec::from_iter(last.split_whitespace()).join(" ").into());
            name = rest.trim_end();
        }
        details.reverse();
        Step {
            kind,
            name: name.into(),
            details,
        }
    }

    /// If the work is a launch, `name` gives what to call its kernel.
    pub fn of(
        trace: &Trace,
        work: &Work,
        name: impl Fn(Id<Kernel>) -> String,
        detail: Detail,
    ) -> Self {
        let kind = match work {
            Work::Kernel(launch) => {
                let name = spell(&name(launch.kernel)).to_string();
                let text = [vec![name], details(launch, detail)].concat();
                return Step::new(Kind::Kernel, &text.join(", "));
            }
            Work::Memset { .. } => Kind::Memset,
            Work::Copy { .. } => Kind::Copy,
            Work::Sync { .. } => Kind::Sync,
        };
        Step::new(kind, work.name(trace)[kind.word().len()..].trim_start())
    }

    /// Its line, with another name in place of its own.
    pub fn line(&self, name: &str) -> String {
        let mut line = format!("{} {name}", self.kind.word()).trim_end().to_owned();
        for detail in &self.details {
            line.extend([", ", detail]);
        }
        line
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.line(&self.name))
    }
}

fn details(launch: &Launch, detail: Detail) -> Vec<String> {
    let mut details = Vec::new();
    if detail.strictness >= Strictness::Block {
        details.push(format!("block {}", units::dim3(launch.block)));
        if detail.attributes {
            let cluster = launch.cluster.filter(|&sides| sides != [1; 3]);
            details.extend(cluster.map(|sides| format!("cluster {}", units::dim3(sides))));
            details.extend(launch.cooperative.then(|| "cooperative".to_owned()));
            details.extend(launch.programmatic.then(|| "programmatic".to_owned()));
        }
    }
    if detail.strictness >= Strictness::Grid {
        details.push(format!("grid {}", units::dim3(launch.grid)));
    }
    if detail.strictness >= Strictness::Resources {
        let resources = [
            ("registers", launch.registers),
            ("shared", launch.shared()),
            ("local", launch.local),
        ];
        details.extend(resources.map(|(what, value)| match value {
            Some(value) => format!("{what} {value}"),
            None => format!("{what} unknown"),
        }));
    }
    details
}

/// A name on one line, in a form that survives the trimming and tidying of that line.
pub fn spell(name: &str) -> Text {
    let text = stored::tidy(&escape::terminal(name));
    if name.is_empty() || name.trim() != name {
        return format!("\"{text}\"").into();
    }
    text.into()
}
