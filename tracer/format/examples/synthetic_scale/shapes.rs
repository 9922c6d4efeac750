//! The kinds of program that can be made up.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;

use launchtrace_format::{
    Blocking, Direction, NodeId, Record, StreamKind, WaitCause, Work, packed,
};

use super::program::{Program, Settings};

/// What a program does in one round of its main loop.
type Round = fn(&mut Program<'_>, u32) -> io::Result<()>;

pub const SHAPES: [(&str, Round); 11] = [
    ("calls", |program, round| test_case(program, round % 21)),
    ("single", |program, round| program.call(round % 21, 1)),
    ("loop", |program, round| program.launch(round % 5)),
    ("irregular", |program, round| {
        program.launch(fastrand::Rng::with_seed(round.into()).u32(..))
    }),
    ("replays", |program, round| {
        if round == 0 {
            program.capture(|it| (0..100).try_for_each(|layer| it.call(layer % 4, 5)))?;
        }
        program.replay(1)
    }),
    ("distinct", test_case),
    // Each thread's group stays open, since every wait is for a stream with nothing in it.
    ("threads", |program, round| {
        program.thread = round;
        program.new_stream(StreamKind::NonBlocking)?;
        program.launch(0)?;
        program.wait(WaitCause::Stream, 1)
    }),
    ("streams", |program, _| {
        program.new_stream(StreamKind::NonBlocking)?;
        program.launch(0)?;
        program.wait(WaitCause::Stream, 1)
    }),
    ("graphs", |program, round| {
        let graph = program.capture(|program| program.call(round % 21, 5))?;
        program.replay(graph)
    }),
    ("processes", |program, round| test_case(program, round % 21)),
    ("mixed", anything),
];

/// Launches that each process of `processes` makes.
const LAUNCHES_OF_A_PROCESS: u64 = 1000;

/// Writes a trace of about so many launches. `seed` matters only to `mixed`.
pub fn write(
    shape: &str,
    launches: u64,
    seed: u64,
    settings: Settings,
    file: &Path,
) -> io::Result<()> {
    let known = SHAPES.iter().find(|(name, _)| *name == shape);
    let (_, round) = known.ok_or_else(|| io::Error::other(format!("{shape} is no shape")))?;
    let processes = match shape {
        "processes" => launches.div_ceil(LAUNCHES_OF_A_PROCESS),
        "mixed" => 1 + seed % 3,
        _ => 1,
    };
    let mut out = packed::Writer::new(BufWriter::new(File::create(file)?))?;
    for process in 0..processes {
        let mut program = Program::start(&mut out, process as u32, settings)?;
        if shape == "mixed" {
            program.rng.seed(seed << 2 | process);
        }
        for number in 0.. {
            if program.launches >= launches / processes {
                break;
            }
            round(&mut program, number)?;
        }
        program.finish()?;
    }
    out.finish().map(drop)
}

/// A call of 2 to 8 kernels in a range of its own, and a wait for it.
fn test_case(program: &mut Program<'_>, case: u32) -> io::Result<()> {
    program.open(&format!("case {case}"))?;
    program.call(case, 2 + case % 7)?;
    program.close()?;
    program.wait_for_stream()
}

/// Something of everything, from four threads into four streams, with records that come late.
fn anything(program: &mut Program<'_>, round: u32) -> io::Result<()> {
    if round == 0 {
        program.stragglers = 8;
        for kind in [
            StreamKind::Blocking,
            StreamKind::NonBlocking,
            StreamKind::NonBlocking,
        ] {
            program.new_stream(kind)?;
        }
        program.capture(|it| (0..3).try_for_each(|kind| it.call(kind, 2).and(it.launch(7))))?;
    }
    let (number, event, stream) = (program.rng.u32(..3), program.rng.u64(1..4), program.stream);
    match program.rng.u32(..24) {
        0..=2 => program.thread = program.rng.u32(..4),
        3..=4 => program.stream = program.rng.u32(1..=4),
        5..=8 => program.launch(number)?,
        9..=10 => program.call(number, 1 + number)?,
        11 => program.open(&format!("stage {number}"))?,
        12..=14 => program.close()?,
        15 => program.submit(Work::Memset { bytes: event }, NodeId::default())?,
        16 => {
            let copy = Work::Copy {
                direction: Direction::DeviceToHost,
                bytes: event,
                blocking: [Blocking::No, Blocking::Synchronous, Blocking::Pageable]
                    [number as usize],
            };
            program.submit(copy, NodeId::default())?;
        }
        17..=18 => program.wait_for_stream()?,
        19 => program.wait(WaitCause::Event, event)?,
        20 => program.wait(WaitCause::Context, 0)?,
        21 => program.record(Record::EventRecorded { event, stream })?,
        22 => program.record(Record::EventAwaited { event, stream })?,
        _ => program.replay(1)?,
    }
    Ok(())
}
