//! Taking back the last recovery, by a receipt that it left in the state directory.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::options::{Approve, RecoverOptions};
use crate::base::error::{At, Error, ErrorKind, Optional, Result};
use crate::config::{Context, Registry, remove_remote};
use crate::format::Label;
use crate::manifest::MAX_TEXT;
use crate::ops::restore::{UndoOptions, undo};
use crate::report::{RecoverReport, RemoteInfo, RestoreReport};
use crate::snapshot::Selector;

#[derive(Serialize, Deserialize)]
pub(super) struct Receipt {
    host: Label,
    /// What was added to the config.
    sources: Vec<Label>,
    remotes: Vec<Label>,
    /// Each source that was changed, with the number of its safety snapshot, in the order of the restores.
    restores: Vec<(Label, u64)>,
}

fn path(context: &Context) -> PathBuf {
    context.places.state.join("recovery.json")
}

impl Receipt {
    /// The receipt of an earlier recovery stays until this one has changed something. What is approved later
    /// is a part of that earlier one.
    pub fn begin(context: &Context, plan: &RecoverReport, options: &RecoverOptions) -> Result<Self> {
        let earlier = Self::load(context).ok().filter(|earlier| options.goes_on() && earlier.host == plan.host);
        let mut receipt = earlier.unwrap_or(Self {
            host: plan.host.clone(),
            sources: Vec::new(),
            remotes: Vec::new(),
            restores: Vec::new(),
        });
        receipt.sources.extend_from_slice(&plan.sources);
        receipt.remotes.extend(plan.remotes.iter().map(|remote| remote.name.clone()));
        if !receipt.sources.is_empty() {
            receipt.save(context)?;
        }
        Ok(receipt)
    }

    /// The machine that the last recovery was of.
    pub fn last_host(context: &Context) -> Option<Label> {
        Self::load(context).ok().map(|receipt| receipt.host)
    }

    pub fn add(&mut self, context: &Context, restored: &RestoreReport) -> Result<()> {
        let safety = restored.undo.as_ref().and_then(|version| version.parse::<Selector>().ok()?.safety_number());
        let Some(safety) = safety else { return Ok(()) };
        self.restores.push((restored.target.clone(), safety));
        self.save(context)
    }

    fn save(&self, context: &Context) -> Result<()> {
        let bytes = serde_json::to_vec_pretty(self).expect("plain fields");
        context.system.disk.save(&path(context), &bytes).at("write", path(context))
    }

    fn load(context: &Context) -> Result<Self> {
        let bytes = context.system.disk.read(&path(context), MAX_TEXT).optional().at("read", path(context))?;
        let receipt = bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        receipt.ok_or_else(|| Error::new(ErrorKind::NotFound, "there is no recovery to undo"))
    }
}

/// Undoes each restore, the last first, and then takes the sources and remotes that were added out of the config.
pub(crate) fn undo_recovery(context: &Context, dry_run: bool, approve: Approve<'_>) -> Result<RecoverReport> {
    let context = &context.without_given_store();
    let mut receipt = Receipt::load(context)?;
    let undo_one = |(name, safety): &(Label, u64), dry_run| {
        undo(context, &name.clone().into(), &UndoOptions { safety: Some(*safety), dry_run }, &mut |_| Ok(()))
    };
    let mut report = RecoverReport::new(receipt.host.clone(), dry_run);
    report.sources = receipt.sources.iter().filter(|name| context.config.sources.contains_key(name)).cloned().collect();
    for (name, remote) in context.config.remotes.iter().filter(|(name, _)| receipt.remotes.contains(name)) {
        // The safety snapshots lie in the main store, which has to stay within reach.
        if context.config.store.as_deref() != Some(name.as_str()) {
            report.remotes.push(RemoteInfo::new(&context.places, name, remote));
        }
    }
    for restore in receipt.restores.iter().rev() {
        report.restores.push(undo_one(restore, true)?);
    }
    if dry_run {
        return Ok(report);
    }
    approve(&report)?;

    report.restores.clear();
    while let Some(restore) = receipt.restores.pop() {
        report.restores.push(undo_one(&restore, false)?);
        receipt.save(context)?;
    }
    for name in &report.sources {
        Registry::new(context).remove(name)?;
    }
    for remote in &report.remotes {
        remove_remote(context, &remote.name)?;
    }
    std::fs::remove_file(path(context)).at("remove", path(context))?;
    Ok(report)
}
