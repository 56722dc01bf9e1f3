//! Targets for `config.toml`, and for the saved config that a recovery takes from a store.

use std::collections::BTreeMap;

use super::home::Home;
use super::support::{SEPARATOR, commit_file, empty_store, pieces};
use crate::base::error::Result;
use crate::config::{PortableConfig, Sources, StoreSpec};
use crate::format::snapshot::Form;
use crate::recover;
use crate::snapshot::judge;

/// Each file by its name in a saved config, and by its place beside a live one.
const FILES: [(&str, &str); 5] = [
    ("config.toml", "config.toml"),
    ("app.manifest.toml", "app.toml"),
    ("app.1.exclude", "excludes"),
    ("homes.json", "homes.json"),
    ("remote-ids.json", "remote-ids.json"),
];

const CONFIG: &str = "store = '~/store'
limit_rate = '1.5M'
hook_timeout = '10m'
on_failure = ['~/tell', 'me']
checkpoints = { budget = '2GiB', watcher_idle = '90s' }
[sources.app]
root = '~/app'
manifest = 'app.toml'
roots.more = { root = '~/more', files = ['a'] }
exclude = ['*.tmp', '!~/app/b.tmp']
exclude_file = ['excludes']
exclude_larger_than = '1 MB'
keep = { within = '2w', daily = 7 }
before = ['true']
guard = [{ command = ['true'] }]
[remotes.far]
store = 'sftp://me@nas:22/~/store'
ssh_command = 'ssh -i key'
[remotes.disk]
store = '~/disk'
removable = { store_id = '000102030405060708090a0b0c0d0e0f', overdue_after = '7d' }
";

const MANIFEST: &str = "root = '~/app'
credentials = ['auth']
guard = [{ command = ['true'] }]
roots.skills = { root = '~/skills', guard = [{ command = ['true'] }] }
";

pub(super) fn sample() -> Vec<u8> {
    let ids = r#"{"disk": [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]}"#;
    [CONFIG, MANIFEST, "\u{feff}# mine\r\n/cache/\r\n**/*.{a,b}", r#"["/home/ann"]"#, ids]
        .map(str::as_bytes)
        .join(SEPARATOR)
}

/// No store is opened, and no command is run.
pub(super) fn config(input: &[u8]) -> Result<()> {
    let home = Home::new();
    for ((_, name), bytes) in FILES.into_iter().zip(pieces(input)) {
        home.write(home.context.places.config.join(name), bytes);
    }
    let context = &home.context.reloaded()?;
    let portable = PortableConfig::of(context)?;
    let read_back = PortableConfig::from_files(portable.clone().into_files()).expect("we have written it");
    assert_eq!(read_back.into_files(), portable.into_files());

    let listings = [commit_file(&empty_store()?, &[], Form::Plain)?];
    for (name, source) in &context.config.sources {
        let reasons = judge(&listings, source.keep.as_ref(), context.zone.get(), context.system.clock.now());
        assert!(!reasons[0].is_empty(), "no policy takes the latest snapshot");
        Sources::new(context).get(name)?;
    }
    for name in context.config.remotes.keys() {
        StoreSpec::remote(context, name)?;
    }
    StoreSpec::main(context).map(drop)
}

pub(super) fn saved_config(input: &[u8]) -> Result<()> {
    let mut files = BTreeMap::new();
    for ((name, _), bytes) in FILES.into_iter().zip(pieces(input)) {
        files.insert(name.to_owned(), bytes.to_vec());
    }
    let mut home = Home::new();
    home.context.settings.store = Some(home.path("given").into());
    recover::fuzzing::vet_unapproved(&home.context, &empty_store()?, &PortableConfig::from_files(files)?)
}
