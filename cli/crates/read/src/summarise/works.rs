//! The works of an instance's steps, for the checks that judge every size.

use launchtrace_model::summary::{Launches, Sequence};
use launchtrace_model::{Cohort, Id, Operation, Request, Work};
use rustc_hash::FxHashMap;

use crate::tables::Tables;

#[derive(Default)]
pub struct WorkList {
    /// The works of the first steps in order, and how often each comes among the rest.
    first: Vec<Id<Work>>,
    further: FxHashMap<Id<Work>, Launches>,
}

impl WorkList {
    /// `position` is that of the first of these steps.
    pub fn add(&mut self, ops: &[Operation], mut position: usize) {
        let room = Sequence::LONGEST_FLAT - self.first.len();
        let (first, further) = ops.split_at(room.min(ops.len()));
        self.first.extend(first.iter().map(|op| op.work));
        position += first.len();
        for alike in further.chunk_by(|a, b| a.work == b.work) {
            let known = self.further.entry(alike[0].work);
            known.or_insert(Launches { position, count: 0 }).count += alike.len() as u64;
            position += alike.len();
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.first.clear();
        self.further.clear();
    }
}

/// The latest instances of a cohort, which all did the same and are not yet in it.
#[derive(Default)]
pub struct Alike {
    works: WorkList,
    count: u64,
}

impl Alike {
    /// Takes so many instances, unless they did something else.
    #[inline]
    pub fn takes(&mut self, works: &WorkList, count: u64) -> bool {
        let is_whole = self.works.further.is_empty() && works.further.is_empty();
        let is_alike = is_whole && self.works.first == works.first;
        self.count += count * u64::from(is_alike);
        is_alike
    }

    /// Begins with these instances, once the earlier ones are settled.
    pub fn begin(&mut self, works: &mut WorkList, count: u64) {
        std::mem::swap(&mut self.works, works);
        self.count = count;
    }

    pub fn settle(&mut self, cohort: &mut Cohort, tables: &Tables, request: &Request) {
        let (WorkList { first, further }, count) = (&self.works, std::mem::take(&mut self.count));
        let once = (0..)
            .zip(first)
            .map(|(position, &work)| (work, Launches { position, count: 1 }));
        let all = once.chain(further.iter().map(|(&work, &each)| (work, each)));
        let all = all.filter(|_| count > 0);
        for (work, each) in all.clone().filter(|_| request.contents) {
            if tables.work(work).launch().is_some() {
                let none = Launches { count: 0, ..each };
                cohort.launches.entry(work).or_insert(none).count += each.count * count;
            }
        }
        if request.steady.is_some() && count > 0 && !first.is_empty() {
            let position = |each: Launches| further.is_empty().then_some(each.position as u32);
            let works = cohort.works.get_or_insert_default();
            works.reserve(first.len().saturating_sub(works.len()));
            for (work, each) in all {
                *works.entry((position(each), work)).or_default() += each.count * count;
            }
        }
    }
}
