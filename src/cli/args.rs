//! The list of commands, and the flags that several of them share.

use std::ffi::OsString;
use std::num::NonZeroU16;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};

use super::ui::Ui;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::config::{KeySetting, Machine, Rate, Settings, SourceConfig, User};
use crate::format::Label;
use crate::snapshot::{Moment, Selector, SourceRef};
use crate::store::{Compression, Secret};

const EXAMPLES: &str = "\
Examples:
  snapkeep snapshot create ~/projects            Save a directory
  snapkeep source add --detect                   Find the agents installed here
  snapkeep snapshot list
  snapkeep snapshot restore projects v3 --to /tmp/old
  snapkeep snapshot restore pi                   Put the latest snapshot back in place

Exit codes:
  0 done; 1 failed, and nothing changed; 2 wrong usage; 3 done, with gaps that are named;
  130 or 143 interrupted, and rolled back";

/// Snapshots and backups of agent state and plain directories, restored all or nothing.
#[derive(Parser)]
#[command(name = "snapkeep", version, after_help = EXAMPLES, max_term_width = 110)]
pub(super) struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Create, list and restore snapshots
    #[command(subcommand)]
    Snapshot(SnapshotCommand),
    /// Take back a restore
    Undo(super::undo::Args),
    /// List what a snapshot holds
    Ls(super::ls::Args),
    /// Print a file from a snapshot
    Cat(super::cat::Args),
    /// Compare a snapshot with the live root, or with another snapshot
    Diff(super::diff::Args),
    /// List the snapshots in which a path changed
    History(super::history::Args),
    /// Save every source, then forget, push, collect and verify: the nightly job
    BackupAll(super::backup_all::Args),
    /// Have cron or systemd run the nightly job
    #[command(subcommand)]
    Schedule(super::schedule::Command),
    /// Show how current each source and remote is
    Status(super::status::Args),
    /// Take snapshots off the list, by name or by policy
    Forget(super::forget::Args),
    /// Free the space that no snapshot needs
    Gc(super::gc::Args),
    /// Check the store, and name what any damage affects
    Verify(super::verify::Args),
    /// Mend a damaged store
    Repair(super::repair::Args),
    /// Write a snapshot as a tar archive
    Export(super::export::Args),
    /// Make a snapshot from a tar archive or an old backup's directory
    Import(super::import::Args),
    /// Say which directories are saved, and by which rules
    #[command(subcommand)]
    Source(super::source::Command),
    /// Show the built-in rules for known agents
    #[command(subcommand)]
    Profile(super::profile::Command),
    /// Name the other stores that snapshots are copied to
    #[command(subcommand)]
    Remote(super::remote::Command),
    /// Copy snapshots to a remote
    #[command(after_help = super::push::PUSH_EXAMPLES)]
    Push(super::push::Args),
    /// Copy snapshots from a remote
    #[command(after_help = super::push::PULL_EXAMPLES)]
    Pull(super::push::Args),
    /// Make a new store
    Init(super::init::Args),
    /// Manage the keys and passwords of an encrypted store
    #[command(subcommand)]
    Key(super::key::Command),
    /// Print a shell's completion script
    Completions(super::completions::Args),
    /// Print the manual page
    Man(super::completions::ManArgs),
}

#[derive(Subcommand)]
pub(super) enum SnapshotCommand {
    /// Save a source or a directory as a new snapshot
    Create(super::create::Args),
    /// Show the snapshots in the store
    List(super::list::Args),
    /// Put a snapshot back, in place or into another directory
    Restore(super::restore::Args),
}

#[derive(Args)]
#[command(next_help_heading = "Settings")]
pub(super) struct Global {
    /// A path, s3://bucket/prefix, sftp://user@host:port/path, or a remote's name [env: SNAPKEEP_STORE]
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
    let named = |name: String| Compression::ALL.iter().copied().find(|level| level.name() == name).unwrap_or_default();
    PossibleValuesParser::new(Compression::ALL.iter().map(|level| level.name())).map(named)
}

impl Global {
    /// Each flag, or else its variable. A key flag of either kind beats every key variable.
    pub fn settings(&self, ui: &Ui) -> Result<Settings> {
        let text = |name: &str| {
            let not_text = |_| Error::new(ErrorKind::Usage, format!("{name} is not valid UTF-8"));
            ui.variable(name).map(|value| value.into_string().map_err(not_text)).transpose()
        };
        let mut key =
            KeySetting { file: self.key_file.clone(), password: None, command: self.password_command.clone() };
        if !key.is_set() {
            key = KeySetting {
                file: ui.variable("SNAPKEEP_KEY_FILE").map(PathBuf::from),
                password: ui.variable("SNAPKEEP_PASSWORD").map(|value| Secret::new(value.into_vec())).transpose()?,
                command: text("SNAPKEEP_PASSWORD_COMMAND")?,
            };
        }
        key.file = key.file.map(|path| std::path::absolute(&path).unwrap_or(path));
        let host = text("SNAPKEEP_HOST")?.filter(|_| self.host.is_none()).map(|host| host.parse::<Label>());
        Ok(Settings {
            store: self.store.clone().or_else(|| ui.variable("SNAPKEEP_STORE")),
            key,
            host: self.host.clone().or(host.transpose().map_err(|error| error.within("SNAPKEEP_HOST"))?),
            ssh_command: self.ssh_command.clone().or(text("SNAPKEEP_SSH_COMMAND")?),
            limit_rate: self.limit_rate.map(|rate| rate.0),
            threads: self.threads,
            compression: self.compression,
            accept_store_change: self.accept_store_change,
            unattended: !ui.can_ask(),
        })
    }
}

#[derive(Args)]
pub(super) struct ExcludeArgs {
    /// Leave out what matches, as in .gitignore
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,
    /// Leave out what matches any line of this file
    #[arg(long, value_name = "FILE")]
    exclude_file: Vec<PathBuf>,
    /// Leave out directories that hold a CACHEDIR.TAG
    #[arg(long)]
    exclude_caches: bool,
    /// Leave out directories on other filesystems
    #[arg(long)]
    one_file_system: bool,
}

impl ExcludeArgs {
    pub fn into_config(self, machine: &Machine) -> Result<SourceConfig> {
        let Self { exclude, exclude_file, exclude_caches, one_file_system } = self;
        let mut config =
            SourceConfig { exclude, exclude_file, exclude_caches, one_file_system, ..SourceConfig::default() };
        machine.keep_one_time_excludes(&mut config)?;
        Ok(config)
    }
}

#[derive(Args)]
pub(super) struct SelectorArgs {
    /// A version (v3), a name or a timestamp [default: latest]
    selector: Option<Selector>,
    /// The last snapshot up to the end of this day or moment
    #[arg(long, value_name = "DATE", conflicts_with = "selector")]
    as_of: Option<Moment>,
}

impl SelectorArgs {
    pub fn get(&self) -> Selector {
        self.selector.clone().or(self.as_of.clone().map(Selector::AsOf)).unwrap_or_default()
    }
}

/// What `--path` names; the root if it was not given.
pub(super) fn one_path(machine: &Machine, source: &SourceRef, typed: Option<PathBuf>) -> Result<RelPath> {
    Ok(machine.paths_in(&source.name, typed.as_slice())?.pop().unwrap_or_default())
}
