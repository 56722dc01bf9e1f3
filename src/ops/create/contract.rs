//! What a manifest demands of every snapshot, whether it is made from a root or from an archive.

use std::collections::BTreeSet;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::text::{escape, escape_path, some_of};
use crate::config::Source;
use crate::manifest::{LeftOut, Reason};
use crate::os::FileType;
use crate::root::Scan;
use crate::transfer::SpecialPath;

/// Refuses a root that has links where the manifest forbids them, or lacks what it requires.
pub(super) fn check_root(source: &Source, scan: &Scan, vanished: &BTreeSet<RelPath>) -> Result<()> {
    if source.compiled.rules().refuses_links() {
        let mut specials = Vec::new();
        for left_out in &scan.left_out {
            if left_out.reason == Reason::Socket {
                specials.push(SpecialPath { path: left_out.path.clone(), is_symlink: false });
            }
        }
        scan.each(&mut |dir, found| {
            if !found.stat.is_file() && !found.stat.is_dir() {
                let is_symlink = found.stat.file_type == FileType::Symlink;
                specials.push(SpecialPath { path: dir.join(&found.name), is_symlink });
            }
        });
        check_specials(source, &specials)?;
    }
    let exists = |path: &RelPath| scan.find(path).is_some() && !vanished.contains(path);
    check_required(source, &exists)?;
    let is_link = |path: &RelPath| scan.find(path).is_some_and(|found| found.stat.file_type == FileType::Symlink);
    check_needs(source, &exists, &is_link, &scan.left_out)
}

/// Whether the source is only some files, and the walk found none of them.
pub(super) fn lacks_its_files(source: &Source, scan: &Scan) -> bool {
    !source.files.is_empty() && scan.root.children.is_empty()
}

/// Refuses a path whose companion is there only as a link, or only in part.
pub(super) fn check_needs(
    source: &Source,
    exists: &dyn Fn(&RelPath) -> bool,
    is_link: &dyn Fn(&RelPath) -> bool,
    left_out: &[LeftOut],
) -> Result<()> {
    for (first, needed) in source.compiled.needs() {
        if !exists(first) {
            continue;
        }
        let excluded = left_out.iter().find(|one| one.path.starts_with(needed) && one.reason == Reason::Excluded);
        let problem = match excluded {
            Some(excluded) => format!("{} is excluded", excluded.path),
            None if is_link(needed) => "it is a symbolic link".to_owned(),
            None => continue,
        };
        return Err(Error::new(
            ErrorKind::Refused,
            format!("{first} needs all of {}, but {problem}", shown(source, needed)),
        )
        .with_path(source.root.join(needed.to_path()))
        .with_hint(format!("nothing was saved; keep the real files in {needed}, or exclude {first} as well")));
    }
    Ok(())
}

fn shown(source: &Source, path: &RelPath) -> String {
    escape_path(&source.root.join(path.to_path()))
}

pub(super) fn check_specials(source: &Source, specials: &[SpecialPath]) -> Result<()> {
    if specials.is_empty() || !source.compiled.rules().refuses_links() {
        return Ok(());
    }
    let named = |SpecialPath { path, is_symlink }: &SpecialPath| {
        format!("{} is a {}", shown(source, path), if *is_symlink { "symbolic link" } else { "special file" })
    };
    let refused = some_of(&specials.iter().map(named).collect::<Vec<_>>());
    Err(Error::new(ErrorKind::Refused, format!("{refused}; {} takes only regular files and directories", source.name))
        .with_path(source.root.join(specials[0].path.to_path()))
        .with_hint("nothing was saved; replace it with the real thing, or remove it"))
}

pub(super) fn check_required(source: &Source, exists: &dyn Fn(&RelPath) -> bool) -> Result<()> {
    let missing = source.compiled.missing(exists);
    let Some((first, _)) = missing.first() else { return Ok(()) };
    let first = source.root.join(first.to_path());
    let missing: Vec<_> =
        missing.iter().map(|(path, why)| format!("{} is missing ({why})", shown(source, path))).collect();
    let advice =
        source.compiled.rules().advice.as_ref().map(|advice| format!(". {}", escape(advice))).unwrap_or_default();
    Err(Error::new(ErrorKind::NotFound, some_of(&missing))
        .with_path(first)
        .with_hint(format!("nothing was saved{advice}")))
}
