//! `find`.

use snapkeep::options::FindOptions;
use snapkeep::report::{EntryType, FoundPath};
use snapkeep::{Label, Result};

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::shared_args::SearchedArgs;
use crate::cli::show::occurrence::{label, not_searched_lines};

#[derive(clap::Args)]
#[command(after_help = "\
Each path is shown once, with the versions that have it.

Examples:
  snapkeep find '*.md' openclaw
  snapkeep find 'sessions/**' pi --deleted       What is gone, and which snapshot still has it
  snapkeep find -i 'readme*' .                   In this project's checkpoints")]
pub(crate) struct Args {
    /// Without a slash it matches a name anywhere, and with one a path from the root
    glob: String,
    #[command(flatten)]
    searched: SearchedArgs,
    /// Only what the latest snapshot lacks
    #[arg(long)]
    deleted: bool,
    /// Match letters of either case
    #[arg(long, short)]
    ignore_case: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let (call, source) = args.searched.locate(app)?;
    let ui = &app.ui;
    let mut options = FindOptions::default();
    options.source = source;
    options.deleted = args.deleted;
    options.ignore_case = args.ignore_case;

    let host = call.host().ok();
    let mut has_found = false;
    let searched = if ui.json {
        call.find(&args.glob, &options)
    } else {
        call.find_each(&args.glob, &options, |found| {
            has_found = true;
            ui.stream(line_of(&found, host.as_ref()).as_bytes())
        })
    };
    let Some(report) = ui.unless_unread(searched)? else { return Ok(Exit::Done) };
    if !has_found && !ui.json {
        let advice = if args.glob.contains('*') { "" } else { " A part of a name is written *part*." };
        ui.note(&format!("Nothing matches.{advice}"));
    }
    ui.warn_all(&not_searched_lines(&report.not_searched, host.as_ref()));
    ui.document(&report);
    Ok(Exit::gaps_unless(report.not_searched.is_empty()))
}

fn line_of(found: &FoundPath, host: Option<&Label>) -> String {
    let slash = if found.entry_type == EntryType::Directory { "/" } else { "" };
    let remark = if found.occurrence.in_latest { "" } else { "  (deleted)" };
    format!("{}{slash}{remark}\n", label(&found.occurrence, host))
}
