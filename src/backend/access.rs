//! What it takes to reach a store, apart from its address. It holds credentials, so it has no `Debug`.

use super::s3::S3Access;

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
