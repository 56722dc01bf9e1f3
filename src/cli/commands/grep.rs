//! `grep`.

use std::io;

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use snapkeep::options::GrepOptions;
use snapkeep::report::{Excerpt, Hit};
use snapkeep::text::escape_lines;
use snapkeep::{Error, ErrorKind, Label, Result};

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::shared_args::SearchedArgs;
use crate::cli::show::occurrence::{cell_name, label, not_searched_lines};

#[derive(clap::Args)]
#[command(after_help = "\
Each hit is shown once, with the versions that have it. The text in SQLite databases is searched too.
As with grep, the exit code is 0 for a hit, 1 for none, and 2 for an error.

Examples:
  snapkeep grep -i 'tax return'                  In which conversation was that?
  snapkeep grep -F 'sk-ant-' pi -l               Which files ever had a key?
  snapkeep grep 'fn parse' . --path '*.rs'       In this project's checkpoints")]
pub(crate) struct Args {
    /// A regular expression, as for grep -E
    pattern: String,
    #[command(flatten)]
    searched: SearchedArgs,
    /// Search only what matches, and what lies beneath it; without a slash it matches a name anywhere
    #[arg(long, value_name = "GLOB")]
    path: Vec<String>,
    /// Match letters of either case
    #[arg(long, short)]
    ignore_case: bool,
    /// The pattern is plain text
    #[arg(long, short = 'F')]
    fixed_strings: bool,
    /// Show only the files that have a hit
    #[arg(long, short = 'l')]
    files_with_matches: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let (call, source) = args.searched.locate(app)?;
    let ui = &app.ui;
    let mut options = GrepOptions::default();
    options.source = source;
    options.paths = args.path;
    options.ignore_case = args.ignore_case;
    options.fixed = args.fixed_strings;
    options.names_only = args.files_with_matches || (ui.quiet && !ui.json);

    let host = call.host().ok();
    let is_coloured = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
    let emphasis = if is_coloured { Style::new().bold().fg_color(Some(AnsiColor::Red.into())) } else { Style::new() };
    let mut has_hit = false;
    let searched = if ui.json {
        call.grep(&args.pattern, &options)
    } else {
        call.grep_each(&args.pattern, &options, |hit| {
            has_hit = true;
            if ui.quiet {
                return Err(Error::new(ErrorKind::Interrupted, "one hit is enough"));
            }
            ui.stream(line_of(&hit, host.as_ref(), options.names_only, emphasis).as_bytes())
        })
    };
    if has_hit && ui.quiet {
        return Ok(Exit::Done);
    }
    let Some(report) = ui.unless_unread(searched)? else { return Ok(Exit::Done) };
    ui.warn_all(&not_searched_lines(&report.not_searched, host.as_ref()));
    ui.document(&report);
    if !report.not_searched.is_empty() {
        return Ok(Exit::Trouble);
    }
    Ok(Exit::failed_unless(has_hit || !report.hits.is_empty()))
}

fn line_of(hit: &Hit, host: Option<&Label>, names_only: bool, emphasis: Style) -> String {
    let mut line = label(&hit.file, host);
    if names_only {
        return line + "\n";
    }
    if let Some(number) = hit.line {
        line += &format!(":{number}");
    }
    if let Some(cell) = &hit.cell {
        line += &format!(":{}", cell_name(cell));
    }
    let Some(Excerpt { before, matched, after, cut_before, cut_after, .. }) = &hit.excerpt else {
        return line + ": binary data matches\n";
    };
    let dots = |is_cut: &bool| if *is_cut { "..." } else { "" };
    let [before, matched, after] = [before, matched, after].map(|text| escape_lines(text.as_bytes()));
    format!("{line}: {}{before}{emphasis}{matched}{emphasis:#}{after}{}\n", dots(cut_before), dots(cut_after))
}
