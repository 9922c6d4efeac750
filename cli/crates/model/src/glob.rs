//! Patterns for the names of calls, ranges and kernels.

use launchtrace_names::KernelName;
use wildmatch::WildMatch;

use super::Kernel;

/// A pattern in which only `*` and `?` are special.
#[derive(Clone, Debug, serde::Deserialize)]
#[serde(from = "String")]
pub struct Glob(WildMatch);

impl Glob {
    pub fn matches(&self, text: &str) -> bool {
        self.0.matches(text)
    }

    /// The two parts of a pattern that is written `DOMAIN@NAME`.
    pub fn in_domain(&self) -> Option<(Glob, Glob)> {
        let pattern = self.to_string();
        let (domain, name) = pattern.split_once('@')?;
        Some((domain.into(), name.into()))
    }

    /// A kernel matches by base, qualified or full name, so that no other kernel can change the answer.
    pub fn matches_kernel(&self, kernel: &Kernel) -> bool {
        self.matches_kernel_name(&kernel.names)
    }

    pub fn matches_kernel_name(&self, name: &KernelName) -> bool {
        self.matches(&name.base_name)
            || self.matches(&name.full_name)
            || self.matches(&name.qualified_name())
    }
}

impl From<&str> for Glob {
    fn from(pattern: &str) -> Self {
        Glob(WildMatch::new(pattern))
    }
}

impl From<String> for Glob {
    fn from(pattern: String) -> Self {
        pattern.as_str().into()
    }
}

impl std::fmt::Display for Glob {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}
