//! `snapshot create`.

use std::path::PathBuf;
use std::time::Instant;

use snapkeep::options::{CreateOptions, CreateTarget};
use snapkeep::report::CreatePreview;
use snapkeep::text::{count, escape, size};
use snapkeep::{Result, SnapshotName};

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::shared_args::{AnnotationArgs, ExcludeArgs};
use crate::cli::show::created::{account, finish, summary};
use crate::cli::show::source::added;
use crate::cli::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep snapshot create pi --name before-upgrade
  snapkeep snapshot create ~/projects --exclude node_modules --exclude '*.log'")]
pub(crate) struct Args {
    /// A source's name, or a directory, which becomes a source if it is none yet
    #[arg(value_name = "SOURCE|DIR")]
    pub(super) source: PathBuf,
    #[command(flatten)]
    pub(super) flags: Flags,
}

#[derive(clap::Args, Default, PartialEq)]
pub(super) struct Flags {
    /// A name to find the snapshot by; retention never forgets a named snapshot
    #[arg(long)]
    name: Option<SnapshotName>,
    #[command(flatten)]
    annotations: AnnotationArgs,
    #[command(flatten)]
    excludes: ExcludeArgs,
    /// Save what can be read, and name the gaps
    #[arg(long)]
    allow_partial: bool,
    /// Accept a root that has become empty
    #[arg(long)]
    allow_empty: bool,
    /// Read every file, even those that seem unchanged
    #[arg(long)]
    reread: bool,
    /// Show what would be saved and what left out, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let started = Instant::now();
    let Args { source, flags } = args;
    let target = CreateTarget::Typed(source);
    let mut options = CreateOptions::default();
    options.name = flags.name;
    options.message = flags.annotations.message;
    options.tags = flags.annotations.tags;
    options.excludes = flags.excludes.into_options();
    options.allow_partial = flags.allow_partial;
    options.allow_empty = flags.allow_empty;
    options.reread = flags.reread;
    if flags.dry_run {
        return Ok(show_preview(&app.call.preview_create(&target, &options)?, &app.ui));
    }
    let created = app.call.create(&target, &options)?;
    if let Some(source) = &created.added_source {
        app.ui.note(&added(source));
    }
    app.ui.say(format!("{}, in {:.2} s", summary(&created), started.elapsed().as_secs_f64()));
    Ok(finish(&created, &app.ui))
}

fn show_preview(preview: &CreatePreview, ui: &Ui) -> Exit {
    for unreadable in &preview.unreadable {
        ui.warn(&format!("cannot read {}: {}", unreadable.path, escape(&unreadable.reason)));
    }
    for path in &preview.paths {
        ui.say(format!("  {path}"));
    }
    ui.show(format!("Would save {}: {}, {}", preview.source, count(preview.files, "file"), size(preview.bytes)));
    ui.show_all(&account(&preview.left_out, &preview.remarks));
    ui.warn_all(&preview.warnings);
    ui.document(preview);
    Exit::gaps_unless(preview.is_complete())
}
