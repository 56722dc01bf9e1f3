//! A disk that is full to its last block, with the store, the cache and the state all on it.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::binary;
use crate::mount::{Filesystem, Mount};

/// A home on the small disk, and a root elsewhere.
struct Machine {
    mount: Mount,
    root: TempDir,
}

impl Machine {
    fn new(filesystem: Filesystem, keep: &str) -> Self {
        let machine = Self { mount: Mount::new(filesystem), root: tempfile::tempdir().unwrap() };
        let config = machine.path(".config/snapkeep");
        fs::create_dir_all(&config).unwrap();
        fs::write(config.join("config.toml"), format!("[sources.app]\nroot = {:?}\n{keep}", machine.root.path()))
            .unwrap();
        machine
    }

    fn path(&self, name: &str) -> PathBuf {
        self.mount.path.join(name)
    }

    /// Writes bytes that do not compress.
    fn write(&self, name: &str, seed: u64, size: usize) {
        let mut bytes = vec![0; size];
        blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof().fill(&mut bytes);
        fs::write(self.root.path().join(name), bytes).unwrap();
    }

    /// Returns what the command printed.
    #[track_caller]
    fn ok(&self, arguments: &str) -> String {
        let mut command = Command::new(binary());
        let output = command.env_clear().env("HOME", &self.mount.path).args(arguments.split(' ')).output().unwrap();
        let told = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "`{arguments}` on {}: {told}", self.mount.filesystem.name());
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// Has another program take all the room that there is.
    fn fill(&self) {
        let mut file = fs::File::create(self.path("filler")).unwrap();
        for size in [1 << 20, 1024] {
            while file.write_all(&vec![1; size]).is_ok() {}
            rustix::fs::syncfs(&file).unwrap();
        }
        assert!(file.write_all(&[1; 4096]).is_err());
    }

    fn free_megabytes(&self) -> u64 {
        rustix::fs::syncfs(fs::File::open(&self.mount.path).unwrap()).unwrap();
        let status = rustix::fs::statvfs(&self.mount.path).unwrap();
        (status.f_bfree * status.f_frsize) >> 20
    }

    fn packed_megabytes(&self) -> u64 {
        let packs = fs::read_dir(self.path(".local/share/snapkeep/store/packs")).unwrap();
        packs.map(|pack| pack.unwrap().metadata().unwrap().len()).sum::<u64>() >> 20
    }
}

pub fn forget_and_collect(filesystem: Filesystem) {
    let machine = Machine::new(filesystem, "");
    for night in 0..5 {
        machine.write("file", night, 2 << 20);
        machine.ok("create app");
    }
    machine.fill();

    machine.ok("forget app --keep-last 1 --yes");
    machine.ok("gc");

    assert_eq!(machine.packed_megabytes(), 2);
    machine.ok("verify");
}

/// Half of each pack is waste, so nothing can go before something has been written.
pub fn repack_in_steps(filesystem: Filesystem) {
    let machine = Machine::new(filesystem, "");
    for file in 0..800 {
        machine.write(&file.to_string(), file, 200 << 10);
    }
    machine.ok("create app");
    for file in (0..800).step_by(2) {
        fs::remove_file(machine.root.path().join(file.to_string())).unwrap();
    }
    machine.ok("create app");
    machine.fill();

    machine.ok("forget app v1 --yes");
    machine.ok("gc --full");

    assert_eq!(machine.packed_megabytes(), 78);
    assert!(machine.free_megabytes() > 90, "the reserve has shrunk with the store");
    machine.ok("verify");
}

/// What has to stay shares its pack with what is taken out.
pub fn rewrite_and_collect(filesystem: Filesystem) {
    let machine = Machine::new(filesystem, "");
    machine.write("wanted", 1, 4 << 20);
    machine.write("huge", 2, 12 << 20);
    machine.ok("create app");
    machine.fill();

    machine.ok("rewrite app --exclude huge --yes");
    machine.ok("gc");

    assert_eq!(machine.packed_megabytes(), 4);
    machine.ok("verify");
}

pub fn nightly_job(filesystem: Filesystem) {
    let machine = Machine::new(filesystem, "keep = { last = 1 }");
    for night in 0..4 {
        machine.write("file", night, 4 << 20);
        machine.ok("create app");
    }
    machine.write("file", 4, 4 << 20);
    machine.fill();

    assert!(machine.ok("backup-all").contains("1 backed up, 0 failed"));

    assert!(machine.ok("diff app v5 --json").contains("\"changes\": []"));
    machine.ok("verify");
}
