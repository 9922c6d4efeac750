//! An `[[allow]]` table: a finding that is known to be harmless in some place.

use launchtrace_model::Glob;
use serde::{Deserialize, Deserializer, de};

use crate::findings::{Finding, FindingId};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an [[allow]] table")]
pub struct Allowance {
    finding: FindingId,
    call: Option<Glob>,
    kernel: Option<Glob>,
    line: Option<Glob>,
    #[serde(rename = "reason", deserialize_with = "some_words")]
    _reason: (),
}

fn some_words<'de, D: Deserializer<'de>>(deserializer: D) -> Result<(), D::Error> {
    match String::deserialize(deserializer)?.trim() {
        "" => Err(de::Error::custom(
            "`reason` has to say why the finding is harmless",
        )),
        _ => Ok(()),
    }
}

impl Allowance {
    pub fn allows(&self, finding: &Finding) -> bool {
        let is_call = |glob| finding.call_path().matches(glob);
        let is_kernel =
            |glob: &Glob| (finding.kernel.iter()).any(|name| glob.matches_kernel_name(name));
        let is_line =
            |glob: &Glob| (finding.source.iter()).any(|source| glob.matches(&source.to_string()));
        finding.id == self.finding
            && self.call.as_ref().is_none_or(is_call)
            && self.kernel.as_ref().is_none_or(is_kernel)
            && self.line.as_ref().is_none_or(is_line)
    }
}
