//! `store take-over`, `share`, `append-only`, `review` and `maintain`.

use clap::Subcommand;
use snapkeep::Result;
use snapkeep::options::{MaintenanceOptions, Verdict};
use snapkeep::report::{ReviewReport, SnapshotInfo, WritersInfo};
use snapkeep::text::{count, some_of};

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::shared_args::Keep;
use crate::cli::show::table::table;
use crate::cli::show::words::gc_summary;

/// A client can make any number of findings, and JSON has them all.
const FINDINGS_SHOWN: usize = 40;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Make this machine the only one that writes the store
    #[command(after_help = "\
Stop the other machine's backups first. A store of format 1 is upgraded.

Example:
  snapkeep store take-over --store rclone:drive:agents")]
    TakeOver {
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Let every machine write a store that has a single writer
    Share,
    /// Let other machines only add to the store, and trust this one with retention and gc
    #[command(after_help = "\
Example:
  snapkeep store append-only --store /srv/store")]
    AppendOnly,
    /// Show what the clients of an append-only store have done besides adding, and accept or revert it
    #[command(after_help = "\
It exits with 1 if there is anything to decide on.

Examples:
  snapkeep store review --store /srv/store
  snapkeep store review --store /srv/store --revert")]
    Review(Review),
    /// Apply one policy to every source of every host, and free the space
    #[command(after_help = "\
It is the nightly job of an append-only store's trusted machine.

Example:
  snapkeep store maintain --store /srv/store --keep-daily 30 --keep-monthly 24")]
    Maintain {
        #[command(flatten)]
        keep: Option<Keep>,
        /// Show what would be forgotten, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(clap::Args)]
pub(crate) struct Review {
    /// Let all of it count; gc may then delete what it forgets
    #[arg(long, conflicts_with = "revert")]
    accept: bool,
    /// Undo all of it; the snapshots that clients have added stay
    #[arg(long)]
    revert: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

pub(crate) fn run(command: Command, app: &App) -> Result<Exit> {
    let App { call, ui, .. } = app;
    let writers = match command {
        Command::TakeOver { yes } => call.take_over(|now| {
            let mut lines = vec![in_words(now)];
            if now.has_format_1 {
                lines.push("It gets format 2, which release 0.1 cannot use.".to_owned());
            }
            ui.confirm_unless(yes, &lines, "Has every other machine stopped writing to it for good?")
        })?,
        Command::Share => call.share()?,
        Command::AppendOnly => call.make_append_only()?,
        Command::Review(args) => return review(&args, app),
        Command::Maintain { keep, dry_run } => return maintain(keep, dry_run, app),
    };
    ui.say(format!("Done. {}", in_words(&writers)));
    ui.document(&writers);
    Ok(Exit::Done)
}

fn in_words(writers: &WritersInfo) -> String {
    let store = &writers.store;
    match (&writers.single_writer, &writers.trusted_machine) {
        (Some(writer), _) => format!("Only {writer} may write to the store at {store}."),
        (None, Some(trusted)) => format!("The store at {store} is append-only, and its trusted machine is {trusted}."),
        (None, None) if writers.append_only => format!("The store at {store} is append-only, with no trusted machine."),
        (None, None) => format!("Every machine may write to the store at {store}."),
    }
}

fn review(args: &Review, app: &App) -> Result<Exit> {
    let ui = &app.ui;
    let (verdict, verb, done) = match (args.accept, args.revert) {
        (true, _) => (Verdict::Accept, "Accept", "Accepted"),
        (_, true) => (Verdict::Revert, "Revert", "Reverted"),
        _ => (Verdict::Undecided, "", ""),
    };
    let report = app
        .call
        .review(verdict, |plan| ui.confirm_unless(args.yes, &review_lines(plan, app), &format!("{verb} all of it?")))?;
    if report.findings.is_empty() {
        ui.say(format!("{} Its clients have only added to it.", in_words(&report.writers)));
    } else if report.settled {
        ui.say(format!("{done} {}.", count(report.findings.len(), "change")));
    } else {
        ui.show_all(&review_lines(&report, app));
        ui.warn("nothing is deleted until you --accept or --revert; if it was not you, take away that client's access first");
    }
    ui.document(&report);
    Ok(Exit::failed_unless(report.settled || report.findings.is_empty()))
}

fn review_lines(report: &ReviewReport, app: &App) -> Vec<String> {
    let mut rows = Vec::new();
    for finding in report.findings.iter().take(FINDINGS_SHOWN) {
        let time = finding.time.map(|time| app.local(time)).unwrap_or_default();
        rows.push([finding.entry.to_string(), time, finding.what.clone()]);
    }
    let mut lines = table([">ENTRY", "STORED", "WHAT IT DOES"], &rows);
    if report.findings.len() > FINDINGS_SHOWN {
        lines.push(format!("and {} more", report.findings.len() - FINDINGS_SHOWN));
    }
    if !report.at_stake.is_empty() {
        lines.push(format!("Accepting gives up {}", some_snapshots(&report.at_stake)));
    }
    if !report.is_trusted_here {
        lines.push("Accepting or reverting makes this machine the trusted one.".to_owned());
    }
    lines
}

fn maintain(keep: Option<Keep>, dry_run: bool, app: &App) -> Result<Exit> {
    let ui = &app.ui;
    let mut options = MaintenanceOptions::default();
    options.keep = keep.map(|keep| keep.counts());
    options.dry_run = dry_run;
    let report = app.call.maintain(&options)?;
    if report.forgotten.is_empty() {
        ui.say("Nothing is to be forgotten.");
    } else {
        ui.say(format!("{} {}", if dry_run { "Would forget" } else { "Forgot" }, some_snapshots(&report.forgotten)));
    }
    if let Some(collected) = &report.gc {
        ui.say(gc_summary("Freed", collected));
    }
    ui.document(&report);
    Ok(Exit::Done)
}

fn some_snapshots(snapshots: &[SnapshotInfo]) -> String {
    let names: Vec<String> =
        snapshots.iter().map(|one| format!("{}@{} {}", one.source, one.host, one.version_text())).collect();
    format!("{}: {}", count(names.len(), "snapshot"), some_of(&names))
}
