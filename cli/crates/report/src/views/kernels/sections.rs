//! The sections that several reports of `kernels` have.

use std::io;

use itertools::Itertools;
use launchtrace_analysis::code::budget::Breaches;
use launchtrace_cubin::{Binary, SkipReason};
use launchtrace_text::units::{bytes, count};

use super::listing::abridge;
use crate::render::{Document, style};
use crate::views::check::reasons;

/// The images that were found but not read, by their reason.
pub fn skipped(document: &mut Document, binaries: &[Binary]) -> io::Result<()> {
    for binary in binaries.iter().filter(|binary| !binary.skipped.is_empty()) {
        document.heading(&format!("Not counted in {}", binary.path.display()))?;
        let sorted = Vec::from_iter(binary.skipped.iter().sorted_by_key(|image| image.reason));
        for images in sorted.chunk_by(|a, b| a.reason == b.reason) {
            let reason = images[0].reason;
            let size = bytes(images.iter().map(|image| image.stored_bytes).sum());
            let units = abridge(images.iter().map(|image| &image.unit), 3);
            let images = count(images.len() as u64, "image");
            let style = match reason {
                SkipReason::AlreadyLinked => style::DIM,
                _ => style::WARNING,
            };
            document.line(&format!("{reason}: {images}, {size}, in {units}"), style)?;
        }
    }
    Ok(())
}

pub fn budgets(document: &mut Document, budgets: Option<&Breaches>) -> io::Result<()> {
    let Some(Breaches(budgets)) = budgets else {
        return Ok(());
    };
    document.heading("Budgets")?;
    if budgets.iter().all(Vec::is_empty) {
        let kept = format!("{} kept", count(budgets.len() as u64, "budget"));
        return document.line(&kept, style::GOOD);
    }
    (budgets.iter().flatten().map(reasons::breach))
        .try_for_each(|breach| document.line(&format!("failed: {breach}"), style::BAD))
}
