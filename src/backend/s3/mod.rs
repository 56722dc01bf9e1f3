//! A store in an S3 bucket. `object_store` signs the requests and parses the listings; retries, credentials and
//! HTTP are ours.

mod access;
#[cfg(any(test, feature = "fuzz"))]
pub(crate) mod fuzzing;
mod keys;
mod profile;
mod refusal;
mod roles;
mod server;
mod transport;

pub(crate) use access::S3Access;
pub(super) use server::S3Server;
