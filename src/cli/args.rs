//! The list of commands.

use clap::{Parser, Subcommand};
use clap_complete::Shell;

use super::commands::{
    backup, backup_all, cat, checkpoint, create, diff, du, edit, export, find, forget, gc, grep, history, hook, import,
    init, key, list, ls, mount, profile, push, recover, remote, repair, restore, rewind, rewrite, schedule, serve,
    setup, show, source, status, store, timeline, ui, undo, unforget, upgrade, verify, watch,
};
use super::global::Global;

const EXAMPLES: &str = "\
Examples:
  snapkeep setup --remote s3://backups/agents    Protect every agent on this machine
  snapkeep recover --store s3://backups/agents   Bring them back on a new one
  snapkeep rewind                                Take back an agent's last step
  snapkeep snapshot create ~/projects            Save a directory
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

// Building the arguments of every command would take as long as a checkpoint does.
#[derive(Subcommand)]
#[command(defer = true)]
pub(super) enum Command {
    /// Find the agents, and set up their backups, checkpoints and schedule
    Setup(setup::Args),
    /// Bring a lost machine back from a store
    Recover(recover::Args),
    /// Create, list, edit and restore snapshots
    #[command(subcommand)]
    Snapshot(SnapshotCommand),
    /// Short for `snapshot create`
    Create(create::Args),
    /// Short for `snapshot list`
    List(list::Args),
    /// Short for `snapshot restore`
    Restore(restore::Args),
    /// Short for `snapshot create` with a source or a directory, and for `backup-all` without
    Backup(backup::Args),
    /// Have agents take a checkpoint before each step
    #[command(subcommand)]
    Hook(hook::Command),
    /// Save the project as it is now, so that it can be rewound
    Checkpoint(checkpoint::Args),
    /// Show a project's checkpoints, and what changed after each
    Timeline(timeline::Args),
    /// Put a project back as it was at a checkpoint
    Rewind(rewind::Args),
    /// Take checkpoints as files change, for agents and editors without hooks
    Watch(watch::Args),
    /// Take back a restore or a rewind
    Undo(undo::Args),
    /// List what a snapshot holds
    Ls(ls::Args),
    /// Print a file from a snapshot
    Cat(cat::Args),
    /// Compare a snapshot with the live root, or with another snapshot
    Diff(diff::Args),
    /// List the snapshots in which a path changed
    History(history::Args),
    /// Search every version for a text, in files and in databases
    Grep(grep::Args),
    /// Search every version for a name
    Find(find::Args),
    /// Show what takes the space, and what forgetting would free
    Du(du::Args),
    /// Open a page on which to browse, search and restore
    Ui(ui::Args),
    /// Show the snapshots as a read-only filesystem
    Mount(mount::Args),
    /// Save every source, then forget, verify, mend, push and collect: the nightly job
    BackupAll(backup_all::Args),
    /// Have cron, systemd or launchd run the nightly job
    #[command(subcommand)]
    Schedule(schedule::Command),
    /// Show how current each source and remote is
    Status(status::Args),
    /// Take snapshots off the list, by name or by policy
    Forget(forget::Args),
    /// Put forgotten snapshots back on the list
    Unforget(unforget::Args),
    /// Take a path out of existing snapshots
    Rewrite(rewrite::Args),
    /// Free the space that no snapshot needs
    Gc(gc::Args),
    /// Check the store, and name what any damage affects
    Verify(verify::Args),
    /// Mend a damaged store
    Repair(repair::Args),
    /// Write a snapshot as a tar archive
    Export(export::Args),
    /// Make a snapshot from a tar archive or an old backup's directory
    Import(import::Args),
    /// Say which directories are saved, and by which rules
    #[command(subcommand)]
    Source(source::Command),
    /// Show the built-in rules for known agents
    #[command(subcommand)]
    Profile(profile::Command),
    /// Name the other stores that snapshots are copied to
    #[command(subcommand)]
    Remote(remote::Command),
    /// Copy snapshots to a remote
    #[command(after_help = push::PUSH_EXAMPLES)]
    Push(push::Args),
    /// Copy snapshots from a remote
    #[command(after_help = push::PULL_EXAMPLES)]
    Pull(push::Args),
    /// Make a new store
    Init(init::Args),
    /// Take a store to format 2, or set its parity
    Upgrade(upgrade::Args),
    /// Say who may write a store, and keep an append-only one
    #[command(subcommand)]
    Store(store::Command),
    /// Serve a store over ssh to a client that may only append
    Serve(serve::Args),
    /// Manage the keys and passwords of an encrypted store
    #[command(subcommand)]
    Key(key::Command),
    /// Print a shell's completion script
    #[command(after_help = "\
Examples:
  snapkeep completions bash > ~/.local/share/bash-completion/completions/snapkeep
  snapkeep completions fish > ~/.config/fish/completions/snapkeep.fish")]
    Completions {
        /// The shell that is to read them
        shell: Shell,
    },
    /// Print the manual page
    #[command(after_help = "\
Examples:
  snapkeep man | man -l -
  snapkeep man > ~/.local/share/man/man1/snapkeep.1")]
    Man,
}

#[derive(Subcommand)]
pub(super) enum SnapshotCommand {
    /// Save a source or a directory as a new snapshot
    Create(create::Args),
    /// Show the snapshots in the store
    List(list::Args),
    /// Show all that is known about one snapshot
    Show(show::Args),
    /// Name, un-name or tag a snapshot, or change its message
    Edit(edit::Args),
    /// Put a snapshot back, in place or into another directory
    Restore(restore::Args),
}
