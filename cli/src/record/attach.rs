//! The variables that attach the tracer to a program and all that it starts.

use std::env;
use std::ffi::{CString, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use launchtrace_follow::Loader;
use launchtrace_format::{MAX_TEXT, settings};

use super::library;
use super::options::RecordArgs;

pub struct Attachment {
    pub library: PathBuf,
    pub variables: Vec<(&'static str, OsString)>,
    /// A message for each variable of another tool's that ours replace.
    pub replaced: Vec<String>,
}

impl Attachment {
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
    pub fn new(options: &RecordArgs, journals: &Path) -> Result<Self> {
        let args = &options.tracer;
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
                args.timing.unwrap_or_default().to_string().into(),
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
        variables.extend(options.optional_variables());
        Ok(Attachment {
            replaced: replaced.collect(),
            library,
            variables,
        })
    }
}
