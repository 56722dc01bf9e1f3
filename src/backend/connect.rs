//! From an address to a backend. Only `connect_new` ever makes a store's directory.

use std::sync::Arc;
use std::time::Duration;

use super::limit::{Limited, Throttle};
use super::remote::Remote;
use super::s3::S3;
use super::sftp::Sftp;
use super::watch::Line;
use super::{Address, Backend, Local, S3Access};
use crate::base::error::{At, Result};
use crate::os::System;

/// How long a server may let a request make no progress.
const PATIENCE: Duration = Duration::from_secs(60);

/// All that it takes to reach an address.
#[derive(Clone, Default)]
pub(crate) struct Access {
    pub s3: S3Access,
    /// The program and its first arguments, in place of `ssh`.
    pub ssh_command: Option<Vec<String>>,
    /// Never let `ssh` prompt.
    pub batch: bool,
    /// Bytes a second, shared by all reads and uploads of one backend.
    pub limit_rate: Option<u64>,
}

/// A missing directory is `ErrorKind::NotFound`. S3 has none, and is not contacted yet.
pub(crate) fn connect(address: &Address, access: &Access, system: &System) -> Result<Arc<dyn Backend>> {
    open(address, access, system, false, PATIENCE)
}

/// First makes the directory and its missing parents, owner-only. A bucket is never made.
pub(crate) fn connect_new(address: &Address, access: &Access, system: &System) -> Result<Arc<dyn Backend>> {
    open(address, access, system, true, PATIENCE)
}

pub(super) fn open(
    address: &Address,
    access: &Access,
    system: &System,
    make: bool,
    patience: Duration,
) -> Result<Arc<dyn Backend>> {
    let throttle = access.limit_rate.and_then(Throttle::new);
    let line = |throttle| Line::new(address, system, throttle, patience);
    Ok(match address {
        Address::Local(path) => {
            if make {
                system.disk.make_dirs(path, 0o700).at("make the store", path)?;
            }
            let local = Local::open(&system.disk, path)?;
            match throttle {
                Some(throttle) => Arc::new(Limited::new(local, throttle, system)),
                None => Arc::new(local),
            }
        }
        Address::S3 { bucket, prefix } => {
            let s3 = S3::new(bucket, prefix, &access.s3, &system.disk)
                .map_err(|error| error.within(format_args!("cannot open {address}")))?;
            Arc::new(Remote::new(s3, line(throttle)))
        }
        Address::Sftp { login, path } => {
            let line = line(throttle);
            Arc::new(Remote::new(Sftp::open(login, path, access, &line, make)?, line))
        }
    })
}
