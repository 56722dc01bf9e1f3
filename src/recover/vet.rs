//! Which of a saved config's settings this machine takes on. Only those that are known to be harmless pass unasked.

use std::collections::BTreeMap;
use std::path::Path;

use toml::{Table, Value};

use super::approvals::{Approvals, key_of, not_approved};
use super::stores::in_config;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::without_dots;
use crate::base::text::{escape, escape_path};
use crate::config::tables_in;
use crate::config::{
    Context, PortableConfig, Source, SourceConfig, Sources, config_with, exclude_file_name, manifest_name,
    own_directories, real_path, save_named_file,
};
use crate::format::Label;
use crate::manifest::parse_toml;

/// The keys of a source that run nothing. Its roots are judged once it is loaded, and its files are copied.
const HARMLESS_IN_SOURCE: [&str; 18] = [
    "root",
    "files",
    "roots",
    "skip_roots",
    "profile",
    "manifest",
    "exclude",
    "exclude_file",
    "exclude_caches",
    "one_file_system",
    "gitignore",
    "exclude_larger_than",
    "exclude_if_present",
    "allow_partial",
    "keep",
    "hook_timeout",
    "max_wait",
    "max_read_gb",
];

/// A source's table for this machine, and the files that it names.
#[derive(Clone, Default)]
pub(super) struct VettedSource {
    table: Table,
    /// The manifest and the exclude files, by their names beside the config.
    manifest: Option<(String, Vec<u8>)>,
    exclude_files: BTreeMap<String, Vec<u8>>,
    /// Why each of its other roots that is skipped does not come back.
    pub refused_roots: Vec<Error>,
    /// The roots that this machine's source has skipped so far, and that are approved now.
    pub approved_roots: Vec<Label>,
    /// Whether all of its rules come from the saved config, and none from this machine.
    pub has_lost_rules: bool,
}

impl VettedSource {
    /// Writes its files into `dir`, and gives the table that names them there.
    pub fn place_in(&self, context: &Context, dir: &Path) -> Result<Table> {
        let mut table = self.table.clone();
        let place = |name: &String, bytes: &[u8]| -> Result<Value> {
            let path = dir.join(name);
            save_named_file(context, &path, bytes)?;
            Ok(in_config(context, &path))
        };
        if let Some((name, bytes)) = &self.manifest {
            table.insert("manifest".to_owned(), place(name, bytes)?);
        }
        for (name, bytes) in &self.exclude_files {
            push(&mut table, "exclude_file", place(name, bytes)?);
        }
        Ok(table)
    }
}

fn push(table: &mut Table, key: &str, value: Value) {
    if let Value::Array(list) = table.entry(key).or_insert(Value::Array(Vec::new())) {
        list.push(value);
    }
}

/// A config that has only this source.
fn only_source(name: &Label, table: Table) -> Table {
    Table::from_iter([("sources".to_owned(), Table::from_iter([(name.to_string(), table.into())]).into())])
}

pub(super) struct SourceVetting<'a> {
    pub context: &'a Context,
    pub saved: &'a PortableConfig,
    pub name: &'a Label,
    /// Where its files lie until the plan has been approved.
    pub scratch: &'a Path,
}

impl SourceVetting<'_> {
    /// What is added to the config, and the source as it then is. Of a source that this machine has already, only
    /// approved commands are added.
    pub fn run(&self, approvals: &mut Approvals<'_, '_>) -> Result<(VettedSource, Source)> {
        let saved = self.saved.table.get("sources").and_then(|sources| sources.get(self.name.as_str())?.as_table());
        let saved = saved.cloned().unwrap_or_default();
        let is_new = !self.context.config.sources.contains_key(self.name);
        let mut vetted = VettedSource::default();
        for (key, value) in &saved {
            let is_taken = if HARMLESS_IN_SOURCE.contains(&key.as_str()) {
                is_new
            } else {
                (is_new || self.may_be_added(key)) && approvals.allows(&self.key(&[key]), value)?
            };
            if is_taken {
                vetted.table.insert(key.clone(), value.clone());
            }
        }
        if !is_new {
            self.add_manifest_guards(&mut vetted, approvals)?;
            self.vet_skipped_roots(&saved, &mut vetted, approvals)?;
            let source = self.load(&vetted)?;
            self.vet_linked_roots(&source, &vetted, approvals)?;
            return Ok((vetted, source));
        }

        if saved.contains_key("via") && !vetted.table.contains_key("via") {
            return Err(not_approved(&self.key(&["via"]), "it is reached through a command"));
        }
        if !saved.contains_key("root") {
            return Err(Error::new(ErrorKind::NotFound, "the saved config does not say where it belongs"));
        }
        self.take_manifest(&mut vetted, approvals)?;
        self.take_exclude_files(&mut vetted);
        // An exclude file in the root is read as this machine has it.
        vetted.has_lost_rules = !vetted.table.contains_key("exclude_file");
        let source = self.vet_roots(&mut vetted, approvals)?;
        Ok((vetted, source))
    }

    fn key(&self, parts: &[&str]) -> String {
        key_of(["sources", self.name.as_str()].iter().chain(parts).copied())
    }

    /// Whether the source that this machine has lacks such a command, and could have it.
    fn may_be_added(&self, key: &str) -> bool {
        let config = &self.context.config.sources[self.name];
        match key {
            "before" => config.before.is_none(),
            "after" => config.after.is_none(),
            "guard" => config.guard.is_empty(),
            _ => false,
        }
    }

    /// The manifest that this machine has stays as it is, so guards that it came without go into the config.
    fn add_manifest_guards(&self, vetted: &mut VettedSource, approvals: &mut Approvals<'_, '_>) -> Result<()> {
        let saved_name = manifest_name(self.name.as_str());
        let Some(bytes) = self.saved.files.get(&saved_name) else { return Ok(()) };
        let manifest: Table = parse_toml(bytes, Path::new(&saved_name))?;
        if let Some(value @ Value::Array(guards)) = manifest.get("guard")
            && Sources::new(self.context).get(self.name)?.guards.is_empty()
            && approvals.allows(&self.key(&["manifest", "guard"]), value)?
        {
            for guard in guards {
                push(&mut vetted.table, "guard", guard.clone());
            }
        }
        Ok(())
    }

    /// Asks again about the roots that an earlier recovery has had this machine's source skip.
    fn vet_skipped_roots(
        &self,
        saved: &Table,
        vetted: &mut VettedSource,
        approvals: &mut Approvals<'_, '_>,
    ) -> Result<()> {
        let config = &self.context.config.sources[self.name];
        let skipped_there = saved.get("skip_roots").and_then(Value::as_array).cloned().unwrap_or_default();
        let unskipped = SourceConfig { skip_roots: Vec::new(), ..config.clone() };
        for root in Sources::new(self.context).load(self.name, unskipped).into_iter().flat_map(|source| source.others) {
            let Some(name) = root.root_name.as_ref().filter(|name| config.skip_roots.contains(name)) else { continue };
            if is_ours_to_fill(self.context, &root) || skipped_there.contains(&name.as_str().into()) {
                continue;
            }
            match self.refusal_of(&root, approvals)? {
                Some(refusal) => vetted.refused_roots.push(refusal),
                None => vetted.approved_roots.push(name.clone()),
            }
        }
        Ok(())
    }

    /// A root that this machine has configured needs no approval, unless a link leads to it. An earlier recovery may have
    /// brought that link.
    fn vet_linked_roots(
        &self,
        source: &Source,
        vetted: &VettedSource,
        approvals: &mut Approvals<'_, '_>,
    ) -> Result<()> {
        for root in source.each_root().filter(|root| root.via.is_none() && !is_ours_to_fill(self.context, root)) {
            let is_approved = root.root_name.as_ref().is_some_and(|name| vetted.approved_roots.contains(name));
            if !is_approved
                && root.real_root() != without_dots(&root.root)
                && let Some(refusal) = self.refusal_of(root, approvals)?
            {
                return Err(refusal);
            }
        }
        Ok(())
    }

    /// For a root that is not ours to fill. `None` if the user approves it.
    fn refusal_of(&self, root: &Source, approvals: &mut Approvals<'_, '_>) -> Result<Option<Error>> {
        let key = match &root.root_name {
            Some(name) => self.key(&["roots", name.as_str()]),
            None => self.key(&["root"]),
        };
        if approvals.allows(&key, &root.real_root().to_string_lossy().as_ref().into())? {
            return Ok(None);
        }
        let outside =
            format!("its root {} lies outside the home, or among snapkeep's own files", escape_path(&root.root));
        Ok(Some(not_approved(&key, &outside)))
    }

    fn take_manifest(&self, vetted: &mut VettedSource, approvals: &mut Approvals<'_, '_>) -> Result<()> {
        let Some(path) = vetted.table.remove("manifest") else { return Ok(()) };
        let saved_name = manifest_name(self.name.as_str());
        let mut bytes = self.saved.files.get(&saved_name).cloned().ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("its manifest {} was not saved", escape(path.to_string())))
        })?;
        let mut manifest: Table = parse_toml(&bytes, Path::new(&saved_name))?;
        let mut has_changed = false;
        let mut vet_guards = |table: &mut Table, key: &[&str]| -> Result<()> {
            if let Some(guards) = table.get("guard")
                && !approvals.allows(&self.key(key), guards)?
            {
                table.remove("guard");
                has_changed = true;
            }
            Ok(())
        };
        vet_guards(&mut manifest, &["manifest", "guard"])?;
        for (name, root) in tables_in(&mut manifest, "roots") {
            vet_guards(root, &["manifest", "roots", name, "guard"])?;
        }
        if has_changed {
            // An empty manifest would be refused.
            bytes = format!("# Recovered without its guards.\n{manifest}").into_bytes();
        }
        // It keeps its own name, if that cannot be taken for any other of our files.
        let own_name = Path::new(path.as_str().unwrap_or_default()).file_name().and_then(|name| name.to_str());
        let is_free = |name: &&str| {
            let existing = std::fs::read(self.context.places.config.join(name))
                .or_else(|_| std::fs::read(self.scratch.join(name)));
            name.ends_with(".toml") && *name != "config.toml" && existing.ok().is_none_or(|other| other == bytes)
        };
        let name = own_name.filter(is_free).map_or(saved_name, str::to_owned);
        vetted.manifest = Some((name, bytes));
        Ok(())
    }

    /// One that lay in the root comes back with it. Any other gets a copy beside the config.
    fn take_exclude_files(&self, vetted: &mut VettedSource) {
        let places = &self.context.places;
        let root = places.resolve(vetted.table.get("root").and_then(Value::as_str).unwrap_or_default());
        let Some(Value::Array(paths)) = vetted.table.remove("exclude_file") else { return };
        for (position, path) in paths.into_iter().enumerate() {
            let name = exclude_file_name(self.name.as_str(), position);
            let full = without_dots(&places.resolve(path.as_str().unwrap_or_default()));
            if full.starts_with(&root) && !full.starts_with(&places.config) && !vetted.table.contains_key("via") {
                push(&mut vetted.table, "exclude_file", path);
            } else if let Some(bytes) = self.saved.files.get(&name) {
                vetted.exclude_files.insert(name, bytes.clone());
            }
        }
    }

    /// A root outside the home needs approval. Without it, the first is the end of the source, and any other is skipped.
    fn vet_roots(&self, vetted: &mut VettedSource, approvals: &mut Approvals<'_, '_>) -> Result<Source> {
        // Skipping a root can bring to light one that lay in it, so the source is loaded again.
        loop {
            let source = self.load(vetted)?;
            let mut skipped = None;
            for root in source.each_root().filter(|root| root.via.is_none() && !is_ours_to_fill(self.context, root)) {
                let Some(refusal) = self.refusal_of(root, approvals)? else { continue };
                let Some(name) = &root.root_name else { return Err(refusal) };
                vetted.refused_roots.push(refusal);
                skipped = Some(name.clone());
                break;
            }
            match skipped {
                Some(name) => push(&mut vetted.table, "skip_roots", name.as_str().into()),
                None => return Ok(source),
            }
        }
    }

    fn load(&self, vetted: &VettedSource) -> Result<Source> {
        let table = vetted.place_in(self.context, self.scratch)?;
        let config = config_with(self.context, &only_source(self.name, table))?;
        let mut config = config.sources.get(self.name).cloned().unwrap_or_default();
        config.skip_roots.retain(|name| !vetted.approved_roots.contains(name));
        Sources::new(self.context).load(self.name, config)
    }
}

/// Whether a root lies in the home, with its links followed, and in none of snapkeep's own directories or the local stores.
pub(super) fn is_ours_to_fill(context: &Context, root: &Source) -> bool {
    let places = &context.places;
    let real = root.real_root();
    let mut own = own_directories(context);
    own.push(places.data.clone());
    let has_dots = real != without_dots(&real);
    !has_dots && real.starts_with(real_path(&places.home)) && !own.iter().any(|dir| real.starts_with(real_path(dir)))
}
