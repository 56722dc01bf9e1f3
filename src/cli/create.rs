//! `snapshot create`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use serde_json::json;

use super::Exit;
use super::args::ExcludeArgs;
use super::report::created::{account, summary, to_json, warnings};
use super::report::source::added;
use super::ui::Ui;
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::text::{count, escape, escape_path, size};
use crate::config::{Machine, NewSource, Open, Source, SourceConfig, User};
use crate::manifest::profile;
use crate::ops::{CreateOptions, Preview};
use crate::root::Detail;
use crate::snapshot::{SnapshotName, SourceRef};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep snapshot create pi --name before-upgrade
  snapkeep snapshot create ~/projects --exclude node_modules --exclude '*.log'")]
pub(super) struct Args {
    /// A source's name, or a directory, which becomes a source if it is none yet
    #[arg(value_name = "SOURCE|DIR")]
    source: PathBuf,
    /// A name to find the snapshot by; retention never forgets a named snapshot
    #[arg(long)]
    name: Option<SnapshotName>,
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

pub(super) fn run(args: Args, machine: &mut Machine, ui: &Ui) -> Result<Exit> {
    let started = Instant::now();
    let (source, new) = find_source(&args.source, args.excludes.into_config(machine)?, machine)?;
    let Args { name, allow_partial, allow_empty, reread, .. } = args;
    let options = CreateOptions { name, allow_partial, allow_empty, reread };
    if args.dry_run {
        return dry_run(&source, &options, machine, ui);
    }
    let created = machine.create(&machine.store(Open::ToWrite)?, &source, &options)?;
    // Only now, so that a second try with other excludes is the one that is remembered.
    match new.map(|new| machine.add_source(&source.name, &new)) {
        Some(Ok(source)) => ui.note(&added(&source)),
        Some(Err(error)) => ui.warn(&format!("{} was not added as a source: {error}", source.name)),
        None => {}
    }
    ui.say(format!("{}, in {:.2} s", summary(&created), started.elapsed().as_secs_f64()));
    account(&source, &created.left_out).iter().for_each(|line| ui.say(line));
    warnings(&created).iter().for_each(|warning| ui.warn(warning));
    ui.document(&to_json(&created));
    Ok(Exit::gaps_if(created.has_gaps()))
}

/// The source that an argument stands for, with what has to be added to the config if it is a new one.
fn find_source(typed: &Path, excludes: SourceConfig, machine: &mut Machine) -> Result<(Source, Option<NewSource>)> {
    let named = typed.to_str().and_then(|text| text.parse::<SourceRef>().ok());
    let known = named.clone().filter(|named| machine.config.sources.contains_key(&named.name));
    if let Some(SourceRef { name, host }) = known {
        machine.settings.host = host.or(machine.settings.host.take());
        let source = machine.narrowed(&machine.source(&name)?, &excludes)?;
        if std::fs::canonicalize(typed)
            .is_ok_and(|dir| dir.is_dir() && dir != source.root && machine.source_at(&dir).is_none())
        {
            let root = escape_path(&source.root);
            machine.user.warn(&format!("{name} means the source at {root}, and not the directory ./{name}"));
        }
        return Ok((source, None));
    }
    let (name, config) = match (std::fs::metadata(typed), named) {
        (Ok(metadata), _) if metadata.is_dir() => {
            let dir = std::path::absolute(typed).at("find", typed)?;
            if let Some(name) = machine.source_at(&dir) {
                return Ok((machine.narrowed(&machine.source(&name)?, &excludes)?, None));
            }
            let (name, profile) = machine.identify(&dir)?;
            (name, SourceConfig { root: Some(dir), profile: profile.map(String::from), ..excludes })
        }
        (Ok(_), _) => {
            return Err(Error::new(ErrorKind::Usage, format!("{} is not a directory", escape_path(typed)))
                .with_hint("snapshot the directory that holds it"));
        }
        (Err(_), Some(SourceRef { name, host: None })) if profile::text(name.as_str()).is_ok() => {
            (name.clone(), SourceConfig { profile: Some(name.to_string()), ..excludes })
        }
        (Err(_), Some(named)) => return machine.source(&named.name).map(|source| (source, None)),
        (Err(cause), None) => return Err(Error::io("open", typed, &cause)),
    };
    let new = NewSource { config, shields: None };
    let (source, _) = machine.draft_source(&name, &new)?;
    std::fs::metadata(&source.root).at("open", &source.root)?;
    Ok((source, Some(new)))
}

fn dry_run(source: &Source, options: &CreateOptions, machine: &Machine, ui: &Ui) -> Result<Exit> {
    let Preview { scan, journals, outside } = machine.preview(machine.store_if_any()?.as_ref(), source, options)?;
    let (mut paths, mut bytes, mut unreadable) = (Vec::new(), 0u64, false);
    scan.each(&mut |dir, found| match &found.detail {
        Detail::Dir(_) => {}
        Detail::Unreadable(reason) => {
            ui.warn(&format!("cannot read {}: {}", dir.join(&found.name), escape(&**reason)));
            unreadable = true;
        }
        Detail::Moving => {
            ui.warn(&format!("{} was moved or removed at every look", dir.join(&found.name)));
            unreadable = true;
        }
        _ if journals.contains(&dir.join(&found.name)) => {}
        _ => {
            bytes = bytes.saturating_add(if found.stat.is_file() { found.stat.size } else { 0 });
            paths.push(dir.join(&found.name));
        }
    });
    paths.iter().for_each(|path| ui.say(format!("  {path}")));
    ui.show(format!("Would save {}: {}, {}", source.name, count(paths.len(), "file"), size(bytes)));
    account(source, &scan.left_out).iter().for_each(|line| ui.show(line));
    outside.iter().for_each(|gap| ui.warn(gap));
    ui.document(&json!({
        "source": source.name, "dry_run": true, "files": paths.len(), "bytes": bytes, "paths": paths, "left_out": scan.left_out,
        "warnings": outside,
    }));
    Ok(Exit::gaps_if(unreadable || !outside.is_empty()))
}
