//! From the process's arguments to its exit code.

use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;
use snapkeep::{CancelToken, Error, ErrorKind, Result, process};

use super::app::App;
use super::args::{Cli, Command, SnapshotCommand};
use super::commands::{
    backup, backup_all, cat, checkpoint, create, diff, du, edit, export, find, forget, gc, grep, history, hook, import,
    init, key, list, ls, mount, profile, push, recover, remote, repair, restore, rewind, rewrite, schedule, serve,
    setup, show, source, status, store, timeline, undo, unforget, upgrade, verify, watch,
};
use super::exit::{Exit, USAGE, code_of_error};
use super::signals::Signals;
use super::ui::Ui;
use super::{helper, logging, manual, unattended};

pub(crate) fn main() -> ExitCode {
    if let Some(exit) = helper::intercept().or_else(unattended::intercept) {
        return exit;
    }
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") => {
            Ui::new(true, false, CancelToken::new()).fail(usage_error(&error));
            return ExitCode::from(USAGE);
        }
        Err(error) => error.exit(),
    };
    process::dedicate();
    let signals = match cli.command {
        // A server has nothing to roll back, and waits where it would not notice a request to stop.
        Command::Serve(_) => Signals::left_fatal(),
        Command::Mount(_) => Signals::never_fatal(),
        _ => Signals::catch(),
    };
    let ui = Arc::new(Ui::new(cli.global.json, cli.global.quiet, signals.cancel.clone()));
    logging::start(cli.global.verbose, &ui);
    // For grep, 1 says that there is no hit.
    let failure = if matches!(cli.command, Command::Grep(_)) { Exit::Trouble } else { Exit::Failed };
    match run(cli, &ui) {
        Ok(exit) => ExitCode::from(exit.code(signals.caught())),
        Err(error) => {
            let code = code_of_error(&error, signals.caught(), failure);
            ui.fail(error);
            ExitCode::from(code)
        }
    }
}

/// The first paragraph of what the parser would print, for a caller who wants JSON.
fn usage_error(error: &clap::Error) -> Error {
    let text = error.to_string();
    let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ").trim();
    Error::new(ErrorKind::Usage, message).with_hint("see --help")
}

fn run(cli: Cli, ui: &Arc<Ui>) -> Result<Exit> {
    // The manual and the completions have to work without a home, as when a package is built.
    let app = || cli.global.client().map(|client| App::new(client, ui));
    let exit = match cli.command {
        Command::Snapshot(SnapshotCommand::Create(args)) | Command::Create(args) => create::run(args, &app()?),
        Command::Snapshot(SnapshotCommand::List(args)) | Command::List(args) => list::run(args, &app()?),
        Command::Snapshot(SnapshotCommand::Restore(args)) | Command::Restore(args) => restore::run(args, &app()?),
        Command::Snapshot(SnapshotCommand::Show(args)) => show::run(args, &app()?),
        Command::Snapshot(SnapshotCommand::Edit(args)) => edit::run(args, &app()?),
        Command::Setup(args) => setup::run(args, &app()?),
        Command::Recover(args) => recover::run(args, &app()?),
        Command::Backup(args) => backup::run(args, &app()?),
        Command::Checkpoint(args) => checkpoint::run(args, &app()?),
        Command::Timeline(args) => timeline::run(args, &app()?),
        Command::Rewind(args) => rewind::run(args, &app()?),
        Command::Hook(command) => hook::run(command, &app()?),
        Command::Watch(args) => watch::run(args, &app()?),
        Command::Undo(args) => undo::run(args, &app()?),
        Command::Ls(args) => ls::run(args, &app()?),
        Command::Cat(args) => cat::run(args, &app()?),
        Command::Diff(args) => diff::run(args, &app()?),
        Command::History(args) => history::run(args, &app()?),
        Command::Grep(args) => grep::run(args, &app()?),
        Command::Find(args) => find::run(args, &app()?),
        Command::Du(args) => du::run(args, &app()?),
        Command::Ui(args) => super::commands::ui::run(&args, &app()?),
        Command::Mount(args) => mount::run(&args, &app()?),
        Command::BackupAll(args) => backup_all::run(args, &app()?),
        Command::Schedule(command) => schedule::run(command, &app()?),
        Command::Status(args) => status::run(args, &app()?),
        Command::Forget(args) => forget::run(args, &app()?),
        Command::Unforget(args) => unforget::run(&args, &app()?),
        Command::Rewrite(args) => rewrite::run(args, &app()?),
        Command::Gc(args) => gc::run(args, &app()?),
        Command::Verify(args) => verify::run(args, &app()?),
        Command::Repair(args) => repair::run(args, &app()?),
        Command::Export(args) => export::run(args, &app()?),
        Command::Import(args) => import::run(args, &app()?),
        Command::Source(command) => source::run(command, &app()?),
        Command::Profile(command) => profile::run(command, ui),
        Command::Remote(command) => remote::run(command, &app()?),
        Command::Push(args) => push::push(args, &app()?),
        Command::Pull(args) => push::pull(args, &app()?),
        Command::Init(args) => init::run(args, &app()?),
        Command::Upgrade(args) => upgrade::run(args, &app()?),
        Command::Store(command) => store::run(command, &app()?),
        Command::Serve(args) => serve::run(&args),
        Command::Key(command) => key::run(command, &app()?),
        Command::Completions { shell } => manual::completions(shell, ui),
        Command::Man => manual::man(ui),
    }?;
    ui.finish()?;
    Ok(exit)
}
