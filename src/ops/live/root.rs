//! From a source to its files, here or behind a command.

use std::path::PathBuf;
use std::sync::Arc;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::text::escape_path;
use crate::capture::OtherRoot;
use crate::config::{Context, Source, own_files, real_path};
use crate::format::HistoryId;
use crate::format::journal::root_key;
use crate::format::snapshot::{Entry, Origin, Record};
use crate::os::FileId;
use crate::restore::{Journal, Options};
use crate::root::{Filter, LocalRoot, ProjectFilter, ProjectRules, Root, Scratch, UndoneRewind, ViaRoot, WritableRoot};
use crate::snapshot::{Trees, in_snapshot, previous_root};
use crate::store::unless_damaged;

/// A source, and the way to its files.
pub(crate) struct LiveRoot<'a> {
    pub context: &'a Context,
    pub source: &'a Source,
    root: Box<dyn WritableRoot>,
}

impl<'a> LiveRoot<'a> {
    /// For a root behind a command, this starts the command. The root itself need not exist.
    pub fn open(context: &'a Context, source: &'a Source) -> Result<Self> {
        let root: Box<dyn WritableRoot> = match &source.via {
            Some(via) => Box::new(ViaRoot::connect(via, &source.root, &context.system)?),
            None => Box::new(LocalRoot::new(&source.root, &context.system, scratch_of(context))),
        };
        Ok(Self { context, source, root })
    }

    pub fn root(&self) -> &dyn Root {
        &*self.root
    }

    /// Only for a restore in place and for its rollback.
    pub fn writable_root(&self) -> &dyn WritableRoot {
        &*self.root
    }

    /// Whether the root is there or, if the source is only some files, one of those.
    pub fn exists(&self) -> Result<bool> {
        for file in &self.source.files {
            if self.root.stat(&RelPath::new(file.as_bytes())?)?.is_some() {
                return Ok(true);
            }
        }
        Ok(self.source.files.is_empty() && self.root.stat(&RelPath::root())?.is_some())
    }

    pub fn journal(&self) -> Journal {
        journal_of(self.context, self.source)
    }

    /// What a snapshot's index says of this root, unless it is the source's first.
    pub fn as_other_root(&self) -> Option<OtherRoot> {
        let place = self.context.places.shorten(&self.source.root).to_string_lossy().into_owned();
        Some(OtherRoot { name: self.source.root_name.clone()?, place, files: self.source.files.clone() })
    }

    /// This root's entry in the history's latest snapshot, if it has one that can be read.
    pub fn previous(&self, trees: &Trees, history: &HistoryId) -> Result<Option<Entry>> {
        let Some(top) = previous_root(trees, history)? else { return Ok(None) };
        Ok(unless_damaged(trees.find(&top, &in_snapshot(self.source.root_name.as_ref(), &RelPath::root())))?.flatten())
    }

    /// The files of snapkeep's own that no walk takes in. It fails if the root is one of them.
    pub fn own_files(&self) -> Result<Vec<FileId>> {
        let own_files = own_files(self.context)?;
        if self.root.is_local()
            && let Some(stat) = self.root.stat(&RelPath::root())?
            && own_files.contains(&stat.identity())
        {
            let root = &self.source.root;
            let message =
                format!("{} is one of snapkeep's own directories, which are never sources", escape_path(root));
            return Err(Error::new(ErrorKind::Refused, message).with_path(root));
        }
        Ok(own_files)
    }

    /// The filter for the whole root.
    pub fn filter(&self) -> Result<Filter> {
        self.source.check_exclude_files()?;
        let own_files = self.own_files()?;
        let mut compiled = self.source.compiled.clone();
        if compiled.has_patterns() && self.root.ignores_case(&RelPath::root())? == Some(true) {
            compiled = compiled.ignoring_case_in(vec![RelPath::root()])?.into();
        }
        Ok(Filter { own_files, project: self.project_filter(), ..Filter::new(compiled) })
    }

    /// What today's rules leave out, if the root is a project.
    fn project_filter(&self) -> ProjectFilter {
        let mut filter = ProjectFilter::default();
        if self.source.project.is_some() {
            let Context { system, config, .. } = self.context;
            let limits = config.checkpoints.limits();
            let rules = ProjectRules::live(&system.disk, &self.source.root, limits, &self.global_ignore_file());
            filter.rule_sets.push(rules.into());
        }
        filter
    }

    /// What a restore of this record has to leave alone: all that today's rules or its own would leave out.
    pub fn project_filter_for(&self, trees: &Arc<Trees>, record: &Record, options: &Options) -> Result<ProjectFilter> {
        let mut filter = ProjectFilter {
            spares_git: !options.with_git,
            spared: options.spared.clone().into(),
            ..self.project_filter()
        };
        if matches!(record.origin, Origin::Safety(_)) {
            let written = options.rewound_to.clone();
            filter.undone = Some(UndoneRewind { began: record.created, trees: trees.clone(), written });
        }
        if let Some(limits) = record.fields.get(&Record::LIMITS) {
            let rules =
                ProjectRules::stored(trees, &record.root, &self.source.root, limits, &self.global_ignore_file())?;
            filter.rule_sets.push(rules.into());
        }
        Ok(filter)
    }

    fn global_ignore_file(&self) -> PathBuf {
        real_path(&self.context.places.config_home().join("git/ignore"))
    }
}

pub(crate) fn scratch_of(context: &Context) -> Scratch {
    Scratch(vec![context.places.cache.join("scratch"), context.places.state.join("scratch")])
}

/// The source's first root, and then its others.
pub(crate) fn open_each_root<'a>(context: &'a Context, source: &'a Source) -> Result<Vec<LiveRoot<'a>>> {
    source.each_root().map(|root| LiveRoot::open(context, root)).collect()
}

/// The journal belongs to the root, so two sources with one root share it.
pub(crate) fn journal_of(context: &Context, source: &Source) -> Journal {
    let key = root_key(source.via_command().unwrap_or_default(), &source.real_root());
    Journal::new(&context.system.disk, &context.places.state, &key)
}

pub(crate) fn missing_root(source: &Source) -> Error {
    let place = source.places().swap_remove(0);
    let message = format!("the root of {} does not exist: {}", source.name, escape_path(&place));
    Error::new(ErrorKind::NotFound, message).with_path(place).with_hint("check that its disk is mounted")
}
