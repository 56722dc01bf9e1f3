//! Which of a history's snapshots have something, by their positions. Neighbours are kept as one range.

use std::ops::Range;

/// Its ranges are sorted, and no two touch.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct VersionSet(Vec<Range<usize>>);

impl VersionSet {
    pub fn only(position: usize) -> Self {
        let mut set = Self::default();
        set.insert(position..position + 1);
        set
    }

    pub fn union<'a>(sets: impl Iterator<Item = &'a Self>) -> Self {
        let mut union = Self::default();
        for set in sets {
            union.add(set);
        }
        union
    }

    pub fn ranges(&self) -> &[Range<usize>] {
        &self.0
    }

    pub fn first(&self) -> usize {
        self.0.first().map_or(0, |range| range.start)
    }

    pub fn last(&self) -> usize {
        self.0.last().map_or(0, |range| range.end - 1)
    }

    pub fn contains(&self, position: usize) -> bool {
        self.0.iter().any(|range| range.contains(&position))
    }

    pub fn add(&mut self, other: &Self) {
        for range in &other.0 {
            self.insert(range.clone());
        }
    }

    fn insert(&mut self, new: Range<usize>) {
        let first_touched = self.0.partition_point(|range| range.end < new.start);
        let past_touched = self.0.partition_point(|range| range.start <= new.end);
        if first_touched == past_touched {
            self.0.insert(first_touched, new);
            return;
        }
        let start = new.start.min(self.0[first_touched].start);
        let end = new.end.max(self.0[past_touched - 1].end);
        self.0[first_touched] = start..end;
        self.0.drain(first_touched + 1..past_touched);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_in_any_order_join_into_ranges() {
        let mut set = VersionSet::default();
        for position in [7, 1, 3, 2, 9, 2, 0, 8, 5] {
            set.add(&VersionSet::only(position));
        }
        assert_eq!(set.ranges(), [0..4, 5..6, 7..10]);
        assert_eq!((set.first(), set.last(), set.contains(4), set.contains(5)), (0, 9, false, true));
    }
}
