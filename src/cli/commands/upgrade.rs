//! `upgrade`.

use snapkeep::Result;
use snapkeep::options::{Parity, UpgradeOptions};
use snapkeep::report::UpgradeReport;
use snapkeep::text::count;

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::ui::{Ui, can_ask};

#[derive(clap::Args)]
#[command(after_help = "\
It works in place, and keeps ids, versions and names. Release 0.1 cannot use the store afterwards.

Examples:
  snapkeep upgrade
  snapkeep upgrade --store offsite --dry-run
  snapkeep upgrade --parity 2%                 Also for a store that has format 2 already")]
pub(crate) struct Args {
    /// Protect the contents of files with this much parity, such as 2%; 0 adds no more
    #[arg(long, value_name = "PERCENT")]
    parity: Option<Parity>,
    /// Show what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask, even if other hosts have used the store
    #[arg(long, short)]
    yes: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let ui = &app.ui;
    let mut options = UpgradeOptions::default();
    options.parity = args.parity;
    options.dry_run = args.dry_run;
    let report = app.call.upgrade(&options, |plan| {
        warn_of_other_hosts(plan, ui);
        if plan.other_hosts.is_empty() || args.yes || !can_ask() {
            return Ok(());
        }
        ui.confirm(&[format!("The store at {} would get format {}.", plan.store, plan.format)], "Upgrade it?")
    })?;
    let UpgradeReport { store, format, previous_format, parity_percent, .. } = &report;
    if report.dry_run {
        warn_of_other_hosts(&report, ui);
    }
    if previous_format == format {
        ui.say(format!("The store at {store} has format {format} already."));
    } else {
        let verb = if report.dry_run { "Would upgrade" } else { "Upgraded" };
        ui.say(format!("{verb} the store at {store} to format {format}."));
    }
    if *parity_percent > 0.0 || args.parity.is_some() {
        let verb = if report.dry_run { "would get" } else { "get" };
        ui.say(format!("The contents of files {verb} {parity_percent}% of parity."));
    }
    if report.protected_packs > 0 {
        ui.say(format!("Added parity for {}.", count(report.protected_packs, "pack")));
    }
    ui.document(&report);
    Ok(Exit::Done)
}

fn warn_of_other_hosts(plan: &UpgradeReport, ui: &Ui) {
    if !plan.other_hosts.is_empty() {
        let hosts = plan.other_hosts.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        ui.warn(&format!("other hosts have used this store, and cannot with release 0.1 once it is upgraded: {hosts}"));
    }
}
