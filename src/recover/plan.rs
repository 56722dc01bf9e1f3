//! What a recovery would do to each source, and what the user has to know of that beforehand.

use std::path::PathBuf;

use jiff::SignedDuration;

use super::find::LostMachine;
use super::options::RecoverOptions;
use super::stores::StoreSettings;
use super::vet::{VettedSource, is_ours_to_fill};
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::base::text::{escape, escape_path, some_of};
use crate::config::{Context, Source, StoreSpec, config_with, real_path, usual_root};
use crate::manifest::Rules;
use crate::ops::choose::Chosen;
use crate::ops::restore::{Destination, PathMove, RestoreRun, relocate_if_asked};
use crate::report::{Action, RecoverReport, RemoteInfo, RestoreReport, SignIn, SnapshotDetails, SourceFailure};
use crate::restore::Options;

/// A source that is to come back.
pub(super) struct Returning {
    pub vetted: VettedSource,
    /// As it was planned for.
    pub source: Source,
    /// The real paths of those of its roots that are not ours to fill. The user has approved or configured each.
    pub allowed_roots: Vec<PathBuf>,
    /// Relocated to this home.
    pub chosen: Chosen,
}

impl Returning {
    /// Sources may overlap, and then the newest snapshot has the last word. But of one night's, that is the one whose
    /// paths are relocated.
    pub fn precedence(&self) -> SignedDuration {
        let lead = SignedDuration::from_hours(if self.source.manifest.relocate.is_empty() { 0 } else { 24 });
        self.chosen.snapshot.listing.created.timestamp().as_duration() + lead
    }
}

pub(super) fn restore_options(vetted: &VettedSource) -> Options {
    Options { no_delete: true, is_recovery: true, has_lost_rules: vetted.has_lost_rules, ..Options::default() }
}

pub(super) fn plan(
    context: &Context,
    lost: &LostMachine,
    (vetted, source): (VettedSource, Source),
    mut chosen: Chosen,
    options: &RecoverOptions,
    report: &mut RecoverReport,
) -> Result<Returning> {
    if !options.settings_only {
        chosen = relocated(context, lost, &source, chosen, options)?;
        let run = RestoreRun { context, chosen: &chosen, target: &source, dry_run: true };
        let restore = run.approve_and_apply(&restore_options(&vetted), &mut |_| Ok(()))?;
        report.warnings.extend(warning_of_replaced(&restore));
        report.restores.push(restore);
        for error in &vetted.refused_roots {
            report
                .not_recovered
                .push(SourceFailure { source: source.name.clone(), error: context.reword(error.clone()) });
        }
        report.sign_ins.extend(variable_to_set(context, &source).map(|how| SignIn { name: source.name.clone(), how }));
        report.warnings.extend(source.manifest.warning.as_ref().map(escape));
        report
            .sign_ins
            .extend(source.manifest.sign_in.as_ref().map(|how| SignIn { name: source.name.clone(), how: escape(how) }));
    }
    if !context.config.sources.contains_key(&source.name) {
        report.sources.push(source.name.clone());
    }
    let allowed_roots =
        source.each_root().filter(|root| !is_ours_to_fill(context, root)).map(Source::real_root).collect();
    Ok(Returning { vetted, source, allowed_roots, chosen })
}

/// `returning` is in the order of the restores.
pub(super) fn warnings_of_overlaps(returning: &[Returning]) -> Vec<String> {
    let mut warnings = Vec::new();
    for (position, later) in returning.iter().enumerate() {
        for earlier in &returning[..position] {
            let (one, other) = (earlier.source.real_root(), later.source.real_root());
            if (one.starts_with(&other) || other.starts_with(&one))
                && earlier.chosen.snapshot.listing.created > later.chosen.snapshot.listing.created
            {
                let (newer, older) = (&earlier.source.name, &later.source.name);
                warnings.push(format!(
                    "where they overlap, {older} is restored over {newer}, although its snapshot is older"
                ));
            }
        }
    }
    warnings
}

/// A database is replaced as a whole, and with it go the conversations that the agent has had on this machine.
fn warning_of_replaced(restore: &RestoreReport) -> Option<String> {
    let replaced = restore.changes.iter().filter(|change| change.action == Action::Change);
    let replaced: Vec<&RelPath> = replaced.map(|change| &change.path).collect();
    if replaced.is_empty() {
        return None;
    }
    Some(format!(
        "{} replaces what this machine has at {}; what was added there, such as sessions in a database, stays only in a safety snapshot",
        restore.target,
        some_of(&replaced)
    ))
}

/// The lost machine may have told the agent of its root by a variable, which is in no snapshot.
fn variable_to_set(context: &Context, source: &Source) -> Option<String> {
    let variable = source.manifest.root_env.first()?.split('/').next()?;
    let usual = usual_root(context, &source.manifest)?;
    let is_missed = source.via.is_none() && real_path(&usual) != source.real_root();
    is_missed.then(|| {
        format!(
            "It lies in {}, where the agent may look only if you set {}.",
            escape_path(&source.root),
            escape(variable)
        )
    })
}

fn relocated(
    context: &Context,
    lost: &LostMachine,
    source: &Source,
    chosen: Chosen,
    options: &RecoverOptions,
) -> Result<Chosen> {
    let is_plain = source.manifest.rules == Rules::default() && source.manifest.relocate.is_empty();
    if is_plain || source.via.is_some() {
        return Ok(chosen);
    }
    let mut moves = options.relocate.clone();
    // A snapshot in a store of format 1 does not say where it was made.
    let knows_its_home = SnapshotDetails::of(&chosen.snapshot).home.is_some();
    if !knows_its_home {
        moves.extend(lost.config.homes.iter().map(|home| PathMove::new(home, real_path(&context.places.home))));
    }
    let asked = Some(&moves[..]).filter(|moves| knows_its_home || !moves.is_empty());
    relocate_if_asked(context, chosen, source, Destination::InPlace, asked)
}

pub(super) fn describe_remotes(context: &Context, settings: &StoreSettings, report: &mut RecoverReport) -> Result<()> {
    let given = StoreSpec::main(context)?;
    for (name, remote) in &config_with(context, &settings.additions)?.remotes {
        if context.config.remotes.contains_key(name) {
            continue;
        }
        let info = RemoteInfo::new(&context.places, name, remote);
        let mut to_do = |how: String| report.sign_ins.push(SignIn { name: name.clone(), how });
        if info.store != given.address.to_string() {
            if let Some(key_file) = info.key_file.as_ref().filter(|path| !path.exists()) {
                to_do(format!("Put its key file at {}.", escape_path(key_file)));
            }
        } else if info.store.starts_with("s3://") && given.access.s3.credentials.is_some() {
            to_do("For nightly runs, put its S3 credentials in ~/.aws/credentials.".to_owned());
        }
        report.remotes.push(info);
    }
    Ok(())
}
