//! Parses one unpacked image, of either kind.

use super::error::Fault;
use super::graph::Contents;
use super::{cubin, ptx};
use crate::fingerprint::Scheme;
use crate::target::CodeKind;

pub fn parse<'a>(
    kind: CodeKind,
    image: &'a [u8],
    options: &str,
    scheme: Scheme,
) -> Result<Contents<'a>, Fault> {
    let mut contents = match kind {
        CodeKind::Sass => cubin::parse(image, scheme)?,
        CodeKind::Ptx => ptx::parse(image, options, scheme)?,
    };
    contents.graph.connect_pointer_calls();
    Ok(contents)
}
