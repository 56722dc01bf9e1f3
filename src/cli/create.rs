//! `snapshot create`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use serde_json::{Value, json};

use super::Exit;
use super::args::ExcludeArgs;
use super::report::{by_reason, snapshot_json};
use super::ui::Ui;
use crate::capture::Problem;
use crate::error::{At, Error, ErrorKind, Result};
use crate::live::{Detail, LeftOut};
use crate::machine::{Machine, Need, NewSource, Source, SourceConfig, User};
use crate::manifest::profile;
use crate::path::RelPath;
use crate::snapshot::{SnapshotName, SourceRef};
use crate::source::{CreateOptions, Created, Preview};
use crate::text::{count, escape, escape_path, size};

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
    let (source, new) = find_source(&args.source, args.excludes.into_config(), machine)?;
    let Args { name, allow_partial, allow_empty, reread, .. } = args;
    let options = CreateOptions { name, allow_partial, allow_empty, reread };
    if args.dry_run {
        return dry_run(&source, &options, machine, ui);
    }
    let created = machine.create(&machine.store(Need::ToWrite)?, &source, &options)?;
    // Only now, so that a second try with other excludes is the one that is remembered.
    match new.map(|new| machine.add_source(&source.name, &new)) {
        Some(Ok(source)) => ui.note(&super::source::added(&source)),
        Some(Err(error)) => ui.warn(&format!("{} was not added as a source: {error}", source.name)),
        None => {}
    }
    ui.say(format!("{}, in {:.2} s", summary(&created), started.elapsed().as_secs_f64()));
    account(&source, &created.left_out).iter().for_each(|line| ui.say(line));
    warnings(&created).iter().for_each(|warning| ui.warn(warning));
    ui.document(&created_json(&created));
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

/// "Saved pi v3: 12 files, 1.20 MB, 3.10 kB added".
pub(super) fn summary(created: &Created) -> String {
    let (source, listing) = (&created.snapshot.source.name, &created.snapshot.listing);
    let name = listing.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    let items =
        if created.items.is_empty() { String::new() } else { format!("{}, ", count(created.items.len(), "item")) };
    let (files, bytes, added) = (count(listing.files, "file"), size(listing.bytes), size(listing.added_bytes));
    format!("Saved {source} {}{name}: {items}{files}, {bytes}, {added} added", listing.version)
}

/// What the rules left out and why, with what the manifest has to say about that.
pub(super) fn account(source: &Source, left_out: &[LeftOut]) -> Vec<String> {
    let rules = source.compiled.rules();
    let undeclared = left_out.iter().any(|one| one.reason == LeftOut::UNDECLARED);
    let remarks = rules.hint.iter().filter(|_| undeclared).chain(&rules.note).map(escape);
    by_reason("Left out", left_out).into_iter().chain(remarks).collect()
}

fn in_words(problem: &Problem) -> String {
    match problem {
        Problem::Unreadable(reason) => format!("not saved: {}", escape(reason)),
        Problem::Unsteady => "kept changing while it was read, so what was saved may be a mixture".to_owned(),
        Problem::Vanished => "vanished before it could be read".to_owned(),
        Problem::NotADatabase(reason) => {
            format!("has SQLite's header but is no sound database, and was saved as it lay ({})", escape(reason))
        }
        Problem::RejectedKey(key) => {
            format!("the key {} was left out, as its value is not an accepted one", escape(key))
        }
    }
}

pub(super) fn warnings(created: &Created) -> Vec<String> {
    let problems = created.problems.iter().map(|(path, problem)| format!("{path}: {}", in_words(problem)));
    problems.chain(created.snapshot.record.outside.iter().cloned()).collect()
}

pub(super) fn created_json(created: &Created) -> Value {
    let lacking = created
        .problems
        .iter()
        .filter(|(_, problem)| matches!(problem, Problem::Unreadable(_) | Problem::RejectedKey(_)));
    let lacking = lacking.map(|(path, problem)| LeftOut { path: path.clone(), reason: in_words(problem) });
    let outside =
        created.snapshot.record.outside.iter().map(|reason| LeftOut { path: RelPath::root(), reason: reason.clone() });
    let mut document = snapshot_json(&created.snapshot.source, &created.snapshot.listing);
    document["left_out"] = json!(created.left_out.iter().cloned().chain(lacking).chain(outside).collect::<Vec<_>>());
    document["warnings"] = json!(warnings(created));
    if !created.items.is_empty() {
        document["items"] = json!(created.items);
    }
    document
}
