//! A real filesystem in a temporary directory, which is unmounted even when a test panics.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

/// The image is sparse, and `mkfs.xfs` refuses one below 300 MB.
const IMAGE_SIZE: u64 = 320 << 20;

const SFTP_PROGRAM: &str = "/usr/lib/openssh/sftp-server";

/// With these caches on, the mount itself hides for a while what the far side has acknowledged, from any reader.
const SSHFS_WITHOUT_CACHES: &str = "dir_cache=no,attr_timeout=0,entry_timeout=0,negative_timeout=0";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Filesystem {
    Ext4,
    Xfs,
    Tmpfs,
    Exfat,
    Sshfs,
}

impl Filesystem {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ext4 => "ext4",
            Self::Xfs => "xfs",
            Self::Tmpfs => "tmpfs",
            Self::Exfat => "exfat-fuse",
            Self::Sshfs => "sshfs",
        }
    }

    pub fn holds_links(self) -> bool {
        self != Self::Exfat
    }
}

pub struct Mount {
    pub filesystem: Filesystem,
    pub path: PathBuf,
    /// The same files as the server has them, where the mount's locks do not reach.
    pub far_side: Option<PathBuf>,
    _dir: TempDir,
}

impl Mount {
    pub fn new(filesystem: Filesystem) -> Self {
        assert!(rustix::process::geteuid().is_root(), "only root can mount {}", filesystem.name());
        let dir = tempfile::tempdir().unwrap();
        let base = dir.path().canonicalize().unwrap();
        let path = base.join("mount");
        fs::create_dir(&path).unwrap();
        let mut far_side = None;
        match filesystem {
            Filesystem::Ext4 => mount_image("mkfs.ext4", filesystem, &base, &path),
            Filesystem::Xfs => mount_image("mkfs.xfs", filesystem, &base, &path),
            Filesystem::Exfat => mount_image("mkfs.exfat", filesystem, &base, &path),
            Filesystem::Tmpfs => {
                run(tool("mount").args(["-t", "tmpfs", "-o", &format!("size={IMAGE_SIZE}"), "tmpfs"]).arg(&path))
            }
            Filesystem::Sshfs => far_side = Some(mount_sshfs(&base, &path)),
        }
        Self { filesystem, path, far_side, _dir: dir }
    }
}

impl Drop for Mount {
    /// Lazily, so that it succeeds whatever is still open. The loop device and the FUSE server then end by themselves.
    fn drop(&mut self) {
        let status = tool("umount").arg("--lazy").arg(&self.path).status();
        if !status.is_ok_and(|status| status.success()) {
            eprintln!("{} is still mounted", self.path.display());
        }
    }
}

fn mount_image(mkfs: &str, filesystem: Filesystem, base: &Path, path: &Path) {
    let image = base.join("image");
    fs::File::create(&image).unwrap().set_len(IMAGE_SIZE).unwrap();
    run(tool(mkfs).arg(&image));
    run(tool("mount").args(["-o", "loop", "-t", filesystem.name()]).arg(&image).arg(path));
}

/// The server runs at the other end of a pipe, in place of ssh. Returns the directory that it serves.
fn mount_sshfs(base: &Path, path: &Path) -> PathBuf {
    let served = base.join("served");
    fs::create_dir(&served).unwrap();
    let program = std::env::var("SNAPKEEP_TEST_SFTP_PROGRAM").unwrap_or(SFTP_PROGRAM.to_owned());
    let script = base.join("server");
    fs::write(&script, format!("exec {program}\n")).unwrap();
    let options = format!("ssh_command=sh {},{SSHFS_WITHOUT_CACHES}", script.display());
    // The server inherits standard error, so a pipe there would never close.
    let mut sshfs = tool("sshfs");
    sshfs.args(["-o", &options]).arg(format!("127.0.0.1:{}", served.display())).arg(path).stderr(Stdio::inherit());
    run(&mut sshfs);
    served
}

fn tool(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin").stdin(Stdio::null());
    command
}

fn run(command: &mut Command) {
    let output = command.output().unwrap_or_else(|cause| panic!("{command:?}: {cause}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}
