//! `mount`, through the kernel and real programs. These tests need root and `/dev/fuse`.

mod changing;
mod ending;
mod layout;
mod reading;
mod refusing;
mod remote;

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Machine, Run};

/// A running `snapkeep mount` on `mnt` in the home.
struct Mount {
    child: Option<Child>,
    point: PathBuf,
    /// Standard error goes to a file, which never fills up as a pipe would.
    log: PathBuf,
}

impl Mount {
    #[track_caller]
    fn new(machine: &Machine, arguments: &str) -> Self {
        Self::start(machine, machine.command(&format!("mount mnt {arguments}")))
    }

    /// Returns once the command has said that the mount is ready.
    #[track_caller]
    fn start(machine: &Machine, mut command: Command) -> Self {
        machine.mkdir("mnt");
        let (log_file, log) = tempfile::NamedTempFile::new_in(&machine.home).unwrap().keep().unwrap();
        let mut child = command.stdout(Stdio::piped()).stderr(log_file).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let mount = Self { child: Some(child), point: machine.path("mnt"), log };
        assert!(line.starts_with("Mounted on "), "{}", fs::read_to_string(&mount.log).unwrap());
        mount
    }

    fn id(&self) -> u32 {
        self.child.as_ref().unwrap().id()
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.child.as_ref().unwrap()), signal).unwrap();
    }

    fn wait(&mut self) -> Run {
        let run = Run::of("mount", self.child.take().unwrap().wait_with_output().unwrap());
        Run { stderr: fs::read_to_string(&self.log).unwrap(), ..run }
    }

    /// Presses Ctrl-C, which has to unmount and end the command well.
    #[track_caller]
    fn stop(mut self) -> Run {
        self.signal(Signal::INT);
        let run = self.wait().exits(0);
        assert!(!is_mounted(&self.point));
        run
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = child.kill();
            let _ = child.wait();
        }
        let _ = Command::new("umount").arg("--lazy").arg(&self.point).stderr(Stdio::null()).status();
    }
}

fn is_mounted(point: &Path) -> bool {
    fs::read_to_string("/proc/self/mounts").unwrap().contains(&format!(" {} ", point.display()))
}

/// A machine on which `notes/todo` has been saved once.
fn with_notes() -> Machine {
    let machine = Machine::new();
    machine.write("notes/todo", "milk");
    machine.ok("create notes");
    machine
}

/// The names in a directory, sorted, with the target of each link.
#[track_caller]
fn names(directory: PathBuf) -> Vec<String> {
    let mut names = Vec::new();
    for entry in fs::read_dir(directory).unwrap() {
        let entry = entry.unwrap();
        let name = entry.file_name().into_string().unwrap();
        if entry.file_type().unwrap().is_symlink() {
            names.push(format!("{name} -> {}", fs::read_link(entry.path()).unwrap().display()));
        } else {
            names.push(name);
        }
    }
    names.sort();
    names
}

#[track_caller]
fn error_number<T: std::fmt::Debug>(outcome: std::io::Result<T>) -> i32 {
    outcome.unwrap_err().raw_os_error().unwrap()
}

/// For what the kernel remembers for a moment. The limit only keeps a failing test from hanging.
#[track_caller]
fn eventually(mut has_happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !has_happened() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}
