//! The command line: the only code that prints, prompts or reads the environment. One file for each command.

mod args;
mod backup_all;
mod cat;
mod completions;
mod create;
mod diff;
mod export;
mod forget;
mod gc;
mod helper;
pub(crate) mod hints;
mod history;
mod import;
mod init;
mod key;
mod list;
mod ls;
mod profile;
mod progress;
mod push;
mod remote;
mod repair;
mod report;
mod restore;
mod schedule;
mod source;
mod status;
mod table;
mod ui;
mod undo;
mod verify;

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::Parser;
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;

use self::args::{Cli, Command, SnapshotCommand};
use self::ui::Ui;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::threads::thread_pool;
use crate::config::{Machine, Places, User};
use crate::os::System;

/// How a command that did not fail outright ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Done = 0,
    /// It has reported a failure, damage or an overdue source itself.
    Failed = 1,
    /// Done, with gaps that it has named.
    Gaps = 3,
    /// It has reported itself what an interrupt kept it from. The signal's number is added.
    Interrupted = 128,
}

impl Exit {
    fn gaps_if(gaps: bool) -> Self {
        if gaps { Self::Gaps } else { Self::Done }
    }
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    if let Some(exit) = helper::intercept() {
        return exit;
    }
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") => {
            let text = error.to_string();
            let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ").trim();
            Ui::new(true, false, System::real()).fail(&Error::new(ErrorKind::Usage, message).with_hint("see --help"));
            return ExitCode::from(2);
        }
        Err(error) => error.exit(),
    };
    crate::os::raise_open_file_limit();
    crate::os::fit_allocator_to_address_limit();
    crate::os::return_large_buffers();
    let mut system = System::real();
    let (signal, cancelled) = catch_signals();
    system.interrupt = cancelled.into();
    if !cli.global.quiet {
        system.progress = Arc::new(progress::Bars::default());
    }
    let ui = Arc::new(Ui::new(cli.global.json, cli.global.quiet, system.clone()));
    let outcome = run(cli, &ui, &system).and_then(|exit| ui.finish().map(|()| exit));
    system.progress.end();
    ExitCode::from(match (outcome, signal.load(Ordering::Relaxed)) {
        (Ok(Exit::Interrupted), signal) => Exit::Interrupted as u8 + signal as u8,
        (Ok(exit), _) => exit as u8,
        (Err(error), signal) => {
            ui.fail(&error);
            match error.kind() {
                ErrorKind::OutcomeUnknown => 1,
                _ if signal > 0 => 128 + signal as u8,
                ErrorKind::Usage => 2,
                _ => 1,
            }
        }
    })
}

/// A signal asks the work to roll back. A second Ctrl-C ends the process at once, which is safe too.
fn catch_signals() -> (Arc<std::sync::atomic::AtomicUsize>, Arc<AtomicBool>) {
    let caught = Arc::<std::sync::atomic::AtomicUsize>::default();
    let cancelled = Arc::<AtomicBool>::default();
    let insisting = Arc::new(AtomicBool::new(false));
    let _ = flag::register_conditional_shutdown(SIGINT, 130, insisting.clone());
    let _ = flag::register(SIGINT, insisting);
    for signal in [SIGINT, SIGTERM] {
        let _ = flag::register_usize(signal, caught.clone(), signal as usize);
        let _ = flag::register(signal, cancelled.clone());
    }
    // A file that may grow no further is then an error like a full disk.
    let _ = flag::register(SIGXFSZ, Arc::default());
    (caught, cancelled)
}

fn run(cli: Cli, ui: &Arc<Ui>, system: &System) -> Result<Exit> {
    match &cli.command {
        Command::Completions(args) => return completions::run(args, ui),
        Command::Man(_) => return completions::man(ui),
        _ => {}
    }
    let home = std::env::home_dir().filter(|home| home.is_absolute());
    let home = home.ok_or_else(|| Error::new(ErrorKind::Usage, "HOME is not set to an absolute path"))?;
    let places = Places::new(home, &|name| ui.variable(name));
    let mut machine =
        Machine::new(places, cli.global.settings(ui)?, system.clone(), jiff::tz::TimeZone::system(), ui.clone())?;
    let threads = machine.settings.threads.or(machine.config.threads).map_or(0, |threads| threads.get().into());
    let machine = &mut machine;
    thread_pool(threads)?.install(|| match cli.command {
        Command::Snapshot(SnapshotCommand::Create(args)) => create::run(args, machine, ui),
        Command::Snapshot(SnapshotCommand::List(args)) => list::run(args, machine, ui),
        Command::Snapshot(SnapshotCommand::Restore(args)) => restore::run(args, machine, ui),
        Command::Undo(args) => undo::run(args, machine, ui),
        Command::Ls(args) => ls::run(args, machine, ui),
        Command::Cat(args) => cat::run(args, machine, ui),
        Command::Diff(args) => diff::run(args, machine, ui),
        Command::History(args) => history::run(args, machine, ui),
        Command::Completions(_) | Command::Man(_) => unreachable!("they need no machine, and have run above"),
        Command::BackupAll(args) => backup_all::run(&args, machine, ui),
        Command::Schedule(command) => schedule::run(&command, machine, ui),
        Command::Status(args) => status::run(&args, machine, ui),
        Command::Forget(args) => forget::run(&args, machine, ui),
        Command::Gc(args) => gc::run(&args, machine, ui),
        Command::Verify(args) => verify::run(&args, machine, ui),
        Command::Repair(args) => repair::run(&args, machine, ui),
        Command::Export(args) => export::run(&args, machine, ui),
        Command::Import(args) => import::run(args, machine, ui),
        Command::Source(command) => source::run(command, machine, ui),
        Command::Profile(command) => profile::run(command, ui),
        Command::Remote(command) => remote::run(command, machine, ui),
        Command::Push(args) => push::push(args, machine, ui),
        Command::Pull(args) => push::pull(args, machine, ui),
        Command::Init(args) => init::run(args, machine, ui),
        Command::Key(command) => key::run(command, machine, ui),
    })
}
