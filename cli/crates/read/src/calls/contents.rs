//! All that is inside a range, for the rules that bound it.

use std::collections::{BTreeMap, BTreeSet};

use launchtrace_model::summary::RangeInstance;
use launchtrace_model::{Figure, Footprint, Id, Mode, Path, PathNode, Shape};
use strum::VariantArray;

use crate::order::Stream;
use crate::sink::Sink;

#[derive(Default)]
pub struct Contents {
    /// How often each shape occurs.
    pub shapes: BTreeMap<Shape, u64>,
    pub streams: BTreeSet<u64>,
    pub footprint: Footprint,
}

impl Contents {
    pub fn add_step(&mut self, shape: Shape, stream: Option<Stream>) {
        *self.shapes.entry(shape).or_default() += 1;
        self.streams.extend(stream.map(|stream| stream.id));
    }

    /// Adds so many steps of each shape, on a stream that it has already.
    pub fn add_shapes(&mut self, shapes: impl IntoIterator<Item = (Shape, u64)>) {
        for (shape, count) in shapes {
            *self.shapes.entry(shape).or_default() += count;
        }
    }

    /// Adds the contents of a graph, whose first chain runs on the stream that it is launched in.
    pub fn add_graph(&mut self, graph: &Contents, stream: Option<Stream>) {
        self.add_shapes(graph.shapes.iter().map(|(&shape, &count)| (shape, count)));
        self.streams.extend(graph.streams.iter().skip(1));
        self.streams.extend(stream.map(|stream| stream.id));
        for &figure in Figure::VARIANTS {
            self.footprint[figure] = self.footprint[figure].saturating_add(graph.footprint[figure]);
        }
    }

    /// Hands these on as one instance of the range at `node`. A replayed one was `launched_from` a path.
    pub fn hand_on(
        &self,
        sink: &mut dyn Sink,
        node: Id<PathNode>,
        launched_from: Option<Path>,
        began: u64,
    ) {
        let shapes = self.shapes.iter();
        let instance = RangeInstance {
            node,
            mode: launched_from.map_or(Mode::Direct, |_| Mode::Replay),
            launched_from: launched_from.flatten(),
            contents: shapes.map(|(&shape, &count)| (shape, count)).collect(),
        };
        let mut footprint = self.footprint;
        footprint[Figure::Streams] = self.streams.len() as u64;
        sink.range_contents(instance, footprint, began);
    }
}
