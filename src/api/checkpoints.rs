//! The verbs for projects: checkpoints, rewinds, watching and hooks.

use std::path::{Path, PathBuf};

use super::call::Call;
use super::options::{CheckpointOptions, RewindOptions, TimelineOptions};
use crate::base::error::Result;
use crate::config::Subject;
use crate::report::{CheckpointReport, HookInfo, Projects, RestoreReport, Timeline};
use crate::snapshot::SourceRef;
use crate::{checkpoints, hooks};

/// # Checkpoints
///
/// A directory stands for its project: the enclosing git work tree, or else the directory itself.
impl Call {
    /// Takes a checkpoint, unless nothing has changed. It never writes inside the project.
    ///
    /// Now and then it thins the checkpoints: in the background if the client has a
    /// [snapkeep program](crate::Client::with_snapkeep_program), and otherwise before it returns.
    pub fn checkpoint(&self, dir: &Path, options: &CheckpointOptions) -> Result<CheckpointReport> {
        self.clone().on_checkpoints().run(|context| checkpoints::checkpoint(context, dir, options))
    }

    /// The project's checkpoints, with what happened after each.
    pub fn timeline(&self, dir: &Path, options: &TimelineOptions) -> Result<Timeline> {
        self.clone().on_checkpoints().run(|context| checkpoints::timeline(context, dir, options))
    }

    /// Every project that has checkpoints.
    pub fn projects(&self) -> Result<Projects> {
        self.clone().on_checkpoints().run(checkpoints::projects)
    }

    /// Puts a checkpoint back in place, as [`restore`](Self::restore) does a snapshot. It leaves alone each `.git` that
    /// is still there, and all that the checkpoint's rules or today's would leave out.
    pub fn rewind(
        &self,
        dir: &Path,
        options: &RewindOptions,
        mut approve: impl FnMut(&RestoreReport) -> Result<()> + Send,
    ) -> Result<RestoreReport> {
        self.clone().on_checkpoints().run(|context| checkpoints::rewind(context, dir, options, &mut approve))
    }

    /// Takes checkpoints of these projects as they change, until the call is cancelled. Each is an
    /// [event](Self::on_event), and each failure a warning.
    pub fn watch(&self, dirs: &[PathBuf]) -> Result<()> {
        self.clone().on_checkpoints().run(|context| checkpoints::watch(context, dirs, &*self.on_event))
    }

    /// Works out what a user means by a source's name or a directory. Give the returned source to the verbs of the
    /// returned call, such as [`diff`](Self::diff), [`open`](Self::open) or [`undo`](Self::undo).
    ///
    /// A source's name wins. A directory means its checkpoints if it has any, or else the source whose root it is, and
    /// a notice says which.
    pub fn locate(&self, name_or_directory: &Path) -> Result<(Call, SourceRef)> {
        let (subject, source) = self.run(|context| checkpoints::locate(context, name_or_directory))?;
        let mut call = self.clone();
        call.subject = subject;
        Ok((call, source))
    }

    /// Has [`gc`](Self::gc), [`verify`](Self::verify) and [`repair`](Self::repair) work on the store of checkpoints.
    pub fn on_checkpoints(mut self) -> Self {
        self.subject = Subject::Checkpoints;
        self
    }

    /// Has these agents take checkpoints or, with no names, all that are installed. What fails for one is in its report.
    ///
    /// This and the other two verbs for hooks need [`Client::with_snapkeep_program`](crate::Client::with_snapkeep_program).
    pub fn install_hooks(&self, agents: &[String]) -> Result<Vec<HookInfo>> {
        self.run(|context| hooks::install(context, agents))
    }

    /// Gives these agents their settings back or, with no names, all that have the hook.
    pub fn remove_hooks(&self, agents: &[String]) -> Result<Vec<HookInfo>> {
        self.run(|context| hooks::remove(context, agents))
    }

    /// The hook of each agent that can have one.
    pub fn hooks(&self) -> Result<Vec<HookInfo>> {
        self.run(hooks::list)
    }
}
