//! The variables that attach the tracer to a program and all that it starts.

use std::env;
use std::ffi::{CString, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use launchtrace_follow::Loader;
use launchtrace_format::{MAX_TEXT, Timing, settings};

use super::{Extras, library};

// The options of a verb that records. A doc comment here would replace that verb's own help.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct TracerArgs {
    /// What the GPU times [default: kernels]
    #[arg(long, value_parser = timing_parser())]
    pub timing: Option<Timing>,

    /// Record host stacks, to find unmarked calls and the lines that made them
    #[arg(long)]
    pub stacks: bool,

    /// The CUPTI library to use, or its directory
    #[arg(long, value_name = "PATH")]
    pub cupti: Option<PathBuf>,

    /// A note to keep in the trace (repeatable)
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_tag)]
    pub tag: Vec<String>,
}

fn timing_parser() -> impl TypedValueParser<Value = Timing> {
    let modes = [
        (
            Timing::None.as_str(),
            "nothing: the same launches, at the least cost",
        ),
        (
            settings::SAMPLED,
            "each new call, then a few per cent of the kernels: for long runs",
        ),
        (Timing::Kernels.as_str(), "kernels"),
        (
            Timing::All.as_str(),
            "kernels, memsets, copies, and the host's occupancy queries",
        ),
    ];
    let values = modes.map(|(word, help)| PossibleValue::new(word).help(help));
    // `Extras` notes that the kernels are to be sampled.
    PossibleValuesParser::new(values).map(|word| Timing::parse(&word).unwrap_or(Timing::Kernels))
}

fn parse_tag(tag: &str) -> Result<String, &'static str> {
    match tag.split_once('=') {
        Some((key, _)) if !key.is_empty() && !tag.contains('\n') => Ok(tag.to_owned()),
        _ => Err("a tag is KEY=VALUE, on one line"),
    }
}

impl TracerArgs {
    /// The library that `--cupti` or its variable names.
    pub(super) fn chosen_cupti(&self) -> Result<Option<PathBuf>> {
        let inherited = env::var_os(settings::CUPTI)
            .filter(|path| !path.is_empty())
            .map(PathBuf::from);
        let Some(given) = self.cupti.clone().or(inherited) else {
            return Ok(None);
        };
        let context = || {
            format!(
                "cannot use {} as CUPTI (give the path of libcupti.so)",
                given.display()
            )
        };
        let mut path = given.canonicalize().with_context(context)?;
        if path.is_dir() {
            path = launchtrace_locate::cupti_in(&path)
                .context("no libcupti.so in it")
                .with_context(context)?;
        }
        ensure!(
            super::preflight::is_elf(&path),
            "{}: it is not a shared library",
            context()
        );
        Ok(Some(path))
    }
}

pub struct Attachment {
    pub library: PathBuf,
    pub variables: Vec<(&'static str, OsString)>,
    /// A message for each variable of another tool's that ours replace.
    pub replaced: Vec<String>,
}

impl Attachment {
    pub fn with(mut self, extras: &Extras) -> Self {
        let more = extras.variables();
        self.variables
            .retain(|(name, _)| more.iter().all(|(other, _)| other != name));
        self.variables.extend(more);
        self
    }

    /// The value of `LD_PRELOAD` that follows `program` and its children, if it can take one.
    pub fn preload_for(&self, program: &Path) -> Option<OsString> {
        let library = self
            .library
            .with_file_name(launchtrace_follow::LIBRARY)
            .into_os_string();
        let [c_library, c_program] =
            [&library, program.as_os_str()].map(|path| CString::new(path.as_bytes()).ok());
        // The loader splits the variable at these, and has no way to quote them.
        let can_be_listed = !library.as_bytes().iter().any(|byte| b": ".contains(byte));
        (can_be_listed && Loader::standard()?.can_preload(&c_library?, &c_program?)).then(|| {
            Vec::from_iter(env::var_os("LD_PRELOAD").into_iter().chain([library]))
                .join(OsStr::new(":"))
        })
    }

    /// `journals` must be absolute, since programs change their directory.
    pub fn new(args: &TracerArgs, journals: &Path) -> Result<Self> {
        let tags = args.tag.join("\n");
        ensure!(
            tags.len() <= MAX_TEXT,
            "the tags are longer than {MAX_TEXT} bytes in all"
        );
        let library = library::unpack()?;
        let injections = [settings::CUDA_INJECTION, settings::NVTX_INJECTION];
        let replaced = injections.iter().filter_map(|name| {
            let other = PathBuf::from(env::var_os(name).filter(|value| !value.is_empty())?);
            (other.file_name() != library.file_name()).then(|| {
                format!(
                    "{name} named {}, which is not loaded: only one tool can attach there",
                    other.display()
                )
            })
        });
        // All are set, even to nothing, so that none is inherited from an outer launchtrace.
        let mut variables: Vec<(_, OsString)> =
            injections.map(|name| (name, library.clone().into())).into();
        variables.extend([
            (settings::DIR, journals.into()),
            (
                settings::TIMING,
                args.timing.unwrap_or(Timing::Kernels).as_str().into(),
            ),
            (settings::STACKS, if args.stacks { "1" } else { "0" }.into()),
            (
                settings::CUPTI,
                args.chosen_cupti()?.unwrap_or_default().into(),
            ),
            (settings::TAGS, tags.into()),
        ]);
        variables
            .extend(env::var_os(settings::PYTEST_TEST).map(|test| (settings::OUTER_TEST, test)));
        Ok(Attachment {
            replaced: replaced.collect(),
            library,
            variables,
        })
    }
}
