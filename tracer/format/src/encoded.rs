//! Records whose fields are not yet read. Nearly all of a trace is of three kinds, which a reader can
//! take from here at less cost than as a [`Record`](crate::Record).

use crate::wire::{Out, Wire, wire_struct};
use crate::{GpuKind, GpuRun, NodeId};

const SUBMIT: u32 = 21;
const QUERY: u32 = 25;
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
    pub fn is_submission_or_query(self) -> bool {
        matches!(self.kind, SUBMIT | QUERY)
    }

    /// The bytes of a submission before its duration, which are the same whenever its work is repeated.
    pub fn submission_head(self) -> Option<&'a [u8]> {
        let mut rest = Some(self.body).filter(|_| self.kind == SUBMIT)?;
        Encoded::get(&mut rest)?;
        // The stream, the stack and the two parts of the node.
        (0..4).try_for_each(|_| u32::get(&mut rest).map(drop))?;
        self.body.get(..self.body.len() - rest.len())
    }

    /// The duration of a submission, if it has this head.
    #[inline(always)]
    pub fn duration_after(self, head: &[u8]) -> Option<u64> {
        let rest = Some(self.body).filter(|_| self.kind == SUBMIT)?;
        let (start, mut rest) = rest.split_at_checked(head.len())?;
        // The two ends of a usual head cover it, and take less to compare than a call of `memcmp`.
        let is_same = match head.len() {
            8..=16 => ends::<8>(start) == ends(head),
            17..=32 => ends::<16>(start) == ends(head),
            _ => start == head,
        };
        is_same.then(|| u64::get(&mut rest))?
    }

    /// The duration of a [`Record::Query`](crate::Record::Query).
    #[inline(always)]
    pub fn query(mut self) -> Option<u64> {
        (self.kind == QUERY).then(|| u64::get(&mut self.body))?
    }

    /// The fields of a [`Record::GpuRun`](crate::Record::GpuRun), if it is of a timed kernel in no graph
    /// and its ids are small.
    #[inline(always)]
    pub fn plain_run(self) -> Option<GpuRun> {
        match (self.kind, self.body) {
            (
                GPU_RUN,
                &[
                    0,
                    shape @ ..0x80,
                    stream @ ..0x80,
                    0,
                    0,
                    1,
                    ref duration @ ..,
                ],
            ) => Some(GpuRun {
                kind: GpuKind::Kernel,
                shape: shape.into(),
                stream_number: stream.into(),
                node: NodeId::default(),
                duration: Some(u64::get(&mut { duration })?),
            }),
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

#[inline(always)]
fn ends<const N: usize>(bytes: &[u8]) -> Option<(&[u8; N], &[u8; N])> {
    bytes.first_chunk().zip(bytes.last_chunk())
}
