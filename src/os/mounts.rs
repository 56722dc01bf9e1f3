//! The kernel's table of mounts.

use std::io;
use std::path::Path;

use rustix::fs::{major, minor};

/// What a mount of a view has to give as its source, where others give a device. No snapshot then takes it in.
pub const MOUNT_NAME: &str = "snapkeep";

const TABLE: &str = "/proc/self/mountinfo";

/// Whether the device is a mount of snapshots. It asks only the kernel's table, and never the filesystem.
pub(crate) fn shows_snapshots(device: u64) -> bool {
    let table = std::fs::read(TABLE).unwrap_or_default();
    let number = format!("{}:{}", major(device), minor(device));
    for line in String::from_utf8_lossy(&table).lines() {
        // The device is the third field. The type and the source come after a lone dash.
        let Some((place, filesystem)) = line.split_once(" - ") else { continue };
        if place.split(' ').nth(2) == Some(&number) {
            return filesystem.starts_with("fuse") && filesystem.split(' ').nth(1) == Some(MOUNT_NAME);
        }
    }
    false
}

/// The table's lines for the mount points whose paths begin as that of `dir` does. They are good only for comparing.
pub(crate) fn mounts_within(dir: &Path) -> io::Result<Vec<Vec<u8>>> {
    let mut spelling = Vec::new();
    for &byte in dir.as_os_str().as_encoded_bytes() {
        if b" \t\n\\".contains(&byte) {
            spelling.extend(format!("\\{byte:03o}").bytes());
        } else {
            spelling.push(byte);
        }
    }
    let mut lines = Vec::new();
    for line in std::fs::read(TABLE)?.split(|byte| *byte == b'\n') {
        // The mount point is the fifth field.
        if line.split(|byte| *byte == b' ').nth(4).is_some_and(|point| point.starts_with(&spelling)) {
            lines.push(line.to_vec());
        }
    }
    Ok(lines)
}
