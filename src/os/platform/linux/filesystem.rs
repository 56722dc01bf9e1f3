//! Telling Linux's filesystems apart.

use std::os::fd::BorrowedFd;

use rustix::fs;

use crate::os::filesystem::Filesystem;

/// The numbers by which `statfs` names filesystems.
const BTRFS: u32 = 0x9123_683e;
const ZFS: u32 = 0x2fc1_2fc1;
const BCACHEFS: u32 = 0xca45_1a4e;
const UBIFS: u32 = 0x2405_1905;
const TMPFS: u32 = 0x0102_1994;
const RAMFS: u32 = 0x8584_58f6;
const OVERLAYFS: u32 = 0x794c_7630;
const ECRYPTFS: u32 = 0xf15f;
const FAT: u32 = 0x4d44;
const EXFAT: u32 = 0x2011_bab0;
const NFS: u32 = 0x6969;
const CEPH: u32 = 0x00c3_6400;
const SMB2: u32 = 0xfe53_4d42;
const CIFS: u32 = 0xff53_4d42;
const FUSE: u32 = 0x6573_5546;

/// Whether a rename that must not replace a file may do so all the same. The SMB client takes the flag, checks the name
/// itself, and then tells the server to replace the file.
pub(crate) fn may_replace_in_spite_of_flag(fd: BorrowedFd<'_>) -> bool {
    fs::fstatfs(fd).is_ok_and(|facts| matches!(facts.f_type as u32, SMB2 | CIFS))
}

/// Whether every change passes through this kernel, and one through a mapping shows in the ctime. Not every disk is
/// so: several machines may share one.
#[cfg(not(feature = "portable"))]
pub(crate) fn reports_every_change(fd: BorrowedFd<'_>) -> bool {
    const EXT4: u32 = 0xef53;
    const XFS: u32 = 0x5846_5342;
    const F2FS: u32 = 0xf2f5_2010;
    fs::fstatfs(fd).is_ok_and(|facts| matches!(facts.f_type as u32, EXT4 | XFS | F2FS | BTRFS | ZFS | BCACHEFS))
}

/// The filesystem of an open file, whose status gives `device`.
pub(crate) fn filesystem_of(fd: BorrowedFd<'_>, device: u64) -> Filesystem {
    // Not every program that serves a filesystem answers this.
    let Ok(facts) = fs::fstatfs(fd) else { return Filesystem::Network { has_change_times: false } };
    let has_block_device = fs::major(device) != 0;
    match facts.f_type as u32 {
        BTRFS | ZFS | BCACHEFS | UBIFS => Filesystem::Disk,
        TMPFS | RAMFS => {
            Filesystem::Memory { has_access_times: facts.f_flags as u64 & fs::StatVfsMountFlags::NOATIME.bits() == 0 }
        }
        OVERLAYFS => Filesystem::Stacked { is_overlay: true },
        ECRYPTFS => Filesystem::Stacked { is_overlay: false },
        FAT | EXFAT => Filesystem::Fat,
        FUSE if has_block_device => Filesystem::Fuse,
        _ if has_block_device => Filesystem::Disk,
        NFS | CEPH | SMB2 => Filesystem::Network { has_change_times: true },
        _ => Filesystem::Network { has_change_times: false },
    }
}
