//! Getting the secret that opens a store: from a file, a variable, a command or a prompt.

use std::path::Path;
use std::time::Duration;

use tracing::debug;

use super::context::Context;
use super::edit::{edit_config, path_text, save_unless_present};
use super::one_time::check_lasting_command;
use super::settings::KeySource;
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::notice::Topic;
use crate::base::remedy::Remedy;
use crate::base::text::escape_path;
use crate::os::Program;
use crate::store::Secret;

/// Long enough to type a passphrase or touch a token, and short enough that a hung command costs one night's job
/// and not the next one's too.
const PASSWORD_TIMEOUT: Duration = Duration::from_secs(5 * 60);

/// Any file may serve as a key, but one past this size was surely named by mistake.
const MAX_KEY_FILE: u64 = 1 << 20;

/// Saves the key file or password command in force, unless the config has one. Returns whether it did.
pub(crate) fn save_key_setting(context: &Context) -> Result<bool> {
    if context.config.key_file.is_some() || context.config.password_command.is_some() {
        return Ok(false);
    }
    let (key, value) = match &context.settings.key {
        Some(KeySource::File(path)) => ("key_file", path_text(path)?),
        Some(KeySource::Command(command)) => {
            check_lasting_command(command)?;
            ("password_command", command.as_str())
        }
        Some(KeySource::Password(_)) | None => return Ok(false),
    };
    edit_config(context, |_, document| {
        document.insert(key, toml_edit::value(value));
        Ok(())
    })?;
    Ok(true)
}

/// The secret for a new store or a new key. A key file that is absent is made.
pub(crate) fn new_secret(context: &Context, key: Option<&KeySource>, prompt: &str) -> Result<Secret> {
    if let Some(KeySource::File(path)) = key
        && !path.exists()
    {
        let system = &context.system;
        save_unless_present(&system.disk, path, Secret::generate(system)).at("write the key file", path)?;
        let path = escape_path(path);
        let message = format!("made the key file {path}. Keep a copy elsewhere: without it nothing can be restored");
        context.warn(Topic::Key, message);
    }
    match key {
        Some(key) => read_secret(context, key),
        None => ask(context, prompt, true),
    }
}

/// The secret for the store at `address`.
pub(super) fn existing_secret(context: &Context, key: Option<&KeySource>, address: &str) -> Result<Secret> {
    match key {
        Some(key) => read_secret(context, key),
        None => ask(context, &format!("Password for {address}"), false),
    }
}

pub(crate) fn read_secret(context: &Context, key: &KeySource) -> Result<Secret> {
    match key {
        KeySource::File(path) => read_key_file(context, path),
        KeySource::Password(password) => Ok(password.clone()),
        KeySource::Command(command) => run_password_command(context, command),
    }
}

fn ask(context: &Context, prompt: &str, is_new: bool) -> Result<Secret> {
    match &context.prompt {
        Some(ask) => ask(prompt, is_new),
        None => Err(Error::new(ErrorKind::Key, "an encrypted store needs a key or password, and none was given")
            .with_remedy(Remedy::GiveKey)),
    }
}

fn read_key_file(context: &Context, path: &Path) -> Result<Secret> {
    debug!("reading the key file {}", escape_path(path));
    let bytes = context.system.disk.read(path, MAX_KEY_FILE).at("read the key file", path)?;
    Secret::new(bytes).map_err(|error| error.within(escape_path(path)).with_path(path))
}

/// The command keeps the terminal, so that it can ask for a passphrase of its own.
fn run_password_command(context: &Context, command: &str) -> Result<Secret> {
    let timeout = context.config.password_timeout.map_or(PASSWORD_TIMEOUT, |timeout| timeout.0);
    let program = Program::new(&["sh", "-c", command]).shown_as("the password command").keep_terminal();
    match program.output(timeout, &context.system) {
        Ok(printed) => Secret::new(printed.to_vec()).map_err(|error| error.within("the password command")),
        Err(error) if error.is_timeout() => {
            Err(error.with_kind(ErrorKind::Key).with_hint("if it needs longer, set `password_timeout` in the config"))
        }
        Err(error) if error.kind() == ErrorKind::Io => Err(error.with_kind(ErrorKind::Key)),
        Err(error) => Err(error),
    }
}
