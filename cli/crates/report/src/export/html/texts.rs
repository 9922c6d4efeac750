//! The page's table of texts. Names can be kilobytes long, so each is written once.

use std::cell::RefCell;

use indexmap::IndexSet;
use serde::{Serialize, Serializer};

/// A position in the [`Texts`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
pub struct Text(usize);

#[derive(Default)]
pub struct Texts(RefCell<IndexSet<String>>);

impl Texts {
    pub fn add(&self, text: impl Into<String>) -> Text {
        Text(self.0.borrow_mut().insert_full(text.into()).0)
    }
}

impl Serialize for Texts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.borrow().iter())
    }
}
