//! Attaching by `LD_PRELOAD` alone: sets the variables that CUDA and NVTX read later.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};

use launchtrace_format::settings;

pub fn attach_if_preloaded() {
    if let Some(own) = own_path().filter(|own| is_preloaded(own)) {
        attach(&own);
    }
}

fn own_path() -> Option<PathBuf> {
    // SAFETY: `Dl_info` is plain data, and `dladdr` fills it with the loader's own string.
    let name = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(own_path as *const _, &mut info);
        crate::c_text(info.dli_fname)
    };
    path::absolute(OsStr::from_bytes(name)).ok()
}

fn is_preloaded(own: &Path) -> bool {
    let list = env::var_os("LD_PRELOAD").unwrap_or_default();
    let mut entries = list.as_bytes().split(|byte| b": ".contains(byte));
    entries.any(|entry| Path::new(OsStr::from_bytes(entry)).file_name() == own.file_name())
}

fn attach(own: &Path) {
    // SAFETY: a preloaded library's constructor runs before the program has any other thread.
    let set = |name: &str, value: &Path| unsafe { env::set_var(name, value) };
    for name in [settings::CUDA_INJECTION, settings::NVTX_INJECTION] {
        match env::var_os(name).filter(|value| !value.is_empty()) {
            None => set(name, own),
            Some(other) if Path::new(&other).file_name() == own.file_name() => {}
            Some(other) => crate::complain(&format!(
                "{name} is already {other:?} and is kept; unset it for launchtrace to attach there"
            )),
        }
    }
    // Children must find the same directory, wherever they run.
    set(settings::DIR, &crate::identity::journal_directory());
}
