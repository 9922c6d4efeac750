//! Names of kernels and host functions: demangled, free of build accidents, and short.
//!
//! | A kernel's | Is | Used for |
//! |---|---|---|
//! | symbol | The mangled name | What traces and binaries hold |
//! | [signature](KernelName::signature) | Demangled whole. The *full name* is its start | Telling kernels apart in one build |
//! | [identity](KernelName::identity) | The signature without what a source's layout decides | Snapshots and comparisons |
//! | base name | The function's name alone | Globs, and pairing what is left |
//! | [report name](report_names) | The base name, and what tells it from the other kernels | Every report |

#![forbid(unsafe_code)]

mod accidents;
pub mod calls;
mod demangle;
mod difference;
mod distinguish;
mod identity;
mod overloads;
mod purpose;
mod signature;
mod tokens;
mod tree;

use std::cmp::Ordering;

pub use difference::{Difference, Place, differences, nearest};
pub use distinguish::{format_1_names, report_names, varying_arguments};
pub use identity::without_const_parameters;
use indexmap::IndexSet;
use signature::Signature;

/// The names of one kernel, from the most exact to the shortest.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KernelName {
    /// The mangled name, as recorded.
    pub symbol: String,
    /// The qualified name without build accidents. A template instance ends with its arguments,
    /// `ns::fill<int>`; any other C++ kernel with its parameters, `ns::fill(int*)`, since nothing
    /// else tells its overloads apart.
    pub full_name: String,
    /// The function's name alone: `fill`.
    pub base_name: String,
    /// The parameter list, if `full_name` leaves it out.
    omitted_parameters: String,
}

impl KernelName {
    /// Names the kernel behind `symbol`. What cannot be demangled is its own name.
    pub fn new(symbol: &str) -> Self {
        let bare = accidents::strip_static_prefix(symbol);
        let Some(text) = demangle::demangle(bare) else {
            return Self::verbatim(symbol, bare);
        };
        Self::demangled(symbol, &accidents::remove(&text))
            .unwrap_or_else(|| Self::verbatim(symbol, bare))
    }

    /// The names of a kernel that is known only by its [identity](Self::identity).
    pub fn from_identity(identity: &str) -> Self {
        Self::demangled("", identity).unwrap_or_else(|| Self::verbatim("", identity))
    }

    fn demangled(symbol: &str, text: &str) -> Option<Self> {
        let signature = Signature::split(text);
        let base_name = Some(signature.base_name()).filter(|name| !name.is_empty())?;
        let (shown, omitted) = if signature.name.ends_with('>') {
            ("", signature.parameters)
        } else {
            (signature.parameters, "")
        };
        Some(Self {
            symbol: symbol.to_owned(),
            full_name: format!("{}{shown}", signature.name),
            base_name,
            omitted_parameters: omitted.to_owned(),
        })
    }

    fn verbatim(symbol: &str, name: &str) -> Self {
        Self {
            symbol: symbol.to_owned(),
            full_name: name.to_owned(),
            base_name: name.to_owned(),
            omitted_parameters: String::new(),
        }
    }

    /// The full name with its parameters: equal for two symbols just when they are one function,
    /// even among overloaded templates.
    pub fn signature(&self) -> String {
        format!("{}{}", self.full_name, self.omitted_parameters)
    }

    /// Compares two [signatures](Self::signature) without building them.
    pub fn cmp_signature(&self, other: &Self) -> Ordering {
        let common = self.full_name.len().min(other.full_name.len());
        let [(head, rest), (other_head, other_rest)] = [self, other].map(|name| {
            let (head, tail) = name.full_name.as_bytes().split_at(common);
            (head, tail.iter().chain(name.omitted_parameters.as_bytes()))
        });
        head.cmp(other_head).then_with(|| rest.cmp(other_rest))
    }

    /// The name with its namespaces but no arguments, which all instances of a template share.
    pub fn qualified_name(&self) -> String {
        Signature::split(&self.full_name).qualified_name()
    }

    /// A name for pairing one kernel across library versions: the base name with the distinct
    /// built-in types among its own template arguments, as in `DeviceScanKernel<int, unsigned int>`.
    ///
    /// Namespaces, policies and helper types get renamed, while key and offset types stay. Two
    /// kernels can share a stable name, and one can lose it, so pair by identity first, then by
    /// this, then by `base_name`.
    pub fn stable_name(&self) -> String {
        let root = self.tree();
        let types = root.arguments.iter().filter_map(tree::Node::built_in_type);
        let types = Vec::from_iter(IndexSet::<&str>::from_iter(types));
        if types.is_empty() {
            return self.base_name.clone();
        }
        format!("{}<{}>", self.base_name, types.join(", "))
    }

    /// The first built-in type among its template arguments, at any depth. In CUB, Thrust and
    /// PyTorch that is the type of the keys or elements.
    pub fn key_type(&self) -> Option<String> {
        self.tree().first_built_in_type().map(str::to_owned)
    }

    /// The tree of the template arguments.
    fn tree(&self) -> tree::Node {
        tree::Node::parse(Signature::split(&self.full_name).name)
    }
}

/// The name of a host function as a person would write it, such as `thrust::sort`: no template
/// arguments, parameters, return type, compiler suffix or build accident.
///
/// `symbol` may be mangled, demangled or plain C.
pub fn function_name(symbol: &str) -> String {
    let bare = accidents::strip_clone_suffix(accidents::strip_static_prefix(symbol));
    let text = demangle::demangle(bare).unwrap_or_else(|| bare.to_owned());
    let name = Signature::split(&accidents::remove(&text)).qualified_name();
    if name.is_empty() {
        return symbol.to_owned();
    }
    // nvcc names a kernel's launch stub after the kernel's whole symbol, hashes included.
    match name.strip_prefix("__device_stub_") {
        Some(kernel) if kernel.starts_with("_Z") => {
            format!("__device_stub_{}", KernelName::new(kernel).base_name)
        }
        _ => name,
    }
}
