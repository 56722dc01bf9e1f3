//! Trying all that the job will need, without running a hook or saving anything.

use std::path::Path;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::text::escape;
use crate::config::{Hook, Machine};
use crate::format::Label;
use crate::ops::missing_root;

/// Each thing that would fail.
pub(crate) fn trial(machine: &Machine) -> Vec<Error> {
    let config = &machine.config;
    let about =
        |what: &str, name: &Label, outcome: Result<()>| outcome.map_err(|error| error.within(format!("{what} {name}")));
    let store = machine.store_if_any().and_then(|store| store.map_or(Ok(()), |store| store.check_writable()));
    let sources = config.sources.keys().map(|name| about("source", name, try_source(machine, name)));
    let open = |name| machine.open_store(&machine.remote_spec(name)?)?.check_writable();
    let remotes = config.remotes.keys().map(|name| about("remote", name, open(name)));
    let hooks = config.on_success.iter().chain(&config.on_failure).map(|hook| find_program(machine, hook));
    [store].into_iter().chain(sources).chain(remotes).chain(hooks).filter_map(Result::err).collect()
}

fn try_source(machine: &Machine, name: &Label) -> Result<()> {
    let source = machine.source(name)?;
    source.check_exclude_files()?;
    source.config.before.iter().chain(&source.config.after).try_for_each(|hook| find_program(machine, hook))?;
    // A `before` command may be what mounts the root or starts its sandbox.
    if source.config.before.is_none() && machine.root_of(&source)?.stat(&RelPath::root())?.is_none() {
        return Err(missing_root(&source));
    }
    Ok(())
}

fn find_program(machine: &Machine, hook: &Hook) -> Result<()> {
    let program = hook.argv(&machine.places).swap_remove(0);
    let path = machine.user.variable("PATH").filter(|_| !program.contains('/')).unwrap_or_default();
    let runs = |file: &Path| file.is_file() && rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok();
    if std::env::split_paths(&path).any(|dir| runs(&dir.join(&program))) {
        return Ok(());
    }
    Err(Error::new(ErrorKind::NotFound, format!("the program {} is missing or not executable", escape(&program)))
        .with_hint("give its full path in the config"))
}
