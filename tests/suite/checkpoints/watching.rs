//! `watch`.

use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::{eventually, with_app};
use crate::support::{Machine, Run};

struct Watcher(Option<Child>);

impl Watcher {
    fn start(mut command: Command) -> Self {
        Self(Some(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()))
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.0.as_ref().unwrap()), signal).unwrap();
    }

    fn stop(mut self) -> Run {
        self.signal(Signal::TERM);
        Run::of("watch", self.0.take().unwrap().wait_with_output().unwrap()).exits(0)
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

fn wait_until_saved(machine: &Machine, project: &str, path: &str) {
    let live = machine.read(format!("{project}/{path}"));
    eventually(|| machine.run(&format!("cat {project}/ --path {path}")).stdout == live);
}

#[test]
fn changes_in_old_and_new_directories_of_each_project_get_checkpoints() {
    let machine = with_app();
    machine.write("site/index.html", "hello");
    let watcher = Watcher::start(machine.command("watch app/src site"));
    wait_until_saved(&machine, "app", "README");
    for text in ["new directory", "changed there"] {
        machine.write("app/new/deep/file", text);
        wait_until_saved(&machine, "app", "new/deep/file");
    }
    machine.write("site/index.html", "changed");
    wait_until_saved(&machine, "site", "index.html");
    watcher.stop().prints("Checkpoint c3 of").tells("Watching");
    machine.run("watch").exits(1).tells("home directory");
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "needs inotify")]
fn an_overflow_of_events_loses_nothing() {
    let machine = with_app();
    let watcher = Watcher::start(machine.command("watch app"));
    wait_until_saved(&machine, "app", "README");
    watcher.signal(Signal::STOP);
    let queue: usize =
        std::fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap().trim().parse().unwrap();
    for event in 0..=queue {
        machine.chmod(["app/notes", "app/.env"][event % 2], 0o600);
    }
    machine.write("app/src/main.c", "after the queue was full");
    watcher.signal(Signal::CONT);
    wait_until_saved(&machine, "app", "src/main.c");
    watcher.stop();
}

#[test]
#[cfg(not(feature = "portable"))]
#[ignore = "needs user namespaces"]
fn with_too_few_watches_it_walks_and_says_so() {
    let machine = with_app();
    let mut command = machine.program("unshare");
    let script = "echo 1 > /proc/sys/user/max_inotify_watches; exec \"$0\" watch app";
    command.args(["--user", "--map-root-user", "sh", "-ec", script]).arg(&machine.binary);
    let watcher = Watcher::start(command);
    wait_until_saved(&machine, "app", "README");
    for text in ["unwatched", "and again"] {
        machine.write("app/src/main.c", text);
        wait_until_saved(&machine, "app", "src/main.c");
    }
    watcher.stop().tells("max_user_watches");
}
