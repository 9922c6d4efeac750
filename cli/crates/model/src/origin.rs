//! What a call is known as, and where it came from.

use std::fmt;
use std::rc::Rc;

use serde::Serialize;

use crate::{Id, Table};

/// A name from the traced program. It may hold anything, so views escape it.
pub type Text = Rc<str>;

/// The name of a call or of a range in a path. Unlike [`Text`], it crosses threads. A short one needs no allocation.
pub type Name = smol_str::SmolStr;

/// What stands between the ranges of a path, and before a call's name.
pub const PATH_SEPARATOR: &str = " › ";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Direct,
    /// A graph launch ran the work.
    Replay,
}

impl Mode {
    pub fn label(self) -> &'static str {
        match self {
            Mode::Direct => "direct",
            Mode::Replay => "replay",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FoundBy {
    Nvtx,
    Stack,
    Sync,
    Graph,
}

impl FoundBy {
    pub fn label(self) -> &'static str {
        match self {
            FoundBy::Nvtx => "NVTX range",
            FoundBy::Stack => "host stack",
            FoundBy::Sync => "host waits",
            FoundBy::Graph => "graph",
        }
    }
}

/// The place in the user's own code that made a call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Source {
    /// The function, or `module+0xoffset` in a stripped binary.
    pub function: String,
    pub file: Option<String>,
    pub line: Option<u32>,
}

/// `sorts.cu:42`, or the function without debug information.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => {
                write!(f, "{}:{line}", file.rsplit('/').next().unwrap_or(file))
            }
            _ => f.write_str(&self.function),
        }
    }
}

/// Where an operation came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Lines {
    /// The user's own line.
    pub own: Option<Id<Source>>,
    /// The innermost line of Python, which may be in an installed package.
    pub inner: Option<Id<Source>>,
}

/// An instance's ranges and name as the program gave them, where those are known and wanted.
#[derive(Clone, Copy, Debug, Default)]
pub struct RawTitle {
    pub path: Path,
    pub name: Option<Id<Name>>,
}

/// Nested ranges, by their innermost. `None` is outside all ranges.
pub type Path = Option<Id<PathNode>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PathNode {
    pub parent: Path,
    pub name: Id<Name>,
}

impl PathNode {
    pub fn names<'t>(path: Path, paths: &Table<PathNode>, names: &'t Table<Name>) -> Vec<&'t str> {
        let nodes = std::iter::successors(path, |&node| paths[node].parent);
        let mut found: Vec<&str> = nodes.map(|node| &*names[paths[node].name]).collect();
        found.reverse();
        found
    }
}

/// What many instances have in common, apart from their steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    pub name: Id<Name>,
    pub path: Path,
    pub mode: Mode,
    pub found_by: FoundBy,
    pub inferred: bool,
    /// The call is a library's or was chosen, and so promises to act as if on one stream.
    pub is_library: bool,
    pub source: Option<Id<Source>>,
    /// The ranges around the launch of a replay's graph.
    pub launched_from: Path,
}

impl Origin {
    /// What its instances are repetitions of: a range whatever line its first step has, or else a call from one line.
    #[inline]
    pub fn repeated(self) -> Origin {
        let source = self.source.filter(|_| self.found_by != FoundBy::Nvtx);
        Origin { source, ..self }
    }

    /// The node that ends with the call, as a range of its name would.
    pub fn node(&self) -> PathNode {
        PathNode {
            parent: self.path,
            name: self.name,
        }
    }

    /// `path › name`
    pub fn title(&self, paths: &Table<PathNode>, names: &Table<Name>) -> String {
        let mut parts = PathNode::names(self.path, paths, names);
        parts.push(&names[self.name]);
        parts.join(PATH_SEPARATOR)
    }
}

/// What a call is known as. Calls of one title differ in their steps, program or GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Title {
    name: Id<Name>,
    path: Path,
    mode: Mode,
}

impl From<&Origin> for Title {
    fn from(origin: &Origin) -> Self {
        let (name, path, mode) = (origin.name, origin.path, origin.mode);
        Title { name, path, mode }
    }
}
