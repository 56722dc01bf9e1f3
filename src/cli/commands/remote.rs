//! `remote add`, `list` and `remove`.

use std::ffi::OsString;

use clap::Subcommand;
use snapkeep::report::RemoteInfo;
use snapkeep::text::{count, escape, escape_path};
use snapkeep::{Label, Result};

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::shared_args::{NewStoreArgs, S3Args};
use crate::cli::show::card::recovery_card;
use crate::cli::show::table::table;

#[derive(Subcommand)]
pub(crate) enum Command {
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
#[command(mut_group("NewStoreArgs", |group| group.requires("create")))]
pub(crate) struct Add {
    /// What to call it on this machine
    name: Label,
    /// A path, s3://bucket/prefix, sftp://user@host:port/path or rclone:REMOTE:PATH
    #[arg(value_name = "STORE")]
    address: OsString,
    /// Make a new store, encrypted under a new key file unless a key or password is given
    #[arg(long)]
    create: bool,
    /// Leave the new store unencrypted; on a server it then takes no snapshot with secret paths
    #[arg(long, requires = "create")]
    plain: bool,
    /// Only ever add to it, and leave retention and gc to its trusted machine
    #[arg(long, conflicts_with = "single_writer")]
    append_only: bool,
    /// Its disk is not always plugged in: skip it while it is away, for up to 14 days
    #[arg(long)]
    removable: bool,
    #[command(flatten)]
    new: NewStoreArgs,
    #[command(flatten)]
    s3: S3Args,
}

pub(crate) fn run(command: Command, app: &App) -> Result<Exit> {
    let App { call, ui, .. } = app;
    match command {
        Command::Add(args) => add(args, app)?,
        Command::List => {
            let remotes = call.remotes()?;
            if remotes.is_empty() {
                ui.show("No remotes.");
            }
            ui.show_all(&table(["NAME", "STORE", "ENDPOINT", "KEY"], &remotes.iter().map(row).collect::<Vec<_>>()));
            ui.document(&remotes);
        }
        Command::Remove { name } => {
            let removed = call.remove_remote(&name)?;
            ui.say(format!("Removed remote {name}. Its store and its key are untouched."));
            ui.document(&removed);
        }
    }
    Ok(Exit::Done)
}

fn add(args: Add, app: &App) -> Result<()> {
    let ui = &app.ui;
    let name = &args.name;
    let mut options = args.s3.into_options();
    options.create = args.create;
    options.plain = args.plain;
    options.format = args.new.format.unwrap_or_default();
    options.parity = args.new.parity.unwrap_or_default();
    options.single_writer = args.new.single_writer;
    options.append_only = args.append_only;
    options.removable = args.removable;
    let added = app.call.add_remote(name, &args.address, &options)?;
    let kind = if added.encrypted { "encrypted" } else { "unencrypted" };
    let address = &added.recovery.address;
    if added.is_new {
        ui.say(format!("Added remote {name}: a new {kind} store at {address}"));
        ui.say_all(&recovery_card(&added.recovery));
    } else {
        let snapshots = count(added.snapshots, "snapshot");
        ui.say(format!("Added remote {name}: the {kind} store at {address}, with {snapshots}"));
    }
    ui.document(&added);
    Ok(())
}

fn row(remote: &RemoteInfo) -> [String; 4] {
    let key = remote.key_file.as_deref().map(escape_path).or(remote.password_command.as_ref().map(escape));
    let endpoint = remote.endpoint.as_ref().map(escape);
    [remote.name.to_string(), escape(&remote.store), endpoint.unwrap_or_default(), key.unwrap_or_default()]
}
