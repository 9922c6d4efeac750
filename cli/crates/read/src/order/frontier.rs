//! What comes before a point in the order of an instance's streams.

/// The last step of each stream that comes before some point, in order of stream.
#[derive(Clone, Default)]
pub struct Frontier(pub Vec<Reached>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reached {
    pub stream: usize,
    pub step: u64,
    /// Another step of the frontier follows this one.
    pub is_implied: bool,
}

impl Frontier {
    /// Whether that step of the stream at this position comes before the point.
    pub fn covers(&self, stream: usize, step: u64) -> bool {
        (self.0.iter()).any(|reached| reached.stream == stream && reached.step >= step)
    }

    pub fn add(&mut self, reached: Reached) {
        match self
            .0
            .binary_search_by_key(&reached.stream, |known| known.stream)
        {
            Ok(position) => self.0[position] = self.0[position].max(reached),
            Err(position) => self.0.insert(position, reached),
        }
    }

    pub fn join(&mut self, other: Option<&Frontier>) {
        for &reached in other.iter().flat_map(|other| &other.0) {
            self.add(reached);
        }
    }
}
