//! Takes a directory for a sweep, and writes its records.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use launchtrace_analysis::sweep::{Directory, INDEX, Index, Invocation, Plan};
use launchtrace_files::atomic::Draft;
use serde::Serialize;

use super::shell;

const LOCK: &str = ".lock";

/// Takes a new or empty directory, or one with the same sweep. [`save`] first changes it. The file
/// is a lock that keeps a second sweep out.
pub fn begin(path: &Path, mut plan: Plan) -> Result<(Directory, File)> {
    let shown = path.display();
    let invocation = this_invocation()?;
    let cannot = || format!("cannot keep the sweep in {shown}");
    fs::create_dir_all(path).with_context(cannot)?;
    let resumes = path.join(INDEX).exists();
    let mut entries = fs::read_dir(path).with_context(cannot)?.flatten();
    ensure!(
        resumes || entries.all(|entry| entry.file_name() == LOCK),
        "{shown} holds other files; give -o a new directory"
    );
    if resumes {
        // Another program's file of that name is refused before a lock is put beside it.
        Directory::open(path)?;
    }
    let lock = File::options()
        .append(true)
        .create(true)
        .open(path.join(LOCK));
    let lock = lock.with_context(cannot)?;
    if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
        bail!("another sweep is writing to {shown}");
    }
    let mut invocations = Vec::new();
    if resumes {
        // A resumed sweep may add runs of any kind, and change nothing else.
        let mut earlier = Directory::open(path)?;
        plan.runs = plan.runs.max(earlier.plan.runs);
        plan.counters |= earlier.plan.counters;
        plan.untraced |= earlier.plan.untraced;
        earlier.plan.untraced = plan.untraced;
        earlier.plan.runs = plan.runs;
        earlier.plan.counters = plan.counters;
        ensure!(
            earlier.plan == plan,
            "{shown} holds another sweep; give -o a new directory, or resume that one with: {}",
            earlier.invocations.last().map_or("", |last| &last.command)
        );
        invocations = earlier.invocations;
    }
    invocations.push(invocation);
    invocations.dedup();
    let path = path.to_owned();
    let directory = Directory {
        path,
        plan,
        invocations,
    };
    Ok((directory, lock))
}

fn this_invocation() -> Result<Invocation> {
    let git = |arguments: &str| {
        let done = Command::new("git")
            .args(arguments.split(' '))
            .output()
            .ok()?;
        let text = String::from_utf8_lossy(&done.stdout).trim().to_owned();
        done.status.success().then_some(text)
    };
    let words = std::env::args_os()
        .skip(1)
        .map(|word| word.display().to_string());
    let changes = git("--no-optional-locks status --porcelain --untracked-files=no");
    Ok(Invocation {
        command: format!("launchtrace {}", shell::joined(&Vec::from_iter(words))),
        directory: std::env::current_dir()?.display().to_string(),
        launchtrace: env!("CARGO_PKG_VERSION").to_owned(),
        revision: git("rev-parse HEAD"),
        dirty: changes.map(|changes| !changes.is_empty()),
    })
}

/// Writes the directory's index, and makes its folders.
pub fn save(directory: &Directory) -> Result<()> {
    let index = Index {
        version: Index::VERSION,
        plan: directory.plan.clone(),
        invocations: directory.invocations.clone(),
    };
    write(&directory.path.join(INDEX), &index)?;
    let made = directory
        .folders()
        .into_iter()
        .try_for_each(fs::create_dir_all);
    made.with_context(|| format!("cannot keep the sweep in {}", directory.path.display()))
}

pub fn write(path: &Path, record: &impl Serialize) -> Result<()> {
    let write = || {
        let mut draft = Draft::begin(path)?;
        let mut out = BufWriter::new(draft.file());
        serde_json::to_writer_pretty(&mut out, record)?;
        out.into_inner()?;
        draft.finish()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
