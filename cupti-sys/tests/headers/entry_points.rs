//! Holds `entry_points::describe` against the parameter struct of every driver callback.

use cupti_sys::entry_points::{
    Action, Allocation, Arg, Copy, EntryPoint, NodeUpdate, Role, describe,
};

use crate::{Comparison, pinned};

type Words = &'static [&'static str];

/// An argument that the tracer reads, the C types that it may have, and the starts of the names
/// that it may have (any, if there are none).
struct Use(Arg, Words, Words);

fn update_type(form: NodeUpdate) -> &'static [&'static str] {
    match form {
        NodeUpdate::Kernel => &["CUDA_KERNEL_NODE_PARAMS_v1*", "CUDA_KERNEL_NODE_PARAMS*"],
        NodeUpdate::KernelV2 => &["CUDA_KERNEL_NODE_PARAMS*"],
        NodeUpdate::Memset => &["CUDA_MEMSET_NODE_PARAMS*"],
        NodeUpdate::Memcpy => &["CUDA_MEMCPY3D*"],
        NodeUpdate::Child => &["CUgraph"],
        NodeUpdate::Any => &["CUgraphNodeParams*"],
    }
}

fn description_type(action: Action) -> Words {
    match action {
        Action::LaunchEx => &["CUlaunchConfig*"],
        Action::LaunchMultiDevice => &["CUDA_LAUNCH_PARAMS*"],
        Action::Copy(Copy::Struct2d) => &["CUDA_MEMCPY2D*"],
        Action::Copy(Copy::Struct3d) => &["CUDA_MEMCPY3D*", "CUDA_MEMCPY3D_PEER*"],
        Action::Copy(Copy::Batch3d { .. }) => &["CUDA_MEMCPY3D_BATCH_OP*"],
        Action::ExecNodeUpdate(form) => update_type(form),
        Action::AddNode { .. } => &["CUgraphNodeParams*"],
        Action::Allocate(_) => &["CUDA_ARRAY3D_DESCRIPTOR*"],
        Action::MemoryOperations => &["CUstreamBatchMemOpParams*"],
        _ => &[],
    }
}

/// The types and names that fit a role. Positions come from the table that the tracer uses.
fn expected(action: Action, role: Role) -> (Words, Words) {
    let batch = Action::Copy(Copy::Batch);
    let types: Words = match role {
        Role::Target if action == batch => return (&["CUdeviceptr*"], &["dsts"]),
        Role::Source if action == batch => return (&["CUdeviceptr*"], &["srcs"]),
        Role::Target if action == Action::FreeArray => &["CUarray", "CUmipmappedArray"],
        Role::Target if action == Action::Release => {
            &["CUdeviceptr", "CUmemGenericAllocationHandle"]
        }
        Role::Size if action == batch || action == (Action::Prefetch { batch: true }) => {
            return (&["size_t*"], &["sizes"]);
        }
        Role::Target => return (&["CUdeviceptr", "void*"], &["dst", "dptr", "p"]),
        Role::Source => return (&["CUdeviceptr", "void*"], &["src"]),
        Role::Size => {
            return (
                &["size_t"],
                &["ByteCount", "size", "bytesize", "N", "Width", "count"],
            );
        }
        Role::Height => return (&["size_t"], &["Height"]),
        Role::Pitch => return (&["size_t*"], &["pPitch"]),
        Role::Count if matches!(action, Action::Copy(_) | Action::Prefetch { .. }) => {
            return (&["size_t"], &["count", "numOps"]);
        }
        Role::AttributeStarts => return (&["size_t*"], &["attrsIdxs"]),
        Role::AttributeCount => return (&["size_t"], &["numAttrs"]),
        Role::Count => &["unsignedint"],
        Role::Attributes => &["CUmemcpyAttributes*"],
        Role::Stream => &["CUstream"],
        Role::Event => &["CUevent"],
        Role::Context => &["CUcontext"],
        Role::Function => &["CUfunction", "CUkernel"],
        Role::Exec => &["CUgraphExec"],
        Role::Graph => &["CUgraph"],
        Role::Node => &["CUgraphNode"],
        Role::Pool => &["CUmemoryPool"],
        Role::Value => &["size_t"],
        Role::Description => description_type(action),
        Role::Made => match action {
            Action::StreamCreate => &["CUstream*"],
            Action::Instantiate => &["CUgraphExec*"],
            Action::AddNode { .. } => &["CUgraphNode*"],
            Action::KernelFunction => &["CUfunction*"],
            Action::Allocate(Allocation::Pinned) => &["void**"],
            Action::Allocate(Allocation::Virtual) => &["CUmemGenericAllocationHandle*"],
            Action::Allocate(Allocation::Array) => &["CUarray*"],
            Action::Allocate(Allocation::MipmappedArray) => &["CUmipmappedArray*"],
            Action::Allocate(_) => &["CUdeviceptr*"],
            _ => &["CUmodule*"],
        },
        Role::Choice => match action {
            Action::SetFunctionAttribute | Action::SetKernelAttribute => &["CUfunction_attribute"],
            Action::SetCachePreference | Action::SetContextCachePreference => &["CUfunc_cache"],
            Action::SetLimit => &["CUlimit"],
            _ => return (&["unsignedint"], &["Flags", "flags", "isEnabled"]),
        },
    };
    (types, &[])
}

fn uses(entry: EntryPoint) -> Vec<Use> {
    let used = Role::ALL.iter().filter_map(|&role| {
        let (types, names) = expected(entry.action, role);
        Some(Use(entry.argument(role)?, types, names))
    });
    // The rest of a plain launch's parameters is checked as a layout.
    let launch = matches!(entry.action, Action::Launch { .. });
    used.chain(launch.then_some(Use(Arg(0), &["CUfunction"], &[])))
        .collect()
}

/// Whether the tracer reads any argument of this callback.
pub fn has_arguments(name: &str) -> bool {
    describe(name).is_some_and(|entry| !uses(entry).is_empty())
}

fn argument_faults(comparison: &Comparison, name: &str, entry: EntryPoint) -> Vec<String> {
    let (Some(parameters), Some(places)) = (
        comparison.headers.parameters(name),
        comparison.arguments(name),
    ) else {
        let this = (comparison.headers.version, name.trim_end_matches("_ptsz"));
        let declared = pinned::WITHOUT_PARAMETERS.contains(&this);
        return Vec::from_iter((!declared).then(|| "it has no parameter struct".to_owned()));
    };
    let mut faults = Vec::new();
    for Use(Arg(position), types, names) in uses(entry) {
        let fits = parameters.get(position).is_some_and(|parameter| {
            places[position].0 == 8 * position
                && types.contains(&parameter.c_type.as_str())
                && (names.is_empty() || names.iter().any(|name| parameter.name.starts_with(name)))
        });
        if !fits {
            let found = parameters.get(position).zip(places.get(position));
            faults.push(format!(
                "word {position} should be {types:?} {names:?}, and is {found:?}"
            ));
        }
    }
    let has_stream = parameters.iter().any(|one| one.c_type == "CUstream");
    if matches!(entry.action, Action::Copy(_) | Action::Memset { .. })
        && has_stream != entry.stream.is_some()
    {
        faults.push("its stream is not described".into());
    }
    if let Action::Memset { element, width, .. } = entry.action
        && places
            .get(width.0 - 1)
            .is_none_or(|value| value.1 != element)
    {
        faults.push(format!("its value does not have {element} bytes"));
    }
    faults
}

/// Whether the name suggests an entry point that gives the GPU work.
fn may_submit(name: &str) -> bool {
    ["Launch", "Memcpy", "Memset", "Decompress"]
        .iter()
        .any(|word| name.contains(word))
}

pub fn check(comparison: &mut Comparison) {
    let mut faults = Vec::new();
    let mut checked = 0;
    for name in comparison.headers.callbacks() {
        let entry = describe(name);
        let plain = name.trim_end_matches("_ptsz").trim_end_matches("_ptds");
        let undescribed = entry.is_some_and(|entry| entry.action == Action::Undescribed);
        if undescribed != pinned::UNDESCRIBED.contains(&plain) {
            faults.push(format!(
                "{name} is {entry:?}, against the list in pinned.rs"
            ));
        }
        if entry.is_none() && may_submit(name) && !pinned::submits_nothing(plain) {
            faults.push(format!("{name} may submit work, and is not traced"));
        }
        if let Some(entry) = entry.filter(|_| has_arguments(name)) {
            checked += 1;
            let found = argument_faults(comparison, name, entry).into_iter();
            faults.extend(found.map(|fault| format!("{name}: {fault}")));
        }
    }
    assert!(checked > 100, "only {checked} entry points were found");
    comparison.faults.extend(faults);
}
