//! A snapshot's tree as it would be if some directories had had other absolute paths.
//!
//! Only what a manifest names is rewritten, so what people said in a transcript never is. The result is in no store:
//! its trees are in memory and its new chunks in a temporary file, and a restore reads it like any other. `run` goes
//! through the tree, `moves` maps one path, `lines` rewrites files of JSON lines, and `sqlite` databases.

mod lines;
mod moves;
mod run;
mod sqlite;

pub(crate) use moves::Moves;
pub(crate) use run::Relocator;
