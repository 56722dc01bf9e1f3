//! Shell scripts that mount filesystems, in a namespace that ends with them.

use crate::support::{Machine, Run};

/// Defines `kill_at_rename NAME ARGUMENTS`, which kills `snapkeep snapshot ARGUMENTS` as it moves a staged file to
/// NAME.
/// NAME has to be one that is replaced: its first rename moves the old file aside.
pub const KILL_AT_RENAME: &str = r#"kill_at_rename() {
    name=$1; shift
    if strace -f -o /dev/null -P "$name" -e inject=renameat2:signal=KILL:when=2 "$SNAPKEEP" snapshot "$@" --threads 1
    then exit 1; fi
}
"#;

/// Mounts an exFAT image at `disk`.
pub const EXFAT: &str = r#"mkdir disk; truncate -s 64M image; mkfs.exfat image > /dev/null
device=$(losetup --find --show image); trap 'cd; umount disk; losetup --detach "$device"' EXIT
mount.exfat-fuse "$device" disk
"#;

/// Mounts a ZFS image at `disk`. Like APFS it ignores Unicode normalisation, keeps the spelling that a name was made with,
/// and takes only UTF-8. `case` is `sensitive` or `insensitive`. The server's socket is private to the namespace.
pub fn zfs(case: &str) -> String {
    format!(
        r#"mount -t tmpfs none /run; mkdir /run/lock; mount -t tmpfs none /var/lib/zfs; mkdir disk; truncate -s 128M image
zfs-fuse --no-daemon --no-kstat-mount --fuse-attr-timeout 0 --fuse-entry-timeout 0 > /dev/null 2>&1 &
server=$!; trap 'cd; kill -KILL $server; umount --lazy disk' EXIT
until zpool list > /dev/null 2>&1; do kill -0 $server; sleep 0.1; done
zpool create -o cachefile=none -m "$PWD/disk" -O casesensitivity={case} -O normalization=formD pool "$PWD/image"
"#
    )
}

/// Defines `holds DIR NAMES`, which insists on exactly those spellings.
pub const HOLDS: &str = r#"holds() { test "$(cd "$1"; find . -mindepth 1 -printf '%P\n' | sort | xargs)" = "$2"; }
"#;

/// Mounts `server` at `disk`, through an SFTP server on a pipe.
pub const SSHFS: &str = r#"mkdir disk server; printf '#!/bin/sh\nexec /usr/lib/openssh/sftp-server\n' > pipe; chmod +x pipe
sshfs -o ssh_command="$PWD/pipe" "localhost:$PWD/server" disk; trap 'cd; umount disk' EXIT
"#;

/// Runs a script that may mount, and in which `snapkeep` is the built binary.
#[track_caller]
pub fn with_mounts(machine: &Machine, script: &str) -> Run {
    unshared(machine, &["--map-root-user", "--mount"], script)
}

/// As [`with_mounts`], for the superuser, who alone has loop devices.
#[track_caller]
pub fn with_disk(machine: &Machine, mount: &str, script: &str) -> Run {
    unshared(machine, &["--mount"], &format!("PATH=$PATH:/usr/sbin:/sbin\n{mount}{script}"))
}

/// In the script, `exits CODE ARGUMENTS` runs snapkeep and insists on that exit code.
#[track_caller]
fn unshared(machine: &Machine, namespaces: &[&str], script: &str) -> Run {
    let script = format!(
        r#"snapkeep() {{ "$SNAPKEEP" "$@"; }}
           exits() {{ wanted=$1; shift; code=0; snapkeep "$@" || code=$?; test $code = $wanted; }}
           {script}"#
    );
    let mut unshare = machine.program("unshare");
    unshare.env("SNAPKEEP", &machine.binary).args(namespaces).args(["sh", "-exc", &script]);
    Run::of(&script, unshare.output().unwrap()).exits(0)
}
