//! An `[[allow]]` table: a finding that is known to be harmless in some place.

use launchtrace_model::select::CallPath;
use launchtrace_model::{Glob, Source};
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
        let mut path = CallPath::default();
        path.names
            .extend(finding.path.iter().chain(&finding.call).map(String::as_str));
        let is_line = |glob: &Glob, source: &Source| glob.matches(&source.to_string());
        finding.id == self.finding
            && self.call.iter().all(|glob| path.matches(glob))
            && (self.kernel.iter()).all(|glob| {
                finding
                    .kernel
                    .iter()
                    .any(|name| glob.matches_kernel_name(name))
            })
            && (self.line.iter())
                .all(|glob| finding.source.iter().any(|source| is_line(glob, source)))
    }
}
