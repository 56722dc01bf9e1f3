//! The flags that every command takes.

use std::ffi::OsString;
use std::num::NonZeroU16;
use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use snapkeep::options::{Compression, KeySource, Rate};
use snapkeep::{Client, Label, Result};

#[derive(Args)]
#[command(next_help_heading = "Settings")]
pub(super) struct Global {
    /// A path, s3://bucket/prefix, sftp://user@host:port/path, rclone:REMOTE:PATH, or a remote's name [env: SNAPKEEP_STORE]
    #[arg(long, global = true)]
    store: Option<OsString>,
    /// The file that holds the store's key [env: SNAPKEEP_KEY_FILE]
    #[arg(long, global = true, value_name = "FILE", conflicts_with = "password_command")]
    key_file: Option<PathBuf>,
    /// A shell command that prints the store's password [env: SNAPKEEP_PASSWORD_COMMAND, SNAPKEEP_PASSWORD]
    #[arg(long, global = true, value_name = "COMMAND")]
    password_command: Option<String>,
    /// This machine's label in the store [env: SNAPKEEP_HOST]
    #[arg(long, global = true, value_name = "LABEL")]
    host: Option<Label>,
    /// What to run in place of `ssh` for an SFTP store [env: SNAPKEEP_SSH_COMMAND]
    #[arg(long, global = true, value_name = "COMMAND")]
    ssh_command: Option<String>,
    /// Print one JSON document
    #[arg(long, global = true)]
    pub json: bool,
    /// Print only what was asked to be shown, and what went wrong
    #[arg(long, short, global = true)]
    pub quiet: bool,
    /// Say what is being done, on standard error; twice for every detail [env: SNAPKEEP_LOG]
    #[arg(long, short, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
    /// How many cores to use [default: all]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZeroU16>,
    /// The most bytes a second to send to or fetch from a store, such as 5M
    #[arg(long, global = true, value_name = "RATE")]
    limit_rate: Option<Rate>,
    /// How hard to compress new data
    #[arg(long, global = true, value_name = "LEVEL", value_parser = compression())]
    compression: Option<Compression>,
    /// Use the store although it is not the one last seen at its address
    #[arg(long, global = true)]
    accept_store_change: bool,
}

fn compression() -> impl TypedValueParser<Value = Compression> {
    let levels = || Compression::ALL.iter().copied();
    let named = move |name: String| levels().find(|level| level.name() == name).unwrap_or_default();
    PossibleValuesParser::new(levels().map(Compression::name)).map(named)
}

impl Global {
    /// The user's own set-up, with each flag in place of its variable.
    pub fn client(&self) -> Result<Client> {
        let mut client = Client::from_environment()?;
        if let Some(store) = &self.store {
            client = client.with_store(store);
        }
        if let Some(path) = &self.key_file {
            client = client.with_key_file(path);
        } else if let Some(command) = &self.password_command {
            client = client.with_key(KeySource::Command(command.clone()));
        }
        if let Some(host) = &self.host {
            client = client.with_host(host.clone());
        }
        if let Some(command) = &self.ssh_command {
            client = client.with_ssh_command(command);
        }
        if let Some(threads) = self.threads {
            client = client.with_threads(threads);
        }
        if let Some(rate) = self.limit_rate {
            client = client.with_limit_rate(rate);
        }
        if let Some(compression) = self.compression {
            client = client.with_compression(compression);
        }
        if self.accept_store_change {
            client = client.accepting_store_change();
        }
        Ok(client)
    }
}
