//! Duplicates, families, usage and differences, on the compiled fixtures.

use std::path::Path;

use launchtrace_analysis::code::builds::compare;
use launchtrace_analysis::code::usage::{Launches, Share, Usage};
use launchtrace_cubin::{self as binary, Binary, ComputeCapability, Inventory, Kernel};
use launchtrace_names::KernelName;

fn read(name: &str) -> [Binary; 1] {
    [binary::read(&Path::new("../../tests/fixtures/binary").join(name)).unwrap()]
}

fn kernel<'a>(inventory: &'a Inventory, full_name: &str) -> &'a Kernel<'a> {
    let mut kernels = inventory.kernels.iter();
    kernels
        .find(|kernel| kernel.name.full_name == full_name)
        .unwrap()
}

#[test]
fn a_specialisation_is_one_kernel_for_all_targets() {
    let binaries = read("zstd.so");
    let inventory = Inventory::new(&binaries);
    assert_eq!(inventory.kernels.len(), 5);
    assert_eq!(kernel(&inventory, "scale<int, 128>").entries.len(), 3);
    let scale = &inventory.families()[0];
    let expected = ["scale<int, 64>", "scale<float, 64>", "scale<int, 128>"];
    assert_eq!(scale.specialisations(), expected);
}

#[test]
fn only_equal_code_is_a_duplicate() {
    for (name, targets) in [("zstd.so", 3), ("rdc.a", 2)] {
        let binaries = read(name);
        let inventory = Inventory::new(&binaries);
        let scale = kernel(&inventory, "scale<int, 64>");
        assert_eq!(scale.duplicates().entries, targets);
        assert_eq!(scale.duplicates().wasted_bytes * 2, scale.code_bytes());
        assert_eq!(inventory.duplicates(), scale.duplicates());
        assert_eq!(kernel(&inventory, "mark(int*)").variants(), 2);
    }
    assert_eq!(Inventory::new(&read("rdc.so")).duplicates().entries, 0);
}

/// The shares launched, never launched and for other GPUs, had `lookup` been launched on `gpus`.
fn shares(name: &str, gpus: &[(u32, u32)]) -> [Share; 3] {
    let binaries = read(name);
    let inventory = Inventory::new(&binaries);
    let mut launches = Launches::default();
    let gpus = gpus
        .iter()
        .map(|&(major, minor)| ComputeCapability { major, minor });
    launches.gpus.extend(gpus);
    launches.add(&KernelName::new("lookup"), "call", 1);
    let usage = Usage::new(&inventory, &launches);
    [usage.launched, usage.never_launched, usage.other_gpus]
}

#[test]
fn a_gpu_loads_the_best_image_of_each_unit() {
    let binaries = read("zstd.so");
    let targets = Inventory::new(&binaries).targets();
    let sizes: Vec<_> = targets.values().map(|target| target.code_bytes).collect();
    let [sm_80, sm_90, ptx] = sizes[..] else {
        panic!("three targets");
    };
    let cases: [(&[_], _); 5] = [
        (&[(8, 6)], sm_80),
        (&[(9, 0)], sm_90),
        (&[(12, 0)], ptx),
        (&[(8, 0), (9, 0)], sm_80 + sm_90),
        (&[], sm_80 + sm_90 + ptx),
    ];
    for (gpus, loaded) in cases {
        let [launched, never, other] = shares("zstd.so", gpus);
        assert_eq!([launched.kernels, never.kernels, other.kernels], [1, 4, 0]);
        assert_eq!(launched.code_bytes + never.code_bytes, loaded);
        assert_eq!(other.code_bytes, sm_80 + sm_90 + ptx - loaded);
    }
}

#[test]
fn code_for_other_gpus_is_not_called_unused() {
    let [_, never, other] = shares("second.cubin", &[(10, 0)]);
    assert_eq!((never, other.kernels), (Share::default(), 3));
}

#[test]
fn launches_match_a_kernel_whatever_its_build_accidents() {
    let binaries = read("rdc.so");
    let inventory = Inventory::new(&binaries);
    let mut launches = Launches::default();
    launches.add(&KernelName::new("_Z4markPi"), "first", 2);
    launches.add(&KernelName::new("__nv_static_3_abc__Z4markPi"), "second", 3);
    launches.add(&KernelName::new("elsewhere"), "first", 1);
    let usage = Usage::new(&inventory, &launches);
    let counts: Vec<_> = usage
        .kernels
        .iter()
        .map(|kernel| kernel.launches())
        .collect();
    assert_eq!(counts, [5, 0, 0, 0]);
    assert_eq!(usage.not_found.len(), 1);
    assert_eq!(usage.not_found[0].name.base_name, "elsewhere");
}

#[test]
fn a_difference_names_what_was_added_removed_and_changed() {
    let (old, new) = (read("plain.fatbin"), read("rdc.so"));
    let (old, new) = (Inventory::new(&old), Inventory::new(&new));
    let diff = compare(&old, &new, 0).checked;
    assert_eq!(diff.added[0].name.full_name, "scale<float, 64>");
    assert_eq!(diff.removed[0].name.full_name, "lookup");
    assert_eq!(
        [diff.added.len(), diff.removed.len(), diff.changed.len()],
        [1, 1, 3]
    );

    let same = compare(&old, &old, 0).checked;
    assert_eq!((same.unchanged, same.changed.len()), (4, 0));
}

#[test]
fn a_kernel_that_only_moved_is_renamed() {
    let (old, mut new) = (read("second.ptx"), read("second.ptx"));
    new[0].images[0].entries[0].symbol = "_ZN6detail4markEPi".into();
    let (old, new) = (Inventory::new(&old), Inventory::new(&new));
    let diff = compare(&old, &new, 0).checked;
    assert_eq!((diff.unchanged, diff.changed.len()), (2, 1));
    assert!(diff.changed[0].is_renamed() && diff.changed[0].targets.is_empty());
}
