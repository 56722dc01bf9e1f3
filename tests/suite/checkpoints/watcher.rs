//! A checkpoint that asks the watcher holds what one does that walks.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Child;

use memmap2::MmapMut;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::{eventually, prompt, with_app};
use crate::support::{Image, Machine, Run, image};

const IGNORED: &str = "*.log\nbuild/\n";

/// The work tree `app` and its watcher, which takes no checkpoints itself. If the tests run as root, it cannot see their
/// process.
struct Watched {
    machine: Machine,
    watcher: Child,
}

impl Watched {
    /// Each of the directories gets the same few files.
    fn with(directories: &[&str], prepare: impl FnOnce(&Machine)) -> Self {
        let machine = Machine::ordinary();
        machine.write("app/.gitignore", IGNORED);
        for dir in directories {
            machine.write(format!("app/{dir}/deep/file"), format!("the file in {dir}"));
            machine.write(format!("app/{dir}/deep/er/other"), format!("the other in {dir}"));
            machine.write(format!("app/{dir}/deep/build/output"), "ignored");
        }
        machine.sh("cd app; git init -q; git add -A");
        prepare(&machine);
        machine.ok("checkpoint app");
        let watcher = machine.command("background watcher").arg(machine.path("app")).spawn().unwrap();
        let watched = Self { machine, watcher };
        watched.wait_until_nothing_is_walked();
        watched
    }

    fn wait_until_nothing_is_walked(&self) {
        eventually(|| walks_only(&self.machine, self.machine.read("app/.gitignore").len()));
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.watcher), signal).unwrap();
    }

    /// Takes a checkpoint, and another into a store that has no watcher. Returns what both hold.
    #[track_caller]
    fn agrees_with_a_walk(&self) -> Image {
        let (report, image) = self.checkpoint(false);
        let (walked_report, walked_image) = self.checkpoint(true);
        assert_eq!(image, walked_image);
        for field in ["files", "bytes", "left_out", "not_saved"] {
            assert_eq!(report[field], walked_report[field], "{field}");
        }
        image
    }

    fn checkpoint(&self, is_apart: bool) -> (Value, Image) {
        let scratch = tempfile::tempdir_in(&self.machine.home).unwrap();
        self.machine.own(scratch.path());
        let run = |arguments: &str| {
            let mut command = self.machine.command(arguments);
            if is_apart {
                command.envs(["XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME"].map(|name| (name, scratch.path())));
            }
            Run::of(arguments, command.output().unwrap()).exits(0)
        };
        let report = run("checkpoint app --json").json();
        let restored = scratch.path().join("restored");
        run(&format!("restore app/ --to {}", restored.display()));
        let mut image = image(&restored);
        // A directory keeps its earlier time in a checkpoint if nothing else has changed.
        for (path, line) in &mut image {
            if restored.join(path).is_dir() {
                let mut fields: Vec<&str> = line.split(' ').collect();
                fields.remove(2);
                *line = fields.join(" ");
            }
        }
        (report, image)
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        let _ = self.watcher.kill();
        let _ = self.watcher.wait();
    }
}

/// Whether the files that a checkpoint now looks at have this many bytes together.
fn walks_only(machine: &Machine, bytes: usize) -> bool {
    machine.ok("checkpoint app --verbose").stderr.contains(&format!("walked the root round=1 bytes={bytes}\n"))
}

fn has(image: &Image, path: &str) -> bool {
    image.contains_key(&PathBuf::from(path))
}

fn map(machine: &Machine, path: &str) -> MmapMut {
    let file = File::options().read(true).write(true).open(machine.path(path)).unwrap();
    // SAFETY: nothing else changes the file's size.
    #[expect(unsafe_code)]
    unsafe {
        MmapMut::map_mut(&file).unwrap()
    }
}

#[test]
fn every_kind_of_change_is_seen_at_once_and_the_rest_is_not_walked() {
    let changes = [
        "echo more >>file",
        "cp -p file ~/kept; echo 1 | dd of=file conv=notrunc; touch -r ~/kept file",
        "chmod 600 er/other",
        "chmod 700 er",
        "touch -d 2020-01-01 file",
        "truncate -s 3 er/other",
        "fallocate -l 9000 er/other",
        "rm er/other",
        "rm -r er; mkdir er",
        "mkdir -p new/er; echo new >new/er/file",
        "ln -s nowhere er/link; mkfifo er/pipe",
        "mv er/other file",
        "mv er away; echo changed >away/other; mv away er",
        "mv er ~/out; echo changed >~/out/other; mv ~/out er",
        "mv ~/app/swapped ~/swapped; cd ../..; mv ${OLDPWD%/deep} swapped; mv ~/swapped ${OLDPWD%/deep}",
        "ln er/other ~/outside; echo through >>~/outside; rm ~/outside",
        "ln ~/app/linked/deep/er/other second-name",
        "echo er/ >.gitignore",
        "echo '!build/' >../.gitignore",
        "git init -q er; mkdir er/build; echo kept >er/build/file",
        "head -c 2000000 /dev/zero >er/large.log",
    ];
    let numbered: Vec<String> = (0..changes.len()).map(|number| format!("case{number}")).collect();
    let mut directories: Vec<&str> = numbered.iter().map(String::as_str).collect();
    directories.extend(["swapped", "linked", "still"]);
    let watched = Watched::with(&directories, |machine| machine.write("app/still/large", vec![b'x'; 5_000_000]));

    for (dir, change) in numbered.iter().zip(&changes) {
        watched.machine.sh(&format!("cd app/{dir}/deep; {change}"));
    }

    let image = watched.agrees_with_a_walk();
    assert!(has(&image, "case9/deep/new/er/file") && has(&image, "still/large") && !has(&image, "case7/deep/er/other"));
    eventually(|| {
        let log = watched.machine.ok("checkpoint app --verbose").stderr;
        let bytes = log.split("walked the root round=1 bytes=").nth(1).unwrap().lines().next().unwrap();
        bytes.parse::<u64>().unwrap() < 5_000_000
    });
    watched.agrees_with_a_walk();
}

#[test]
fn a_write_through_a_mapping_is_seen_whenever_that_was_made() {
    let mut early = None;
    let watched = Watched::with(&["early", "late", "ended", "many"], |machine| {
        early = Some(map(machine, "app/early/deep/file"));
        // With so many, the watcher asks which of them are open.
        for number in 0..400 {
            machine.write(format!("app/many/{number}"), "x");
        }
    });
    let mut late = map(&watched.machine, "app/late/deep/file");
    for byte in [b'1', b'2'] {
        watched.machine.sh("cat app/many/[0-9]*; sleep 0.5");
        let before = watched.agrees_with_a_walk();
        watched.wait_until_nothing_is_walked();

        early.as_mut().unwrap()[0] = byte;
        late[0] = byte;
        map(&watched.machine, "app/ended/deep/file")[0] = byte;

        let after = watched.agrees_with_a_walk();
        assert_eq!(after.iter().filter(|(path, line)| before[*path] != **line).count(), 3);
    }
}

#[test]
fn a_change_of_the_rules_reaches_directories_in_which_nothing_has_happened() {
    let watched = Watched::with(&["a"], |machine| machine.write("app/a/deep/large", vec![b'x'; 3000]));
    let steps = [
        ("git add -f a/deep/build/output", "a/deep/build/output", true),
        ("git rm -q --cached -r a; echo er/ >>.gitignore", "a/deep/er/other", false),
        ("echo build/ >.gitignore", "a/deep/er/other", true),
        ("echo er/ >.git/info/exclude", "a/deep/er/other", false),
        ("mkdir -p ~/.config/git; rm .git/info/exclude", "a/deep/er/other", true),
        ("echo er/ >~/.config/git/ignore", "a/deep/er/other", false),
        (
            "mkdir ~/.config/snapkeep; echo 'checkpoints.max_file = \"2kB\"' >~/.config/snapkeep/config.toml",
            "a/deep/large",
            false,
        ),
    ];
    for (change, path, is_held) in steps {
        watched.machine.sh(&format!("cd app; {change}"));
        assert_eq!(has(&watched.agrees_with_a_walk(), path), is_held, "{change}");
        watched.wait_until_nothing_is_walked();
    }
}

#[test]
fn a_watcher_that_is_stopped_overflows_or_dies_costs_only_time() {
    let mut watched = Watched::with(&["a", "b"], |_| {});
    watched.signal(Signal::STOP);
    watched.machine.write("app/a/deep/file", "while it does not answer");
    watched.agrees_with_a_walk();

    let queue: usize = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap().trim().parse().unwrap();
    for _ in 0..queue {
        watched.machine.chmod("app/a/deep/file", 0o600);
    }
    watched.machine.write("app/b/deep/file", "after the queue was full");
    watched.signal(Signal::CONT);
    watched.agrees_with_a_walk();

    watched.wait_until_nothing_is_walked();
    watched.watcher.kill().unwrap();
    watched.machine.write("app/b/deep/file", "after its death");
    watched.agrees_with_a_walk();
}

#[test]
fn what_the_watcher_vouches_for_is_walked_if_the_cache_or_the_store_is_gone() {
    let watched = Watched::with(&["a"], |_| {});
    for loss in ["rm -r .cache", "rm -r .local/share/snapkeep/checkpoints/store", "mv app old; cp -a old app"] {
        watched.machine.sh(loss);
        assert!(has(&watched.agrees_with_a_walk(), "a/deep/er/other"), "{loss}");
        watched.wait_until_nothing_is_walked();
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_mount_that_only_the_checkpoint_has_is_seen() {
    let watched = Watched::with(&["a"], |_| {});
    let script = "mount -t tmpfs none app/a/deep/er; echo mounted >app/a/deep/er/other; exec \"$0\" checkpoint app";
    let mut command = watched.machine.program("unshare");
    command.args(["--user", "--map-root-user", "--mount", "sh", "-ec", script]).arg(&watched.machine.binary);
    Run::of(script, command.output().unwrap()).exits(0);

    watched.machine.ok("cat app/ --path a/deep/er/other").prints("mounted");
    watched.agrees_with_a_walk();
}

/// The sockets of the watchers that run.
fn sockets(machine: &Machine) -> usize {
    let entries = fs::read_dir(machine.path(".local/share/snapkeep/checkpoints/watchers")).into_iter().flatten();
    entries.filter(|entry| entry.as_ref().unwrap().file_name().to_string_lossy().contains(".socket")).count()
}

#[test]
fn a_hook_starts_a_watcher_that_spares_later_checkpoints_the_walk() {
    let machine = with_app();
    prompt(&machine, "begin");
    let at_the_top = [".gitignore", "README", ".env", "notes"].map(|name| machine.read(format!("app/{name}")).len());
    eventually(|| walks_only(&machine, at_the_top.iter().sum()));
    assert_eq!(sockets(&machine), 1);
}

#[test]
fn a_watcher_holds_no_lock_of_whoever_ran_the_hook() {
    let machine = with_app();
    machine.write("payload", super::before_command(&machine, "true"));
    machine.sh(&format!("flock lock {} hook run codex <payload", machine.binary.display()));
    eventually(|| sockets(&machine) == 1);
    machine.sh("flock --nonblock lock true");
}

#[test]
fn a_watcher_ends_when_it_is_idle_or_all_checkpoints_are_deleted() {
    let machine = with_app();
    machine.configure("[checkpoints]\nwatcher_idle = \"1s\"\n");
    machine.ok("checkpoint app");
    let start = || machine.command("background watcher").arg(machine.path("app")).spawn().unwrap();
    assert!(start().wait().unwrap().success());
    assert!(machine.exists(".local/share/snapkeep/checkpoints/watchers") && sockets(&machine) == 0);

    machine.configure("[checkpoints]\nwatcher_idle = \"1000h\"\n");
    let mut watcher = start();
    eventually(|| sockets(&machine) == 1);
    machine.sh("rm -r .local/share/snapkeep/checkpoints");
    assert!(watcher.wait().unwrap().success());
}

#[test]
#[ignore = "needs strace"]
fn the_setting_keeps_a_hook_from_starting_a_watcher() {
    for (setting, starts) in [("true", 1), ("false", 0)] {
        let machine = with_app();
        machine.configure(&format!("[checkpoints]\nwatcher = {setting}\nwatcher_idle = \"1s\"\n"));
        machine.write("payload", super::before_command(&machine, "true"));
        machine.sh(&format!("strace -f -e execve -o calls {} hook run codex <payload", machine.binary.display()));
        assert_eq!(machine.read("calls").matches("\"background\", \"watcher\"").count(), starts);
    }
}
