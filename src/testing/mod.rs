//! All support for tests, fuzzers and benchmarks, and the tests that need the crate's inside. It promises nothing.

#[cfg(feature = "bench")]
pub mod bench;
#[cfg(test)]
mod craft;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
#[cfg(test)]
#[path = "../../tests/support/image.rs"]
pub(crate) mod image;
#[cfg(any(test, feature = "fuzz"))]
pub(crate) mod memory;
#[cfg(test)]
mod surroundings;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod world;

#[cfg(test)]
pub(crate) use self::{
    craft::{Crafter, entry},
    image::{Image, noise, prose},
    surroundings::{DiskCall, Seeded, SimulatedClock, SimulatedDisk},
    world::{FORMATS, World, key, label},
};
