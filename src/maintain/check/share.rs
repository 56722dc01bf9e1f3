//! A part of a store, for checking it a little at a time.
//!
//! Each file has a place between 0 and 1 that never changes, so shares that follow each other miss no file.

use crate::format::FileName;
use crate::os::System;

/// More than the rounding of a place, and far less than the distance between two files.
const JUST_PAST: f64 = 1e-12;

/// The places from `start` to `start + width`, wrapping round from 1 to 0.
#[derive(Clone, Copy)]
pub(crate) struct Share {
    pub start: f64,
    pub width: f64,
}

impl Share {
    pub const ALL: Self = Self { start: 0.0, width: 1.0 };
    pub const NOTHING: Self = Self { start: 0.0, width: 0.0 };

    pub fn random(width: f64, system: &System) -> Self {
        let number = u32::from_le_bytes(system.random_bytes());
        Self { start: f64::from(number) / 2f64.powi(u32::BITS as i32), width }
    }

    pub fn has_place(self, place: f64) -> bool {
        self.width >= 1.0 || self.distance_to(place) < self.width
    }

    pub fn has_file(self, name: &FileName) -> bool {
        self.has_place(place_of(name))
    }

    /// A log entry's place is a multiple of an irrational number, as those spread evenly however few there are.
    pub fn has_entry(self, number: u64) -> bool {
        self.has_place((number as f64 * std::f64::consts::SQRT_2).fract())
    }

    /// This share or, if it has none of `files`, one that reaches just past the next of them.
    /// So a sample of a small store still reads something.
    pub fn with_one_of<'a>(self, files: impl Iterator<Item = &'a FileName>) -> Self {
        let nearest = files.map(|name| self.distance_to(place_of(name))).min_by(f64::total_cmp);
        Self { width: nearest.map_or(self.width, |distance| self.width.max(distance + JUST_PAST)), ..self }
    }

    /// Where the next share starts.
    pub fn end(self) -> f64 {
        (self.start + self.width).fract()
    }

    fn distance_to(self, place: f64) -> f64 {
        (place - self.start).rem_euclid(1.0)
    }
}

fn place_of(name: &FileName) -> f64 {
    name.salt_prefix() as f64 / 2f64.powi(u64::BITS as i32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_share_has_a_file_and_a_month_of_them_misses_none() {
        for count in [1, 3, 200] {
            let files: Vec<FileName> =
                (0..count).map(|number| FileName { seen: 0, salt: blake3::hash(&[number]).into() }).collect();
            let mut unread = files.clone();
            let mut start = 0.9;
            for _ in 0..31 {
                let share = Share { start, width: 1.0 / 30.0 }.with_one_of(files.iter());
                assert!(files.iter().any(|file| share.has_file(file)));
                unread.retain(|file| !share.has_file(file));
                start = share.end();
            }
            assert_eq!(unread, []);
        }
    }
}
