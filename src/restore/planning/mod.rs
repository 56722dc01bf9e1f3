//! Deciding what a restore in place does. Nothing in the root or the store is changed here.
//!
//! `run` has the steps in order. Each of the other files adds one of them to the `Planner` of `planner`.

mod checks;
mod compare;
mod directories;
mod journals;
mod links;
mod mounts;
mod own_paths;
mod permission;
mod planner;
mod run;
mod twins;
