//! Runs the build command, and notes what it cost and what it made.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result};
use launchtrace_analysis::sweep::{
    BuildId, BuildRecord, Code, Cost, Directory, KernelCode, Plan, TargetCode, template,
};
use launchtrace_cubin as binary;
use launchtrace_cubin::{Binary, Inventory, Sizes};

use super::outputs::{self, Listing};
use super::supervisor::Supervisor;
use super::{inputs, search, shell};

/// The record of a build that ends now, and has done nothing.
pub(super) fn empty_record() -> BuildRecord {
    BuildRecord {
        finished: now(),
        ..BuildRecord::default()
    }
}

pub fn build(
    directory: &Directory,
    build: BuildId,
    supervisor: &mut Supervisor,
) -> Result<BuildRecord> {
    let plan = &directory.plan;
    let mut record = empty_record();
    let paths = |templates: &[String]| {
        let words = plan.users(build).flat_map(|id| plan.fill(id, templates));
        Vec::from_iter(BTreeSet::from_iter(words.map(PathBuf::from)))
    };
    let (named, arguments) = (paths(&plan.binaries), paths(&plan.program));
    let mut programs = paths(&plan.program[..plan.program.len().min(1)]);
    programs.retain(|program| program.components().count() > 1);

    let (mut written, mut mentioned) = (Vec::new(), Vec::new());
    if plan.builds_anything() {
        let typed = |command: &String| shell::typed(command, |name| plan.value(build.0, name));
        let typed = Vec::from_iter(plan.build.iter().map(typed));
        let words = typed
            .iter()
            .flat_map(|command| shlex::split(command).unwrap_or_default());
        mentioned.extend(words.map(PathBuf::from));
        let watched = [&mentioned[..], &arguments, &named].concat();
        let list = || Listing::new(directory, &watched, named.is_empty());
        let before = list();
        let log = File::create(directory.build_file(build, "log"))?;
        for command in &plan.build {
            let (status, cost) = run(plan, build, command, &log, supervisor)
                .context("cannot run the build command")?;
            record.costs.push(cost);
            record.failure = failure(status);
            if record.failure.is_some() {
                break;
            }
        }
        record.finished = now();
        written = list().written_since(&before);
        record.command = Some(typed.join(" && "));
        record.cost = record.costs.iter().copied().reduce(Cost::then);
    }

    let mut needed = files(programs.iter().chain(&named));
    if record.failure.is_none() {
        let candidates = [files(programs.iter().chain(&written)), files(&mentioned)];
        match device_code(&named, candidates) {
            Ok(binaries) => record.code = code_of(&binaries),
            Err(error) => record.failure = Some(error.to_string()),
        }
    }
    let (arguments, binaries) = (files(&arguments), record.code.binaries.iter());
    let binaries = files(&Vec::from_iter(binaries.map(PathBuf::from)));
    let (used, others): (Vec<_>, Vec<_>) = written.into_iter().partition(|path| {
        plan.program.is_empty() && binaries.is_empty()
            || binaries.contains(path)
            || is_loadable(path)
            || arguments.contains(path)
    });
    let has_written = !used.is_empty() || others.iter().any(|path| is_own_data(plan, build, path));
    if plan.builds_anything() && record.failure.is_none() && !has_written {
        if let Some(other) = twin(plan, build) {
            record.failure = Some(format!(
                "it wrote no program, library or binary, so it has the very same files as {}; make it rebuild, as with make -B, or name what it writes with --binary",
                plan.build_name(other)
            ));
        } else if let Some(mut earlier) = directory.build_record(build)?
            && earlier.failure.is_none()
        {
            // The build was repeated and had nothing to do, so its first record still holds.
            earlier.finished = record.finished;
            return Ok(earlier);
        }
    }
    if !plan.program.is_empty() {
        needed.extend(used);
        record.outputs = outputs::keep(directory, build, Vec::from_iter(needed))?;
    }
    Ok(record)
}

/// The time in nanoseconds since 1970.
pub(super) fn now() -> u64 {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed();
    elapsed.unwrap_or_default().as_nanos() as u64
}

/// Whether the file has one of the build's values in its name, and the program is given that value.
fn is_own_data(plan: &Plan, build: BuildId, path: &Path) -> bool {
    let given = BTreeSet::from_iter(plan.program.iter().flat_map(|word| template::names(word)));
    let (path, mut values) = (inputs::shown(path), plan.build_values(build));
    !path.ends_with(".log")
        && values.any(|(name, value)| given.contains(name) && path.contains(value))
}

/// Another build whose commands name the same code as this one's. If they name no code, it is one
/// with the same commands.
fn twin(plan: &Plan, build: BuildId) -> Option<BuildId> {
    let mut templates = [&plan.binaries[..], &plan.program].concat();
    if templates.is_empty() {
        templates.extend(plan.build.clone());
    }
    let words = |build| Vec::from_iter(plan.users(build).flat_map(|id| plan.fill(id, &templates)));
    let (own, binaries) = (words(build), plan.fill(build.0, &plan.binaries));
    let mut code = search::paths_among(own.clone());
    code.retain(|path| {
        let is_binary = plan.program.is_empty() || binaries.iter().any(|named| path == named);
        path.is_file() && (is_binary || is_loadable(path)) || search::is_source_or_script(path)
    });
    let mut others = plan.builds().into_iter().filter(|&other| other != build);
    others.find(|&other| match code.is_empty() {
        true => plan.program.is_empty() || words(other) == own,
        false => code.is_subset(&search::paths_among(words(other))),
    })
}

fn run(
    plan: &Plan,
    build: BuildId,
    command: &str,
    log: &File,
    supervisor: &mut Supervisor,
) -> Result<(ExitStatus, Cost)> {
    let variable = |name: &str| {
        let position = plan.parameters.iter().position(|known| known.name == name);
        format!("SWEEP_VALUE_{}", position.unwrap_or(0))
    };
    let mut sh = Command::new("/bin/sh");
    sh.arg("-c").arg(shell::script(command, variable));
    sh.envs(
        plan.build_values(build)
            .map(|(name, value)| (variable(name), value)),
    );
    log_to(&mut sh, log)?;
    // A child starts with its parent's peak memory as its own, so this resets ours.
    let _ = fs::write("/proc/self/clear_refs", "5");
    let started = Instant::now();
    let ended = supervisor.run(&mut sh)?;
    let cost = Cost {
        wall_ns: started.elapsed().as_nanos() as u64,
        cpu_ns: (ended.rusage.utime + ended.rusage.stime).as_nanos() as u64,
        peak_bytes: ended.rusage.maxrss,
    };
    Ok((ended.status, cost))
}

/// Gives the command no input, and sends all its output to `log`.
pub(super) fn log_to(command: &mut Command, log: &File) -> io::Result<()> {
    command
        .stdin(Stdio::null())
        .stdout(log.try_clone()?)
        .stderr(log.try_clone()?);
    Ok(())
}

pub(super) fn failure(status: ExitStatus) -> Option<String> {
    (!status.success()).then(|| status.to_string().replace("status:", "status"))
}

/// The regular files among the paths, each once.
fn files<'p>(paths: impl IntoIterator<Item = &'p PathBuf>) -> BTreeSet<PathBuf> {
    let paths = paths
        .into_iter()
        .filter_map(|path| path.canonicalize().ok());
    paths.filter(|path| path.is_file()).collect()
}

fn is_linked(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "so")
        || fs::metadata(path).is_ok_and(|file| file.permissions().mode() & 0o111 != 0)
}

fn is_loadable(path: &Path) -> bool {
    let is_image = |extension| extension == "cubin" || extension == "fatbin" || extension == "ptx";
    is_linked(path) || path.extension().is_some_and(is_image)
}

/// The `named` binaries, or else the first candidates that have device code. Programs and libraries
/// hold their objects' code again, so objects count only where there is neither.
fn device_code(
    named: &[PathBuf],
    candidates: [BTreeSet<PathBuf>; 2],
) -> Result<Vec<Binary>, binary::Error> {
    if !named.is_empty() {
        return named.iter().map(|path| binary::read(path)).collect();
    }
    let is_archive = |path: &Path| path.extension().is_some_and(|extension| extension == "a");
    let kinds: [&dyn Fn(&Path) -> bool; 3] = [&is_linked, &is_archive, &|_| true];
    let choices = candidates
        .iter()
        .flat_map(|paths| kinds.map(|kind| (paths, kind)));
    let mut found = choices.map(|(paths, is_of_kind)| {
        // CMake compiles a program of its own to identify the compiler.
        let is_probe = |path: &Path| path.iter().any(|part| part == "CompilerIdCUDA");
        let paths = paths
            .iter()
            .filter(|path| is_of_kind(path) && !is_probe(path));
        let binaries = paths.filter_map(|path| binary::read(path).ok());
        Vec::from_iter(binaries.filter(Binary::has_device_code))
    });
    Ok(found
        .find(|binaries| !binaries.is_empty())
        .unwrap_or_default())
}

fn code_of(binaries: &[Binary]) -> Code {
    let inventory = Inventory::new(binaries);
    let images = binaries.iter().flat_map(|binary| &binary.images);
    let compilers = images.flat_map(|image| &image.compilers);
    let compilers = compilers.map(|compiler| format!("{} {}", compiler.tool, compiler.version));
    let targets = inventory.targets().into_iter();
    let targets = targets.map(|(target, sizes)| TargetCode {
        target: target.to_string(),
        kernels: sizes.kernels,
        code_bytes: sizes.code_bytes,
    });
    let kernels = inventory.kernels.iter().map(|kernel| KernelCode {
        symbol: kernel.name.symbol.clone(),
        code_bytes: kernel.code_bytes(),
        ptx_bytes: Some(Sizes::of(&kernel.entries).ptx_bytes),
        targets: kernel
            .by_target()
            .map(|(target, _)| target.to_string())
            .collect(),
    });
    Code {
        binaries: binaries
            .iter()
            .map(|binary| inputs::shown(&binary.path))
            .collect(),
        compilers: compilers.collect(),
        host_compilers: binaries
            .iter()
            .flat_map(|binary| binary.host_compilers.clone())
            .collect(),
        targets: targets.collect(),
        kernels: kernels.collect(),
        uncounted_images: binaries.iter().map(Binary::uncounted).sum(),
    }
}
