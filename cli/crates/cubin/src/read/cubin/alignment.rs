//! Bounds the alignment of each variable. A cubin records only the greatest of each section.

use object::LittleEndian as Le;
use object::read::elf::SectionHeader;

use super::layout::{Purpose, Section};
use crate::fingerprint::Alignment;

/// Where a variable lies in its section.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Extent {
    pub offset: u64,
    pub bytes: u64,
    pub symbol_index: usize,
}

/// The alignment of each of `variables`, which are all those of `section` in order of offset.
///
/// An alignment divides the variable's offset, and exceeds the padding before it.
pub fn bounds(section: &Section, variables: &[Extent]) -> Vec<Alignment> {
    let greatest = section.header.sh_addralign(Le).max(1);
    let mut end = 0;
    let mut alignments = Vec::new();
    for variable in variables {
        let most = 1 << (variable.offset | greatest).trailing_zeros();
        let least = match variable.offset.saturating_sub(end) {
            padding if padding < most => (padding + 1).next_power_of_two(),
            _ => 1,
        };
        alignments.push(Alignment { least, most });
        end = end.max(variable.offset.saturating_add(variable.bytes));
    }
    // Some variable has the section's alignment. ptxas puts the most aligned global first, and
    // leaves constants in the order of the source.
    let is_global = !matches!(section.purpose, Purpose::Bank(_));
    let is_explained = alignments.iter().any(|bounds| bounds.least == greatest);
    let mut candidates = alignments
        .iter_mut()
        .filter(|bounds| bounds.most == greatest);
    if let Some(first) = candidates.next()
        && !is_explained
        && (is_global || candidates.next().is_none())
    {
        first.least = greatest;
    }
    alignments
}
