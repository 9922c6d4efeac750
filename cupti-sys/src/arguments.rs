//! Where each entry point keeps its arguments. The tracer reads them through this table alone, and
//! the tests hold the same table against the headers.

use crate::entry_points::{Action, Allocation, Arg, Copy, End, EntryPoint};

macro_rules! roles {
    ($($(#[$meta:meta])* $role:ident,)*) => {
        /// What an argument means to its entry point.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Role {
            $($(#[$meta])* $role,)*
        }

        impl Role {
            pub const ALL: &[Role] = &[$(Role::$role),*];
        }
    };
}

roles! {
    Stream,
    Event,
    Context,
    Function,
    Exec,
    Graph,
    Node,
    Pool,
    /// The address of the handle that the call makes.
    Made,
    /// The address of a struct that describes the work, or of a list of them.
    Description,
    /// The length of that list, or of the lists of a batch.
    Count,
    /// What is written to or freed. In a batch this and the next two are lists.
    Target,
    Source,
    Size,
    Height,
    /// The address of the pitch that the driver chooses.
    Pitch,
    /// The address of a copy's attributes, or of a list of them.
    Attributes,
    /// For each entry of that list, the first copy that it is for.
    AttributeStarts,
    AttributeCount,
    /// Flags, or the number of an attribute, a limit or a preference, in 32 bits.
    Choice,
    /// The new value of a limit.
    Value,
}

impl EntryPoint {
    /// The position of the argument that has this role, if the entry point has one.
    #[inline]
    pub fn argument(&self, role: Role) -> Option<Arg> {
        use {Action::*, Role::*};
        let position = match (self.action, role) {
            (_, Stream) => return self.stream,
            (Copy(copy), _) => return copy_argument(copy, role),
            (Memset { width, .. }, Size) => width.0,
            (Memset { height, .. }, Height) => return height,
            (EventRecord { event } | StreamWaitEvent { event }, Event) => event.0,
            (Poll, Event) if self.stream.is_none() => 0,
            (Allocate(Allocation::Pooled { given: true }), Pool) => 2,
            (Allocate(Allocation::Pitched), Size) => 2,
            (Allocate(Allocation::Pitched), Height) => 3,
            (Allocate(Allocation::Pitched), Pitch) => 1,
            (Allocate(Allocation::Array | Allocation::MipmappedArray), Size) => return None,
            (Allocate(Allocation::MipmappedArray), Description) => 1,
            (Allocate(Allocation::MipmappedArray), Count) => 2,
            (Allocate(Allocation::Registered), Made) => return None,
            (Allocate(_) | Prefetch { .. }, Size) => 1,
            (Prefetch { batch: true }, Count) => 2,
            (AddNode { params }, Description) => params.0,

            (LaunchEx | LaunchMultiDevice, Description)
            | (Memset { .. } | Free | FreeArray | Release | Unmap { is_host: true }, Target)
            | (Allocate(Allocation::Registered), Target)
            | (EventSynchronize, Event)
            | (GivenContextSynchronize, Context)
            | (ContextEventRecord { green: false } | ContextWaitEvent { green: false }, Context)
            | (SetCachePreference, Function)
            | (SetKernelAttribute | SetLimit | SetContextCachePreference, Choice)
            | (StreamCreate | Instantiate | AddNode { .. } | Allocate(_), Made)
            | (LoadModule | LibraryModule | KernelFunction, Made)
            | (ExecUpdate | ExecNodeUpdate(_) | NodeSetEnabled, Exec)
            | (ExecDestroy | GraphLaunch, Exec) => 0,

            (LaunchEx, Function)
            | (LaunchMultiDevice | MemoryOperations, Count)
            | (StreamCreate | SetFunctionAttribute | SetCachePreference, Choice)
            | (SetLimit, Value)
            | (ContextEventRecord { .. } | ContextWaitEvent { .. }, Event)
            | (Instantiate | ExecUpdate, Graph)
            | (ExecNodeUpdate(_) | NodeSetEnabled, Node) => 1,

            (ExecNodeUpdate(_) | MemoryOperations, Description) | (NodeSetEnabled, Choice) => 2,
            _ => return None,
        };
        Some(Arg(position))
    }
}

fn copy_argument(copy: Copy, role: Role) -> Option<Arg> {
    use Role::*;
    let pointer = |end| match end {
        End::Device => None,
        End::Host(pointer) | End::Unified(pointer) => Some(pointer),
    };
    let among = |roles: &[Role]| roles.iter().position(|&one| one == role).map(Arg);
    match (copy, role) {
        (Copy::Linear { to, .. }, Target) => pointer(to),
        (Copy::Linear { from, .. }, Source) => pointer(from),
        (Copy::Linear { bytes, .. }, Size) => Some(bytes),
        (Copy::Batch3d { list, .. }, Description) => Some(list),
        (Copy::Batch3d { count, .. }, Count) => count,
        (Copy::Struct2d | Copy::Struct3d, _) => among(&[Description]),
        (Copy::WithAttributes, _) => among(&[Target, Source, Size, Attributes]),
        (Copy::Batch, _) => among(&[
            Target,
            Source,
            Size,
            Count,
            Attributes,
            AttributeStarts,
            AttributeCount,
        ]),
        _ => None,
    }
}
