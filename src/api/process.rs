//! What only the snapkeep command needs, since it has its process to itself. It promises nothing.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::Path;

use super::client::Client;
use crate::backend;
use crate::base::error::Result;
use crate::checkpoints::{
    THIN_ARGUMENTS, WATCHER_ARGUMENTS, note_failure, run_watcher_until_idle, thin_unless_running,
};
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

/// Whether this process was started with the signal ignored, as `nohup` does it.
pub fn ignores_signal(signal: i32) -> bool {
    os::ignores_signal(signal)
}

/// The program that shows a file on the user's desktop, if there is a desktop.
pub fn desktop_opener() -> Option<&'static str> {
    os::desktop_opener()
}

/// The device that `path` is on. A mount of ours is sent no request for it, which might have to wait for a server.
pub fn device_at(path: &Path) -> io::Result<u64> {
    os::device_at(path)
}

/// The program that is running.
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

/// What a hook or a checkpoint starts a process for.
#[derive(Clone, Copy)]
enum BackgroundWork<'a> {
    Checkpoint { agent: &'a str, hook_id: u32 },
    Thinning,
    Watcher { root: &'a Path },
}

impl<'a> BackgroundWork<'a> {
    fn named_by(arguments: &'a [OsString]) -> Option<Self> {
        let ([first, second], rest) = arguments.split_first_chunk()?;
        match ([first.to_str()?, second.to_str()?], rest) {
            (WORKER_ARGUMENTS, [agent, hook_id]) => {
                Some(Self::Checkpoint { agent: agent.to_str()?, hook_id: hook_id.to_str()?.parse().unwrap_or(0) })
            }
            (THIN_ARGUMENTS, []) => Some(Self::Thinning),
            (WATCHER_ARGUMENTS, [root]) => Some(Self::Watcher { root: root.as_ref() }),
            _ => None,
        }
    }
}

/// Does the work that a hook or a checkpoint has started this process for, and returns whether `arguments` name any.
pub fn run_in_background(arguments: &[OsString], client: impl FnOnce() -> Result<Client>) -> bool {
    let Some(work) = BackgroundWork::named_by(arguments) else { return false };
    if let BackgroundWork::Watcher { .. } = work {
        os::close_inherited_files();
    }
    dedicate();
    let Ok(client) = client() else { return true };
    if let BackgroundWork::Thinning = work {
        // Threads take the priority of the one that starts them.
        os::lower_priority();
    }
    let outcome = client.call().on_checkpoints().run(|context| {
        match work {
            BackgroundWork::Checkpoint { agent, hook_id } => {
                hooks::checkpoint_for_hook(context, agent, hook_id, io::stdin());
            }
            BackgroundWork::Thinning => thin_unless_running(context),
            BackgroundWork::Watcher { root } => run_watcher_until_idle(context, root),
        }
        Ok(())
    });
    if let Err(error) = outcome {
        let agent = if let BackgroundWork::Checkpoint { agent, .. } = work { Some(agent) } else { None };
        note_failure(&client.context_without_config(System::real()), agent, None, error);
    }
    true
}
