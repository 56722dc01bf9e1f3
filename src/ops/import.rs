//! `import`: an archive, or a directory that is not the root, as the next snapshot of a source.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::Created;
use super::contract::{check_needs, check_required, check_root, check_specials};
use super::create::latest_root;
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::base::text::escape_path;
use crate::capture::{Capture, Draft, Problem, SnapshotWriter, check_secrets};
use crate::config::{Machine, Source, SourceConfig};
use crate::format::{Label, SourceId, Time};
use crate::manifest::profile;
use crate::os::Phase;
use crate::root::{Scan, StatCache};
use crate::snapshot::{Entry, Origin, Trees, check_name_is_free};
use crate::store::Store;
use crate::transfer::{Import, Imported};

pub(crate) enum Input<'a> {
    Directory,
    /// With how many names to drop from the start of each path.
    Archive(&'a mut (dyn Read + Send), usize),
}

pub(crate) struct ImportOptions {
    pub source: SourceId,
    /// What is imported.
    pub from: PathBuf,
    pub name: Option<Label>,
    pub created: Time,
    /// Either takes the place of the source's own rules.
    pub profile: Option<String>,
    pub manifest: Option<PathBuf>,
    /// Take an archive without its end mark, or what can be read of a directory.
    pub allow_partial: bool,
}

impl Machine {
    /// The source as if what is imported were its root. It need not be in the config.
    pub fn import_source(&self, options: &ImportOptions) -> Result<Source> {
        let ImportOptions { source: SourceId { name, .. }, from, profile, manifest, .. } = options;
        let absolute = |path: &Path| std::path::absolute(path).at("find", path);
        let by_name = || SourceConfig {
            profile: profile::text(name.as_str()).ok().map(|_| name.to_string()),
            ..Default::default()
        };
        let mut config = self.config.sources.get(name).cloned().unwrap_or_else(by_name);
        // The source's excludes may spell out its root, which what is imported takes the place of.
        if let Ok(live) = self.source(name) {
            live.check_exclude_files()?;
            config.exclude = live.compiled.rules().excludes.patterns.clone();
            config.exclude_file.clear();
        }
        if profile.is_some() || manifest.is_some() {
            (config.profile, config.manifest) = (profile.clone(), manifest.as_deref().map(absolute).transpose()?);
        }
        let root = Some(absolute(from)?);
        let config = SourceConfig { root, via: None, helper: None, max_wait: None, max_read_gb: None, ..config };
        let source = self.load_source(name, config)?;
        source.check_exclude_files()?;
        Ok(source)
    }

    /// Guards are not checked: they are about the live root, which this never touches.
    pub fn import(&self, store: &Store, source: &Source, input: Input<'_>, options: &ImportOptions) -> Result<Created> {
        let ImportOptions { source: id, name, created, allow_partial, .. } = options;
        check_name_is_free(&store.state(), id, name.as_ref())?;
        self.avoid_lost_packs(store, false)?;
        let trees = Trees::open(store)?;
        let (writer, earlier) = (SnapshotWriter::new(&trees)?, latest_root(&trees, id)?);
        let imported = match input {
            Input::Directory => self.import_directory(source, &writer, earlier.as_ref(), *allow_partial),
            Input::Archive(archive, strip) => Import {
                writer: &writer,
                compiled: &source.compiled,
                earlier: earlier.as_ref(),
                strip,
                time: *created,
                allow_partial: *allow_partial,
            }
            .run(archive),
        };
        self.system.progress.end();
        let Imported { root, totals, left_out, problems, specials, declared, gaps } = imported?;
        if totals.files == 0 {
            let message = format!("{} holds nothing that the rules of {} keep", escape_path(&options.from), id.name);
            return Err(Error::new(ErrorKind::Refused, message).with_remedy(Remedy::StripComponents));
        }
        check_specials(source, &specials)?;
        check_required(source, &|path| declared.contains(path))?;
        check_needs(
            source,
            &|path| declared.contains(path),
            &|path| specials.contains(&(path.clone(), true)),
            &left_out,
        )?;
        let (source_id, name, rules) = (id.clone(), name.clone(), &super::create::rules_as_applied(source, &left_out));
        let draft = Draft {
            source: source_id,
            name,
            created: *created,
            origin: Origin::Import,
            root,
            totals,
            outside: gaps,
            rules,
        };
        let items = source.compiled.items().into_iter().filter(|item| declared.contains(item)).collect();
        Ok(Created { snapshot: writer.commit(draft, &mut || Ok(()))?, left_out, problems, items })
    }

    fn import_directory(
        &self,
        source: &Source,
        writer: &SnapshotWriter<'_>,
        earlier: Option<&Entry>,
        allow_partial: bool,
    ) -> Result<Imported> {
        let (root, store) = (self.root_of(source)?, writer.trees.store());
        let captured = self.filter_of(source, &*root)?.fitting_to_mounts(&*root, |filter, check| {
            let capture = Capture {
                root: &*root,
                filter,
                writer,
                earlier,
                stat_cache: &StatCache::default(),
                tolerates: &|path, _| allow_partial && !source.compiled.is_essential(path),
                ignore_constraints: false,
                vet: &|scan| {
                    check(scan)?;
                    check_root(source, scan, &BTreeSet::new())?;
                    check_secrets(store, &filter.compiled, scan)
                },
            };
            capture.run(Phase::Importing)
        });
        let captured = captured?.ok_or_else(|| super::missing_root(source))?;
        let vanished = |path: &RelPath| captured.problems.contains(&(path.clone(), Problem::Vanished));
        let declared = source
            .compiled
            .named_paths()
            .filter(|path| captured.scan.find(path).is_some() && !vanished(path))
            .collect();
        let (Scan { left_out, .. }, specials) = (captured.scan, Vec::new());
        Ok(Imported {
            root: captured.root,
            totals: captured.totals,
            left_out,
            problems: captured.problems,
            specials,
            declared,
            gaps: Vec::new(),
        })
    }
}
