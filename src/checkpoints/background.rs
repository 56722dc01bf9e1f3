//! Starting the snapkeep command for work that nobody waits for.

use std::ffi::OsStr;
use std::io;
use std::path::Path;

use crate::config::Context;
use crate::os::Program;

/// The command gets this call's places, whatever the environment says.
pub(super) fn start_in_background(context: &Context, arguments: &[&OsStr]) -> io::Result<()> {
    let program = context.settings.program.as_ref().ok_or_else(|| io::Error::other("there is no snapkeep command"))?;
    let places = &context.places;
    Program::new(&[&[program.as_os_str()], arguments].concat())
        .env("HOME", &places.home)
        .env("XDG_CONFIG_HOME", places.config_home())
        .env("XDG_DATA_HOME", parent_of(&places.data))
        .env("XDG_STATE_HOME", parent_of(&places.state))
        .env("XDG_CACHE_HOME", parent_of(&places.cache))
        .start_in_background()
}

fn parent_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
