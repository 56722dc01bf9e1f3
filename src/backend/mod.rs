//! Where a store's files lie: in a directory, an S3 bucket or on an SFTP server.
//!
//! `interface` says what every backend promises, and `connect` makes one from an address. S3 and SFTP each
//! make single attempts at requests, and `remote` turns those into a backend that retries.

mod access;
mod address;
mod attempt;
#[cfg(test)]
mod conformance;
mod connect;
mod deadline;
mod interface;
mod local;
mod logged;
mod names;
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
pub(crate) use s3::S3Access;
pub(crate) use unfinished::{UNFINISHED, is_unfinished_upload, probe_name};
