//! What a walk of a project leaves out for git's sake: ignored directories, and large files that git does not track.
//!
//! `rules.rs` decides, by the files that `files.rs` reads and `repository.rs` makes sense of. git is never run.
//! `objects.rs` tells whether a `.git` is worth sparing, and `undone.rs` has what an undo does differently.

mod files;
mod objects;
mod repository;
mod rules;
mod undone;

pub(super) use rules::Scopes;
pub(crate) use rules::{Basis, GIT, ProjectFilter, ProjectRules, is_in_git};
pub(crate) use undone::UndoneRewind;
