//! Untimed launches of a graph are all alike, so they are only counted, and folded together later.

use std::sync::Arc;

use launchtrace_model::{Samples, Site, Span, TimingState};
use rustc_hash::FxHashMap;

use super::folder::Folder;
use super::recorder::Recorder;
use crate::sink::{Finished, Replay};
use crate::tables::Tables;

/// The most replays that are held at once, and the most steps that they have between them.
const MOST_REPLAYS: usize = 1 << 12;
const MOST_STEPS: usize = 1 << 21;

#[derive(Default)]
pub struct CountedReplays {
    replays: Vec<Counted>,
    /// Each replay is held, so its address stays its own.
    positions: FxHashMap<(*const Replay, TimingState), usize>,
    steps: usize,
}

struct Counted {
    replay: Arc<Replay>,
    site: Site,
    /// The host time of each launch.
    host: Samples,
    /// When its first launch began, and its last.
    during: Span,
}

impl CountedReplays {
    pub(super) fn count(
        &mut self,
        tables: &Tables,
        folder: &mut Folder<'_>,
        replay: &Arc<Replay>,
        site: Site,
        host: Span,
    ) {
        let key = (Arc::as_ptr(replay), site.timing);
        if !self.positions.contains_key(&key) {
            if self.replays.len() == MOST_REPLAYS || self.steps > MOST_STEPS {
                self.settle(tables, folder);
            }
            self.steps += replay.steps.len();
            self.positions.insert(key, self.replays.len());
            self.replays.push(Counted {
                replay: Arc::clone(replay),
                site,
                host: Samples::default(),
                during: host,
            });
        }
        let counted = &mut self.replays[self.positions[&key]];
        counted.host.add(host.duration());
        counted.during.end = host.start;
    }

    /// Folds all that has been counted.
    pub(super) fn settle(&mut self, tables: &Tables, folder: &mut Folder<'_>) {
        let (host, mut recorder) = (Span { start: 0, end: 0 }, Recorder::default());
        let replays = std::mem::take(self).replays;
        for counted in replays {
            let mut steps = counted.replay.steps.to_vec();
            steps.sort_by_key(|step| step.part);
            for part in steps.chunk_by(|a, b| a.part == b.part) {
                for step in part {
                    folder.record(tables, &mut recorder, &[step.untimed(counted.site, host)]);
                }
                let origin = counted.replay.origins[part[0].part as usize];
                let finished = Finished::replay(origin, Default::default(), host);
                folder.fold_alike(
                    tables,
                    &mut recorder,
                    finished,
                    &counted.host,
                    counted.during,
                );
            }
        }
    }
}
