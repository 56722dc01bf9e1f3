//! A part of a store, for checking it a little at a time.
//!
//! Each file has a place between 0 and 1 that never changes, so shares that follow each other miss no file.

use crate::format::FileName;
use crate::os::System;

/// The places from `start` to `start + width`, wrapping round from 1 to 0.
#[derive(Clone, Copy)]
pub(in crate::maintain) struct Share {
    pub start: f64,
    pub width: f64,
}

impl Share {
    pub const ALL: Self = Self { start: 0.0, width: 1.0 };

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

    /// This share or, if it has none of `files`, one that starts at the next of them.
    /// So a sample of a small store still reads something.
    pub fn with_one_of<'a>(self, files: impl Iterator<Item = &'a FileName>) -> Self {
        let next = files.map(place_of).min_by(|a, b| self.distance_to(*a).total_cmp(&self.distance_to(*b)));
        match next {
            Some(place) if !self.has_place(place) => Self { start: place, ..self },
            _ => self,
        }
    }

    fn distance_to(self, place: f64) -> f64 {
        (place - self.start).rem_euclid(1.0)
    }
}

fn place_of(name: &FileName) -> f64 {
    name.salt_prefix() as f64 / 2f64.powi(u64::BITS as i32)
}
