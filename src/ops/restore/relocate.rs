//! Which absolute paths have moved since a snapshot was made, and the snapshot as it would be had they always been so.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::notice::Topic;
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::base::text::escape_path;
use crate::capture::SnapshotWriter;
use crate::config::{Context, Source, host_for_reading, real_path};
use crate::manifest::Rules;
use crate::ops::choose::Chosen;
use crate::ops::live::scratch_of;
use crate::report::SnapshotDetails;
use crate::restore::{Moves, Relocator};
use crate::snapshot::in_snapshot;

/// A directory that has another path now. It is parsed from `OLD=NEW`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PathMove {
    /// Its absolute path when the snapshot was made.
    pub old: PathBuf,
    /// Its path now: absolute, or starting with `~`.
    pub new: PathBuf,
}

impl PathMove {
    /// From `old` to `new`.
    pub fn new(old: impl Into<PathBuf>, new: impl Into<PathBuf>) -> Self {
        Self { old: old.into(), new: new.into() }
    }
}

impl FromStr for PathMove {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // A path may have an equals sign in it, but hardly one before a slash.
        match text.find("=/").or(text.find("=~")) {
            Some(at) if text.starts_with('/') => Ok(Self::new(&text[..at], &text[at + 1..])),
            _ => Err(Error::new(ErrorKind::Usage, "expected two absolute paths, as in /home/ann=/home/bo")),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Destination {
    InPlace,
    /// A directory that is none of the source's roots.
    Elsewhere,
}

/// Without `asked`, the snapshot stays as it is, and the user is told if its program would miss its paths.
pub(crate) fn relocate_if_asked(
    context: &Context,
    mut chosen: Chosen,
    target: &Source,
    destination: Destination,
    asked: Option<&[PathMove]>,
) -> Result<Chosen> {
    let details = SnapshotDetails::of(&chosen.snapshot);
    let has_paths = target.each_root().any(|root| !root.manifest.relocate.is_empty());
    let Some(asked) = asked else {
        if has_paths && target.via.is_none() && !chosen.snapshot.listing.version.is_safety() {
            say_if_needed(context, &chosen, details.home.as_deref())?;
        }
        return Ok(chosen);
    };
    if asked.is_empty() && details.home.is_none() {
        return Err(Error::new(ErrorKind::Usage, "this snapshot does not say which home it was made in")
            .with_remedy(Remedy::RelocateByHand));
    }
    if target.manifest.rules == Rules::default() && !has_paths {
        context.warn(Topic::Source, format!("{} has no profile or manifest that says what to relocate", target.name));
        return Ok(chosen);
    }

    let mut moves = Moves::default();
    for PathMove { old, new } in asked {
        moves.add(old, &context.places.lengthen(new))?;
    }
    if let Some(root) = details.root.filter(|_| destination == Destination::InPlace) {
        moves.add(&root, &target.root)?;
    }
    if let Some(home) = details.home.filter(|_| target.via.is_none()) {
        // An agent records its working directory with the links followed.
        let real_home = real_path(&context.places.home);
        if home != context.places.home {
            moves.add(&home, &real_home)?;
        }
        moves.add(&details.real_home.unwrap_or(home), &real_home)?;
    }
    if !moves.changes_anything() {
        return Ok(chosen);
    }

    let trees = &chosen.trees;
    let writer = SnapshotWriter::spooling(trees);
    let has_other_roots = !trees.root_index(&chosen.snapshot.record)?.is_empty();
    let mut top = chosen.snapshot.record.root.clone();
    for root in target.each_root().filter(|root| root.root_name.is_none() || has_other_roots) {
        let path = in_snapshot(root.root_name.as_ref(), &RelPath::root());
        if let Some(entry) = trees.find(&top, &path)? {
            let relocator = Relocator::new(&writer, &root.manifest.relocate, &moves, &scratch_of(context))?;
            top = writer.with_entry_at(&top, &path, relocator.run(&entry)?)?;
        }
    }
    context.system.progress.end();
    chosen.snapshot.record.root = top;
    Ok(chosen)
}

fn say_if_needed(context: &Context, chosen: &Chosen, home: Option<&Path>) -> Result<()> {
    match home {
        Some(home) if home != context.places.home => {
            let advice = context.advise(Remedy::Relocate);
            let home = escape_path(home);
            let message =
                format!("this snapshot was made in the home {home}, so its sessions will not be found here; {advice}");
            context.warn(Topic::Source, message);
        }
        None if chosen.snapshot.record.source.host != host_for_reading(context)? => {
            let advice = context.advise(Remedy::RelocateByHand);
            context.note(
                Topic::Source,
                format!("If that host had another home, its sessions will not be found here; {advice}."),
            );
        }
        _ => {}
    }
    Ok(())
}
