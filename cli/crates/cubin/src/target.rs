//! What an image was compiled for, and which GPUs can load it.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CodeKind {
    Sass,
    Ptx,
}

/// The suffix of a target's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Features {
    Baseline,
    /// `sm_100f`: for later GPUs of its family too.
    Family,
    /// `sm_90a`: for that one GPU.
    Architecture,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Target {
    pub kind: CodeKind,
    /// 90 for `sm_90`.
    pub sm: u32,
    pub features: Features,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ComputeCapability {
    pub major: u32,
    pub minor: u32,
}

/// sm_101 is a family of its own, though it shares its major version with sm_100 and sm_103.
const LONE_FAMILY: ComputeCapability = ComputeCapability {
    major: 10,
    minor: 1,
};

impl Target {
    /// The name of the architecture, such as `sm_90a`, for SASS and PTX alike.
    pub fn architecture(self) -> String {
        let suffix = match self.features {
            Features::Baseline => "",
            Features::Family => "f",
            Features::Architecture => "a",
        };
        format!("sm_{}{suffix}", self.sm)
    }

    pub fn runs_on(self, gpu: ComputeCapability) -> bool {
        let own = ComputeCapability {
            major: self.sm / 10,
            minor: self.sm % 10,
        };
        match (self.kind, self.features) {
            (_, Features::Architecture) => own == gpu,
            (CodeKind::Ptx, Features::Baseline) => own <= gpu,
            (_, Features::Family) if (own == LONE_FAMILY) != (gpu == LONE_FAMILY) => false,
            _ => own.major == gpu.major && own.minor <= gpu.minor,
        }
    }

    /// Among the targets that run on a GPU, the driver loads the one that ranks highest.
    pub fn preference(self) -> impl Ord {
        (self.kind == CodeKind::Sass, self.sm, self.features)
    }
}

/// Spells the target as nvcc's `code=` does: `sm_90` for SASS, `compute_90` for PTX.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            CodeKind::Sass => f.write_str(&self.architecture()),
            CodeKind::Ptx => f.write_str(&self.architecture().replace("sm", "compute")),
        }
    }
}

impl fmt::Display for ComputeCapability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}{}", self.major, self.minor)
    }
}

#[cfg(test)]
mod tests {
    use super::CodeKind::{Ptx, Sass};
    use super::Features::{Architecture, Baseline, Family};
    use super::*;

    #[test]
    fn compatibility() {
        let gpus = [(8, 0), (8, 6), (9, 0), (10, 0), (10, 1), (10, 3), (12, 0)];
        let cases = [
            (Sass, 80, Baseline, "sm_80 sm_86"),
            (Sass, 86, Baseline, "sm_86"),
            (Sass, 100, Architecture, "sm_100"),
            (Ptx, 90, Architecture, "sm_90"),
            (Ptx, 100, Family, "sm_100 sm_103"),
            (Sass, 100, Family, "sm_100 sm_103"),
            (Sass, 101, Family, "sm_101"),
            (Ptx, 100, Baseline, "sm_100 sm_101 sm_103 sm_120"),
        ];
        for (kind, sm, features, expected) in cases {
            let target = Target { kind, sm, features };
            let gpus = gpus.map(|(major, minor)| ComputeCapability { major, minor });
            let able = gpus.into_iter().filter(|&gpu| target.runs_on(gpu));
            let able: Vec<_> = able.map(|gpu| gpu.to_string()).collect();
            assert_eq!(able.join(" "), expected, "{target}");
        }
    }
}
