//! Describes a trace's calls as a snapshot does, with nothing that varies between runs or builds.

use std::fmt::Write;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Architectures, Key, Seen, Settings, Steps, Strictness, Subject, unmarked};
use crate::check::diff::{DETAILS, Line};
use crate::check::report::MAX_SOURCES;
use crate::model::{
    Call, FoundBy, Gpu, Id, Instance, Interner, Kernel, Mode, Op, Source, Text, Trace, Work,
};
use crate::names;
use crate::render::{escape, units};

type KernelNames = FxHashMap<Id<Kernel>, String>;
/// One of some equal instances, their number, and the places that made them.
type Alike<'t> = (Instance<'t>, u64, Vec<&'t Source>);

struct Observer<'a> {
    trace: &'a Trace,
    settings: Settings,
    lines: &'a mut Interner<Text>,
    /// For each set of kernels that some call launches.
    names: FxHashMap<Vec<Id<Kernel>>, Rc<KernelNames>>,
    found: Architectures,
}

pub fn observe(
    subject: &Subject<'_>,
    settings: Settings,
    lines: &mut Interner<Text>,
) -> Architectures {
    let trace = subject.trace;
    let mut observer = Observer {
        trace,
        settings,
        lines,
        names: FxHashMap::default(),
        found: Architectures::new(),
    };
    let threaded = unmarked::Threaded::find(trace);
    for &call in subject.calls {
        observer.add_call(
            call,
            call.instances()
                .filter(|&instance| !threaded.regroups(instance)),
        );
    }
    for (group, instances) in threaded.groups(subject.selection) {
        let key = Key {
            program: spell(group.program),
            title: spell(group.name),
            mode: Mode::Direct,
        };
        let steps = observer.steps(group.works.iter().map(|&id| (id, &trace.works[id])));
        observer.add(
            group.gpu.map(|gpu| &trace.gpus[gpu]),
            key,
            steps,
            instances,
            &[],
        );
    }
    observer.found
}

impl<'a> Observer<'a> {
    fn add_call(&mut self, call: Call<'a>, instances: impl Iterator<Item = Instance<'a>>) {
        let key = Key {
            program: spell(call.program()),
            title: spell(&title(call)),
            mode: call.mode(),
        };
        // The instances of one call agree in all but their grids and sizes.
        let sizes_matter = self.settings.strictness >= Strictness::Grid;
        let mut alike: FxHashMap<Vec<Id<Work>>, Alike> = FxHashMap::default();
        for instance in instances {
            let works = if sizes_matter {
                instance.ops().map(Op::work_id).collect()
            } else {
                Vec::new()
            };
            let (_, count, sources) = alike.entry(works).or_insert((instance, 0, Vec::new()));
            *count += 1;
            let is_wanted =
                |source: &&Source| sources.len() < MAX_SOURCES && !sources.contains(source);
            if let Some(source) = instance.source().filter(is_wanted) {
                sources.push(source);
            }
        }
        for (instance, count, sources) in alike.into_values() {
            let steps = self.steps(instance.ops().map(|op| (op.work_id(), op.work())));
            self.add(call.gpu(), key.clone(), steps, count, &sources);
        }
    }

    fn add(
        &mut self,
        gpu: Option<&Gpu>,
        key: Key,
        steps: Steps,
        instances: u64,
        sources: &[&Source],
    ) {
        let architecture = gpu.map_or("unknown".to_owned(), Gpu::architecture);
        let sequences = self
            .found
            .entry(architecture)
            .or_default()
            .entry(key)
            .or_default();
        let seen: &mut Seen = sequences.entry(steps).or_default();
        if self.settings.counts {
            *seen.instances.get_or_insert(0) += instances;
        }
        for &source in sources {
            if seen.sources.len() < MAX_SOURCES && !seen.sources.contains(source) {
                seen.sources.push(source.clone());
            }
        }
    }

    fn steps(&mut self, works: impl Iterator<Item = (Id<Work>, &'a Work)> + Clone) -> Steps {
        let names = self.kernel_names(
            works
                .clone()
                .filter_map(|(_, work)| Some(work.launch()?.kernel)),
        );
        let mut known: FxHashMap<Id<Work>, Line> = FxHashMap::default();
        let line = |(id, work): (_, &Work)| {
            *known.entry(id).or_insert_with(|| {
                let name = work.launch().map_or("", |launch| &names[&launch.kernel]);
                self.lines
                    .id(step_text(self.trace, work, name, self.settings.strictness))
            })
        };
        works.map(line).collect()
    }

    /// Tells these kernels from each other only, so that no other call can change their names.
    fn kernel_names(&mut self, launched: impl Iterator<Item = Id<Kernel>>) -> Rc<KernelNames> {
        let kernels = &self.trace.kernels;
        let mut ids: Vec<_> = launched.collect::<FxHashSet<_>>().into_iter().collect();
        ids.sort_unstable_by_key(|&id| {
            (
                &kernels[id].names.base_name,
                &kernels[id].names.full_name,
                id,
            )
        });
        let names = self.names.entry(ids).or_insert_with_key(|ids| {
            let full: Vec<_> = ids.iter().map(|&id| &kernels[id].names).collect();
            Rc::new(
                ids.iter()
                    .copied()
                    .zip(names::display_names(&full))
                    .collect(),
            )
        });
        Rc::clone(names)
    }
}

/// The line for a step. `kernel` is the name to use if it is a launch.
pub fn step_text(trace: &Trace, work: &Work, kernel: &str, strictness: Strictness) -> Text {
    let Some(launch) = work.launch() else {
        return work.name(trace).into();
    };
    let mut text = format!("kernel {}", spell(kernel));
    if strictness >= Strictness::Block {
        let _ = write!(text, "{DETAILS}{}", units::dim3(launch.block));
    }
    if strictness >= Strictness::Grid {
        let _ = write!(text, ", grid {}", units::dim3(launch.grid));
    }
    if strictness >= Strictness::Resources {
        for (what, value) in [
            ("registers", launch.registers),
            ("shared", launch.shared()),
            ("local", launch.local),
        ] {
            let _ = write!(
                text,
                ", {what} {}",
                value.map_or("unknown".to_owned(), |value| value.to_string())
            );
        }
    }
    text.into()
}

/// A function in a stripped binary is `module+0xoffset`, and the offset moves with every build.
fn title(call: Call<'_>) -> String {
    let mut title = call.title();
    if call.found_by() == FoundBy::Stack
        && let Some((_, offset)) = call.name().rsplit_once("+0x")
    {
        title.truncate(title.len() - "+0x".len() - offset.len());
    }
    title
}

/// A name on one line, in a form that survives the trimming of that line.
fn spell(name: &str) -> Text {
    if name.is_empty() || name.trim() != name {
        return crate::stored::tidy(&format!("\"{}\"", escape::terminal(name))).into();
    }
    crate::stored::tidy(&escape::terminal(name)).into()
}
