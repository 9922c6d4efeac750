//! `launchtrace kernels`: the kernels compiled into binaries, set against the ones launched.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};

use crate::binary::budget::{self, Budget};
use crate::binary::diff::Diff;
use crate::binary::traced::{self, Modules};
use crate::binary::usage::{Launches, Usage};
use crate::binary::{self, Binary, Inventory};
use crate::check::rules::Rules;
use crate::names::KernelName;
use crate::read;
use crate::render::{self, FormatArgs};
use crate::select::{Glob, Selection};
use crate::views::kernels::{self as view, Budgets, Layout, Report};

const EXAMPLES: &str = "\
Examples:
  launchtrace kernels ./app                      what is compiled in
  launchtrace kernels --trace app.ltrace         and what of it was never launched
  launchtrace kernels --compare old.so new.so    what a change added and removed
  launchtrace kernels ./app --rules rules.toml   exit 1 if a [[binary]] budget is broken";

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

    /// Compare two binaries, the old one first
    #[arg(long, conflicts_with_all = ["rules", "traces"])]
    compare: bool,

    /// Check the [[binary]] budgets of this rules file
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,

    /// Report only kernels with this base, qualified or full name (repeatable)
    #[arg(long = "kernel", value_name = "GLOB")]
    kernels: Vec<Glob>,

    /// List everything, not just the top of each list
    #[arg(long)]
    all: bool,

    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    format: FormatArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.traces.is_empty() && !(args.selection.is_everything() && args.selection.call.is_empty())
    {
        bail!("--call, --only and --skip choose the calls of a --trace; --kernel chooses kernels");
    }
    let is_trace = |path: &&PathBuf| path.extension().is_some_and(|end| end == "ltrace");
    if let Some(trace) = args.binaries.iter().find(is_trace) {
        bail!("{0} is a trace; give it as --trace {0}", trace.display());
    }
    if args.compare {
        compare(&args)
    } else {
        report(&args)
    }
}

fn report(args: &Args) -> Result<ExitCode> {
    let budgets = args.rules.as_deref().map(read_budgets).transpose()?;
    let mut warnings = Vec::new();
    let (mut launches, modules) = read_traces(args, &mut warnings)?;
    let binaries = if args.binaries.is_empty() {
        modules.read(&mut warnings)
    } else {
        read_binaries(&args.binaries)?
    };
    if binaries.is_empty() {
        warnings.iter().for_each(super::say);
        bail!(
            "found no loaded binary with device code; name one: launchtrace kernels BINARY --trace TRACE"
        );
    }

    let inventory = args.inventory(&binaries);
    let usage = if args.traces.is_empty() {
        None
    } else {
        warnings.extend(binaries.iter().filter_map(|b| modules.doubt(&b.path)));
        launches.retain(|name| args.selects(name));
        Some(Usage::new(&inventory, &launches))
    };
    let failures = budget::evaluate(budgets.as_deref().unwrap_or_default(), &binaries);
    let report = Report {
        inventory: &inventory,
        usage: usage.as_ref(),
        budgets: budgets.map(|budgets| Budgets {
            checked: budgets.len(),
            failures: &failures,
        }),
        warnings: &warnings,
    };
    let printed = super::print(|out| view::write_report(out, &report, args.layout()));
    // The process ends next, which frees a large library's entries faster than dropping each does.
    drop(usage);
    std::mem::forget(inventory);
    std::mem::forget(binaries);
    // A reader that has seen enough, such as `head`, must not hide a broken budget.
    if !failures.is_empty() {
        return Ok(ExitCode::FAILURE);
    }
    printed?;
    Ok(ExitCode::SUCCESS)
}

fn compare(args: &Args) -> Result<ExitCode> {
    let [old, new] = args.binaries.as_slice() else {
        bail!("--compare needs two binaries, the old one and the new one");
    };
    let (old, new) = ([binary::read(old)?], [binary::read(new)?]);
    let (old, new) = (args.inventory(&old), args.inventory(&new));
    let diff = Diff::new(&old, &new);
    super::print(|out| view::write_diff(out, &diff, args.layout()))?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn inventory<'a>(&self, binaries: &'a [Binary]) -> Inventory<'a> {
        let mut inventory = Inventory::new(binaries);
        inventory
            .kernels
            .retain(|kernel| self.selects(&kernel.name));
        inventory
    }

    fn selects(&self, name: &KernelName) -> bool {
        let names = |glob: &Glob| {
            glob.matches(&name.base_name)
                || glob.matches(&name.full_name)
                || glob.matches(&name.qualified_name())
        };
        self.kernels.is_empty() || self.kernels.iter().any(names)
    }

    fn layout(&self) -> Layout {
        Layout {
            format: self.format.format(),
            width: render::width(),
            all: self.all,
        }
    }
}

fn read_traces(args: &Args, warnings: &mut Vec<String>) -> Result<(Launches, Modules)> {
    let (mut launches, mut modules) = (Launches::default(), Modules::default());
    for path in &args.traces {
        let trace = read::open(path, &args.selection.options())?;
        traced::add_launches(&mut launches, &trace, &args.selection.calls(&trace));
        modules.add(&trace);
        warnings.extend(traced::doubts(&trace).map(|doubt| format!("{}: {doubt}", path.display())));
    }
    if !args.selection.is_everything() {
        warnings.push("only the launches of the selected calls count".to_owned());
    }
    Ok((launches, modules))
}

/// Reads each file once, though `lib*.so*` names a library by all its links.
fn read_binaries(paths: &[PathBuf]) -> Result<Vec<Binary>> {
    let mut seen = std::collections::HashSet::new();
    let is_new = |path: &&PathBuf| path.canonicalize().map_or(true, |real| seen.insert(real));
    let binaries = paths.iter().filter(is_new).map(|path| binary::read(path));
    Ok(binaries.collect::<Result<_, _>>()?)
}

fn read_budgets(path: &Path) -> Result<Vec<Budget>> {
    let rules = Rules::read(path)?;
    if rules.budgets.is_empty() {
        bail!("{} has no [[binary]] budget", path.display());
    }
    Ok(rules.budgets)
}
