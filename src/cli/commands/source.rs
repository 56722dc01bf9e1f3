//! `source add`, `edit`, `list`, `remove` and `explain`.

use std::path::PathBuf;

use clap::Subcommand;
use snapkeep::options::{ExcludeOptions, SourceOptions, SourceRules};
use snapkeep::report::Explanation;
use snapkeep::{Label, Result, SourceRef};

use super::source_edit;
use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::shared_args::ExcludeArgs;
use crate::cli::show::entry::with_slash;
use crate::cli::show::source::{added, place_of, rules_of};
use crate::cli::show::table::table;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Add a directory or a file as a source
    #[command(after_help = "\
Examples:
  snapkeep source add --detect                   Every agent installed here
  snapkeep source add pi                         A built-in profile, at its usual root
  snapkeep source add projects ~/projects --exclude node_modules
  snapkeep source add mine ~/.myagent --manifest ~/.config/snapkeep/mine.toml
  snapkeep source add netclaw /home/netclaw/.netclaw --via 'docker exec -i netclaw'")]
    Add(Box<Add>),
    /// Change what a source keeps, where, and for how long
    #[command(after_help = "\
The --keep flags replace the whole policy, so give all that are to count.

Examples:
  snapkeep source edit pi --profile pi-full
  snapkeep source edit openclaw --add-root ~/clawd
  snapkeep source edit projects --exclude target --keep-daily 14 --keep-monthly 12")]
    Edit(Box<source_edit::Args>),
    /// Show this machine's sources
    List,
    /// Stop saving a source; its snapshots stay
    Remove { name: Label },
    /// Show what is kept or left out, and by which rule
    Explain {
        name: Label,
        /// One path, which need not exist [default: the top of the root, and all that is left out]
        path: Option<PathBuf>,
    },
}

#[derive(clap::Args)]
pub(crate) struct Add {
    /// The source's name; a built-in profile's name selects that profile
    #[arg(required_unless_present = "detect")]
    name: Option<Label>,
    /// The root, or one file [default: the profile's usual one]
    dir: Option<PathBuf>,
    /// Keep what this built-in profile declares
    #[arg(long, group = "rules")]
    profile: Option<String>,
    /// Keep what this manifest declares
    #[arg(long, group = "rules", value_name = "FILE")]
    manifest: Option<PathBuf>,
    /// Take the rules of this source's latest snapshot
    #[arg(long, group = "rules", value_name = "SOURCE")]
    from: Option<SourceRef>,
    #[command(flatten)]
    excludes: ExcludeArgs,
    /// Refuse to snapshot while this NemoClaw sandbox has its Shields up
    #[arg(long, value_name = "SANDBOX")]
    shields: Option<Label>,
    /// Reach the root through this command, which is run with `sh` as its last argument
    #[arg(long, value_name = "COMMAND")]
    via: Option<String>,
    /// Use the snapkeep that is installed at this path inside, and send none
    #[arg(long, value_name = "PATH", requires = "via")]
    helper: Option<PathBuf>,
    /// Add every known agent that is installed here
    #[arg(long, conflicts_with_all = ["name", "rules", "shields", "via"])]
    detect: bool,
}

pub(crate) fn run(command: Command, app: &App) -> Result<Exit> {
    let App { call, ui, .. } = app;
    match command {
        Command::Add(args) => add(*args, app)?,
        Command::Edit(args) => source_edit::run(*args, app)?,
        Command::List => {
            let sources = call.sources()?;
            if sources.is_empty() {
                ui.show("No sources.");
            }
            let rows: Vec<_> = sources.iter().map(|one| [one.name.to_string(), place_of(one), rules_of(one)]).collect();
            ui.show_all(&table(["NAME", "ROOT", "KEEPS"], &rows));
            ui.document(&sources);
        }
        Command::Remove { name } => {
            let removed = call.remove_source(&name)?;
            ui.say(format!("Removed source {name}. Its snapshots are still in the store."));
            ui.document(&removed);
        }
        Command::Explain { name, path } => {
            let explanations = call.explain(&name, path.as_deref())?;
            let row = |one: &Explanation| [with_slash(&one.path, one.is_dir), one.verdict.clone(), one.rule.clone()];
            ui.show_all(&table(["PATH", "VERDICT", "RULE"], &explanations.iter().map(row).collect::<Vec<_>>()));
            ui.document(&explanations);
        }
    }
    Ok(Exit::Done)
}

fn add(args: Add, app: &App) -> Result<()> {
    let excludes = args.excludes.into_options();
    let Some(name) = args.name else { return detect(&excludes, app) };
    let mut options = SourceOptions::default();
    options.root = args.dir;
    options.excludes = excludes;
    options.via = args.via;
    options.helper = args.helper;
    options.rules = match (args.profile, args.manifest, args.from) {
        (Some(profile), ..) => SourceRules::Profile(profile),
        (_, Some(manifest), _) => SourceRules::Manifest(manifest),
        (.., Some(source)) => SourceRules::From(source),
        _ => SourceRules::ByName,
    };
    if let Some(sandbox) = args.shields {
        // A label needs no quoting in TOML.
        options.guards.push(include_str!("shields.toml").replace("SANDBOX", sandbox.as_str()));
    }
    let source = app.call.add_source(&name, &options)?;
    app.ui.say(added(&source));
    app.ui.document(&source);
    Ok(())
}

fn detect(excludes: &ExcludeOptions, app: &App) -> Result<()> {
    let sources = app.call.detect_sources(excludes)?;
    for source in &sources {
        app.ui.say(added(source));
    }
    if sources.is_empty() {
        app.ui.say("Found no agent that is not a source already.");
    }
    app.ui.document(&sources);
    Ok(())
}
