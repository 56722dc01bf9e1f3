//! Carrying out a plan. Whatever fails, and wherever the process is killed, the root ends wholly old or wholly new.
//!
//! `run` has the steps in order: `safety` saves what is about to go, `steps` turns the plan into renames, `stage`
//! writes the new files, `unstaged` deals with those that the target could not hold, and `locks` keeps other
//! programs away during the swap.

mod locks;
mod run;
mod safety;
mod stage;
mod steps;
mod unstaged;
mod work;

pub(crate) use run::{Applied, apply};
pub(crate) use work::RootWork;
