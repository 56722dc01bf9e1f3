//! Giving things numbers, and finding them again by those. A number is never taken back or given twice.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::threads::lock;

pub(super) struct Numbering<K>(Mutex<Table<K>>);

struct Table<K> {
    unused: Range<u64>,
    first_numbers: HashMap<Arc<K>, u64>,
    /// Each key after its first number, in ascending order.
    keys: Vec<(u64, Arc<K>)>,
}

impl<K: Hash + Eq> Numbering<K> {
    pub fn new(numbers: Range<u64>) -> Self {
        Self(Mutex::new(Table { unused: numbers, first_numbers: HashMap::new(), keys: Vec::new() }))
    }

    /// The first of the `count` consecutive numbers that belong to `key`. A key always comes with the same count.
    pub fn reserve(&self, key: K, count: usize) -> Result<u64> {
        let mut table = lock(&self.0);
        if let Some(first) = table.first_numbers.get(&key) {
            return Ok(*first);
        }
        let first = table.unused.start;
        if count as u64 > table.unused.end - first {
            return Err(Error::new(ErrorKind::Limit, "all inode numbers have been given out"));
        }
        if count > 0 {
            let key = Arc::new(key);
            table.unused.start += count as u64;
            table.first_numbers.insert(key.clone(), first);
            table.keys.push((first, key));
        }
        Ok(first)
    }

    /// The key that a number belongs to, and which of its numbers that is.
    pub fn find(&self, number: u64) -> Result<(Arc<K>, usize)> {
        let table = lock(&self.0);
        let after = table.keys.partition_point(|(first, _)| *first <= number);
        if after == 0 || number >= table.unused.start {
            return Err(unknown_inode());
        }
        let (first, key) = &table.keys[after - 1];
        Ok((key.clone(), (number - first) as usize))
    }
}

pub(super) fn unknown_inode() -> Error {
    Error::new(ErrorKind::Usage, "the view has given out no such inode")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_number_leads_back_to_its_key_and_no_other_does() {
        let numbering = Numbering::new(5..10);
        assert_eq!(numbering.reserve("three", 3).unwrap(), 5);
        numbering.reserve("none", 0).unwrap();
        assert_eq!(numbering.reserve("one", 1).unwrap(), 8);
        assert_eq!(numbering.reserve("three", 3).unwrap(), 5);
        assert_eq!(numbering.reserve("too many", 2).unwrap_err().kind(), ErrorKind::Limit);

        let found = |number| numbering.find(number).ok().map(|(key, position)| (*key, position));
        assert_eq!([4, 5, 7, 8, 9].map(found), [None, Some(("three", 0)), Some(("three", 2)), Some(("one", 0)), None]);
    }
}
