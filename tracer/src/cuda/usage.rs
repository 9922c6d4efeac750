//! Journals allocations, frees, loads and prefetches. One that was captured runs nothing yet.

use cupti_sys::driver::ArrayShape;
use cupti_sys::entry_points::{Allocation, Role};
use launchtrace_format::{MemoryKind, NodeId, Record};

use super::ask_optional;
use super::call::Call;
use crate::c_list;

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

impl Call<'_> {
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
            Allocation::Pooled => MemoryKind::Pool,
            Allocation::Managed => MemoryKind::Managed,
            Allocation::Pinned => MemoryKind::Pinned,
            Allocation::Registered => MemoryKind::Registered,
            Allocation::Virtual => MemoryKind::Virtual,
            _ => MemoryKind::Device,
        };
        let stack = self.thread.stack();
        self.write(&Record::Allocated {
            memory,
            bytes: bytes.unwrap_or(0) as u64,
            address: address as u64,
            node: NodeId::default(),
            stack,
            duration: self.duration,
        });
    }

    pub fn freed(&mut self) {
        if let Some(address @ 1..) = self.optional_word(Role::Target)
            && !self.thread.cuda.during.added_node
        {
            let stack = self.thread.stack();
            self.write(&Record::Freed {
                address: address as u64,
                stack,
                duration: self.duration,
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
        let stack = self.thread.stack();
        self.write(&Record::Prefetched {
            bytes: bytes as u64,
            stack,
            duration: self.duration,
        });
    }
}
