//! `push` and `pull`, which differ only in direction.

use snapkeep::options::CopyOptions;
use snapkeep::report::{CopyReport, Event};
use snapkeep::{Call, Label, Result, SourceRef};

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::show::words::{copy_summary, some_versions};
use crate::cli::ui::Ui;

pub(crate) const PUSH_EXAMPLES: &str = "\
Examples:
  snapkeep push offsite                          All that the remote lacks
  snapkeep push offsite pi projects
  snapkeep push offsite pi --as-host laptop-2    Beside another history of the same name";

pub(crate) const PULL_EXAMPLES: &str = "\
Examples:
  snapkeep pull offsite                          Every source of every host
  snapkeep pull offsite pi@laptop-k3f9";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A name from `snapkeep remote list`
    remote: Label,
    /// NAME or NAME@HOST [default: all]
    #[arg(value_name = "SOURCE")]
    sources: Vec<SourceRef>,
    /// File the snapshots under this host at the destination
    #[arg(long, value_name = "LABEL")]
    as_host: Option<Label>,
}

impl Args {
    fn options(&self) -> CopyOptions {
        let mut options = CopyOptions::default();
        options.sources = self.sources.clone();
        options.as_host = self.as_host.clone();
        options
    }
}

pub(crate) fn push(args: Args, app: &App) -> Result<Exit> {
    let report = showing_each("Pushed", app).push(&args.remote, &args.options())?;
    Ok(finish(&report, &app.ui))
}

pub(crate) fn pull(args: Args, app: &App) -> Result<Exit> {
    let report = showing_each("Pulled", app).pull(&args.remote, &args.options())?;
    Ok(finish(&report, &app.ui))
}

/// A call that prints each history as it is done, since the next may take hours or fail.
fn showing_each(verb: &'static str, app: &App) -> Call {
    let ui = app.ui.clone();
    app.call.clone().on_event(move |event| match event {
        Event::Copied { history, from, .. } => {
            ui.say(copy_summary(verb, history));
            if !history.edited.is_empty() {
                ui.say(format!("Updated the name, message or tags of {}", some_versions(&history.edited)));
            }
            if !history.forgotten_there.is_empty() {
                let versions = some_versions(&history.forgotten_there);
                ui.note(&format!(
                    "Not copied, as the destination has forgotten them: {versions}. They restore from {from}."
                ));
            }
        }
        Event::CopyFailed(failure) => ui.error(&failure.error),
        _ => {}
    })
}

fn finish(report: &CopyReport, ui: &Ui) -> Exit {
    if report.copied.is_empty() && report.failed.iter().all(|failure| failure.source.is_none()) {
        ui.say(format!("There are no snapshots in {}.", report.from));
    }
    ui.document(report);
    Exit::failed_unless(report.failed.is_empty())
}
