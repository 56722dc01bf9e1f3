//! The job as one line of shell, with the settings in force. No secret goes into it.

use std::ffi::{OsStr, OsString};
use std::fmt;

use crate::backend::Address;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::escape;
use crate::config::{Context, KeySource, check_lasting, check_lasting_command, lasting_program};
use crate::os;

/// The variables that say where things are.
const CARRIED: [&str; 11] = [
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
    "XDG_CACHE_HOME",
    "XDG_DATA_HOME",
    "AWS_ENDPOINT_URL",
    "AWS_ENDPOINT_URL_S3",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
    "AWS_PROFILE",
    "AWS_CONFIG_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
];

/// It is shown as the variables and then the command.
pub(super) struct Job {
    /// Assignments, as the shell reads them.
    pub variables: String,
    pub command: String,
}

impl fmt::Display for Job {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.variables, self.command)
    }
}

pub(super) fn job(context: &Context) -> Result<Job> {
    let mut variables = vec![format!("HOME={}", quote(context.places.home.as_os_str())?)];
    variables.extend(os::PATH_OF_JOBS.map(|path| format!("PATH={path}")));
    for name in CARRIED {
        if let Some(value) = context.variables.get(name) {
            variables.push(format!("{name}={}", quote(value)?));
        }
    }
    let mut words = vec![quote(lasting_program(context, "a schedule")?.as_os_str())?];
    words.push("backup-all --quiet".to_owned());
    for (flag, value) in flags(context)? {
        words.push(format!("--{flag}={}", quote(&value)?));
    }
    Ok(Job { variables: variables.join(" "), command: words.join(" ") })
}

/// A run that catches up after sleep may start before the network is back, and a user's job cannot be ordered after it.
pub(super) fn waiting_for_network(job: &str) -> String {
    format!("{job} --wait-for-network=15min")
}

fn flags(context: &Context) -> Result<Vec<(&'static str, OsString)>> {
    let settings = &context.settings;
    let mut flags = Vec::new();
    if let Some(store) = &settings.store {
        flags.push(("store", lasting_store(context, store)?));
    }
    match &settings.key {
        Some(KeySource::File(path)) => {
            check_lasting(path)?;
            flags.push(("key-file", path.into()));
        }
        Some(KeySource::Command(command)) => {
            check_lasting_command(command)?;
            flags.push(("password-command", command.into()));
        }
        // A password is never written down, but the environment may name a command beside it.
        Some(KeySource::Password(_)) => {
            if let Some(command) = context.variables.get("SNAPKEEP_PASSWORD_COMMAND") {
                check_lasting_command(&command.to_string_lossy())?;
                flags.push(("password-command", command.into()));
            }
        }
        None => {}
    }
    if let Some(host) = &settings.host {
        flags.push(("host", host.as_str().into()));
    }
    if let Some(command) = &settings.ssh_command {
        check_lasting_command(command)?;
        flags.push(("ssh-command", command.into()));
    }
    if let Some(rate) = settings.limit_rate {
        flags.push(("limit-rate", rate.bytes_per_second().to_string().into()));
    }
    if let Some(threads) = settings.threads {
        flags.push(("threads", threads.to_string().into()));
    }
    if let Some(compression) = settings.compression {
        flags.push(("compression", compression.name().into()));
    }
    Ok(flags)
}

/// A remote's name, a server's address, or an absolute path.
fn lasting_store(context: &Context, store: &OsStr) -> Result<OsString> {
    if context.config.remote_named(store).is_some() {
        return Ok(store.to_owned());
    }
    let address = Address::parse(store)?;
    let Some(path) = address.local_path() else { return Ok(store.to_owned()) };
    check_lasting(path)?;
    Ok(path.into())
}

/// One word for the shell, which means the same after cron has read it. Cron ends a command at a bare `%`
/// and crons differ on two backslashes in a row, so neither ever appears.
fn quote(word: &OsStr) -> Result<String> {
    let text = word.to_str().filter(|text| !text.contains(char::is_control)).ok_or_else(|| {
        let shown = escape(word.as_encoded_bytes());
        Error::new(ErrorKind::Refused, format!("\"{shown}\" has a control character or is not UTF-8"))
            .with_hint("a schedule cannot hold that; make a symbolic link with a plainer name")
    })?;
    if !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-:@".contains(c)) {
        return Ok(text.to_owned());
    }
    let piece = |character| match character {
        '\'' | '%' => format!("'\\{character}'"),
        '\\' => "\\''".to_owned(),
        _ => character.to_string(),
    };
    Ok(format!("'{}'", text.chars().map(piece).collect::<String>()))
}
