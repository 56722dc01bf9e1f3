//! An import: an archive, or a directory that is not the root, as the next snapshot of a source.
//!
//! Guards are not checked, since they are about the live root, which an import never touches.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::account::{Saved, rules_as_applied};
use super::contract::{check_needs, check_required, check_root, check_specials};
use super::save::{avoid_lost_packs, warn_of_secrets};
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::base::text::escape_path;
use crate::capture::{Capture, Draft, Extras, Problem, SecretsGate, SnapshotWriter};
use crate::config::{Context, Source, SourceConfig, Sources, Stores, host_for_writing};
use crate::format::snapshot::{Entry, Origin};
use crate::format::{HistoryId, Label, Time};
use crate::manifest::profile;
use crate::ops::live::{LiveRoot, missing_root};
use crate::os::Phase;
use crate::report::CreateReport;
use crate::root::StatCache;
use crate::snapshot::{Annotations, Moment, SnapshotName, SourceRef, Trees, check_name_is_free, previous_root};
use crate::snapshot::{mark_other_roots, root_index_path};
use crate::store::Store;
use crate::transfer::{Import, Imported};

const ARCHIVE_EXTENSIONS: [&str; 5] = [".zst", ".gz", ".tzst", ".tgz", ".tar"];

/// A date in a name has a year, a month and a day at least.
const DIGITS_OF_A_DAY: usize = 8;

/// What an import reads.
#[non_exhaustive]
pub enum ImportFrom<'a> {
    /// A directory, or a tar archive that may be compressed with gzip or zstd.
    Path(&'a Path),
    /// Such an archive, which is read once from front to back.
    Stream(&'a mut (dyn Read + Send)),
}

/// How an archive or a directory becomes a snapshot.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// A name to find the snapshot by.
    pub name: Option<SnapshotName>,
    /// What to say about the snapshot. It needs a store of format 2.
    pub message: Option<String>,
    /// Its tags. They need a store of format 2.
    pub tags: Vec<Label>,
    /// When the data is from. By default it is the timestamp that the path's name ends in, or else now.
    pub time: Option<Moment>,
    /// Keep what this built-in profile declares, whatever the source's rules are.
    pub profile: Option<String>,
    /// Keep what this manifest declares, whatever the source's rules are.
    pub manifest: Option<PathBuf>,
    /// Drop this many names from the start of each path in an archive.
    pub strip_components: usize,
    /// Take an archive that lacks its end mark, or what can be read of a directory, and name the gaps.
    pub allow_partial: bool,
}

pub(crate) fn import(
    context: &Context,
    source: &SourceRef,
    from: ImportFrom<'_>,
    options: &ImportOptions,
) -> Result<CreateReport> {
    let mut file;
    let (path, archive): (&Path, Option<&mut (dyn Read + Send)>) = match from {
        ImportFrom::Stream(stream) => (Path::new("-"), Some(stream)),
        ImportFrom::Path(path) if !path.is_dir() => {
            file = context.system.disk.open_stream(path).at("open", path)?;
            (path, Some(&mut file))
        }
        ImportFrom::Path(path) if options.strip_components == 0 => (path, None),
        ImportFrom::Path(path) => {
            let message = "only an archive's leading names can be stripped; name the inner directory";
            return Err(Error::new(ErrorKind::Usage, message).with_path(path));
        }
    };
    let dated =
        options.time.clone().or_else(|| moment_in_name(path)).and_then(|moment| moment.start(context.zone.get()));
    let created = dated.unwrap_or_else(|| context.system.clock.now()).into();
    let id = source.on(&host_for_writing(context)?);
    let source = source_at(context, &id.name, path, options)?;
    let store = Stores::new(context).main_for_writing()?;
    let run = ImportRun { context, source: &source, id, path, created, options };
    Ok(run.save(&store, archive)?.report(context, source.compiled.rules()))
}

/// The timestamp that a name ends in, before any archive's extension.
fn moment_in_name(path: &Path) -> Option<Moment> {
    let path = std::path::absolute(path).ok()?;
    let mut stem = path.file_name()?.to_str()?;
    for extension in ARCHIVE_EXTENSIONS {
        stem = stem.trim_end_matches(extension);
    }
    // The longest ending is tried first, so that a day is not cut off from its time.
    let mut ending = stem;
    while ending.bytes().filter(u8::is_ascii_digit).count() >= DIGITS_OF_A_DAY {
        if let Ok(moment) = ending.parse() {
            return Some(moment);
        }
        (_, ending) = ending.split_once(['-', '_', '.', ' '])?;
    }
    None
}

/// The source as if what is imported were its root. It need not be in the config.
fn source_at(context: &Context, name: &Label, path: &Path, options: &ImportOptions) -> Result<Source> {
    let absolute = |path: &Path| std::path::absolute(path).at("find", path);
    let sources = Sources::new(context);
    let mut config = match context.config.sources.get(name) {
        Some(config) => config.clone(),
        None if profile::is_implied_for_directories(name.as_str()) => {
            SourceConfig { profile: Some(name.to_string()), ..SourceConfig::default() }
        }
        None => SourceConfig::default(),
    };
    // The source's excludes may spell out its root, which what is imported takes the place of.
    if let Ok(live) = sources.get(name) {
        live.check_exclude_files()?;
        config.exclude = live.compiled.rules().excludes.patterns.clone();
        config.exclude_file.clear();
    }
    if options.profile.is_some() || options.manifest.is_some() {
        config.profile = options.profile.clone();
        config.manifest = options.manifest.as_deref().map(absolute).transpose()?;
    }
    let root = Some(absolute(path)?);
    config.files.clear();
    config.roots.clear();
    let config = SourceConfig { root, via: None, helper: None, max_wait: None, max_read_gb: None, ..config };
    let source = sources.load(name, config)?;
    source.check_exclude_files()?;
    Ok(source)
}

struct ImportRun<'a> {
    context: &'a Context,
    source: &'a Source,
    id: HistoryId,
    /// What is imported, as the caller named it.
    path: &'a Path,
    created: Time,
    options: &'a ImportOptions,
}

impl ImportRun<'_> {
    /// Without an archive, it reads the source's root as a directory.
    fn save(&self, store: &Store, archive: Option<&mut (dyn Read + Send)>) -> Result<Saved> {
        let Self { context, source, created, options, .. } = *self;
        let name = options.name.clone().map(|name| name.0);
        check_name_is_free(&store.state(), &self.id, name.as_ref())?;
        let annotations = Annotations::new(options.message.as_deref(), &options.tags);
        annotations.check(store)?;
        if !store.is_slow() {
            avoid_lost_packs(context, store)?;
        }
        let trees = Trees::open(store)?;
        let has_other_roots = Sources::new(context).get(&self.id.name).is_ok_and(|live| !live.others.is_empty());
        let mut writer = SnapshotWriter::new(&trees)?;
        if has_other_roots {
            writer = writer.remembering_trees();
        }
        let previous = previous_root(&trees, &self.id)?;
        let gate = SecretsGate::new(store, &self.id);
        let imported = match archive {
            Some(archive) => {
                let import = Import {
                    writer: &writer,
                    rules: &source.compiled,
                    gate: &gate,
                    previous: previous.as_ref(),
                    strip: options.strip_components,
                    time: created,
                    allow_partial: options.allow_partial,
                };
                import.run(archive)
            }
            None => self.read_directory(&writer, &gate, previous.as_ref()),
        };
        context.system.progress.end();
        let imported = imported?;
        self.check(&imported)?;

        let Imported { root, totals, left_out, problems, declared, gaps, .. } = imported;
        let rules = &mut rules_as_applied(source, &left_out);
        // It is an export of a snapshot with several roots.
        if has_other_roots && trees.find(&root, &root_index_path())?.is_some() {
            mark_other_roots(rules);
        }
        let draft = Draft {
            source: self.id.clone(),
            name,
            created,
            origin: Origin::Import,
            root,
            totals,
            outside: gaps,
            rules,
            extras: Extras { annotations, ..Extras::default() },
        };
        let snapshot = writer.commit(draft, &mut || Ok(()))?;
        warn_of_secrets(context, &gate);
        let items = source.compiled.items().into_iter().filter(|item| declared.contains(item)).collect();
        Ok(Saved { snapshot, left_out, problems, items, is_unchanged: false })
    }

    /// Holds what was read to the manifest's demands, as a create would.
    fn check(&self, imported: &Imported) -> Result<()> {
        let Imported { totals, left_out, specials, declared, .. } = imported;
        if totals.files == 0 {
            let message = format!("{} holds nothing that the rules of {} keep", escape_path(self.path), self.id.name);
            return Err(Error::new(ErrorKind::Refused, message)
                .with_path(self.path)
                .with_remedy(Remedy::StripComponents));
        }
        let exists = |path: &RelPath| declared.contains(path);
        let is_link = |path: &RelPath| specials.iter().any(|special| special.is_symlink && special.path == *path);
        check_specials(self.source, specials)?;
        check_required(self.source, &exists)?;
        check_needs(self.source, &exists, &is_link, left_out)
    }

    fn read_directory(
        &self,
        writer: &SnapshotWriter<'_>,
        gate: &SecretsGate<'_>,
        previous: Option<&Entry>,
    ) -> Result<Imported> {
        let source = self.source;
        let live = LiveRoot::open(self.context, source)?;
        let captured = live.filter()?.retry_if_a_mount_ignores_case(live.root(), |filter, check_case| {
            let capture = Capture {
                root: live.root(),
                filter,
                writer,
                previous,
                stat_cache: &StatCache::default(),
                tolerates: &|path, _| self.options.allow_partial && !source.compiled.is_essential(path),
                ignore_constraints: false,
                reuses_directories: false,
                vet: &|scan| {
                    check_case(scan)?;
                    check_root(source, scan, &BTreeSet::new())?;
                    gate.check_walk(&filter.compiled, scan)
                },
            };
            capture.run(Phase::Importing)
        })?;
        let captured = captured.ok_or_else(|| missing_root(source))?;
        let was_read = |path: &RelPath| {
            captured.scan.find(path).is_some() && !captured.problems.contains(&(path.clone(), Problem::Vanished))
        };
        let declared = source.compiled.named_paths().filter(was_read).collect();
        Ok(Imported {
            root: captured.root,
            totals: captured.totals,
            left_out: captured.scan.left_out,
            problems: captured.problems,
            specials: Vec::new(),
            declared,
            gaps: Vec::new(),
        })
    }
}
