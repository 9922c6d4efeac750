//! Holds `entry_points::describe` against the parameter struct of every driver callback.

use cupti_sys::entry_points::{Action, Arg, Copy, End, EntryPoint, NodeUpdate, describe};

use crate::{Comparison, pinned};

/// An argument that the tracer reads, the C types that it may have, and the starts of the names
/// that it may have (any, if there are none).
struct Use(Arg, &'static [&'static str], &'static [&'static str]);

const SIZE: &[&str] = &["size_t"];
const UNSIGNED: &[&str] = &["unsignedint"];
const POINTER: &[&str] = &["CUdeviceptr", "void*"];

fn typed(position: usize, types: &'static [&'static str]) -> Use {
    Use(Arg(position), types, &[])
}

fn copy_uses(copy: Copy) -> Vec<Use> {
    let end = |end, names| match end {
        End::Device => None,
        End::Host(pointer) => Some(Use(pointer, &["void*"], names)),
        End::Unified(pointer) => Some(Use(pointer, &["CUdeviceptr"], names)),
    };
    match copy {
        Copy::Linear { to, from, bytes } => {
            let bytes = Some(Use(bytes, SIZE, &["ByteCount", "size"]));
            let uses = [end(to, &["dst"]), end(from, &["src"]), bytes];
            uses.into_iter().flatten().collect()
        }
        Copy::Struct2d => vec![typed(0, &["CUDA_MEMCPY2D*"])],
        Copy::Struct3d => vec![typed(0, &["CUDA_MEMCPY3D*", "CUDA_MEMCPY3D_PEER*"])],
        Copy::Batch => vec![
            Use(Arg(0), &["CUdeviceptr*"], &["dsts"]),
            Use(Arg(1), &["CUdeviceptr*"], &["srcs"]),
            Use(Arg(2), &["size_t*"], &["sizes"]),
            Use(Arg(3), SIZE, &["count"]),
        ],
        Copy::Batch3d { list, count } => {
            let count = count.map(|count| Use(count, SIZE, &["numOps"]));
            let list = Use(list, &["CUDA_MEMCPY3D_BATCH_OP*"], &[]);
            [list].into_iter().chain(count).collect()
        }
    }
}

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

fn uses(entry: EntryPoint) -> Vec<Use> {
    let (exec, node) = (typed(0, &["CUgraphExec"]), typed(1, &["CUgraphNode"]));
    let mut uses = match entry.action {
        // The rest of these two is checked as a layout.
        Action::Launch { .. } | Action::SetFunctionAttribute => vec![typed(0, &["CUfunction"])],
        Action::LaunchEx => vec![typed(0, &["CUlaunchConfig*"]), typed(1, &["CUfunction"])],
        Action::LaunchMultiDevice => vec![typed(0, &["CUDA_LAUNCH_PARAMS*"]), typed(1, UNSIGNED)],
        Action::Memset { width, height, .. } => {
            let height = height.map(|height| Use(height, SIZE, &["Height"]));
            [Use(width, SIZE, &["N", "Width"])]
                .into_iter()
                .chain(height)
                .collect()
        }
        Action::Copy(copy) => copy_uses(copy),
        Action::EventSynchronize => vec![typed(0, &["CUevent"])],
        Action::GivenContextSynchronize => vec![typed(0, &["CUcontext"])],
        Action::Free => vec![typed(0, POINTER)],
        Action::EventRecord { event } | Action::StreamWaitEvent { event } => {
            vec![Use(event, &["CUevent"], &[])]
        }
        Action::StreamCreate => {
            vec![
                typed(0, &["CUstream*"]),
                Use(Arg(1), UNSIGNED, &["Flags", "flags"]),
            ]
        }
        Action::Instantiate => vec![typed(0, &["CUgraphExec*"]), typed(1, &["CUgraph"])],
        Action::ExecUpdate => vec![exec, typed(1, &["CUgraph"])],
        Action::ExecNodeUpdate(form) => vec![exec, node, typed(2, update_type(form))],
        Action::NodeSetEnabled => vec![exec, node, typed(2, UNSIGNED)],
        Action::ExecDestroy | Action::GraphLaunch => vec![exec],
        Action::AddNode { params } => {
            vec![
                typed(0, &["CUgraphNode*"]),
                Use(params, &["CUgraphNodeParams*"], &[]),
            ]
        }
        Action::SetKernelAttribute => vec![typed(0, &["CUfunction_attribute"])],
        Action::Undescribed
        | Action::StreamSynchronize
        | Action::ContextSynchronize
        | Action::BeginCapture
        | Action::EndCapture
        | Action::Query
        | Action::Fallible => Vec::new(),
    };
    uses.extend(entry.stream.map(|stream| Use(stream, &["CUstream"], &[])));
    uses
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
    ["Launch", "Memcpy", "Memset"]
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
