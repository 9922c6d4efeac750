//! The kinds of program that can be made up.

use std::path::Path;

use launchtrace_format::{
    Blocking, Direction, NodeId, Record, StreamKind, Timing, WaitCause, Work,
};

use crate::program::{Program, Settings};
use crate::{Setup, Writer};

/// What a program does in one round of its main loop.
type Round = fn(&mut Program<'_>, u32);

pub const SHAPES: [(&str, Round); 12] = [
    ("calls", |program, round| test_case(program, round % 21)),
    ("single", |program, round| program.call(round % 21, 1)),
    ("loop", |program, round| program.launch(round % 5)),
    ("irregular", |program, round| {
        program.launch(fastrand::Rng::with_seed(round.into()).u32(..))
    }),
    ("replays", |program, round| {
        if round == 0 {
            program.capture(|program| (0..100).for_each(|layer| program.call(layer % 4, 5)));
        }
        program.replay(1)
    }),
    ("distinct", |program, round| {
        let name = String::from_iter(
            round
                .to_string()
                .bytes()
                .map(|digit| char::from(digit + 49)),
        );
        named_case(program, &name, round)
    }),
    ("numbered", |program, round| {
        named_case(program, &format!("step {round}"), 0)
    }),
    ("threads", |program, round| {
        program.out.thread = round;
        program.out.new_stream(StreamKind::NonBlocking);
        program.launch(0);
        program.wait(WaitCause::Stream, 1)
    }),
    ("streams", |program, _| {
        program.out.new_stream(StreamKind::NonBlocking);
        program.launch(0);
        program.wait(WaitCause::Stream, 1)
    }),
    ("graphs", |program, round| {
        let graph = program.capture(|program| program.call(round % 21, 5));
        program.replay(graph)
    }),
    ("processes", |program, round| test_case(program, round % 21)),
    ("mixed", anything),
];

/// Launches that each process of `processes` makes.
const LAUNCHES_OF_A_PROCESS: u64 = 1000;

/// Writes a trace of about so many launches.
pub fn write(shape: &str, launches: u64, seed: u64, settings: Settings, file: &Path) {
    let known = SHAPES.iter().find(|(name, _)| *name == shape);
    let (_, round) = known.expect("the shape is a known one");
    let processes = match shape {
        "processes" => launches.div_ceil(LAUNCHES_OF_A_PROCESS),
        "mixed" => 1 + seed % 3,
        _ => 1,
    };
    let setup = |rank: u64| {
        let timing = if settings.untimed {
            Timing::None
        } else {
            Timing::Kernels
        };
        let mut setup = Setup::new(vec![b"synthetic"], timing);
        (setup.process.pid, setup.process.rank) = (100 + rank as u32, Some(rank as u32));
        setup
    };
    let mut out = Writer::create(file, setup(0));
    for process in 0..processes {
        if process > 0 {
            out.next_process(setup(process));
        }
        let mut program = Program::start(&mut out, seed << 2 | process, settings);
        for number in 0.. {
            if program.launches >= launches / processes {
                break;
            }
            round(&mut program, number);
        }
        program.finish();
    }
    out.finish();
}

/// A call of 2 to 8 kernels in a range of its own, and a wait for it.
fn test_case(program: &mut Program<'_>, case: u32) {
    named_case(program, &format!("case {case}"), case)
}

fn named_case(program: &mut Program<'_>, name: &str, case: u32) {
    program.out.open(0, name.as_bytes());
    program.call(case, 2 + case % 7);
    program.out.close(0);
    program.wait_for_stream()
}

/// Something of everything, from four threads into four streams, with records that come late.
fn anything(program: &mut Program<'_>, round: u32) {
    if round == 0 {
        program.stragglers = 8;
        for kind in [
            StreamKind::Blocking,
            StreamKind::NonBlocking,
            StreamKind::NonBlocking,
        ] {
            program.out.new_stream(kind);
        }
        program.capture(|program| {
            (0..3).for_each(|kind| {
                program.call(kind, 2);
                program.launch(7)
            })
        });
    }
    let (number, event, stream) = (
        program.rng.u32(..3),
        program.rng.u64(1..4),
        program.out.stream,
    );
    match program.rng.u32(..24) {
        0..=2 => program.out.thread = program.rng.u32(..4),
        3..=4 => program.out.stream = program.rng.u32(1..=4),
        5..=8 => program.launch(number),
        9..=10 => program.call(number, 1 + number),
        11 => program.out.open(0, format!("stage {number}").as_bytes()),
        12..=14 => program.out.close(0),
        15 => program.submit(Work::Memset { bytes: event }, NodeId::default()),
        16 => {
            let copy = Work::Copy {
                direction: Direction::DeviceToHost,
                bytes: event,
                pageable: false,
                blocking: [Blocking::No, Blocking::Synchronous, Blocking::Pageable]
                    [number as usize],
            };
            program.submit(copy, NodeId::default());
        }
        17..=18 => program.wait_for_stream(),
        19 => program.wait(WaitCause::Event, event),
        20 => program.wait(WaitCause::Context, 0),
        21 => program.out.record(Record::EventRecorded {
            event,
            stream,
            duration: 0,
        }),
        22 => program.out.record(Record::EventAwaited {
            event,
            stream,
            duration: 0,
        }),
        _ => program.replay(1),
    }
}
