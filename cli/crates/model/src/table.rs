//! Lists that are indexed by a typed id, and a way to store each distinct value once.

use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash, Hasher};
use std::marker::PhantomData;
use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};
use std::sync::Arc;
use std::{cmp, fmt};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// The position of a `T` in its [`Table`]. An optional id takes no more room than an id.
pub struct Id<T>(NonZeroU32, PhantomData<fn() -> T>);

impl<T> Id<T> {
    pub fn at(index: usize) -> Self {
        let number = u32::try_from(index + 1).ok().and_then(NonZeroU32::new);
        Id(
            number.expect("the reader's limits keep tables small"),
            PhantomData,
        )
    }

    pub fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

// Deriving these would ask the same of `T`.
impl<T> Copy for Id<T> {}
impl<T> Eq for Id<T> {}
/// The first position.
impl<T> Default for Id<T> {
    fn default() -> Self {
        Id::at(0)
    }
}

impl<T> Clone for Id<T> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<T> PartialEq for Id<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}
impl<T> Ord for Id<T> {
    fn cmp(&self, other: &Self) -> cmp::Ordering {
        self.0.cmp(&other.0)
    }
}
impl<T> PartialOrd for Id<T> {
    fn partial_cmp(&self, other: &Self) -> Option<cmp::Ordering> {
        Some(self.cmp(other))
    }
}
impl<T> Hash for Id<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}
impl<T> fmt::Debug for Id<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.index())
    }
}

#[derive(Clone, Debug)]
pub struct Table<T>(Vec<T>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Table(Vec::new())
    }
}

impl<T> Table<T> {
    pub fn push(&mut self, value: T) -> Id<T> {
        self.0.push(value);
        Id::at(self.0.len() - 1)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn values(&self) -> &[T] {
        &self.0
    }

    pub fn values_mut(&mut self) -> &mut [T] {
        &mut self.0
    }

    pub fn into_values(self) -> Vec<T> {
        self.0
    }

    pub fn ids(
        &self,
    ) -> impl ExactSizeIterator<Item = Id<T>> + DoubleEndedIterator + Clone + use<T> {
        (0..self.0.len()).map(Id::at)
    }
}

impl<T> Index<Id<T>> for Table<T> {
    type Output = T;

    fn index(&self, id: Id<T>) -> &T {
        &self.0[id.index()]
    }
}

impl<T> IndexMut<Id<T>> for Table<T> {
    fn index_mut(&mut self, id: Id<T>) -> &mut T {
        &mut self.0[id.index()]
    }
}

/// How an [`Interner`] holds its table: as its own, or shared with others until it grows.
pub trait Store<T>: Borrow<Table<T>> {
    fn to_mut(&mut self) -> &mut Table<T>;
}

impl<T> Store<T> for Table<T> {
    fn to_mut(&mut self) -> &mut Table<T> {
        self
    }
}

impl<T: Clone> Store<T> for Arc<Table<T>> {
    fn to_mut(&mut self) -> &mut Table<T> {
        Arc::make_mut(self)
    }
}

/// Builds a table of distinct values.
pub struct Interner<T, S = Table<T>> {
    pub table: S,
    ids: HashTable<Id<T>>,
}

impl<T, S: Default> Default for Interner<T, S> {
    fn default() -> Self {
        Interner {
            table: S::default(),
            ids: HashTable::new(),
        }
    }
}

impl<T: Hash + Eq, S: Store<T>> Interner<T, S> {
    /// Goes on from a table of distinct values, whose ids stay as they are.
    pub fn continuing(table: S) -> Self {
        let known: &Table<T> = table.borrow();
        let mut ids = HashTable::with_capacity(known.len());
        for id in known.ids() {
            Self::index(&mut ids, known, id);
        }
        Interner { table, ids }
    }

    fn index(ids: &mut HashTable<Id<T>>, table: &Table<T>, id: Id<T>) {
        let hash = |&id: &Id<T>| FxBuildHasher.hash_one(&table[id]);
        ids.insert_unique(hash(&id), id, hash);
    }

    #[inline]
    pub fn id(&mut self, value: T) -> Id<T> {
        self.find(&value).unwrap_or_else(|| self.add(value))
    }

    #[inline]
    pub fn find<B: Hash + Eq + ?Sized>(&self, value: &B) -> Option<Id<T>>
    where
        T: Borrow<B>,
    {
        let is_same = |&id: &Id<T>| self.table.borrow()[id].borrow() == value;
        self.ids
            .find(FxBuildHasher.hash_one(value), is_same)
            .copied()
    }

    #[cold]
    fn add(&mut self, value: T) -> Id<T> {
        let table = self.table.to_mut();
        let id = table.push(value);
        Self::index(&mut self.ids, table, id);
        id
    }

    /// The id of a borrowed value, which is copied only if it is new.
    pub fn id_of<B>(&mut self, value: &B) -> Id<T>
    where
        B: Hash + Eq + ?Sized,
        T: Borrow<B> + for<'b> From<&'b B>,
    {
        self.find(value).unwrap_or_else(|| self.add(value.into()))
    }
}

impl<T> Extend<T> for Table<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, values: I) {
        self.0.extend(values);
    }
}

impl<T> FromIterator<T> for Table<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Table(values.into_iter().collect())
    }
}
