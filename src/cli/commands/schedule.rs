//! `schedule install`, `show` and `remove`.

use clap::Subcommand;
use snapkeep::Result;
use snapkeep::jiff::SignedDuration;
use snapkeep::jiff::civil::Time;
use snapkeep::options::ScheduleOptions;
use snapkeep::report::{Schedule, Scheduler};

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::shared_args::duration;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Have `backup-all` run every day, with the store and key settings in force now
    #[command(after_help = "\
Examples:
  snapkeep schedule install
  snapkeep schedule install --every 1h
  snapkeep schedule install --at 22:30 --cron --store /mnt/backup/store")]
    Install {
        /// The local time of day
        #[arg(long, value_name = "HH:MM", default_value = "03:00", value_parser = time_of_day)]
        at: Time,
        /// Run it more often than daily, counted from --at: such as 15m, 1h or 6h
        #[arg(long, value_name = "TIME", value_parser = duration)]
        every: Option<SignedDuration>,
        /// Add a line to the crontab [default without systemd or launchd]
        #[arg(long, conflicts_with_all = ["systemd", "launchd"])]
        cron: bool,
        /// Install a user timer, which catches up after sleep
        #[arg(long, conflicts_with = "launchd")]
        systemd: bool,
        /// Install a launchd agent on a Mac, which catches up after sleep
        #[arg(long)]
        launchd: bool,
    },
    /// Show what is installed
    Show,
    /// Stop the daily run
    Remove,
}

fn time_of_day(text: &str) -> Result<Time, &'static str> {
    Time::strptime("%H:%M", text).map_err(|_| "expected a time of day, such as 03:00 or 22:30")
}

pub(crate) fn run(command: Command, app: &App) -> Result<Exit> {
    let App { call, ui, .. } = app;
    match command {
        Command::Install { at, every, cron, systemd, launchd } => {
            let mut options = ScheduleOptions::default();
            options.at = at;
            options.every = every;
            if cron {
                options.scheduler = Some(Scheduler::Cron);
            } else if systemd {
                options.scheduler = Some(Scheduler::Systemd);
            } else if launchd {
                options.scheduler = Some(Scheduler::Launchd);
            }
            let schedule = call.install_schedule(&options)?;
            ui.say_all(&lines(&schedule, app));
            ui.document(&schedule);
        }
        Command::Show => {
            let schedule = call.schedule()?;
            ui.show_all(&lines(&schedule, app));
            ui.document(&schedule);
        }
        Command::Remove => {
            let outcome = call.remove_schedule()?;
            ui.say(if outcome.removed { "Removed the schedule." } else { "No schedule is installed." });
            ui.document(&outcome);
        }
    }
    Ok(Exit::Done)
}

fn lines(schedule: &Schedule, app: &App) -> Vec<String> {
    let Some(installed) = &schedule.installed else { return vec!["No schedule is installed.".to_owned()] };
    let mut lines = vec![installed.text.clone()];
    if let Some(time) = schedule.next_run {
        lines.push(format!("The next run is at {}.", app.local(time)));
    }
    lines
}
