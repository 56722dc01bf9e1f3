//! What only the snapkeep command needs, since it has its process to itself. It promises nothing.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::Path;

use super::client::Client;
use crate::backend;
use crate::base::error::Result;
use crate::checkpoints::{THIN_ARGUMENTS, note_failure, thin_unless_running};
use crate::hooks::{self, WORKER_ARGUMENTS};
use crate::os::{self, System};
use crate::root::{self, Scratch};

/// Raises the limit on open files, tunes the allocator, and skips the care for an embedding program's own databases.
pub fn dedicate() {
    os::dedicate_process();
    os::return_large_buffers();
}

/// Tunes the allocator for threads that share a large cache. Call it before any thread is started.
pub fn share_one_heap() {
    os::share_one_heap();
}

/// The program that is running, even if its file has been replaced since.
pub fn own_program() -> &'static Path {
    os::own_program()
}

/// The name under which a program is kept inside a sandbox.
pub fn hash_of_program(path: &Path) -> io::Result<String> {
    root::hash_of_program(path)
}

/// Is the far end of `via` until the input ends. `place` is a private directory outside the root, or empty.
pub fn serve_root(input: File, output: File, mark: &str, place: &Path) -> io::Result<()> {
    os::dedicate_process();
    os::widen_pipe(&input);
    os::widen_pipe(&output);
    let scratch = if place.is_absolute() { Scratch(vec![place.join("scratch")]) } else { Scratch::default() };
    root::serve(input, output, mark, scratch, &System::real())
}

/// Serves the store in `dir` by SFTP until the input ends, so that files can be read and added, and never changed.
pub fn serve_append_only(dir: &Path, input: File, output: File) -> Result<()> {
    os::widen_pipe(&input);
    os::widen_pipe(&output);
    backend::serve_append_only(dir, input, output, &System::real())
}

/// Is an agent's hook: it has a worker take the checkpoint, and waits for a while.
pub fn run_hook(agent: &OsStr, client: impl FnOnce() -> Result<Client>) {
    if let Err(error) = hooks::start_worker(own_program(), agent)
        && let Ok(client) = client()
    {
        note_failure(&client.context_without_config(System::real()), agent.to_str(), None, error);
    }
}

/// Does the work that a hook or a checkpoint has started this process for, and returns whether `arguments` name any.
pub fn run_in_background(arguments: &[&str], client: impl FnOnce() -> Result<Client>) -> bool {
    let hook = match arguments {
        [first, second, agent, hook_id] if [*first, *second] == WORKER_ARGUMENTS => {
            Some((*agent, hook_id.parse().unwrap_or(0)))
        }
        _ if arguments == THIN_ARGUMENTS => None,
        _ => return false,
    };
    dedicate();
    let Ok(client) = client() else { return true };
    if hook.is_none() {
        // Threads take the priority of the one that starts them.
        os::lower_priority();
    }
    let outcome = client.call().on_checkpoints().run(|context| {
        match hook {
            Some((agent, hook_id)) => hooks::checkpoint_for_hook(context, agent, hook_id, io::stdin()),
            None => thin_unless_running(context),
        }
        Ok(())
    });
    if let Err(error) = outcome {
        note_failure(&client.context_without_config(System::real()), hook.map(|(agent, _)| agent), None, error);
    }
    true
}
