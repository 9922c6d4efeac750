//! The kinds of work that are hard to count.

use super::gpu::{Done, Gpu};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Case {
    /// A kernel runs twice, since counters pass over a first launch.
    Plain,
    Children,
    Updates,
    Loops,
    Threads,
    BlockingCalls,
    /// Enough launches, direct and replayed, for sampling to pass over most.
    Long,
}

impl Case {
    pub const ALL: [Case; 7] = [
        Case::Plain,
        Case::Children,
        Case::Updates,
        Case::Loops,
        Case::Threads,
        Case::BlockingCalls,
        Case::Long,
    ];

    pub(super) fn run(self, gpu: &Gpu) -> Done {
        match self {
            Case::Plain => gpu.launch(gpu.stream, 2),
            Case::Children => {
                let inner = gpu.graph(2, &[gpu.graph(3, &[])?])?;
                gpu.replay(gpu.instantiate(gpu.graph(1, &[inner, inner])?)?, 5)
            }
            Case::Updates => {
                let exec = gpu.instantiate(gpu.graph(4, &[])?)?;
                (0..5).try_for_each(|_| {
                    gpu.replay(exec, 2)?;
                    gpu.update(exec, gpu.graph(4, &[])?)
                })
            }
            Case::Loops => gpu.replay(gpu.instantiate(gpu.looping_graph()?)?, 5),
            Case::Threads => std::thread::scope(|scope| {
                let work = || {
                    let stream = gpu.enter()?;
                    gpu.launch(stream, 500)?;
                    gpu.wait(stream)
                };
                let threads = [(); 8].map(|()| scope.spawn(work));
                (threads.into_iter())
                    .try_for_each(|thread| thread.join().expect("a case does not panic"))
            }),
            Case::BlockingCalls => (0..5).try_for_each(|_| {
                gpu.launch(gpu.stream, 1)?;
                gpu.count()?;
                gpu.launch(gpu.stream, 1)?;
                gpu.wait(gpu.stream)?;
                gpu.allocate_and_free()?;
                gpu.wait_for_all()
            }),
            Case::Long => {
                let exec = gpu.instantiate(gpu.graph(20, &[])?)?;
                (0..1000).try_for_each(|_| {
                    gpu.launch(gpu.stream, 10)?;
                    gpu.replay(exec, 1)
                })
            }
        }
    }
}
