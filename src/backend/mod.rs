//! Where a store's files lie: in a directory, an S3 bucket, on an SFTP server or behind rclone.
//!
//! `interface` says what every backend promises, and `connect` makes one from an address. S3, SFTP and rclone each
//! make single attempts at requests, and `remote` turns those into a backend that retries.

mod access;
mod address;
mod attempt;
#[cfg(test)]
mod conformance;
mod connect;
mod deadline;
mod http;
mod interface;
mod local;
mod logged;
mod names;
mod rclone;
mod remote;
mod retry;
mod room;
mod s3;
mod sftp;
mod throttle;
mod throttled;
mod unfinished;

pub(crate) use access::Access;
pub(crate) use address::Address;
pub(crate) use connect::{connect, connect_new};
pub(crate) use interface::{Backend, Creation, StoredFile, Upload};
#[cfg(any(test, feature = "fuzz"))]
pub(crate) use rclone::fuzzing as rclone_fuzzing;
pub(crate) use room::Room;
pub(crate) use s3::S3Access;
#[cfg(any(test, feature = "fuzz"))]
pub(crate) use s3::fuzzing as s3_fuzzing;
#[cfg(any(test, feature = "fuzz"))]
pub(crate) use sftp::fuzzing as sftp_fuzzing;
pub(crate) use sftp::serve_append_only;
pub(crate) use unfinished::{UNFINISHED, is_unfinished_upload, probe_name};
