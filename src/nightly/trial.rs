//! Trying all that the job will need, without running a hook or saving anything.

use std::path::Path;

use super::job::unattended;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::escape;
use crate::config::{Absence, Context, Hook, Sources, Stores};
use crate::format::Label;
use crate::ops::live::{LiveRoot, missing_root};
use crate::report::CheckReport;

pub(crate) fn trial(context: &Context) -> Result<CheckReport> {
    let context = &unattended(context)?;
    let config = &context.config;
    let mut outcomes = vec![try_main_store(context)];
    for name in config.sources.keys() {
        outcomes.push(try_source(context, name).map_err(|error| error.within(format!("source {name}"))));
    }
    for (name, remote) in &config.remotes {
        let tried = match Stores::new(context).remote(name) {
            Err(error) if Absence::of(context, remote, &error).is_some() => Ok(()),
            opened => opened.and_then(|remote| remote.check_writable()),
        };
        outcomes.push(tried.map_err(|error| error.within(format!("remote {name}"))));
    }
    for hook in config.on_success.iter().chain(&config.on_failure) {
        outcomes.push(find_program(context, hook));
    }
    let problems = outcomes.into_iter().filter_map(Result::err);
    Ok(CheckReport { problems: problems.map(|error| context.reword(error)).collect() })
}

fn try_main_store(context: &Context) -> Result<()> {
    match Stores::new(context).main_if_any()? {
        Some(store) => store.check_writable(),
        None => Ok(()),
    }
}

fn try_source(context: &Context, name: &Label) -> Result<()> {
    let source = Sources::new(context).get(name)?;
    source.check_exclude_files()?;
    for hook in source.config.before.iter().chain(&source.config.after) {
        find_program(context, hook)?;
    }
    // A `before` command may be what mounts the root or starts its sandbox.
    if source.config.before.is_none() && !LiveRoot::open(context, &source)?.exists()? {
        return Err(missing_root(&source));
    }
    Ok(())
}

fn find_program(context: &Context, hook: &Hook) -> Result<()> {
    let program = hook.argv(&context.places).swap_remove(0);
    let is_executable = |file: &Path| file.is_file() && rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok();
    let is_found = if program.contains('/') {
        is_executable(Path::new(&program))
    } else {
        // The hook will be looked up in the process's own `PATH`, whichever variables the client was given.
        let path = std::env::var_os("PATH").unwrap_or_default();
        std::env::split_paths(&path).any(|dir| is_executable(&dir.join(&program)))
    };
    if !is_found {
        let message = format!("the program {} is missing or not executable", escape(&program));
        return Err(Error::new(ErrorKind::NotFound, message).with_hint("give its full path in the config"));
    }
    Ok(())
}
