//! Images that cannot be read stand in the way of a verdict on the code.

use launchtrace_cubin::{Binary, Skipped};

use crate::gate::Obstacle;

/// The obstacle for a binary's unread images, as far as their code `is_unknown`.
pub fn obstacle(binary: &Binary, is_unknown: impl Fn(&Skipped) -> bool) -> Option<Obstacle> {
    let images = Vec::from_iter(binary.unread().filter(|image| is_unknown(image)));
    (!images.is_empty()).then(|| Obstacle::UnreadImages {
        binary: binary.path.clone(),
        images: images.len() as u64,
        reasons: images.iter().map(|image| image.reason).collect(),
    })
}
