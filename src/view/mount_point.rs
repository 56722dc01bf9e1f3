//! Where a view may be mounted. It must hide nothing, and not hold what it is read from.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::text::{escape_path, shell_word};
use crate::config::{Context, own_directories, real_path};

/// Returns the directory's real path.
pub(crate) fn check_mount_point(context: &Context, typed: &Path) -> Result<PathBuf> {
    let point = empty_directory(typed)?;
    // A mount that had to read its own files would wait for itself.
    for own in own_directories(context).iter().map(|own| real_path(own)) {
        if point.starts_with(&own) || own.starts_with(&point) {
            let message = format!(
                "cannot mount on {}: snapkeep keeps its own files in {}",
                escape_path(&point),
                escape_path(&own)
            );
            return Err(Error::new(ErrorKind::Refused, message)
                .with_path(&point)
                .with_hint("choose another directory"));
        }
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
