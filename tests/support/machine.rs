//! A throwaway home in which the built binary runs with a bare environment.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::{FileExt, PermissionsExt, lchown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;

use super::SYSTEM_PATH;
use super::servers::Place;

/// The user that stands in for an ordinary one when the tests run as root.
pub const NOBODY: u32 = 65534;

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

pub struct Machine {
    dir: tempfile::TempDir,
    pub home: PathBuf,
    pub env: Vec<(String, OsString)>,
    pub binary: PathBuf,
    user: Option<u32>,
}

impl Machine {
    /// Commands run as whoever runs the tests.
    pub fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let home = dir.path().canonicalize().unwrap().join("home");
        fs::create_dir(&home).unwrap();
        Self { dir, home, env: Vec::new(), binary: env!("CARGO_BIN_EXE_snapkeep").into(), user: None }
    }

    /// Commands run as a user without privileges, who owns what [`Self::write`] makes.
    pub fn ordinary() -> Self {
        Self::new().into_ordinary()
    }

    /// From now on, commands run as a user without privileges, who gets all that is in the home.
    pub fn into_ordinary(mut self) -> Self {
        if is_root() {
            fs::set_permissions(self.dir.path(), fs::Permissions::from_mode(0o755)).unwrap();
            // The build directory may be closed to that user. A child copies, as a descriptor that we had
            // open for writing could leak into another test's fork and make the copy busy.
            let copy = self.dir.path().join("snapkeep");
            if fs::hard_link(&self.binary, &copy).is_err() {
                assert!(Command::new("cp").arg(&self.binary).arg(&copy).status().unwrap().success());
            }
            (self.binary, self.user) = (copy, Some(NOBODY));
            for entry in walkdir::WalkDir::new(&self.home) {
                lchown(entry.unwrap().path(), self.user, self.user).unwrap();
            }
        }
        self
    }

    /// Sets a variable for all later commands.
    pub fn set(&mut self, name: &str, value: impl Into<OsString>) -> &mut Self {
        self.env.push((name.to_owned(), value.into()));
        self
    }

    /// Sets the variables that it takes to get to a place on a server.
    pub fn reach(&mut self, place: &Place) {
        self.env.extend(place.env.iter().map(|(name, value)| (name.to_string(), value.into())));
    }

    /// A path in the home.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.home.join(path)
    }

    pub fn default_store(&self) -> PathBuf {
        self.path(".local/share/snapkeep/store")
    }

    /// Gives a path and its parents in the home to the machine's user.
    pub fn own(&self, path: impl AsRef<Path>) {
        let path = self.path(path);
        for path in path.ancestors().take_while(|path| self.user.is_some() && path.starts_with(&self.home)) {
            lchown(path, self.user, self.user).unwrap();
        }
    }

    pub fn mkdir(&self, path: impl AsRef<Path>) {
        fs::create_dir_all(self.path(&path)).unwrap();
        self.own(path);
    }

    /// Writes a file in the home, making its parents.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        self.own(path);
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.path(path);
        fs::read_to_string(&path).unwrap_or_else(|cause| panic!("{}: {cause}", path.display()))
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    pub fn chmod(&self, path: impl AsRef<Path>, mode: u32) {
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(mode)).unwrap();
    }

    pub fn configure(&self, toml: &str) {
        self.write(".config/snapkeep/config.toml", toml);
    }

    /// Puts a shell script first on the `PATH`, in the place of a program.
    pub fn stand_in(&mut self, program: &str, script: &str) {
        // A child makes the file, for the same reason as above.
        self.write("stand-in", format!("#!/bin/sh\n{script}\n"));
        self.sh(&format!("install -D stand-in bin/{program}; rm stand-in"));
        let path = format!("{}:{SYSTEM_PATH}", self.path("bin").display());
        self.set("PATH", path);
    }

    /// So that `schedule` finds no real crontab, systemd or launchd. Its crontab is `~/crontab`.
    pub fn with_own_crontab(mut self) -> Self {
        self.stand_in("crontab", r#"[ "$1" = - ] && exec cat > ~/crontab; touch ~/crontab; cat ~/crontab"#);
        self.stand_in("systemctl", "exit 1");
        self.stand_in("launchctl", "exit 1");
        self
    }

    /// Any program, in the home and as the machine's user.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", &self.home).env("TZ", "UTC");
        command.env("PATH", format!("/usr/local/bin:{SYSTEM_PATH}"));
        command.envs(self.env.iter().cloned()).current_dir(&self.home).stdin(Stdio::null());
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }

    /// snapkeep with these arguments, split as a shell would split them.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(&self.binary);
        command.args(shlex::split(arguments).unwrap());
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        Run::of(arguments, self.command(arguments).output().unwrap())
    }

    /// Runs snapkeep, which has to exit with 0.
    #[track_caller]
    pub fn ok(&self, arguments: &str) -> Run {
        self.run(arguments).exits(0)
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        self.ok(&format!("{arguments} --json")).json()
    }

    /// Runs a shell script, which has to succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> Run {
        Run::of(script, self.program("sh").args(["-ec", script]).output().unwrap()).exits(0)
    }

    /// The versions that `snapshot list` shows for a source.
    #[track_caller]
    pub fn versions(&self, source: &str) -> Vec<u64> {
        let list = self.json(&format!("snapshot list {source}"));
        list.as_array().unwrap().iter().map(|snapshot| snapshot["version"].as_u64().unwrap()).collect()
    }

    /// Whether any file of the default store has these bytes in it.
    pub fn store_holds(&self, bytes: &[u8]) -> bool {
        let files = walkdir::WalkDir::new(self.default_store()).into_iter().flatten();
        let mut contents = files.filter_map(|file| fs::read(file.path()).ok());
        contents.any(|content| content.windows(bytes.len()).any(|part| part == bytes))
    }

    /// Overwrites a few bytes in the largest pack of the store at this path in the home.
    pub fn damage_largest_pack(&self, store: impl AsRef<Path>) {
        let packs = fs::read_dir(self.path(store).join("packs")).unwrap().flatten();
        let largest = packs.max_by_key(|pack| pack.metadata().unwrap().len()).unwrap();
        fs::File::options().write(true).open(largest.path()).unwrap().write_all_at(b"rotten", 5000).unwrap();
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        // Read-only directories would otherwise outlive the test.
        let _ = Command::new("chmod").args(["-R", "u+rwX"]).arg(self.dir.path()).stderr(Stdio::null()).status();
    }
}

#[derive(Debug)]
pub struct Run {
    pub what: String,
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(what: &str, output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            what: what.to_owned(),
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    fn shown(&self) -> String {
        format!("`{}` exited with {:?}\n--- stdout\n{}--- stderr\n{}", self.what, self.code, self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.shown());
        self
    }

    /// Standard output has this text in it.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "expected {text:?} on stdout: {}", self.shown());
        self
    }

    /// Standard error has this text in it.
    #[track_caller]
    pub fn tells(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "expected {text:?} on stderr: {}", self.shown());
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|cause| panic!("{cause}: {}", self.shown()))
    }
}
