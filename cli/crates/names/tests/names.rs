//! Kernel and function names, on symbols that nvcc 13.0 produced.

use std::collections::{BTreeSet, HashSet};

use launchtrace_names::{KernelName, format_1_names, function_name, varying_arguments};
use proptest::prelude::*;

// The kernels of one file that calls three CUB algorithms and `thrust::for_each`, built three ways.
const CUB_3_0: &str = include_str!("fixtures/cub-3.0-sm90.txt");
const CUB_3_0_RDC: &str = include_str!("fixtures/cub-3.0-sm80-sm90-rdc.txt");
const CUB_3_5: &str = include_str!("fixtures/cub-3.5-sm90.txt");

fn kernels<'a>(symbols: impl IntoIterator<Item = &'a str>) -> Vec<KernelName> {
    symbols.into_iter().map(KernelName::new).collect()
}

fn shown<'a>(symbols: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    format_1_names(&kernels(symbols).iter().collect::<Vec<_>>())
}

fn full_names(symbols: &str) -> BTreeSet<String> {
    let names = kernels(symbols.lines()).into_iter();
    names.map(|name| name.full_name).collect()
}

#[test]
fn full_names_do_not_depend_on_targets_or_rdc() {
    let (plain, rdc) = (full_names(CUB_3_0), full_names(CUB_3_0_RDC));
    assert_eq!(plain.len(), 13);
    assert_eq!(plain.difference(&rdc).collect::<Vec<_>>(), [""; 0]);
    assert!(
        plain.contains("cub::detail::scan::DeviceScanInitKernel<cub::ScanTileState<int, true>>")
    );
}

#[test]
fn no_accident_survives() {
    for name in [CUB_3_0, CUB_3_0_RDC, CUB_3_5]
        .into_iter()
        .flat_map(full_names)
    {
        assert!(name.starts_with("cub::detail::"), "{name}");
        for accident in ["CUB_", "THRUST_", "_V_", "__4", "_GLOBAL_", "a_cu"] {
            assert!(!name.contains(accident), "{name}");
        }
    }
}

#[test]
fn full_and_base_names() {
    #[rustfmt::skip]
    let cases = [
        ("plain", "plain", "plain"),
        ("f", "f", "f"),
        ("_Zbroken", "_Zbroken", "_Zbroken"),
        ("_Z4overPf", "over(float*)", "over"),
        ("_ZN33_GLOBAL__N__765f88d7_4_s_cu_plain6hiddenEPi", "(anonymous namespace)::hidden(int*)", "hidden"),
        ("__nv_static_22__765f88d7_4_s_cu_plain__Z3stkIiEvPiT_", "stk<int>", "stk"),
        ("_Z2tkIZN31_INTERNAL_765f88d7_4_s_cu_plain2sfEPiEUliE_EvS1_T_", "tk<sf(int*)::{lambda(int)#1}>", "tk"),
        ("_ZN3cub21CUB_200500_800_900_NS11EmptyKernelIvEEvv", "cub::EmptyKernel<void>", "EmptyKernel"),
    ];
    for (symbol, full, base) in cases {
        let name = KernelName::new(symbol);
        assert_eq!((&*name.full_name, &*name.base_name), (full, base));
    }
}

#[test]
fn stable_names_pair_kernels_across_cub_versions() {
    let onesweep =
        |symbols: &str| KernelName::new(symbols.lines().find(|s| s.contains("Onesweep")).unwrap());
    let (old, new) = (onesweep(CUB_3_0), onesweep(CUB_3_5));
    assert_ne!(old.full_name, new.full_name);
    assert_eq!(old.stable_name(), new.stable_name());
    assert_eq!(
        old.stable_name(),
        "DeviceRadixSortOnesweepKernel<int, unsigned int>"
    );
}

#[test]
fn a_kernel_alone_shows_its_base_name() {
    let names = shown(CUB_3_5.lines());
    assert_eq!(names[0], "DeviceRadixSortInitKernel<int>");
    assert_eq!(names[1], "DeviceRadixSortInitKernel<unsigned int>");
    assert!(names[2..].iter().all(|name| !name.contains('<')));
    assert_eq!(shown(["_Z1kIiEvv", "_Z1kIiEvv"]), ["k", "k"]);
}

#[test]
fn nested_arguments_are_found() {
    let tiers = [32, 256, 1024].map(|n| format!("_Z4sortIi5AgentIi4TierILi{n}ELb1EEEEvv"));
    let names = shown(tiers.iter().map(String::as_str));
    assert_eq!(names, ["sort<32>", "sort<256>", "sort<1024>"]);
    let names = shown(["_Z1kI3vecIiEEvv", "_Z1kI3vecIfEEvv", "_Z1kIiEvv"]);
    assert_eq!(names, ["k<vec<int>>", "k<vec<float>>", "k<int>"]);
}

#[test]
fn overloads_namespaces_packs_and_lambdas_are_told_apart() {
    assert_eq!(shown(["_Z1kPf", "_Z1kPi"]), ["k(float*)", "k(int*)"]);
    assert_eq!(
        shown(["_Z1kIiEvPf", "_Z1kIiEvPi"]),
        ["k(float*)", "k(int*)"]
    );
    assert_eq!(shown(["_ZN1x1a1kEv", "_ZN1x1b1kEv"]), ["a::k", "b::k"]);
    assert_eq!(shown(["_Z1kIJiEEvv", "_Z1kIJifEEvv"]), ["k", "k<float>"]);
    let lambdas = shown(["_Z2tkIZ1gPiEUliE_EvS0_T_", "_Z2tkIZ1gPiEUliE0_EvS0_T_"]);
    assert_eq!(lambdas, ["tk<g::lambda#1>", "tk<g::lambda#2>"]);
}

#[test]
fn varying_arguments_show_each_once() {
    let names = kernels(["_Z1kIiPiLi1ELb1EEvv", "_Z1kIfPfLi2ELb1EEvv"]);
    let names: Vec<_> = names.iter().collect();
    assert_eq!(varying_arguments(&names), ["k<int, 1>", "k<float, 2>"]);
    assert_eq!(format_1_names(&names), ["k<int>", "k<float>"]);
}

#[test]
fn host_function_names() {
    #[rustfmt::skip]
    let cases = [
        ("_ZN3cub21CUB_300001_SM_800_90015DeviceRadixSort8SortKeysIiiEE9cudaErrorPvRmPKT_PS6_T0_iiP11CUstream_st.isra.0", "cub::DeviceRadixSort::SortKeys"),
        ("_ZN6thrust27THRUST_300001_SM_800_900_NS8for_eachINS0_8cuda_cub5par_tEPiN41_GLOBAL__N__8c4f17c3_4_a_cu_49c3c11c_97363IncEEET0_RKNS0_6detail21execution_policy_baseIT_EES7_S7_T1_", "thrust::for_each"),
        ("_Z62__device_stub__ZN33_GLOBAL__N__765f88d7_4_s_cu_plain6hiddenEPiPi", "__device_stub_hidden"),
        ("main.cold", "main"),
        ("cudaLaunchKernel@plt", "cudaLaunchKernel"),
        ("std::pair<int, int> const* a::b<c<int> >(int) const [clone .part.0]", "a::b"),
        ("f(int)::{lambda(int)#1}::operator()(int) const", "f::{lambda#1}::operator()"),
        ("a::g() const::{lambda()#2}::operator()() const &", "a::g::{lambda#2}::operator()"),
        ("bool a::operator< <int>(int)", "a::operator<"),
        ("a::operator unsigned int() const", "a::operator unsigned int"),
        ("void (anonymous namespace)::name[abi:cxx11](int)", "(anonymous namespace)::name"),
    ];
    for (symbol, name) in cases {
        assert_eq!(function_name(symbol), name);
    }
}

#[test]
fn deep_names_demangle_and_bottomless_ones_fall_back() {
    let nested = |depth| format!("_Z1kI{}i{}Evv", "1aI".repeat(depth), "E".repeat(depth));
    let (deep, deeper, bottomless) = (nested(100), nested(101), nested(10_000));
    assert_eq!(KernelName::new(&deep).base_name, "k");
    let names = shown([&*deep, &*deeper]);
    assert_ne!(names[0], names[1]);
    assert_eq!(KernelName::new(&bottomless).full_name, bottomless);
}

fn mangled_type() -> impl Strategy<Value = String> {
    let leaf = prop::sample::select(vec!["i", "f", "Pi", "1a", "N1x1aE", "Li1E", "Lm1E"]);
    leaf.prop_map(String::from)
        .prop_recursive(3, 12, 3, |inner| {
            ("[ab]", prop::collection::vec(inner, 1..3))
                .prop_map(|(name, arguments)| format!("1{name}I{}E", arguments.concat()))
        })
}

proptest! {
    #[test]
    fn any_text_has_a_name(text in "(_Z|__nv_static_)?[ -~é]{1,40}") {
        prop_assert!(!KernelName::new(&text).base_name.is_empty());
        prop_assert!(!function_name(&text).is_empty());
    }

    #[test]
    fn distinct_kernels_get_distinct_names(
        arguments in prop::collection::vec(prop::collection::vec(mangled_type(), 1..4), 1..12),
    ) {
        let symbols: Vec<_> = arguments.iter().map(|a| format!("_Z1kI{}Evv", a.concat())).collect();
        let names = kernels(symbols.iter().map(String::as_str));
        let names: Vec<_> = names.iter().collect();
        for pair in names.windows(2) {
            let expected = pair[0].signature().cmp(&pair[1].signature());
            prop_assert_eq!(pair[0].cmp_signature(pair[1]), expected);
        }
        let distinct: HashSet<_> = names.iter().map(|name| name.signature()).collect();
        for short in [format_1_names(&names), varying_arguments(&names)] {
            prop_assert_eq!(short.iter().collect::<HashSet<_>>().len(), distinct.len());
        }
    }
}
