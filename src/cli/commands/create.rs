//! `snapshot create`.

use std::io;
use std::path::PathBuf;
use std::time::Instant;

use snapkeep::options::{CreateOptions, CreateTarget, StreamFrom};
use snapkeep::report::{CreatePreview, CreateReport};
use snapkeep::text::{count, escape, size};
use snapkeep::{Error, ErrorKind, Result, SnapshotName, SourceRef};

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::shared_args::{AnnotationArgs, ExcludeArgs};
use crate::cli::show::created::{account, finish, summary, tell};
use crate::cli::show::source::added;
use crate::cli::ui::Ui;

const NOT_FOR_STREAMS: [&str; 5] = ["ExcludeArgs", "allow_partial", "reread", "dry_run", "hooks"];

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep snapshot create pi --name before-upgrade
  snapkeep snapshot create ~/projects --exclude node_modules --exclude '*.log'
  snapkeep snapshot create pi codex --name before-upgrade
  snapkeep snapshot create shop --stdin-command 'pg_dump shop' --stdin-filename shop.sql")]
pub(crate) struct Args {
    /// A source's name, or a directory or a file, which becomes a source if it is none yet
    #[arg(value_name = "SOURCE|DIR", required = true)]
    pub(super) sources: Vec<PathBuf>,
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
    /// Make no snapshot if nothing has changed since the latest
    #[arg(long)]
    if_changed: bool,
    /// Run the source's `before` and `after` hooks
    #[arg(long)]
    hooks: bool,
    /// Save standard input, under a name that is no source's
    #[arg(long, group = "stream", conflicts_with_all = NOT_FOR_STREAMS)]
    stdin: bool,
    /// Save what this shell command prints; if it fails, no snapshot is made
    #[arg(long, value_name = "COMMAND", group = "stream", conflicts_with_all = NOT_FOR_STREAMS)]
    stdin_command: Option<String>,
    /// What to call that in the snapshot [default: the snapshot's source]
    #[arg(long, value_name = "NAME", requires = "stream")]
    stdin_filename: Option<String>,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let started = Instant::now();
    let Args { sources, flags } = args;
    let mut options = CreateOptions::default();
    options.name = flags.name;
    options.message = flags.annotations.message;
    options.tags = flags.annotations.tags;
    options.excludes = flags.excludes.into_options();
    options.allow_partial = flags.allow_partial;
    options.allow_empty = flags.allow_empty;
    options.reread = flags.reread;
    options.if_changed = flags.if_changed;
    options.hooks = flags.hooks;
    let targets: Vec<CreateTarget> = sources.iter().cloned().map(CreateTarget::Typed).collect();
    let created = if flags.stdin || flags.stdin_command.is_some() {
        save_stream(&sources, flags.stdin_command.as_deref(), flags.stdin_filename, &options, app)?
    } else if flags.dry_run {
        return preview(&targets, &options, app);
    } else if let [target] = &targets[..] {
        app.call.create(target, &options)?
    } else {
        return save_several(&targets, &options, app);
    };
    if let Some(source) = &created.added_source {
        app.ui.note(&added(source));
    }
    app.ui.say(format!("{}, in {:.2} s", summary(&created), started.elapsed().as_secs_f64()));
    Ok(finish(&created, &app.ui))
}

fn save_stream(
    sources: &[PathBuf],
    command: Option<&str>,
    file_name: Option<String>,
    options: &CreateOptions,
    app: &App,
) -> Result<CreateReport> {
    let [name] = sources else { return Err(Error::new(ErrorKind::Usage, "a stream is saved under one name")) };
    let source: SourceRef = name.to_string_lossy().parse()?;
    let mut stdin = io::stdin();
    let from = match command {
        Some(command) => StreamFrom::Command(command),
        None => StreamFrom::Reader(&mut stdin),
    };
    app.call.create_from_stream(&source, &file_name.unwrap_or(source.name.to_string()), from, options)
}

fn save_several(targets: &[CreateTarget], options: &CreateOptions, app: &App) -> Result<Exit> {
    let ui = &app.ui;
    let report = app.call.create_several(targets, options)?;
    for created in &report.saved {
        if let Some(source) = &created.added_source {
            ui.note(&added(source));
        }
        ui.say(summary(created));
        tell(created, ui);
    }
    for failure in &report.failed {
        ui.error(&failure.error.clone().within(&failure.source));
    }
    ui.document(&report);
    if !report.failed.is_empty() {
        return Ok(Exit::Failed);
    }
    Ok(Exit::gaps_unless(report.saved.iter().all(CreateReport::is_complete)))
}

fn preview(targets: &[CreateTarget], options: &CreateOptions, app: &App) -> Result<Exit> {
    let previews = targets.iter().map(|target| app.call.preview_create(target, options)).collect::<Result<Vec<_>>>()?;
    for preview in &previews {
        show_preview(preview, &app.ui);
    }
    match &previews[..] {
        [only] => app.ui.document(only),
        several => app.ui.document(&several),
    }
    Ok(Exit::gaps_unless(previews.iter().all(CreatePreview::is_complete)))
}

fn show_preview(preview: &CreatePreview, ui: &Ui) {
    for unreadable in &preview.unreadable {
        ui.warn(&format!("cannot read {}: {}", unreadable.path, escape(&unreadable.reason)));
    }
    for path in &preview.paths {
        ui.say(format!("  {path}"));
    }
    ui.show(format!("Would save {}: {}, {}", preview.source, count(preview.files, "file"), size(preview.bytes)));
    ui.show_all(&account(&preview.left_out, &preview.remarks));
    ui.warn_all(&preview.warnings);
}
