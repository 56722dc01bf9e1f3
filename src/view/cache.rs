//! The most recently used values, up to a total size. A failure to load is not kept.

use std::hash::Hash;
use std::sync::{Arc, Mutex};

use hashlink::LruCache;

use crate::base::error::Result;
use crate::base::threads::lock;

/// So many values stay however large they are. A program that compares a few snapshots turns from one to the next, and
/// would otherwise have each loaded again for every request.
const ALWAYS_KEPT: usize = 4;

pub(super) struct Cache<K, V> {
    /// In bytes.
    capacity: usize,
    /// About how many bytes a value takes. It has to give the same answer each time.
    size_of: fn(&V) -> usize,
    contents: Mutex<Contents<K, V>>,
}

struct Contents<K, V> {
    values: LruCache<K, Arc<V>>,
    bytes: usize,
}

impl<K: Hash + Eq, V> Cache<K, V> {
    pub fn new(capacity: usize, size_of: fn(&V) -> usize) -> Self {
        Self { capacity, size_of, contents: Mutex::new(Contents { values: LruCache::new_unbounded(), bytes: 0 }) }
    }

    pub fn cached(&self, key: &K) -> Option<Arc<V>> {
        lock(&self.contents).values.get(key).cloned()
    }

    /// Nothing is locked during `load`, so that a slow store holds up only those who need it. Two threads may therefore
    /// load the same value.
    pub fn get(&self, key: K, load: impl FnOnce() -> Result<V>) -> Result<Arc<V>> {
        if let Some(value) = self.cached(&key) {
            return Ok(value);
        }
        let value = Arc::new(load()?);
        let mut contents = lock(&self.contents);
        contents.bytes += (self.size_of)(&value);
        if let Some(replaced) = contents.values.insert(key, value.clone()) {
            contents.bytes -= (self.size_of)(&replaced);
        }
        while contents.bytes > self.capacity
            && contents.values.len() > ALWAYS_KEPT
            && let Some((_, oldest)) = contents.values.remove_lru()
        {
            contents.bytes -= (self.size_of)(&oldest);
        }
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::error::Error;

    /// Asks for `key`, whose value takes `size` bytes, and returns whether it had to be loaded.
    fn loads(cache: &Cache<char, usize>, key: char, size: usize) -> bool {
        let mut was_loaded = false;
        let load = || {
            was_loaded = true;
            Ok(size)
        };
        assert_eq!(*cache.get(key, load).unwrap(), size);
        was_loaded
    }

    #[test]
    fn the_least_recently_used_value_makes_room() {
        let cache = Cache::new(10, |size| *size);
        for key in 'a'..='e' {
            assert!(loads(&cache, key, 2));
        }
        assert!(!loads(&cache, 'a', 2) && loads(&cache, 'f', 2));
        assert!(!loads(&cache, 'a', 2) && loads(&cache, 'b', 2));
    }

    #[test]
    fn a_few_values_stay_although_they_are_too_large() {
        let cache = Cache::new(10, |size| *size);
        for is_first_time in [true, false] {
            for key in 'a'..='d' {
                assert_eq!(loads(&cache, key, 50), is_first_time);
            }
        }
        assert!(loads(&cache, 'e', 1) && loads(&cache, 'a', 50));
    }

    #[test]
    fn a_failure_is_not_kept() {
        let cache = Cache::new(10, |size| *size);
        assert!(cache.get('a', || Err(Error::damaged("for now"))).is_err());
        assert!(loads(&cache, 'a', 1));
    }
}
