//! Recognising a filesystem that shows snapshots.

use rustix::fs::{major, minor};

/// What a mount of a view has to give as its source, where others give a device. No snapshot then takes it in.
pub const MOUNT_NAME: &str = "snapkeep";

/// It asks only the kernel's table, and never the filesystem.
pub(crate) fn shows_snapshots(device: u64) -> bool {
    let table = std::fs::read("/proc/self/mountinfo").unwrap_or_default();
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
