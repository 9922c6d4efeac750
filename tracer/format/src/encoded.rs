//! Records whose fields are not yet read. Nearly all of a trace is of two kinds, which a reader can
//! take from here at less cost than as a [`Record`](crate::Record).

use crate::wire::{Out, Wire, wire_struct};
use crate::{GpuRun, NodeId};

const SUBMIT: u32 = 21;
const GPU_RUN: u32 = 51;

/// A record, or the work in one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Encoded<'a> {
    pub kind: u32,
    pub body: &'a [u8],
}

impl<'a> Wire<'a> for Encoded<'a> {
    fn put(&self, out: &mut impl Out) {
        self.kind.put(out);
        self.body.put(out);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn get(input: &mut &'a [u8]) -> Option<Self> {
        let (kind, body) = (u32::get(input)?, <&[u8]>::get(input)?);
        Some(Encoded { kind, body })
    }
}

wire_struct! {
    /// The fields of [`Record::Submit`](crate::Record::Submit). A program repeats its work, so a
    /// reader can know that by its bytes.
    #[derive(Copy)]
    pub struct Submission<'a> {
        work: Encoded<'a>,
        stream: u32,
        stack: u32,
        node: NodeId,
        duration: u64,
    }
}

impl<'a> Encoded<'a> {
    #[inline(always)]
    pub fn submission(mut self) -> Option<Submission<'a>> {
        match self.kind {
            SUBMIT => Submission::get(&mut self.body),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn gpu_run(mut self) -> Option<GpuRun> {
        match self.kind {
            GPU_RUN => GpuRun::get(&mut self.body),
            _ => None,
        }
    }
}
