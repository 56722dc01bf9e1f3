//! Walking a root while others rename things in it.
//!
//! One pass can miss a file that moves from a directory it has yet to list into one that it has listed. So
//! further passes check every directory, and list again those that have changed. A pass that finds no change
//! proves that the listings all held at one moment. A root that is never still gets a bounded number of
//! passes instead, and what went missing in the last few of them is marked as moving.

mod conditions;
mod finish;
mod pass;
mod repeat;
mod watched;

pub(super) use repeat::scan;
