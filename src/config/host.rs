//! This machine's label, under which a store files its snapshots.
//!
//! Unless the user sets one, it is the host name with a random suffix, made once and kept in the state directory.
//! So a machine that is reinstalled under its old name never continues, and thins out, its old history.

use super::context::Context;
use super::edit::save_unless_present;
use super::project::Project;
use crate::base::error::{At, ErrorKind, Optional, Result};
use crate::base::text::escape_path;
use crate::format::Label;
use crate::manifest::BOM;
use crate::os;

/// A label is far shorter. This only keeps a stray file from being read whole.
const MAX_FILE: u64 = 4096;

/// How much of the host name fits in a label beside the suffix.
const NAME_BYTES: usize = 58;

/// The suffix has this many digits and lower-case letters.
const SUFFIX_LENGTH: usize = 4;
const SUFFIX_RADIX: u32 = 36;

pub(crate) fn host_for_writing(context: &Context) -> Result<Label> {
    if context.is_about_checkpoints() {
        return Project::host();
    }
    if let Some(host) = context.settings.host.as_ref().or(context.config.host.as_ref()) {
        return Ok(host.clone());
    }
    let disk = &context.system.disk;
    let path = context.places.state.join("host");
    let saved = match disk.read(&path, MAX_FILE).optional().at("read", &path)? {
        Some(saved) => saved,
        None => save_unless_present(disk, &path, format!("{}\n", new_label(context)?)).at("write", &path)?,
    };
    let label = String::from_utf8_lossy(&saved).trim_start_matches(BOM).trim().parse::<Label>();
    label.map_err(|error| error.within(escape_path(&path)).with_kind(ErrorKind::Invalid).with_path(&path))
}

/// For verbs that only read, which have to work where no label can be saved.
pub(crate) fn host_for_reading(context: &Context) -> Result<Label> {
    match host_for_writing(context) {
        Err(error) if error.kind() == ErrorKind::Io => new_label(context),
        other => other,
    }
}

fn new_label(context: &Context) -> Result<Label> {
    let full_name = os::host_name();
    let name = Label::closest_to(full_name.split('.').next().unwrap_or_default(), NAME_BYTES);
    let letter = |byte: u8| char::from_digit(u32::from(byte) % SUFFIX_RADIX, SUFFIX_RADIX);
    let suffix: String = context.system.random_bytes::<SUFFIX_LENGTH>().into_iter().filter_map(letter).collect();
    format!("{}-{suffix}", name.as_ref().map_or("host", Label::as_str)).parse()
}
