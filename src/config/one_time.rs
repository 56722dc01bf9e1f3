//! Paths that exist only for one command, such as `/dev/fd/63`. None is ever written to the config or a schedule.

use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::context::Context;
use super::links::{link_chain, real_path};
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::text::escape_path;

/// A command can open the descriptors below this one for itself. A shell's `<(…)` takes a higher one.
const FIRST_SUBSTITUTED: u32 = 10;

/// Whether a path names a pipe, a terminal, or something that belongs to one process.
pub(crate) fn is_one_time(path: &Path) -> bool {
    let is_stream = path.metadata().is_ok_and(|metadata| {
        let kind = metadata.file_type();
        kind.is_fifo() || kind.is_socket() || (kind.is_char_device() && path != Path::new("/dev/null"))
    });
    is_stream || link_chain(path).iter().any(|step| belongs_to_a_process(step))
}

fn belongs_to_a_process(path: &Path) -> bool {
    let names = path.iter().map(|name| name.as_encoded_bytes()).collect::<Vec<_>>();
    match names[..] {
        [b"/", b"dev", b"fd" | b"stdin" | b"stdout" | b"stderr", ..] => true,
        [b"/", b"proc", b"self" | b"thread-self", ..] => true,
        [b"/", b"proc", process, ..] => process.iter().all(u8::is_ascii_digit),
        _ => false,
    }
}

/// The real path of a one-time path. `/proc/N/root` reads as a link to `/` even where it leads into a container,
/// so a real path that is another file is refused.
pub(super) fn lasting_equivalent(path: &Path) -> Result<PathBuf> {
    let identity = |path: &Path| path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
    let existing = path.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(path);
    if identity(existing) == identity(&real_path(existing)) { Ok(real_path(path)) } else { Err(refusal(path)) }
}

/// Refuses a path that would mean nothing to a later command.
pub(crate) fn check_lasting(path: &Path) -> Result<()> {
    if is_one_time(path) { Err(refusal(path)) } else { Ok(()) }
}

/// Refuses a command line into which the user's shell has put the path of a `<(…)`.
pub(crate) fn check_lasting_command(command: &str) -> Result<()> {
    for word in command.split(|character: char| character.is_whitespace() || "'\"=<;|)".contains(character)) {
        let descriptor = word.strip_prefix("/dev/fd/").or(word.strip_prefix("/proc/self/fd/"));
        if descriptor.is_some_and(|number| number.parse::<u32>().is_ok_and(|number| number >= FIRST_SUBSTITUTED)) {
            return Err(refusal(word.as_ref()));
        }
    }
    Ok(())
}

fn refusal(path: &Path) -> Error {
    Error::new(ErrorKind::Usage, format!("{} exists only for this command", escape_path(path)))
        .with_path(path)
        .with_hint("name a file or directory that later commands will find too")
}

/// The snapkeep command, by a path that will still lead to it later. `user` is what is to run it.
pub(crate) fn lasting_program(context: &Context, user: &str) -> Result<PathBuf> {
    let Some(program) = &context.settings.program else {
        return Err(Error::new(
            ErrorKind::Unsupported,
            format!("{user} runs the snapkeep command, whose path is unknown"),
        )
        .with_hint("give the client the path of a snapkeep program"));
    };
    let lasting = if is_one_time(program) { std::fs::canonicalize(program) } else { std::path::absolute(program) };
    lasting.at("find", program)
}
