//! Decides whether a library can be preloaded into a program without harm.
//!
//! Another C library, another word size or a sanitizer's runtime makes a program complain of a
//! preloaded library, or refuse to start.

use core::ffi::CStr;

use crate::Descriptor;

#[cfg(target_arch = "x86_64")]
const STANDARD_LOADER: &CStr = c"/lib64/ld-linux-x86-64.so.2";
#[cfg(target_arch = "aarch64")]
const STANDARD_LOADER: &CStr = c"/lib/ld-linux-aarch64.so.1";

/// The kernel follows this many interpreters of scripts.
const MAX_INTERPRETERS: usize = 4;
const ELF_64: &[u8] = b"\x7fELF\x02";
const DT_NEEDED: u64 = 1;
const DT_STRTAB: u64 = 5;

/// A dynamic loader, and with it a C library, by the identity of its file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Loader {
    device: u64,
    inode: u64,
}

impl Loader {
    /// The loader of this system's ordinary programs.
    pub fn standard() -> Option<Self> {
        Self::at(STANDARD_LOADER)
    }

    fn at(path: &CStr) -> Option<Self> {
        // SAFETY: `stat` is plain data, and the path is terminated.
        let found = unsafe {
            let mut found: libc::stat = core::mem::zeroed();
            (libc::stat(path.as_ptr(), &mut found) == 0).then_some(found)?
        };
        Some(Loader {
            device: found.st_dev,
            inode: found.st_ino,
        })
    }

    /// Whether this loader would start `program`, and could preload `library` into it.
    pub fn can_preload(self, library: &CStr, program: &CStr) -> bool {
        // SAFETY: the path is terminated.
        let is_readable = unsafe { libc::access(library.as_ptr(), libc::R_OK) } == 0;
        is_readable && self.suits(program, MAX_INTERPRETERS) == Some(true)
    }

    fn suits(self, program: &CStr, interpreters: usize) -> Option<bool> {
        let flags = libc::O_RDONLY | libc::O_CLOEXEC | libc::O_NONBLOCK;
        // SAFETY: the path is terminated.
        let file = Descriptor::new(unsafe { libc::open(program.as_ptr(), flags) })?;
        let mut start = file.read::<256>(0)?;
        if let [b'#', b'!', line @ ..] = &mut start {
            let begins = line.iter().position(|byte| !b" \t".contains(byte))?;
            let word = &mut line[begins..];
            word[word.iter().position(|byte| b" \t\n\0".contains(byte))?] = 0;
            return self.suits(
                CStr::from_bytes_until_nul(word).ok()?,
                interpreters.checked_sub(1)?,
            );
        }
        start.starts_with(ELF_64).then_some(())?;
        let elf = Elf {
            file,
            segments_at: number(&start[32..40]),
            segments: number(&start[56..58]),
        };
        let loader = elf.file.read::<256>(elf.segment(libc::PT_INTERP)?.offset)?;
        let loader = Loader::at(CStr::from_bytes_until_nul(&loader).ok()?)?;
        Some(loader == self && !elf.links_sanitizer()?)
    }
}

impl Descriptor {
    /// The bytes at `offset`, with zeros past the end of the file.
    fn read<const N: usize>(&self, offset: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        // SAFETY: the buffer has room for so many bytes.
        let read = unsafe { libc::pread(self.0, bytes.as_mut_ptr().cast(), N, offset as i64) };
        (read > 0).then_some(bytes)
    }
}

fn number(little_endian: &[u8]) -> u64 {
    let bytes = little_endian.iter().rev();
    bytes.fold(0, |number, &byte| number << 8 | u64::from(byte))
}

struct Elf {
    file: Descriptor,
    segments_at: u64,
    segments: u64,
}

struct Segment {
    kind: u32,
    offset: u64,
    address: u64,
    size: u64,
}

impl Elf {
    fn segments(&self) -> impl Iterator<Item = Segment> {
        (0..self.segments).map_while(|index| {
            let header = self
                .file
                .read::<56>(self.segments_at.checked_add(56 * index)?)?;
            Some(Segment {
                kind: number(&header[..4]) as u32,
                offset: number(&header[8..16]),
                address: number(&header[16..24]),
                size: number(&header[32..40]),
            })
        })
    }

    fn segment(&self, kind: u32) -> Option<Segment> {
        self.segments().find(|segment| segment.kind == kind)
    }

    fn offset_of(&self, address: u64) -> Option<u64> {
        let mut loaded = self
            .segments()
            .filter(|segment| segment.kind == libc::PT_LOAD);
        loaded.find_map(|segment| {
            let within = address.checked_sub(segment.address)?;
            (within < segment.size).then(|| segment.offset.wrapping_add(within))
        })
    }

    fn links_sanitizer(&self) -> Option<bool> {
        let dynamic = self.segment(libc::PT_DYNAMIC)?;
        let values = |wanted: u64| {
            let entries = (0..dynamic.size / 16).map_while(|index| {
                self.file
                    .read::<16>(dynamic.offset.wrapping_add(16 * index))
            });
            let entries = entries.filter(move |entry| number(&entry[..8]) == wanted);
            entries.map(|entry| number(&entry[8..]))
        };
        let names = self.offset_of(values(DT_STRTAB).next()?)?;
        Some(values(DT_NEEDED).any(|name| {
            let bytes = self.file.read::<64>(names.wrapping_add(name));
            let name = bytes
                .as_ref()
                .and_then(|bytes| bytes.split(|&byte| byte == 0).next());
            name.is_none_or(|name| {
                name.starts_with(b"libclang_rt.") || name.windows(6).any(|part| part == b"san.so")
            })
        }))
    }
}
