//! Finds the files that a sweep's commands may read.
//!
//! Watching the commands open files would disturb their times. So this takes the sources around
//! them, and follows the paths that the commands, and the sources that they name, spell out.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, iter};

use launchtrace_analysis::sweep::{Directory, Plan};
use regex::bytes::{Captures, Regex, RegexBuilder};
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use super::shell;

const SOURCE_EXTENSIONS: &str = "bash c cc cmake cpp cu cubin cuf cuh cxx f f90 F F90 fatbin go h hh \
    hpp hxx in inc inl ipp java jl js lua mk pl ptx pxd py pyx R rb rs sh tpp zsh";
/// A build tool reads these without being told to.
const BUILD_FILES: [&str; 5] = [
    "CMakeLists.txt",
    "GNUmakefile",
    "Makefile",
    "build.ninja",
    "makefile",
];
/// These variables decide which headers, modules and libraries a name stands for.
const SEARCH_PATHS: [&str; 4] = ["CPATH", "PYTHONPATH", "LD_LIBRARY_PATH", "LD_PRELOAD"];
/// Another directory with more entries than this holds data or a system, and is not searched.
const MAX_ENTRIES: usize = 20_000;

/// How a file matters to a sweep.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The file is only mentioned, so it may be a log or a result.
    Mentioned,
    /// The file is run, loaded or given to the build.
    Used,
    Source,
}

fn is_source(path: &Path) -> bool {
    let is_listed = |extension| SOURCE_EXTENSIONS.split(' ').any(|known| known == extension);
    path.extension().is_some_and(is_listed) || BUILD_FILES.iter().any(|name| path.ends_with(name))
}

/// Whether the path is a file with code for an interpreter or a compiler.
pub fn is_source_or_script(path: &Path) -> bool {
    path.is_file() && (is_source(path) || is_script(path))
}

fn is_script(path: &Path) -> bool {
    let mut start = [0; 2];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == *b"#!"
}

fn regex(pattern: &str) -> Regex {
    let built = RegexBuilder::new(pattern).unicode(false).build();
    built.expect("the pattern is a constant")
}

/// The text with the values of the environment in place of `$NAME`, `${NAME}` and `$(NAME)`.
fn expand(text: &[u8]) -> String {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| regex(r"\$[{(]?(\w+)[})]?"));
    let expanded = VARIABLE.replace_all(text, |variable: &Captures<'_>| {
        let value = env::var_os(OsStr::from_bytes(&variable[1]));
        value.unwrap_or_default().into_encoded_bytes()
    });
    String::from_utf8_lossy(&expanded).into_owned()
}

/// The parts of a command or a source that may be paths, also after an option such as `-I`.
fn paths_in(text: &str) -> BTreeSet<PathBuf> {
    static PATH: LazyLock<Regex> = LazyLock::new(|| regex(r"(?:-[A-Z])?([\w./+@\x80-\xff-]+)"));
    let found = PATH.captures_iter(text.as_bytes());
    found
        .map(|path| OsStr::from_bytes(&path[1]).into())
        .collect()
}

/// Each word is a path, or else a command with paths in it.
pub fn paths_among(words: impl IntoIterator<Item = String>) -> BTreeSet<PathBuf> {
    let words = BTreeSet::from_iter(words).into_iter();
    let paths = words.map(|word| paths_in(&word).into_iter().chain([word.into()]));
    paths.flatten().collect()
}

/// The paths that the build commands, and the programs with their arguments, may hold.
fn commands(plan: &Plan) -> [BTreeSet<PathBuf>; 2] {
    let (mut building, mut running) = (Vec::new(), Vec::new());
    for id in plan.configurations() {
        for command in &plan.build {
            let typed = shell::typed(command, |name| plan.value(id, name));
            building.extend(shlex::split(&typed).unwrap_or(vec![typed]));
        }
        running.extend(plan.fill(id, &plan.program));
    }
    [building, running].map(|words| paths_among(words.iter().map(|word| expand(word.as_bytes()))))
}

fn on_path(name: &Path) -> Option<PathBuf> {
    let directories = env::var_os("PATH").filter(|_| name.components().count() == 1)?;
    let mut candidates = env::split_paths(&directories).map(|directory| directory.join(name));
    candidates.find(|candidate| candidate.is_file())
}

/// The settings that decide which files the commands find, each under its description.
pub fn lookup(plan: &Plan) -> BTreeMap<String, String> {
    let variables = SEARCH_PATHS.map(|name| (name.to_owned(), env::var_os(name).map(Into::into)));
    let programs = commands(plan).into_iter().flatten().filter_map(|name| {
        let found = on_path(&name)?.canonicalize().ok();
        Some((format!("the {} on PATH", name.display()), found))
    });
    let here = ("the working directory".to_owned(), env::current_dir().ok());
    let settings = programs.chain(variables).chain([here]);
    let shown =
        settings.map(|(name, value)| (name, value.unwrap_or_default().display().to_string()));
    shown.collect()
}

pub fn inputs(directory: &Directory) -> BTreeMap<PathBuf, Role> {
    let plan = &directory.plan;
    let mut search = Search {
        here: env::current_dir().unwrap_or_default(),
        has_build: plan.builds_anything(),
        ..Search::default()
    };
    let [mut used, mut mentioned] = commands(plan);
    for id in plan.configurations() {
        let program = plan.fill(id, &plan.program).into_iter().take(1);
        used.extend(program.chain(plan.fill(id, &plan.binaries)).map(Into::into));
    }
    for variable in ["CPATH", "PYTHONPATH"].into_iter().filter_map(env::var_os) {
        mentioned.extend(env::split_paths(&variable));
    }
    mentioned.insert(".".into());
    for (paths, role) in [(used, Role::Used), (mentioned, Role::Mentioned)] {
        for path in paths {
            search.pending.extend(on_path(&path));
            search.follow(&path, role);
        }
    }
    while let Some(path) = search.pending.pop() {
        search.follow(&path, Role::Mentioned);
    }
    for path in tracked_by_git().into_iter().filter(|path| is_source(path)) {
        search.found.insert(search.here.join(path), Role::Source);
    }
    search.found
}

#[derive(Default)]
struct Search {
    here: PathBuf,
    has_build: bool,
    found: BTreeMap<PathBuf, Role>,
    pending: Vec<PathBuf>,
    tried: HashSet<PathBuf>,
    /// The directories and sources that have been read, by their canonical paths.
    read: HashSet<PathBuf>,
}

impl Search {
    fn follow(&mut self, path: &Path, role: Role) {
        let path = path::absolute(path).unwrap_or_default();
        let is_new = self.tried.insert(path.clone());
        let Some(real) = is_new.then(|| path.canonicalize().ok()).flatten() else {
            return;
        };
        if real.is_dir() && self.read.insert(real.clone()) {
            self.walk(&real);
        } else if is_source_or_script(&path) {
            self.found.insert(path, Role::Source);
            self.scan(real);
        } else if real.is_file() {
            self.found.insert(path, role);
        }
    }

    /// Queues the source's directory, which holds what it imports, and the paths in its text.
    fn scan(&mut self, source: PathBuf) {
        if !self.read.insert(source.clone()) {
            return;
        }
        let beside = source.parent().unwrap_or(&source);
        for path in paths_in(&expand(&fs::read(&source).unwrap_or_default())) {
            // `$(dirname $0)/name` leaves `/name`.
            let relative = path.strip_prefix("/").unwrap_or(&path);
            self.pending.extend([beside.join(relative), path]);
        }
        self.pending.push(beside.to_owned());
    }

    fn walk(&mut self, directory: &Path) {
        let is_shared = directory == Path::new("/tmp") || directory == env::temp_dir();
        let limit = match directory.starts_with(&self.here) {
            true => usize::MAX,
            false if is_shared => return,
            false => MAX_ENTRIES,
        };
        let is_hidden = |entry: &DirEntry| {
            entry.file_type().is_dir() && entry.file_name().as_bytes().starts_with(b".")
        };
        let entries = WalkDir::new(directory).min_depth(1).same_file_system(true);
        let entries = entries.into_iter().filter_entry(|entry| !is_hidden(entry));
        let (mut sources, mut links) = (Vec::new(), Vec::new());
        for (count, entry) in entries.flatten().enumerate() {
            if count == limit {
                return;
            } else if is_source(entry.path()) {
                sources.push(entry.into_path());
            } else if entry.path_is_symlink() && entry.path().is_dir() {
                links.push(entry.into_path());
            }
        }
        self.found
            .extend(sources.into_iter().zip(iter::repeat(Role::Source)));
        self.pending.extend(links);
        if self.has_build {
            self.pending
                .extend(BUILD_FILES.map(|name| directory.join(name)));
        }
    }
}

/// The whole repository's files, relative to the working directory. Outside git there are none.
fn tracked_by_git() -> Vec<PathBuf> {
    let listed = Command::new("git").args(["ls-files", "-z", ":/"]).output();
    let listing = listed.map(|done| done.stdout).unwrap_or_default();
    let paths = listing.split(|&byte| byte == 0);
    paths.map(|path| OsStr::from_bytes(path).into()).collect()
}
