//! Images that have been found in a file but not yet read.

use launchtrace_text::escape;

use crate::binary::Unit;
use crate::span::{Packing, Payload, Span};
use crate::target::{CodeKind, Target};

/// One payload and its images. There is one image, unless several were concatenated.
pub struct Located {
    pub unit: Unit,
    pub payload: Payload,
    pub parts: Vec<Part>,
    /// The payload was found by searching a data section, and so may be no device code at all.
    pub in_data: bool,
}

/// One image within what is unpacked.
pub struct Part {
    pub kind: CodeKind,
    /// The target in the fatbin header. A bare cubin or PTX file has none.
    pub target: Option<Target>,
    pub span: Span,
    /// The options for the driver's compiler, if the image is PTX.
    pub options: String,
}

impl Located {
    /// A cubin or PTX module that is in no fatbin.
    pub fn bare(unit: Unit, kind: CodeKind, span: Span) -> Self {
        Self {
            unit,
            payload: Payload {
                span,
                packing: Packing::None,
                plain_bytes: span.length,
            },
            parts: vec![Part {
                kind,
                target: None,
                span: Span::of(span.length),
                options: String::new(),
            }],
            in_data: false,
        }
    }

    pub fn describe(&self) -> String {
        let targets = self.parts.iter().filter_map(|part| part.target);
        let targets: String = targets.take(1).map(|target| format!("{target} ")).collect();
        let unit = self.unit.to_string();
        let (unit, offset) = (escape::terminal(&unit), self.payload.span.offset);
        format!("the {targets}image of {unit} at byte {offset}")
    }
}
