//! What a kernel is for: a harness's own, or one of PyTorch's generic ones, whose functor says what it does.

use super::KernelName;
use super::signature::scopes;
use super::tokens::ANONYMOUS;
use super::tree::Node;

const HARNESS: [&str; 2] = [
    "(anonymous namespace)::block_stream(int const volatile*, int volatile*, double)",
    "(anonymous namespace)::get_timestamps_kernel(unsigned long*, unsigned long*)",
];
const NAMESPACE: &str = "at::native::";
/// Parts of the names of the kernels that run any functor.
const GENERIC: [&str; 4] = [
    "elementwise_kernel",
    "elementwise_grid_stride_kernel",
    "reduce_kernel",
    "multi_tensor_apply_kernel",
];
/// Starts of the names of the templates that only hold or call a functor.
const WRAPPERS: [&str; 15] = [
    "gpu_kernel",
    "gpu_index_kernel",
    "AUnaryFunctor",
    "BUnaryFunctor",
    "BinaryFunctor",
    "ReduceOp",
    "func_wrapper_t",
    "TensorList",
    "FusedOptimizerTensorList",
    "BinaryOp",
    "UnaryOp",
    "TernaryOp",
    "OpaqueType",
    "LoadWith",
    "StoreWith",
];
const PREFIXES: [&str; 6] = [
    "CUDAFunctorOnSelf_",
    "CUDAFunctorOnOther_",
    "CUDAFunctor_",
    "launch_",
    "_cuda_",
    "_",
];
const SUFFIXES: [&str; 10] = [
    "_impl",
    "_cudakernel",
    "_cuda",
    "_out",
    "_kernel",
    "_functor",
    "_internal",
    "_and_transform",
    "_ops",
    "_op",
];

impl KernelName {
    /// The base name, after its purpose if that says more: `sin: vectorized_elementwise_kernel`.
    pub fn plain_name(&self) -> String {
        match self.purpose() {
            Some(purpose) => format!("{purpose}: {}", self.base_name),
            None => self.base_name.clone(),
        }
    }

    /// Whether nvbench launches it around the code that it measures.
    #[inline]
    pub fn is_harness(&self) -> bool {
        HARNESS.contains(&&*self.full_name)
    }

    fn purpose(&self) -> Option<String> {
        let is_generic = GENERIC.iter().any(|part| self.base_name.contains(part));
        if !is_generic || !self.full_name.contains(NAMESPACE) {
            return None;
        }
        self.tree()
            .arguments
            .iter()
            .find_map(functor)
            .map(|functor| plain(&functor))
    }
}

/// The first functor in this argument, or the function that holds it if it is a lambda.
fn functor(node: &Node) -> Option<String> {
    let is_standard = node.text.starts_with("std::") && node.text != "std::array";
    if !node.text.starts_with(NAMESPACE) && !is_standard {
        return None;
    }
    let scopes = scopes(&node.text).into_iter();
    let outer = scopes.take_while(|scope| !scope.starts_with("{lambda"));
    let name = outer
        .filter(|scope| scope != "operator()" && scope != ANONYMOUS)
        .last()?;
    match WRAPPERS.iter().any(|start| name.starts_with(start)) {
        true => node.arguments.iter().find_map(functor),
        false => Some(name),
    }
}

/// `compare_eq` for `CompareEqFunctor`, and `sin` for `sin_kernel_cuda`.
fn plain(functor: &str) -> String {
    let bare = PREFIXES
        .iter()
        .find_map(|prefix| functor.strip_prefix(prefix));
    let mut words = String::new();
    for letter in bare.unwrap_or(functor).chars() {
        if letter.is_uppercase() && words.ends_with(|last: char| last.is_lowercase()) {
            words.push('_');
        }
        words.push(letter);
    }
    let words = words.to_lowercase();
    let mut words = &*words;
    while let Some(shorter) = SUFFIXES
        .iter()
        .find_map(|suffix| words.strip_suffix(suffix))
    {
        words = shorter;
    }
    words.to_owned()
}
