//! Where the secret that opens a store comes from: a file, a variable, a command or a prompt.

use super::Machine;
use super::save_first;
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::base::text::escape_path;
use crate::store::Secret;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Where a secret comes from. The first that is set counts.
#[derive(Clone, Default)]
pub(crate) struct KeySetting {
    pub file: Option<PathBuf>,
    pub password: Option<Secret>,
    pub command: Option<String>,
}

impl KeySetting {
    pub fn is_set(&self) -> bool {
        self.file.is_some() || self.password.is_some() || self.command.is_some()
    }

    pub(super) fn or(self, other: Self) -> Self {
        if self.is_set() { self } else { other }
    }
}

impl Machine {
    /// Saves the key file or password command in force, unless the config has one. Returns whether it did.
    pub fn save_key_setting(&mut self) -> Result<bool> {
        let setting = match &self.settings.key {
            _ if self.config.key_file.is_some() || self.config.password_command.is_some() => return Ok(false),
            KeySetting { file: Some(path), .. } => ("key_file", super::edit::path_text(path)?.to_owned()),
            KeySetting { password: None, command: Some(command), .. } => {
                super::check_lasting_command(command)?;
                ("password_command", command.clone())
            }
            _ => return Ok(false),
        };
        self.edit_config(|_, document| {
            document.insert(setting.0, toml_edit::value(setting.1));
            Ok(())
        })?;
        Ok(true)
    }

    /// The secret for a new store or a new key.
    pub fn new_secret(&self, key: &KeySetting, prompt: &str) -> Result<Secret> {
        if let Some(path) = key.file.as_deref().filter(|path| !path.exists()) {
            save_first(&self.system.disk, path, &Secret::generate(&self.system)).at("write the key file", path)?;
            let path = escape_path(path);
            self.user
                .warn(&format!("made the key file {path}. Keep a copy elsewhere: without it nothing can be restored"));
        }
        self.secret_from(key, prompt, true)
    }

    pub(super) fn secret(&self, key: &KeySetting, address: &str) -> Result<Secret> {
        self.secret_from(key, &format!("Password for {address}"), false)
    }

    fn secret_from(&self, key: &KeySetting, prompt: &str, is_new: bool) -> Result<Secret> {
        match key {
            KeySetting { file: Some(path), .. } => self.read_key_file(path),
            KeySetting { password: Some(password), .. } => Ok(password.clone()),
            KeySetting { command: Some(command), .. } => password_from(command),
            _ => {
                (!self.settings.unattended).then(|| self.user.password(prompt, is_new)).flatten().unwrap_or_else(|| {
                    Err(Error::new(ErrorKind::Key, "an encrypted store needs a key or password, and none was given")
                        .with_remedy(Remedy::GiveKey))
                })
            }
        }
    }

    fn read_key_file(&self, path: &Path) -> Result<Secret> {
        let bytes = self.system.disk.read(path, 1 << 20).at("read the key file", path)?;
        Secret::new(bytes).map_err(|error| error.within(escape_path(path)))
    }
}

/// The command keeps the terminal, so that it can ask for a passphrase of its own.
fn password_from(command: &str) -> Result<Secret> {
    let output = Command::new("sh").args(["-c", command]).stdin(Stdio::inherit()).stderr(Stdio::inherit()).output();
    let output = output.at("run", "sh")?;
    if !output.status.success() {
        return Err(Error::new(ErrorKind::Key, format!("the password command failed ({})", output.status)));
    }
    Secret::new(output.stdout).map_err(|error| error.within("the password command"))
}
