//! From an address to a backend. Only `connect_new` ever makes a store's directory.

use std::sync::Arc;
use std::time::Duration;

use tracing::debug;

use super::access::Access;
use super::address::Address;
use super::deadline::RequestLimits;
use super::interface::Backend;
use super::local::LocalBackend;
use super::logged::LoggedBackend;
use super::rclone::RcloneServer;
use super::remote::RemoteBackend;
use super::retry::Retrier;
use super::s3::S3Server;
use super::sftp::SftpServer;
use super::throttle::Throttle;
use super::throttled::ThrottledBackend;
use crate::base::error::{At, Result};
use crate::os::System;

/// How long a request to a server may make no progress. It leaves time for a sleeping disk to spin up.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);

/// A missing directory is `ErrorKind::NotFound`. S3 and rclone need none, and are not asked yet.
pub(crate) fn connect(address: &Address, access: &Access, system: &System) -> Result<Arc<dyn Backend>> {
    open(address, access, system, false, STALL_TIMEOUT)
}

/// First makes the directory and its missing parents, owner-only. A bucket is never made.
pub(crate) fn connect_new(address: &Address, access: &Access, system: &System) -> Result<Arc<dyn Backend>> {
    open(address, access, system, true, STALL_TIMEOUT)
}

pub(super) fn open(
    address: &Address,
    access: &Access,
    system: &System,
    make_directory: bool,
    stall_timeout: Duration,
) -> Result<Arc<dyn Backend>> {
    debug!(make_directory, "connecting to the store at {address}");
    let throttle = access.limit_rate.and_then(Throttle::new);
    let retrier = |throttle| Retrier::new(address, RequestLimits { system: system.clone(), throttle, stall_timeout });
    match address {
        Address::Local(path) => {
            if make_directory {
                system.disk.make_dirs(path, 0o700).at("make the store", path)?;
            }
            let local = LocalBackend::open(&system.disk, path)?;
            match throttle {
                Some(throttle) => Ok(logged(ThrottledBackend::new(local, throttle, system))),
                None => Ok(logged(local)),
            }
        }
        Address::S3 { bucket, prefix } => {
            let server = S3Server::new(bucket, prefix, &access.s3, system)
                .map_err(|error| error.within(format_args!("cannot open {address}")))?;
            Ok(logged(RemoteBackend::new(server, retrier(throttle))))
        }
        Address::Rclone { remote, path } => {
            let retrier = retrier(throttle);
            let server = RcloneServer::start(format!("{remote}:{path}"), &retrier)?;
            Ok(logged(RemoteBackend::new(server, retrier)))
        }
        Address::Sftp { login, path } => {
            let retrier = retrier(throttle);
            let server = SftpServer::open(login, path, access, &retrier, make_directory)?;
            Ok(logged(RemoteBackend::new(server, retrier)))
        }
    }
}

fn logged(backend: impl Backend + 'static) -> Arc<dyn Backend> {
    Arc::new(LoggedBackend(backend))
}
