//! Reads the program's memory, with or without the certainty that it is still mapped.

use std::mem::MaybeUninit;

/// A way to read. Only integers and arrays of them are read, so any bytes are a value.
#[derive(Clone, Copy)]
pub struct Memory {
    is_checked: bool,
}

/// A type of which any bytes are a value.
pub trait Plain: Copy {}
impl Plain for u8 {}
impl Plain for u32 {}
impl Plain for u64 {}

impl Memory {
    /// The kernel checks each address, which takes a system call.
    pub const CHECKED: Memory = Memory { is_checked: true };

    /// # Safety
    /// Every address that is read through the result must be mapped.
    pub unsafe fn direct() -> Self {
        Memory { is_checked: false }
    }

    #[inline]
    pub fn read<T: Plain>(self, address: u64) -> Option<T> {
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: there is room for a `T`, and it is used only once all its bytes are filled.
        unsafe {
            self.copy(address, value.as_mut_ptr().cast(), size_of::<T>())?;
            Some(value.assume_init())
        }
    }

    #[inline]
    pub fn fill(self, address: u64, bytes: &mut [u8]) -> Option<()> {
        // SAFETY: the destination is the slice.
        unsafe { self.copy(address, bytes.as_mut_ptr(), bytes.len()) }
    }

    pub fn bytes(self, address: u64, count: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; count];
        self.fill(address, &mut bytes).map(|()| bytes)
    }

    /// A terminated string, or its first `limit` bytes.
    pub fn c_text(self, mut address: u64, limit: usize) -> Option<Vec<u8>> {
        // An aligned piece never reaches into a page that the string does not.
        const PIECE: u64 = 256;
        let mut text = Vec::new();
        while text.len() < limit {
            let piece = self.bytes(address, (PIECE - address % PIECE) as usize)?;
            text.extend(piece.iter().take_while(|&&byte| byte != 0));
            if piece.contains(&0) {
                break;
            }
            address += piece.len() as u64;
        }
        text.truncate(limit);
        Some(text)
    }

    /// # Safety
    /// `to` must have room for `count` bytes.
    #[inline]
    unsafe fn copy(self, from: u64, to: *mut u8, count: usize) -> Option<()> {
        if !self.is_checked {
            // SAFETY: whoever asked for direct reads vouches for the source.
            unsafe { to.copy_from_nonoverlapping(from as *const u8, count) };
            return Some(());
        }
        let [local, remote] = [to, from as *mut u8].map(|start| libc::iovec {
            iov_base: start.cast(),
            iov_len: count,
        });
        // SAFETY: the kernel checks the source, and the caller vouches for the destination.
        let read = unsafe { libc::process_vm_readv(libc::getpid(), &local, 1, &remote, 1, 0) };
        (read == count as isize).then_some(())
    }
}
