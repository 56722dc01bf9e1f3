//! `source edit`.

use std::path::PathBuf;

use snapkeep::options::{KeepCounts, SourceChanges, SourceRules};
use snapkeep::{Error, ErrorKind, Label, Result};

use crate::cli::app::App;
use crate::cli::shared_args::{ExcludeArgs, Keep};
use crate::cli::show::source::described;

#[derive(clap::Args)]
#[command(arg_required_else_help = true)]
pub(crate) struct Args {
    /// The source
    name: Label,
    /// Its new root, or its new file
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// Keep what this built-in profile declares
    #[arg(long, group = "rules")]
    profile: Option<String>,
    /// Keep what this manifest declares
    #[arg(long, group = "rules", value_name = "FILE")]
    manifest: Option<PathBuf>,
    /// Keep everything, credentials too
    #[arg(long, group = "rules")]
    everything: bool,
    /// Also save this directory or file
    #[arg(long, value_name = "PATH")]
    add_root: Vec<PathBuf>,
    /// No longer save one of its other roots
    #[arg(long, value_name = "NAME|PATH")]
    remove_root: Vec<PathBuf>,
    #[command(flatten)]
    excludes: ExcludeArgs,
    /// Drop this exclude pattern
    #[arg(long, value_name = "PATTERN")]
    remove_exclude: Vec<String>,
    /// Drop all excludes but those given now
    #[arg(long)]
    clear_excludes: bool,
    #[command(flatten)]
    keep: Option<Keep>,
    /// Drop its retention policy, so that no snapshot is forgotten
    #[arg(long, conflicts_with = "Keep")]
    keep_all: bool,
}

pub(super) fn run(args: Args, app: &App) -> Result<()> {
    let mut changes = SourceChanges::default();
    changes.root = args.root;
    changes.rules = match (args.profile, args.manifest) {
        (Some(profile), _) => Some(SourceRules::Profile(profile)),
        (_, Some(manifest)) => Some(SourceRules::Manifest(manifest)),
        _ => args.everything.then_some(SourceRules::Everything),
    };
    changes.add_roots = args.add_root;
    changes.remove_roots = args.remove_root;
    changes.clear_excludes = args.clear_excludes;
    changes.remove_excludes = args.remove_exclude;
    changes.add_excludes = args.excludes.into_options();
    changes.keep = args.keep.map(|keep| keep.counts());
    if changes.keep == Some(KeepCounts::default()) {
        return Err(Error::new(ErrorKind::Usage, "this policy keeps nothing").with_hint("--keep-all drops the policy"));
    }
    if args.keep_all {
        changes.keep = Some(KeepCounts::default());
    }
    let source = app.call.edit_source(&args.name, &changes)?;
    app.ui.say(format!("Source {}.", described(&source)));
    app.ui.document(&source);
    Ok(())
}
