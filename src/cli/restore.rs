//! `snapshot restore`, and the part of it that `undo` shares.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::Exit;
use super::args::SelectorArgs;
use super::report::keys::WithChanges;
use super::report::plan::{Detail, changes_json, plan_lines};
use super::report::source::added;
use super::report::{age, by_reason, others_note, snapshot_json};
use super::ui::Ui;
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::text::{count, escape, escape_path, shell_word, size};
use crate::config::{Machine, Open, Source, User};
use crate::manifest::LeftOut;
use crate::ops::{Chosen, ExtractOptions};
use crate::restore::{Applied, Options, Owner, Plan};
use crate::root::Unmet;
use crate::snapshot::{Snapshot, SourceRef};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep snapshot restore pi                        The latest snapshot, in place
  snapkeep snapshot restore pi v3 --path prompts --dry-run
  snapkeep snapshot restore projects --as-of 2026-08-04 --to /tmp/old")]
pub(super) struct Args {
    /// NAME or NAME@HOST
    source: SourceRef,
    #[command(flatten)]
    selector: SelectorArgs,
    /// Restore into this directory, overwriting nothing
    #[arg(long, value_name = "DIR", conflicts_with_all = ["into", "no_delete", "no_undo", "replace_broken"])]
    to: Option<PathBuf>,
    /// Restore in place into another source, under that source's rules too
    #[arg(long, value_name = "SOURCE")]
    into: Option<SourceRef>,
    /// Restore only this path and what lies beneath it
    #[arg(long)]
    path: Vec<PathBuf>,
    /// Show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Keep the files that the snapshot lacks
    #[arg(long)]
    no_delete: bool,
    /// Take no safety snapshot, so that nothing can be undone
    #[arg(long)]
    no_undo: bool,
    /// Move a malformed settings file aside, and write a new one
    #[arg(long)]
    replace_broken: bool,
    /// With --to: restore all that is undamaged, and name the rest
    #[arg(long, requires = "to")]
    allow_partial: bool,
    /// Give the files to this owner
    #[arg(long, value_name = "USER[:GROUP]")]
    owner: Option<Owner>,
}

pub(super) fn run(args: Args, machine: &mut Machine, ui: &Ui) -> Result<Exit> {
    let chosen = machine.choose(&machine.store(Open::Existing)?, &args.source, &args.selector.get())?;
    let Args { dry_run, yes, no_delete, no_undo, replace_broken, allow_partial, owner, .. } = args;
    if let Some(to) = &args.to {
        let paths = match machine.target_of(&chosen.snapshot) {
            Ok((source, _)) => source.paths(&args.path)?,
            Err(_) => machine.paths_in(&args.source.name, &args.path)?,
        };
        return extract(&chosen, to, &ExtractOptions { paths, owner, allow_partial, dry_run }, machine, ui);
    }
    let (target, new) = match &args.into {
        Some(into @ SourceRef { host: Some(host), .. }) if *host != machine.reading_host()? => {
            return Err(Error::new(ErrorKind::Usage, format!("{into} is another host's, and its root is not here"))
                .with_hint("--into takes a source from `snapkeep source list`"));
        }
        Some(into) => (machine.source(&into.name)?, None),
        None => machine.target_of(&chosen.snapshot)?,
    };
    let paths = target.paths(&args.path).or_else(|_| machine.paths_in(&args.source.name, &args.path))?;
    let options = Options { paths, no_delete, no_undo, replace_broken, owner };
    let exit = in_place(&chosen, &target, &options, Asking { dry_run, yes }, machine, ui)?;
    if let Some(new) = new.filter(|_| !dry_run) {
        match machine.add_source(&target.name, &new) {
            Ok(source) => ui.note(&added(&source)),
            Err(error) => ui.warn(&format!("{} was not added as a source: {error}", target.name)),
        }
    }
    Ok(exit)
}

fn title(snapshot: &Snapshot, machine: &Machine) -> String {
    let Snapshot { source, listing, .. } = snapshot;
    let here = machine.reading_host().is_ok_and(|host| host == source.host);
    let source = if here { source.name.to_string() } else { source.to_string() };
    let time = machine.zone.to_datetime(listing.created.timestamp());
    format!("{source} {} ({time:.0}, {})", listing.version, age(listing.created, machine.system.clock.now()))
}

/// Names what fell short, and returns whether anything did.
fn warn_of_gaps(gaps: &[LeftOut], unmet: &[Unmet], ui: &Ui) -> bool {
    gaps.iter().for_each(|LeftOut { path, reason }| ui.warn(&format!("{path}: {}", escape(reason))));
    let unmet: Vec<LeftOut> =
        unmet.iter().map(|Unmet { path, what }| LeftOut { path: path.clone(), reason: what.clone().into() }).collect();
    let lines = by_reason("the target cannot hold everything", &unmet);
    if !lines.is_empty() {
        ui.warn(&lines.join("\n"));
    }
    !gaps.is_empty() || !unmet.is_empty()
}

fn extract(chosen: &Chosen, to: &Path, options: &ExtractOptions, machine: &Machine, ui: &Ui) -> Result<Exit> {
    let (snapshot, extracted) = (&chosen.snapshot, machine.extract(chosen, to, options)?);
    let verb = if options.dry_run { "Would restore" } else { "Restored" };
    let totals = format!("{}, {}", count(extracted.files, "file"), size(extracted.bytes));
    ui.say(format!("{verb} {} to {}: {totals}", title(snapshot, machine), escape_path(to)));
    ui.document(&json!({
        "snapshot": snapshot_json(&snapshot.source, &snapshot.listing),
        "to": std::path::absolute(to).at("find", to)?.to_string_lossy(),
        "dry_run": options.dry_run,
        "files": extracted.files,
        "bytes": extracted.bytes,
        "gaps": extracted.gaps,
        "unmet": extracted.unmet,
    }));
    Ok(Exit::gaps_if(warn_of_gaps(&extracted.gaps, &extracted.unmet, ui)))
}

#[derive(Clone, Copy)]
pub(super) struct Asking {
    pub dry_run: bool,
    pub yes: bool,
}

pub(super) fn in_place(
    chosen: &Chosen,
    target: &Source,
    options: &Options,
    asking: Asking,
    machine: &Machine,
    ui: &Ui,
) -> Result<Exit> {
    let snapshot = &chosen.snapshot;
    // The advice is this machine's manifest's, and never text from the store.
    let advice = |plan: &Plan| target.compiled.rules().advice.as_ref().filter(|_| !plan.is_undo).map(escape);
    let (plan, applied) = machine.restore(chosen, target, options, &mut |plan| {
        let verb = if plan.is_undo { "Put back" } else { "Restore" };
        let mut lines = vec![format!("{verb} {} in {}", title(snapshot, machine), escape_path(&target.root))];
        let others = others_note(&chosen.trees.store().state(), &snapshot.source);
        lines.extend(others.filter(|_| !plan.is_undo));
        lines.extend(plan_lines(plan, if asking.dry_run { Detail::EveryPath } else { Detail::Folded }));
        if asking.dry_run {
            // The plan is what was asked for, so --quiet leaves it.
            lines.iter().for_each(|line| ui.show(line));
            return Ok(false);
        }
        let will_ask = !asking.yes && !plan.items.is_empty();
        lines.extend(advice(plan).filter(|_| will_ask));
        ui.preface(&lines, will_ask);
        ui.confirm("Go ahead?", !will_ask).map(|()| true)
    })?;

    let (is_undo, advice) = (plan.is_undo, advice(&plan));
    if applied.is_some() {
        ui.say(if is_undo { "Undone." } else { "Restored." });
    }
    by_reason("Not restored", &plan.withheld)
        .iter()
        .chain(&by_reason("Left as it is", &plan.untouched))
        .for_each(|line| ui.say(line));
    advice.iter().for_each(|advice| ui.say(advice));
    let Applied { safety, unmet, kept, untidy } = &applied.unwrap_or_default();
    let unmet = &[&plan.unmet[..], unmet].concat();
    if let Some(safety) = safety {
        let verb = if is_undo { "redo" } else { "undo" };
        let settings = &machine.settings;
        let flags =
            [("store", settings.store.as_deref()), ("key-file", settings.key.file.as_deref().map(Path::as_os_str))];
        let flag = |(name, value): (_, Option<&std::ffi::OsStr>)| {
            Some(format!(" --{name} {}", shell_word(value?.as_encoded_bytes())))
        };
        let flags: String = flags.into_iter().filter_map(flag).collect();
        ui.say(format!("To {verb}: snapkeep undo {} {}{flags}", target.name, safety.listing.version));
    }
    kept.iter().for_each(|kept| ui.warn(&kept.to_string()));
    untidy.iter().for_each(|error| ui.warn(&format!("{error}; the next command on this source tidies up")));
    let document = json!({
        "snapshot": snapshot_json(&snapshot.source, &snapshot.listing),
        "target": target.name,
        "root": target.root.to_string_lossy(),
        "dry_run": asking.dry_run,
        "not_restored": plan.withheld,
        "left_as_it_is": plan.untouched,
        "gaps": plan.gaps,
        "unmet": unmet,
        "kept": kept,
        "undo": safety.as_ref().map(|safety| safety.listing.version.to_string()),
        "advice": advice,
    });
    // The changes spell out every path, which can take far more memory than the plan does.
    if ui.json {
        ui.document(&WithChanges { document, changes: changes_json(&plan) });
    }
    Ok(Exit::gaps_if(warn_of_gaps(&plan.gaps, unmet, ui)))
}
