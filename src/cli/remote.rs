//! `remote add`, `list` and `remove`.

use std::ffi::OsString;

use clap::Subcommand;
use serde_json::{Value, json};

use super::Exit;
use super::table::table;
use super::ui::Ui;
use crate::backend::Address;
use crate::base::error::Result;
use crate::base::text::{count, escape, escape_path, shell_word};
use crate::config::{Machine, NewRemote, RemoteConfig, StoreSpec, User, is_one_time};
use crate::format::Label;
use crate::store::Store;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Join the store at an address, or make one there
    #[command(after_help = "\
Examples:
  snapkeep remote add offsite s3://backups/agents --create
  snapkeep remote add nas sftp://me@nas/srv/backup --create --password-command 'pass show nas'
  snapkeep remote add offsite s3://backups/agents --key-file ~/offsite.key      On a second machine")]
    Add(Add),
    /// Show this machine's remotes
    List,
    /// Stop using a remote; its store and its key file stay
    Remove { name: Label },
}

#[derive(clap::Args)]
pub(super) struct Add {
    /// What to call it on this machine
    name: Label,
    /// A path, s3://bucket/prefix or sftp://user@host:port/path
    #[arg(value_name = "STORE")]
    address: OsString,
    /// Make a new store, encrypted under a new key file unless a key or password is given
    #[arg(long)]
    create: bool,
    /// Leave the new store unencrypted; on S3 or SFTP it then takes no snapshot with secret paths
    #[arg(long, requires = "create")]
    plain: bool,
    /// The S3 server [env: AWS_ENDPOINT_URL]
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// The bucket's region [env: AWS_REGION]
    #[arg(long)]
    region: Option<String>,
    /// The profile in ~/.aws/credentials [env: AWS_PROFILE]
    #[arg(long, value_name = "PROFILE")]
    aws_profile: Option<String>,
}

pub(super) fn run(command: Command, machine: &mut Machine, ui: &Ui) -> Result<Exit> {
    match command {
        Command::Add(args) => add(args, machine, ui)?,
        Command::List => list(machine, ui),
        Command::Remove { name } => {
            machine.remove_remote(&name)?;
            ui.say(format!("Removed remote {name}. Its store and its key are untouched."));
            ui.document(&json!({ "removed": name }));
        }
    }
    Ok(Exit::Done)
}

fn add(args: Add, machine: &mut Machine, ui: &Ui) -> Result<()> {
    let Add { name, address, create, plain, endpoint, region, aws_profile } = args;
    let new = NewRemote { store: &address, create, encrypt: !plain, endpoint, region, aws_profile };
    let (store, spec) = machine.add_remote(&name, new)?;
    let kind = if store.is_encrypted() { "encrypted" } else { "unencrypted" };
    if create {
        ui.say(format!("Added remote {name}: a new {kind} store at {}", store.address()));
        recovery_sheet(&store, &spec).iter().for_each(|line| ui.say(line));
    } else {
        let snapshots = count(store.state().all_snapshots().count(), "snapshot");
        ui.say(format!("Added remote {name}: the {kind} store at {}, with {snapshots}", store.address()));
    }
    let mut document = machine.config.remotes.get(&name).map(|saved| remote_json(&name, saved)).unwrap_or_default();
    if store.is_encrypted() && document["key_file"].is_null() && document["password_command"].is_null() {
        ui.warn("the password is not saved; for nightly runs, give the remote a `password_command` in the config");
    }
    if matches!(spec.address, Address::S3 { .. }) && spec.access.s3.credentials.is_some() {
        ui.warn("the S3 credentials are not saved; for nightly runs, put them in ~/.aws/credentials");
    }
    (document["encrypted"], document["is_new"]) = (json!(store.is_encrypted()), json!(create));
    ui.document(&document);
    Ok(())
}

/// All that a new machine needs in order to get at the snapshots.
fn recovery_sheet(store: &Store, spec: &StoreSpec) -> Vec<String> {
    let mut keep = vec![format!("the address {}", store.address())];
    let mut command = format!("snapkeep --store {}", shell_word(store.address()));
    match &spec.address {
        Address::Local(_) => {}
        Address::Sftp { .. } => keep.push("a way to log in to that server".to_owned()),
        Address::S3 { .. } => {
            keep.push("the S3 credentials, or a way to get new ones".to_owned());
            for (variable, value) in
                [("AWS_REGION", &spec.access.s3.region), ("AWS_ENDPOINT_URL", &spec.access.s3.endpoint)]
            {
                command = value.iter().fold(command, |rest, value| format!("{variable}={} {rest}", shell_word(value)));
            }
        }
    }
    match &spec.key.file {
        _ if !store.is_encrypted() => {}
        Some(path) if !is_one_time(path) => {
            keep.push(format!("a copy of the key file {}", escape_path(path)));
            command += &format!(" --key-file {}", shell_word(path.file_name().unwrap_or_default().as_encoded_bytes()));
        }
        Some(_) => keep.push("the key or password that was piped in".to_owned()),
        None => keep.push("the password".to_owned()),
    }
    let mut lines = vec!["To recover without this machine, keep these somewhere else:".to_owned()];
    lines.extend(keep.iter().map(|item| format!("  {item}")));
    lines.push("Then, on the new machine:".to_owned());
    lines.extend(["snapshot list", "snapshot restore SOURCE"].map(|verb| format!("  {command} {verb}")));
    lines
}

fn remote_json(name: &Label, remote: &RemoteConfig) -> Value {
    json!({
        "name": name,
        "store": remote.store,
        "key_file": remote.key_file.as_ref().map(|path| path.to_string_lossy()),
        "password_command": remote.password_command,
        "endpoint": remote.endpoint,
        "region": remote.region,
        "aws_profile": remote.aws_profile,
        "ssh_command": remote.ssh_command,
    })
}

fn list(machine: &Machine, ui: &Ui) {
    let row = |(name, remote): (&Label, &RemoteConfig)| {
        let key = remote.key_file.as_deref().map(escape_path).or(remote.password_command.as_ref().map(escape));
        let endpoint = remote.endpoint.as_ref().map(escape);
        [name.to_string(), escape(&remote.store), endpoint.unwrap_or_default(), key.unwrap_or_default()]
    };
    let remotes = &machine.config.remotes;
    let lines = table(["NAME", "STORE", "ENDPOINT", "KEY"], &remotes.iter().map(row).collect::<Vec<_>>());
    ui.show(if remotes.is_empty() { "No remotes.".to_owned() } else { lines.join("\n") });
    ui.document(&remotes.iter().map(|(name, remote)| remote_json(name, remote)).collect::<Vec<_>>());
}
