//! The job as one line of shell, with the settings in force. No secret goes into it.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::backend::Address;
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::text::escape;
use crate::config::{Machine, check_lasting, check_lasting_command};
use crate::store::Compression;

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

pub(super) fn job(machine: &Machine) -> Result<String> {
    let carried = CARRIED.iter().filter_map(|name| Some((*name, machine.user.variable(name)?)));
    let mut words = Vec::new();
    for (name, value) in [("HOME", machine.places.home.clone().into())].into_iter().chain(carried) {
        words.push(format!("{name}={}", quote(&value)?));
    }
    words.push(quote(std::env::current_exe().at("find", "this program")?.as_os_str())?);
    words.push("backup-all --quiet".to_owned());
    for (flag, value) in flags(machine)? {
        words.extend(value.map(|value| quote(&value)).transpose()?.map(|value| format!("--{flag}={value}")));
    }
    Ok(words.join(" "))
}

fn flags(machine: &Machine) -> Result<[(&'static str, Option<OsString>); 8]> {
    let settings = &machine.settings;
    let store = match &settings.store {
        Some(name) if machine.remote_named(name).is_some() => Some(name.clone()),
        Some(address) => Some(Address::parse(address)?.local_path().map_or(address.clone(), Into::into)),
        None => None,
    };
    let compression = settings.compression.map(Compression::name);
    let key = &settings.key;
    for path in store.iter().map(Path::new).filter(|path| path.is_absolute()).chain(key.file.as_deref()) {
        check_lasting(path)?;
    }
    for command in key.command.iter().chain(&settings.ssh_command) {
        check_lasting_command(command)?;
    }
    Ok([
        ("store", store),
        ("key-file", key.file.clone().map(Into::into)),
        ("password-command", key.command.clone().filter(|_| key.file.is_none()).map(Into::into)),
        ("host", settings.host.as_ref().map(|host| host.as_str().into())),
        ("ssh-command", settings.ssh_command.clone().map(Into::into)),
        ("limit-rate", settings.limit_rate.map(|rate| rate.to_string().into())),
        ("threads", settings.threads.map(|threads| threads.to_string().into())),
        ("compression", compression.map(Into::into)),
    ])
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
