//! `snapshot edit`.

use std::path::PathBuf;

use snapkeep::options::{EditOptions, NameChange};
use snapkeep::{Label, Result, Selector, SnapshotName};

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::shared_args::AnnotationArgs;
use crate::cli::show::words::tags_of;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep snapshot edit pi v3 --name before-upgrade --tag good
  snapkeep snapshot edit pi before-upgrade --no-name --untag good
  snapkeep snapshot edit pi -m ''                  Take the latest snapshot's message away")]
pub(crate) struct Args {
    /// NAME, NAME@HOST or a directory
    source: PathBuf,
    /// A version (v3), a name or a timestamp [default: latest]
    selector: Option<Selector>,
    /// A name to find the snapshot by; retention never forgets a named snapshot
    #[arg(long)]
    name: Option<SnapshotName>,
    /// Take its name away
    #[arg(long, alias = "unname", conflicts_with = "name")]
    no_name: bool,
    #[command(flatten)]
    annotations: AnnotationArgs,
    /// A tag to take away
    #[arg(long, value_name = "TAG", value_delimiter = ',')]
    untag: Vec<Label>,
}

pub(crate) fn run(args: Args, app: &App) -> Result<Exit> {
    let (call, source) = app.call.locate(&args.source)?;
    let mut options = EditOptions::default();
    options.name = match args.name {
        Some(name) => NameChange::Set(name),
        None if args.no_name => NameChange::Remove,
        None => NameChange::Keep,
    };
    options.message = args.annotations.message;
    options.add_tags = args.annotations.tags;
    options.remove_tags = args.untag;
    let snapshot = call.edit(&source, &args.selector.unwrap_or_default(), &options)?;
    let name = snapshot.name.as_ref().map_or("no name".to_owned(), |name| format!("named {name}"));
    let tags = if snapshot.tags.is_empty() { "no tags".to_owned() } else { format!("tagged {}", tags_of(&snapshot)) };
    app.ui.say(format!("Edited {} {}: {name}, {tags}", snapshot.source, snapshot.version_text()));
    app.ui.document(&snapshot);
    Ok(Exit::Done)
}
