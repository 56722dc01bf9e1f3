//! The kernel's table of mounts.

use std::io;
use std::os::fd::BorrowedFd;
use std::path::Path;

use rustix::fs::{major, minor};

const TABLE: &str = "/proc/self/mountinfo";

/// What the FUSE mount at `name`, which has this device, gives as its source. It asks only the kernel's table, and
/// never the filesystem.
pub(crate) fn source_of_mount(_parent: BorrowedFd<'_>, _name: &Path, device: u64) -> Option<String> {
    let table = std::fs::read(TABLE).unwrap_or_default();
    let number = format!("{}:{}", major(device), minor(device));
    for line in String::from_utf8_lossy(&table).lines() {
        // The device is the third field. The type and the source come after a lone dash.
        let Some((place, filesystem)) = line.split_once(" - ") else { continue };
        if place.split(' ').nth(2) == Some(&number) {
            return filesystem.strip_prefix("fuse")?.split(' ').nth(1).map(str::to_owned);
        }
    }
    None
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
