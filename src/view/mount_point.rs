//! Where a view may be mounted. It must hide nothing, not hold what it is read from, and not be saved itself.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::text::{escape_path, shell_word};
use crate::config::{Context, Sources, Stores, Subject, own_directories, real_path};

/// Returns the directory's real path.
pub(crate) fn check_mount_point(context: &Context, typed: &Path) -> Result<PathBuf> {
    let point = empty_directory(typed)?;
    let refuse = |why: String, hint: &str| {
        let message = format!("cannot mount on {}: {why}", escape_path(&point));
        Err(Error::new(ErrorKind::Refused, message).with_path(&point).with_hint(hint))
    };
    // A mount that had to read its own files would wait for itself.
    for own in own_directories(context).iter().map(|own| real_path(own)) {
        if point.starts_with(&own) || own.starts_with(&point) {
            return refuse(
                format!("snapkeep keeps its own files in {}", escape_path(&own)),
                "choose another directory",
            );
        }
    }
    for source in Sources::new(&context.about(Subject::Sources)).loadable() {
        for root in source.each_root().filter(|root| root.via.is_none()) {
            let stops_at_mounts = root.compiled.rules().excludes.one_file_system && root.real_root() != point;
            if root.keeps(&point, false) && !stops_at_mounts {
                let why = format!("the source {} would save all that is mounted there", source.name);
                return refuse(why, "choose a directory outside it, or exclude this one from the source");
            }
        }
    }
    if let Some(project) = enclosing_project(context, &point) {
        let why = format!("the checkpoints of {} would save all that is mounted there", escape_path(&project));
        return refuse(why, "choose a directory outside that project");
    }
    Ok(point)
}

fn empty_directory(typed: &Path) -> Result<PathBuf> {
    let mut entries = fs::read_dir(typed).map_err(|cause| {
        let error = Error::io("mount on", typed, &cause);
        match cause.kind() {
            io::ErrorKind::NotFound => error.with_hint("make the directory first"),
            io::ErrorKind::NotConnected => error.with_hint(format!(
                "a mount that was killed is still there; remove it with `fusermount3 -u {}`",
                shell_word(typed.as_os_str().as_bytes())
            )),
            _ => error,
        }
    })?;
    if entries.next().is_some() {
        let message = format!("cannot mount on {}: it is not empty", escape_path(typed));
        return Err(Error::new(ErrorKind::Refused, message).with_path(typed).with_hint("choose an empty directory"));
    }
    fs::canonicalize(typed).at("mount on", typed)
}

/// Checkpoints that cannot be read are passed over, as they must not keep anyone from their snapshots.
fn enclosing_project(context: &Context, point: &Path) -> Option<PathBuf> {
    let state = Stores::new(&context.about(Subject::Checkpoints)).main_if_any().ok()??.state();
    for id in state.histories.keys().filter(|id| !state.snapshots(id).is_empty()) {
        if let Some(project) = state.project(id) {
            let root = Path::new(OsStr::from_bytes(&project.path));
            if point.starts_with(root) {
                return Some(root.to_owned());
            }
        }
    }
    None
}
