//! Journals allocations, frees, loads and prefetches. One that was captured runs nothing yet.

use cupti_sys::Handle;
use cupti_sys::driver::{self, ArrayShape};
use cupti_sys::entry_points::{Allocation, Role};
use launchtrace_format::{MemoryKind, NodeId, Record};

use super::call::Call;
use super::{Cuda, ask_optional};
use crate::c_list;

/// A pool gives memory back only at a host wait, so only this many allocations after one are watched.
pub const WATCHED_ALLOCATIONS: u8 = 4;

/// The bytes of an array's elements at so many levels of detail, or 0 for a compressed format.
fn array_bytes(shape: &ArrayShape, levels: u32) -> usize {
    let sides = [shape.width, shape.height, shape.depth];
    let elements = |level: u32| {
        sides
            .map(|side| (side >> level).max(1))
            .into_iter()
            .product::<usize>()
    };
    (0..levels.clamp(1, 32)).map(elements).sum::<usize>() * shape.element_bytes().unwrap_or(0)
}

impl Cuda {
    /// Runs a query that the driver would take for a breach of some thread's capture.
    fn outside_captures<T>(&self, query: impl FnOnce() -> Option<T>) -> Option<T> {
        let (exchange, mut mode) = (self.queries.exchange_capture_mode?, driver::CAPTURE_RELAXED);
        // SAFETY: the pointer is to a live integer.
        let mut swap = || unsafe { exchange(&raw mut mode) } == 0;
        let answer = swap().then(query)?;
        swap();
        answer
    }

    fn pool_size(&self, pool: Handle) -> Option<u64> {
        let (get, size) = (self.queries.pool_attribute, driver::POOL_RESERVED);
        // SAFETY: the program gives the driver the same pool in this call.
        self.outside_captures(|| unsafe { ask_optional!(get, |bytes| (pool, size, bytes)) })
    }
}

impl Call<'_> {
    /// Notes the size of the pool that this call is about to allocate from.
    pub fn watch_pool(&mut self) {
        let Some(left) = self.thread.cuda.watched_allocations.checked_sub(1) else {
            return;
        };
        let cuda = self.cuda;
        let pool = self.optional_word(Role::Pool).or_else(|| {
            let (get, device) = (cuda.queries.device_pool, cuda.device_of(self.data.context));
            // SAFETY: the driver checks the device.
            cuda.outside_captures(|| unsafe { ask_optional!(get, |pool| (pool, device as i32)) })
        });
        let state = &mut self.thread.cuda;
        state.watched_allocations = left;
        state.during.pool = pool.and_then(|pool| Some((pool, cuda.pool_size(pool)?)));
    }

    pub fn allocated(&mut self, how: Allocation) {
        if self.thread.cuda.during.added_node {
            return;
        }
        let address = self
            .optional_word(Role::Target)
            .unwrap_or_else(|| self.made());
        // SAFETY: the driver has just filled in or accepted what each of these arguments points to.
        let bytes = unsafe {
            match how {
                Allocation::Pitched => self
                    .pointee::<usize>(Role::Pitch)
                    .map(|pitch| pitch * self.word(Role::Height)),
                Allocation::Array => {
                    ask_optional!(self.cuda.queries.array_shape, |shape| (shape, address))
                        .map(|shape| array_bytes(&shape, 1))
                }
                Allocation::MipmappedArray => self
                    .pointee(Role::Description)
                    .map(|shape| array_bytes(shape, self.half_word(Role::Count))),
                _ => Some(self.word(Role::Size)),
            }
        };
        let memory = match how {
            Allocation::Pooled { .. } => MemoryKind::Pool,
            Allocation::Managed => MemoryKind::Managed,
            Allocation::Pinned => MemoryKind::Pinned,
            Allocation::Registered => MemoryKind::Registered,
            Allocation::Virtual => MemoryKind::Virtual,
            _ => MemoryKind::Device,
        };
        let grew_pool = (self.thread.cuda.during.pool)
            .is_some_and(|(pool, before)| self.cuda.pool_size(pool) > Some(before));
        let (stack, stream) = (self.thread.stack(), self.given_stream());
        self.write(&Record::Allocated {
            memory,
            bytes: bytes.unwrap_or(0) as u64,
            address: address as u64,
            node: NodeId::default(),
            stack,
            duration: self.duration,
            grew_pool,
            stream,
        });
    }

    pub fn freed(&mut self) {
        if let Some(address @ 1..) = self.optional_word(Role::Target)
            && !self.thread.cuda.during.added_node
        {
            let (stack, stream) = (self.thread.stack(), self.given_stream());
            self.write(&Record::Freed {
                address: address as u64,
                stack,
                duration: self.duration,
                stream,
            });
        }
    }

    pub fn loaded(&mut self) {
        let stack = self.thread.stack();
        self.write(&Record::Loaded {
            stack,
            duration: self.duration,
        });
    }

    pub fn prefetched(&mut self) {
        let size = self.word(Role::Size);
        let bytes = match self.optional_word(Role::Count) {
            // SAFETY: the driver has just accepted this list of sizes.
            Some(count) => unsafe { c_list(size as *const usize, count) }.iter().sum(),
            None => size,
        };
        let (stack, stream) = (self.thread.stack(), self.given_stream());
        self.write(&Record::Prefetched {
            bytes: bytes as u64,
            stack,
            duration: self.duration,
            stream,
        });
    }
}
