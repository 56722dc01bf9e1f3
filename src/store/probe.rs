//! Testing what a place really does, before anything rests on it.

use tracing::debug;

use super::machine::{ThisMachine, note_name};
use crate::backend::{Backend, Creation, probe_name};
use crate::base::error::{Error, ErrorKind, Optional, Result};
use crate::base::remedy::Remedy;
use crate::os::System;

/// More than either of the texts that a probe writes.
const PROBE_READ: u64 = 16;

/// A gc that spares nothing may delete a probe while it is in use, which looks like an overwrite.
const ATTEMPTS: u32 = 3;

/// The test of one place, and this machine's note that the place has passed it.
#[derive(Clone)]
pub(super) struct Probe {
    address: String,
    note: String,
    machine: ThisMachine,
    system: System,
}

impl Probe {
    /// One S3 address may lead to several places, which `endpoint` tells apart.
    pub fn new(address: &str, endpoint: &str, machine: ThisMachine, system: &System) -> Self {
        let note = note_name("probed", &[address.as_bytes(), b"\n", endpoint.as_bytes()]);
        Self { address: address.to_owned(), note, machine, system: system.clone() }
    }

    pub fn has_passed(&self) -> bool {
        self.machine.read(&self.note).is_ok_and(|note| note.is_some())
    }

    /// Tests that the backend refuses to create a file whose name is taken. Commits rest on that, and some servers
    /// accept the request and overwrite the file.
    pub fn prove_create_if_absent(&self, backend: &dyn Backend, may_delete: bool) -> Result<()> {
        for _ in 0..ATTEMPTS {
            if self.keeps_first_file(backend, may_delete)? {
                if let Err(error) = self.machine.save(&self.note, self.address.as_bytes()) {
                    debug!(%error, "the next run will probe again");
                }
                return Ok(());
            }
        }
        let message = format!("{} overwrites a file when asked to create it only if absent", self.address);
        Err(Error::new(ErrorKind::Unsupported, message).with_remedy(Remedy::HaveOneWriter))
    }

    fn keeps_first_file(&self, backend: &dyn Backend, may_delete: bool) -> Result<bool> {
        let name = probe_name(&self.system);
        let _: Creation = backend.create(&name, b"first").map_err(|error| self.explain(error))?;
        // These two results are looked at only after the probe has been deleted.
        let second = backend.create(&name, b"second");
        let kept = backend.read(&name, 0..PROBE_READ).optional();
        // A probe that stays is swept up by gc.
        match if may_delete { backend.delete(&name) } else { Ok(()) } {
            Err(error) if error.kind() == ErrorKind::Refused => debug!("the probe cannot be deleted"),
            deleted => deleted?,
        }
        Ok(second? == Creation::Taken && kept?.is_some_and(|kept| kept == b"first"))
    }

    /// Tests that files can be made and deleted.
    pub fn prove_right_to_delete(&self, backend: &dyn Backend) -> Result<()> {
        let name = probe_name(&self.system);
        let _: Creation = backend.create(&name, b"first")?;
        backend.delete(&name)
    }

    /// Says what to do if `error` is that of a place with no atomic create.
    pub fn explain(&self, error: Error) -> Error {
        if error.kind() != ErrorKind::Unsupported {
            return error;
        }
        error.within(format_args!("{} has no atomic create", self.address)).with_remedy(Remedy::HaveOneWriter)
    }
}
