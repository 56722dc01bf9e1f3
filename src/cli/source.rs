//! `source add`, `list`, `remove` and `explain`.

use std::path::PathBuf;

use clap::Subcommand;
use serde_json::{Value, json};

use super::Exit;
use super::args::ExcludeArgs;
use super::report::source::{added, place_of, rules_of};
use super::table::table;
use super::ui::Ui;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::text::{escape, escape_path};
use crate::config::{Machine, NewSource, Open, Source, SourceConfig, User};
use crate::format::Label;
use crate::manifest::{Class, profile};
use crate::root::Detail;
use crate::snapshot::{Selector, SourceRef};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Add a directory as a source
    #[command(after_help = "\
Examples:
  snapkeep source add --detect                   Every agent installed here
  snapkeep source add pi                         A built-in profile, at its usual root
  snapkeep source add projects ~/projects --exclude node_modules
  snapkeep source add mine ~/.myagent --manifest ~/.config/snapkeep/mine.toml
  snapkeep source add netclaw /home/netclaw/.netclaw --via 'docker exec -i netclaw'")]
    Add(Box<Add>),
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
pub(super) struct Add {
    /// The source's name; a built-in profile's name selects that profile
    #[arg(required_unless_present = "detect")]
    name: Option<Label>,
    /// The root [default: the profile's usual one]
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

pub(super) fn run(command: Command, machine: &mut Machine, ui: &Ui) -> Result<Exit> {
    match command {
        Command::Add(args) => add(*args, machine, ui)?,
        Command::List => list(machine, ui),
        Command::Remove { name } => {
            // Afterwards no command would find an interrupted restore of it.
            if let Some(source) =
                machine.source(&name).ok().filter(|source| machine.journal_of(source).exists().unwrap_or(true))
            {
                match machine.recover(&source, None) {
                    // The sandbox may be gone for good.
                    Err(error) if source.via.is_some() && error.kind() == ErrorKind::Io => {
                        ui.warn(&format!("an interrupted restore of {name} was not rolled back: {error}"));
                    }
                    other => other?,
                }
            }
            machine.remove_source(&name)?;
            ui.say(format!("Removed source {name}. Its snapshots are still in the store."));
            ui.document(&json!({ "removed": name }));
        }
        Command::Explain { name, path } => explain(&machine.source(&name)?, path, machine, ui)?,
    }
    Ok(Exit::Done)
}

fn source_json(name: &Label, root: Option<&PathBuf>, config: &SourceConfig) -> Value {
    let manifest = config.manifest.as_ref().map(|path| path.to_string_lossy());
    json!({ "name": name, "root": root.map(|root| root.to_string_lossy()), "via": config.via, "profile": config.profile, "manifest": manifest, "exclude": config.exclude })
}

fn add(args: Add, machine: &mut Machine, ui: &Ui) -> Result<()> {
    let mut config = SourceConfig {
        root: args.dir,
        profile: args.profile,
        manifest: args.manifest,
        via: args.via,
        helper: args.helper,
        ..args.excludes.into_config(machine)?
    };
    let Some(name) = args.name else { return detect(&config, machine, ui) };
    machine.keep_one_time_manifest(&name, &mut config)?;
    if let Some(from) = &args.from {
        let chosen = machine.choose(&machine.store(Open::Existing)?, from, &Selector::Latest)?;
        machine.adopt_rules(&name, &chosen.snapshot.record.rules()?, &mut config)?;
    } else if config.manifest.is_none() && profile::text(name.as_str()).is_ok() {
        config.profile.get_or_insert(name.to_string());
    }
    let new = NewSource { config, shields: args.shields };
    let (draft, _) = machine.draft_source(&name, &new)?;
    let exists = machine.root_of(&draft)?.stat(&RelPath::root())?.is_some();
    let source = machine.add_source(&name, &new)?;
    ui.say(added(&source));
    machine.report_ineffective_excludes(&source, None);
    if !exists {
        ui.warn(&format!("{} does not exist yet", escape_path(&source.root)));
    }
    ui.document(&source_json(&name, Some(&source.root), &source.config));
    Ok(())
}

fn detect(excludes: &SourceConfig, machine: &mut Machine, ui: &Ui) -> Result<()> {
    let mut documents = Vec::new();
    for (profile, root) in machine.detect() {
        let config = SourceConfig { root: Some(root.clone()), profile: Some(profile.to_owned()), ..excludes.clone() };
        match machine.add_source(&profile.parse()?, &NewSource { config, shields: None }) {
            Ok(source) => {
                ui.say(added(&source));
                documents.push(source_json(&source.name, Some(&source.root), &source.config));
            }
            Err(error) if error.kind() == ErrorKind::Conflict => {
                ui.warn(&format!("{} was not added: {error}", escape_path(&root)))
            }
            Err(error) => return Err(error),
        }
    }
    if documents.is_empty() {
        ui.say("Found no agent that is not a source already.");
    }
    ui.document(&documents);
    Ok(())
}

fn list(machine: &Machine, ui: &Ui) {
    let (mut rows, mut documents) = (Vec::new(), Vec::new());
    for (name, config) in &machine.config.sources {
        let source = machine.source(name);
        if let Err(error) = source.as_ref().map_err(Error::clone).and_then(Source::check_exclude_files) {
            ui.warn(&format!("source {name}: {error}"));
        }
        let root = source.ok().map(|source| source.root).or(config.root.clone());
        rows.push([
            name.to_string(),
            root.as_deref().map(|root| place_of(root, config)).unwrap_or_default(),
            rules_of(config),
        ]);
        documents.push(source_json(name, root.as_ref(), config));
    }
    ui.show(if rows.is_empty() {
        "No sources.".to_owned()
    } else {
        table(["NAME", "ROOT", "KEEPS"], &rows).join("\n")
    });
    ui.document(&documents);
}

fn explain(source: &Source, path: Option<PathBuf>, machine: &Machine, ui: &Ui) -> Result<()> {
    let root = machine.root_of(source)?;
    let mut filter = machine.filter_of(source, &*root)?;
    let scan = filter.scan(&*root)?;
    machine.report_ineffective_excludes(source, scan.as_ref());
    let left_out = scan.as_ref().map_or(&[][..], |scan| &scan.left_out);
    let mut paths = machine.paths_in(&source.name, path.as_slice())?;
    if paths.is_empty() {
        let scan = scan
            .as_ref()
            .ok_or_else(|| Error::new(ErrorKind::NotFound, format!("{} does not exist", escape_path(&source.root))))?;
        paths.extend(scan.root.children.iter().map(|found| RelPath::root().join(&found.name)));
        paths.extend(left_out.iter().map(|one| one.path.clone()));
        paths.sort();
    }
    let typed_as_dir = path.as_ref().is_some_and(|path| path.as_os_str().as_encoded_bytes().ends_with(b"/"));
    let (mut rows, mut documents) = (Vec::new(), Vec::new());
    for path in paths {
        let is_dir = root.stat(&path)?.map_or(typed_as_dir, |stat| stat.is_dir());
        let walked_past = path.ancestors().find_map(|one| left_out.binary_search_by(|other| other.path.cmp(&one)).ok());
        let entered =
            scan.as_ref().and_then(|scan| scan.find(&path)).is_some_and(|found| matches!(found.detail, Detail::Dir(_)));
        let mut rule = filter.compiled.explain(&path, is_dir);
        let (kept, verdict) = match (filter.compiled.classify(&path, is_dir), walked_past) {
            (Class::Skip(_) | Class::Excluded | Class::Undeclared, _) if entered => (true, "kept in part".to_owned()),
            (Class::Skip(reason), _) => (false, format!("left out: {}", escape(reason))),
            (Class::Excluded, _) => (false, "left out: excluded".to_owned()),
            (Class::Undeclared, _) => (false, "left out: undeclared".to_owned()),
            (_, Some(at)) => {
                rule.clear();
                (false, format!("left out: {}", escape(&left_out[at].reason)))
            }
            (Class::Keys(_), None) => (true, "accepted keys only".to_owned()),
            (Class::Keep(traits), None) => {
                let words = [
                    (true, "kept"),
                    (traits.secret, "secret"),
                    (traits.optional, "optional"),
                    (traits.host_only, "host only"),
                ];
                (
                    true,
                    words.iter().filter(|(applies, _)| *applies).map(|(_, word)| *word).collect::<Vec<_>>().join(", "),
                )
            }
        };
        documents.push(json!({ "path": path, "kept": kept, "verdict": verdict, "rule": rule }));
        rows.push([format!("{path}{}", if is_dir { "/" } else { "" }), verdict, rule]);
    }
    table(["PATH", "VERDICT", "RULE"], &rows).iter().for_each(|line| ui.show(line));
    ui.document(&documents);
    Ok(())
}
