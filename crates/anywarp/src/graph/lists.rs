//! Many short lists in two allocations, so that recording a step allocates nothing.

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Lists<T> {
    items: Vec<T>,
    ends: Vec<usize>,
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self { items: Vec::new(), ends: Vec::new() }
    }
}

impl<T> Lists<T> {
    #[inline]
    pub(super) fn push(&mut self, list: impl Iterator<Item = T>) {
        self.push_with(|items| list.for_each(|item| items.push(item)));
    }

    /// Adds the list that `append` puts at the end of the vector.
    #[inline]
    pub(super) fn push_with(&mut self, append: impl FnOnce(&mut Vec<T>)) {
        append(&mut self.items);
        self.ends.push(self.items.len());
    }

    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub(super) fn get(&self, index: usize) -> &[T] {
        &self.items[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }

    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = &[T]> {
        (0..self.len()).map(|index| self.get(index))
    }

    pub(super) fn clear(&mut self) {
        self.items.clear();
        self.ends.clear();
    }
}
