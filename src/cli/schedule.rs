//! `schedule install`, `show` and `remove`.

use clap::Subcommand;
use jiff::civil::Time;
use serde_json::json;

use super::Exit;
use super::ui::Ui;
use crate::base::error::Result;
use crate::config::Machine;
use crate::nightly::schedule::{self, Installed, Scheduler};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Have `backup-all` run every day, with the store and key settings in force now
    #[command(after_help = "\
Examples:
  snapkeep schedule install
  snapkeep schedule install --at 22:30 --cron --store /mnt/backup/store")]
    Install {
        /// The local time of day
        #[arg(long, value_name = "HH:MM", default_value = "03:00", value_parser = time_of_day)]
        at: Time,
        /// Add a line to the crontab [default where there is no systemd]
        #[arg(long, conflicts_with = "systemd")]
        cron: bool,
        /// Install a user timer, which catches up after sleep
        #[arg(long)]
        systemd: bool,
    },
    /// Show what is installed
    Show,
    /// Stop the daily run
    Remove,
}

fn time_of_day(text: &str) -> Result<Time, &'static str> {
    Time::strptime("%H:%M", text).map_err(|_| "expected a time of day, such as 03:00 or 22:30")
}

pub(super) fn run(command: &Command, machine: &Machine, ui: &Ui) -> Result<Exit> {
    match *command {
        Command::Install { at, cron, systemd } => {
            let choice = cron.then_some(Scheduler::Cron).or(systemd.then_some(Scheduler::Systemd));
            show(Some(schedule::install(machine, choice, at)?), machine, ui, |line| ui.say(line));
        }
        Command::Show => show(schedule::installed(machine)?, machine, ui, |line| ui.show(line)),
        Command::Remove => {
            let removed = schedule::remove(machine)?;
            ui.say(if removed { "Removed the schedule." } else { "No schedule is installed." });
            ui.document(&json!({ "removed": removed }));
        }
    }
    Ok(Exit::Done)
}

fn show(installed: Option<Installed>, machine: &Machine, ui: &Ui, print: impl Fn(&str)) {
    let next_run = installed.as_ref().and_then(|installed| installed.next_run(machine));
    print(installed.as_ref().map_or("No schedule is installed.", |installed| &installed.text));
    next_run.inspect(|time| print(&format!("The next run is at {:.0}.", machine.zone.to_datetime(*time))));
    ui.document(&json!({ "installed": installed, "next_run": next_run }));
}
