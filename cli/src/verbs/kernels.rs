//! `launchtrace kernels`: the kernels compiled into binaries, set against the ones launched.

use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use itertools::Itertools;
use launchtrace_analysis::check::rules::Rules;
use launchtrace_analysis::code::budget::Breaches;
use launchtrace_analysis::code::modules::Modules;
use launchtrace_analysis::code::usage::{Launches, Usage};
use launchtrace_analysis::code::{builds, snapshot};
use launchtrace_analysis::gate::{Doubt, Report};
use launchtrace_cubin::fingerprint::Scheme;
use launchtrace_cubin::{Binary, Inventory, read, read_with};
use launchtrace_files::resolve;
use launchtrace_model::Glob;
use launchtrace_names::KernelName;
use launchtrace_report::render::document::Layout;
use launchtrace_report::views::check::remarks;
use launchtrace_report::views::kernels as view;

use crate::terminal::streams::{print, say};
use crate::verbs::options::{CallArgs, FormatArgs};
use crate::verbs::reading::summarise;
use crate::verbs::update_command::update_command;

const EXAMPLES: &str = "\
Examples:
  launchtrace kernels ./app                      what is compiled in
  launchtrace kernels --trace app.ltrace         and what of it was never launched
  launchtrace kernels --compare old.so new.so    which kernels' code changed
  launchtrace kernels ./app --snapshot app.snap  exit 1 if any kernel's code has changed
  launchtrace kernels --each build/*.so          a row for each binary
  launchtrace kernels ./app --rules rules.toml   exit 1 if a [[binary]] budget is broken";

/// How many changed kernels are disassembled, each at the cost of two runs of another program.
const EXPLAINED: usize = 5;
const EXPLAINED_WITH_ALL: usize = 100;

#[derive(clap::Args)]
#[command(before_help = EXAMPLES)]
pub struct Args {
    /// Executables, libraries, objects, archives, fatbins, cubins or PTX, reported together
    ///
    /// With --trace, the default is the binaries that the traced processes had loaded.
    #[arg(value_name = "BINARY", required_unless_present = "traces")]
    binaries: Vec<PathBuf>,

    /// Set the kernels against the launches in this trace (repeatable)
    #[arg(long = "trace", value_name = "TRACE")]
    traces: Vec<PathBuf>,

    /// Compare the code of two binaries, the old one first
    #[arg(long, conflicts_with_all = ["rules", "traces"])]
    compare: bool,

    /// With --compare, exit 1 if any kernel's code differs, and 2 if that cannot be known
    #[arg(long, requires = "compare", conflicts_with_all = ["snapshot", "each", "rules", "traces"])]
    exit_code: bool,

    /// Check each kernel's code against this snapshot
    #[arg(long, value_name = "FILE", conflicts_with_all = ["compare", "rules", "traces"])]
    snapshot: Option<PathBuf>,

    /// Write the snapshot instead of checking it
    #[arg(long, requires = "snapshot", conflicts_with_all = ["compare", "each", "rules", "traces"])]
    update: bool,

    /// Report a row for each binary, not one merged program
    #[arg(long, conflicts_with_all = ["compare", "snapshot", "traces"])]
    each: bool,

    /// Check the [[binary]] budgets of this rules file
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,

    /// Report only kernels with this base, qualified or full name (repeatable)
    #[arg(long = "kernel", value_name = "GLOB")]
    kernels: Vec<Glob>,

    /// Report only code for these targets, such as sm_90 or 'sm_*' (repeatable)
    #[arg(long = "target", value_name = "GLOB", conflicts_with = "traces")]
    targets: Vec<Glob>,

    /// List everything, not just the top of each list
    #[arg(long)]
    all: bool,

    #[command(flatten)]
    calls: CallArgs,

    #[command(flatten)]
    format: FormatArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let selection = args.calls.selection();
    if args.traces.is_empty() && !(selection.is_everything() && selection.call.is_empty()) {
        bail!("--call, --only and --skip choose the calls of a --trace; --kernel chooses kernels");
    }
    let is_trace = |path: &&PathBuf| path.extension().is_some_and(|end| end == "ltrace");
    if let Some(trace) = args.binaries.iter().find(is_trace) {
        bail!("{0} is a trace; give it as --trace {0}", trace.display());
    }
    match &args.snapshot {
        Some(path) => check_snapshot(&args, path),
        None if args.compare => compare(&args),
        None => report(&args),
    }
}

fn report(args: &Args) -> Result<ExitCode> {
    let rules = args.rules.as_deref().map(read_rules).transpose()?;
    let mut doubts = Vec::new();
    let (mut launches, modules) = read_traces(args, &mut doubts)?;
    let mut binaries = read_binaries(&args.binaries, Scheme::default())?;
    if args.binaries.is_empty() {
        let of_modules;
        (binaries, of_modules) = modules.read(|_| true);
        doubts.extend(of_modules);
    } else if !args.traces.is_empty() {
        let paths = binaries.iter().map(|binary| &binary.path);
        doubts.extend(paths.filter_map(|path| modules.doubt(path)));
    }
    if binaries.is_empty() {
        let advice = "name the binary: launchtrace kernels BINARY --trace TRACE";
        if let Some(program) = modules.missing_program() {
            bail!(
                "the traced program {} is not here; {advice}",
                program.display()
            );
        }
        doubts.iter().map(remarks::doubt).for_each(say);
        bail!("found no loaded binary with device code; {advice}");
    }

    let budgets = rules.map(|rules| {
        let breaches = rules.budgets().map(|budget| budget.breaches(&binaries));
        Report::new(Breaches(breaches.collect()), Vec::new())
    });
    let status = budgets.as_ref().map_or(0, Report::status);
    let budgets = budgets.as_ref().map(|report| &report.checked);
    args.narrow(&mut binaries);
    // The process ends next, which frees a large library's entries faster than dropping each does.
    let binaries = &*binaries.leak();
    if args.each {
        let inventories = Vec::from_iter(binaries.chunks(1).map(|one| args.inventory(one)));
        return finish(status, |out| {
            view::each::write(out, &inventories, budgets, args.layout())
        });
    }

    let inventory = ManuallyDrop::new(args.inventory(binaries));
    launches.retain(|name| args.selects(name));
    let usage = (!args.traces.is_empty()).then(|| Usage::new(&inventory, &launches));
    let layout = args.layout();
    finish(status, |out| {
        view::contents::write(out, &inventory, usage.as_ref(), &doubts, budgets, layout)
    })
}

fn compare(args: &Args) -> Result<ExitCode> {
    let [old, new] = args.binaries.as_slice() else {
        bail!("--compare needs two binaries, the old one and the new one");
    };
    let mut binaries = vec![read(old)?, read(new)?];
    args.narrow(&mut binaries);
    let (old, new) = binaries.leak().split_at(1);
    let sides = ManuallyDrop::new([old, new].map(|side| args.inventory(side)));
    let limit = if args.all {
        EXPLAINED_WITH_ALL
    } else {
        EXPLAINED
    };
    let report = builds::compare(&sides[0], &sides[1], limit);
    let status = if args.exit_code { report.status() } else { 0 };
    finish(status, |out| {
        view::difference::write(out, &report, args.layout())
    })
}

fn check_snapshot(args: &Args, path: &Path) -> Result<ExitCode> {
    let read = |scheme| -> Result<_> {
        let mut binaries = read_binaries(&args.binaries, scheme)?;
        args.narrow(&mut binaries);
        Ok(binaries)
    };
    let binaries = read(Scheme::default())?;
    let report = snapshot::judge(&args.inventory(&binaries), path, args.update, |scheme| {
        Ok(snapshot::lines_of(&args.inventory(&read(scheme)?)))
    })?;
    finish(report.status(), |out| {
        view::snapshot::write(out, path, &report, &update_command(&[]), args.layout())
    })
}

/// Prints a report. The status of a failure stands even if its report cannot be written.
fn finish(status: u8, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<ExitCode> {
    let printed = print(write);
    if status == 0 {
        printed?;
    }
    Ok(status.into())
}

impl Args {
    /// Drops the targets that were not asked for, and likewise the code that is outside kernels.
    fn narrow(&self, binaries: &mut [Binary]) {
        let is_wanted = |target: &str| {
            self.targets.is_empty() || self.targets.iter().any(|glob| glob.matches(target))
        };
        for binary in binaries {
            (binary.images).retain(|image| is_wanted(&image.target.to_string()));
            (binary.skipped).retain(|image| image.target.as_deref().is_none_or(is_wanted));
            let is_selected =
                |symbol: &str| self.kernels.is_empty() || self.selects(&KernelName::new(symbol));
            for image in &mut binary.images {
                (image.definitions).retain(|definition| is_selected(&definition.symbol));
            }
        }
    }

    fn inventory<'a>(&self, binaries: &'a [Binary]) -> Inventory<'a> {
        let mut inventory = Inventory::new(binaries);
        inventory
            .kernels
            .retain(|kernel| self.selects(&kernel.name));
        inventory
    }

    fn selects(&self, name: &KernelName) -> bool {
        let names = |glob: &Glob| glob.matches_kernel_name(name);
        self.kernels.is_empty() || self.kernels.iter().any(names)
    }

    fn layout(&self) -> Layout {
        crate::terminal::layout(self.format.format(), self.all)
    }
}

fn read_traces(args: &Args, doubts: &mut Vec<Doubt>) -> Result<(Launches, Modules)> {
    let mut launches = Launches::default();
    let mut modules = Modules::default();
    for path in &args.traces {
        let trace = summarise(path, args.calls.request())?.trace;
        launches.add_calls(&trace, &args.calls.selection().calls(&trace));
        modules.add(&trace);
        if !trace.is_complete() {
            doubts.push(Doubt::TraceIncomplete(path.clone()));
        }
        if trace.run.is_some_and(|run| run.ending.is_failure()) {
            doubts.push(Doubt::TracedProgramFailed(path.clone()));
        }
    }
    if !args.calls.selection().is_everything() {
        doubts.push(Doubt::OnlySelectedCalls);
    }
    Ok((launches, modules))
}

/// Reads each file once, though `lib*.so*` names a library by all its links.
fn read_binaries(paths: &[PathBuf], scheme: Scheme) -> Result<Vec<Binary>> {
    let distinct = paths.iter().unique_by(|path| resolve(path).ok());
    let binaries = distinct.map(|path| read_with(path, scheme));
    Ok(binaries.collect::<Result<_, _>>()?)
}

fn read_rules(path: &Path) -> Result<Rules> {
    let rules = Rules::read(path)?;
    if rules.budgets().len() == 0 {
        bail!("{} has no [[binary]] budget", path.display());
    }
    Ok(rules)
}
