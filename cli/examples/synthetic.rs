//! Writes made-up traces for the tests in `tests/export`: `synthetic DIRECTORY [LAUNCHES]`.
//!
//! No GPU is behind any of their figures.

use std::path::{Path, PathBuf};

use launchtrace_format::{Launch, Record, StreamKind, Timing, TroubleKind};
use launchtrace_synthetic::{Setup, Writer};

const HOSTILE: [&[u8]; 8] = [
    b"</script><img src=x onerror=\"document.title='hacked'\">",
    b"<!--<script>",
    b"=CONCAT(\"a\",\"b\")",
    b"two\nlines,\r\"quoted\"",
    b"\x1b[2Jescape\x07",
    b"invalid \xff\xfe bytes",
    "reversed \u{202e}txet".as_bytes(),
    b"__proto__",
];

/// Writes `NAME.ltrace`, of one process with one thread.
fn write(directory: &Path, name: &str, body: impl FnOnce(&mut Writer)) {
    let (program, gpu) = match name {
        "hostile" => (HOSTILE[2], HOSTILE[0]),
        _ => (
            name.split('-').next().unwrap_or(name).as_bytes(),
            &b"Synthetic GPU"[..],
        ),
    };
    let mut setup = Setup::new(vec![program], Timing::Kernels);
    (setup.process.host, setup.process.rank) = (b"node7", Some(3));
    (setup.process.executable, setup.device.name) = (program, gpu);
    setup.process.tags = vec![program, b"backend=lrb"];
    let mut out = Writer::create(&directory.join(format!("{name}.ltrace")), setup);
    out.tick = 2000;
    body(&mut out);
    match name {
        "killed" => out.end_run(None, Some(9)),
        _ => out.define(Record::Exit { status: 0 }),
    }
    out.finish();
}

fn kernel(out: &mut Writer, symbol: impl AsRef<[u8]>) -> Launch {
    out.timed_kernel(symbol.as_ref(), 64, 256, 32)
}

/// A range around launches, each with its time on the GPU.
fn call(
    out: &mut Writer,
    name: impl AsRef<[u8]>,
    launches: impl IntoIterator<Item = (Launch, u64)>,
) {
    out.open(0, name.as_ref());
    for (launch, duration) in launches {
        out.run(launch, 1000, duration);
    }
    out.close(0);
}

/// Every name that a program controls is markup, a formula, control codes or not UTF-8.
fn hostile(out: &mut Writer) {
    out.define(Record::Trouble {
        kind: TroubleKind::Environment,
        message: HOSTILE[0],
    });
    for name in HOSTILE {
        let kernel = kernel(out, name);
        out.open(0, name);
        call(out, name, [(kernel, 1000)]);
        out.close(0);
    }
}

/// Kernels of one stream that overlap, and ranges of two domains that cross.
fn crossing(out: &mut Writer) {
    let kernel = kernel(out, "overlapping");
    out.define(Record::Name {
        id: 1,
        text: b"other",
    });
    out.open(0, b"first");
    out.open(1, b"second");
    for duration in [5000, 5000, 500, 0] {
        out.run(kernel, 1000, duration);
    }
    out.close(0);
    out.close(1);
}

/// SIGKILL ends it inside a range, after calls that took far longer.
fn killed(out: &mut Writer) {
    let [slow, last] = ["slow", "last"].map(|name| kernel(out, name));
    call(out, "whole", [(slow, 1500); 4]);
    out.open(0, b"cut short");
    out.run(last, 1000, 100);
}

/// One call whose kernel takes 20 µs at first, and then `later` nanoseconds in another stream.
fn phased(out: &mut Writer, later: u64) {
    let kernel = kernel(out, "sort");
    for duration in [20_000, later] {
        out.new_stream(StreamKind::NonBlocking);
        (0..30).for_each(|_| call(out, "benchmark", [(kernel, duration)]));
    }
}

/// Calls of four kernels over and over, and only at the very end a name that CSV must quote.
fn many(out: &mut Writer, launches: u64) {
    let kernels = ["count", "scan", "scatter", "sort"].map(|name| kernel(out, name));
    for round in 0..launches / 4 - 1 {
        call(
            out,
            "repeated",
            kernels.map(|kernel| (kernel, 800 + round * 7919 % 1000)),
        );
    }
    call(out, "last, \"quoted\"", kernels.map(|kernel| (kernel, 800)));
}

/// Nothing folds: every call has a name of its own, and one has steps that never repeat.
fn unfolded(out: &mut Writer, calls: u64) {
    let kernels = Vec::from_iter((0..1000).map(|number| kernel(out, format!("kernel_{number}"))));
    for number in 0..calls {
        call(
            out,
            format!("iteration {number}"),
            [(kernels[0], 100 + number % 1000)],
        );
    }
    call(
        out,
        "long",
        kernels.into_iter().map(|kernel| (kernel, 1000)),
    );
}

fn main() -> anyhow::Result<()> {
    let mut arguments = std::env::args().skip(1);
    let usage = anyhow::anyhow!("usage: synthetic DIRECTORY [LAUNCHES]");
    let directory = &PathBuf::from(arguments.next().ok_or(usage)?);
    let launches = arguments
        .next()
        .map_or(Ok(40_000), |count| count.parse::<u64>())?
        .max(4);
    write(directory, "hostile", hostile);
    write(directory, "crossing", crossing);
    write(directory, "killed", killed);
    write(directory, "phased", |out| phased(out, 60_000));
    write(directory, "phased-slower", |out| phased(out, 90_000));
    write(directory, "many", |out| many(out, launches));
    write(directory, "unfolded", |out| unfolded(out, launches / 8));
    Ok(())
}
