//! What can be known to fail before the program starts.

use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use launchtrace_files::kinds::Kind;
use launchtrace_locate as locate;
use object::{Object, ObjectSection, ReadCache};
use rustix::fs::Access;

use super::failure::Failure;
use super::options::TracerArgs;

pub const NO_DRIVER: &str =
    "found no NVIDIA driver (libcuda.so.1): install it, or add its directory to LD_LIBRARY_PATH";

/// Finds the program as a shell would.
pub fn find_program(name: &OsStr) -> Result<PathBuf, Failure> {
    let is_path = name.as_bytes().contains(&b'/');
    let search = env::var_os("PATH").unwrap_or("/usr/bin:/bin".into());
    let candidates = if is_path {
        Vec::from_iter(Some(PathBuf::from(name)).filter(|path| path.exists()))
    } else {
        let paths = env::split_paths(&search).map(|directory| directory.join(name));
        paths.filter(|path| path.is_file()).collect()
    };
    let shown = name.display().to_string();
    let given = Kind::of(Path::new(name)).filter(|_| is_path || candidates.is_empty());
    if matches!(given, Some(Kind::Trace | Kind::Journal)) {
        let why = "it is a trace, not a program; give it to `show` or `check` with no -- before it";
        return Err(Failure::NotExecutable(shown, why.into()));
    }
    match candidates
        .iter()
        .find(|path| path.is_file() && rustix::fs::access(*path, Access::EXEC_OK).is_ok())
    {
        Some(program) => Ok(program.clone()),
        None if candidates.iter().any(|path| path.is_dir()) => {
            Err(Failure::NotExecutable(shown, "it is a directory".into()))
        }
        None if !candidates.is_empty() => Err(Failure::NotExecutable(
            shown,
            "it is not executable; try chmod +x".into(),
        )),
        None if is_path => Err(Failure::NotFound(shown, "no such file".into())),
        None if Path::new(name).is_file() => Err(Failure::NotFound(
            shown.clone(),
            format!("it is not on PATH; try ./{shown}"),
        )),
        None => Err(Failure::NotFound(shown, "it is not on PATH".into())),
    }
}

/// What an executable's own file says about it.
#[derive(Default)]
struct Needs {
    cuda: bool,
    /// The program links CUPTI, or a library that does.
    may_bring_cupti: bool,
}

fn needs(program: &Path) -> Option<Needs> {
    let data = ReadCache::new(File::open(program).ok()?);
    let file = object::File::parse(&data).ok()?;
    let strings = file
        .section_by_name(".dynstr")
        .and_then(|section| section.data().ok())
        .unwrap_or_default();
    let links = |name: &str| {
        strings
            .split(|&byte| byte == 0)
            .any(|string| string.starts_with(name.as_bytes()))
    };
    Some(Needs {
        cuda: file.section_by_name(".nv_fatbin").is_some()
            || links("libcuda.so")
            || links("libcudart.so"),
        may_bring_cupti: links("libcupti.so") || links("libtorch"),
    })
}

/// An error if this is a CUDA program that cannot be traced here. Any other program may never
/// start CUDA, or may bring its own CUPTI, so it runs: with a warning if there is no driver.
pub fn check_cuda(program: &Path, args: &TracerArgs) -> Result<Option<String>> {
    let is_chosen = args.chosen_cupti()?.is_some();
    let has_cupti = || is_chosen || !locate::cupti_libraries(Some(program)).is_empty();
    check_needs(program, locate::driver_library().is_some(), has_cupti)
}

fn check_needs(
    program: &Path,
    has_driver: bool,
    has_cupti: impl FnOnce() -> bool,
) -> Result<Option<String>> {
    let needs = needs(program).unwrap_or_default();
    if needs.cuda && !has_driver {
        bail!("{NO_DRIVER}");
    }
    if needs.cuda && !needs.may_bring_cupti && !has_cupti() {
        bail!("found no CUPTI: {}", locate::HOW_TO_GET_CUPTI);
    }
    Ok((!has_driver).then(|| NO_DRIVER.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_cuda_program_is_refused_for_want_of_a_driver_or_a_cupti() {
        let plain = Path::new("/bin/sh");
        assert_eq!(check_needs(plain, true, || false).unwrap(), None);
        assert_eq!(
            check_needs(plain, false, || false).unwrap().unwrap(),
            NO_DRIVER
        );

        // The shell, with the driver's name written over one of its dynamic strings.
        let (mut bytes, driver) = (std::fs::read(plain).unwrap(), b"libcuda.so.1\0");
        let at = memchr::memmem::find(&bytes, b"__libc_start_main").unwrap();
        bytes[at..][..driver.len()].copy_from_slice(driver);
        let linked = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&linked, bytes).unwrap();
        let with_kernels = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/binary/zstd.so");

        for program in [linked.path(), with_kernels.as_ref()] {
            let refusal = |has_driver| check_needs(program, has_driver, || false).unwrap_err();
            assert!(refusal(false).to_string().contains("LD_LIBRARY_PATH"));
            assert!(refusal(true).to_string().contains("nvidia-cuda-cupti"));
            assert_eq!(check_needs(program, true, || true).unwrap(), None);
        }
    }
}
