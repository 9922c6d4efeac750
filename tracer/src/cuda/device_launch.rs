//! Finds the kernels of a loaded cubin whose code can launch work from the device, or change a graph.
//!
//! CUPTI reports no such launch, so this is the only sign that a count may be too low. It is done
//! here because the cubin is too large to journal.

use super::call_graph::kernels_reaching;

/// The device runtime's functions that launch a kernel, by the start of their names.
pub const KERNEL_LAUNCH: &[&str] = &[
    "cudaLaunchDevice",
    "__cudaCDP1LaunchDevice",
    "__cudaCDP2LaunchDevice",
    "__cuda_syscall_cnpv2LaunchDevice",
];
/// And those that launch a graph, or switch or resize one of its nodes.
pub const GRAPH_WORK: &[&str] = &[
    "cudaGraphLaunch",
    "cudaGraphKernelNodeSetEnabled",
    "cudaGraphKernelNodeSetGridDim",
    "cudaGraphKernelNodeUpdatesApply",
];

/// The symbols of the kernels that can reach one of `targets`.
pub fn launchers<'i>(image: &'i [u8], targets: &[&str]) -> Option<Vec<&'i [u8]>> {
    kernels_reaching(image, |name, _| {
        (targets.iter()).any(|start| name.starts_with(start.as_bytes()))
    })
}

#[cfg(test)]
mod tests {
    use super::{GRAPH_WORK, KERNEL_LAUNCH, launchers};

    const CUBIN: &[u8] = include_bytes!("../../../tests/standin/cubins/graphs.cubin");

    fn names(image: &[u8]) -> Vec<&str> {
        let found = launchers(image, &[KERNEL_LAUNCH, GRAPH_WORK].concat())
            .unwrap_or_default()
            .into_iter();
        found
            .map(|name| str::from_utf8(name).unwrap_or("?"))
            .collect()
    }

    #[test]
    fn without_a_call_graph_every_kernel_is_suspect() {
        let mut image = CUBIN.to_vec();
        while let Some(at) = image.windows(13).position(|text| text == b".nv.callgraph") {
            image[at] = b'_';
        }
        assert_eq!(
            names(CUBIN),
            ["launches_through_function", "launches_graph"]
        );
        assert_eq!(names(&image).len(), 4);
    }

    #[test]
    fn a_cut_or_changed_image_never_panics() {
        let (mut image, whole) = (CUBIN.to_vec(), names(CUBIN));
        for at in 0..CUBIN.len() {
            let cut = names(&CUBIN[..at]);
            assert!(cut.is_empty() || cut == whole, "cut at {at}");
            image[at] ^= 0xff;
            names(&image);
            image[at] = CUBIN[at];
        }
    }
}
