//! Every write of an open store passes here. So none is made before the place has been probed, or against the role.
//!
//! A client of an append-only store deletes nothing, not even its own leftovers. The trusted machine's gc takes those.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::probe::Probe;
use super::role::Role;
use crate::backend::{Backend, Creation, Room, StoredFile, Upload};
use crate::base::error::Result;
use crate::base::threads::lock;

pub(super) struct Gate {
    backend: Arc<dyn Backend>,
    address: String,
    probe: Probe,
    role: Mutex<Role>,
    /// Held while the probe runs, so that other threads wait for it.
    is_probed: Mutex<bool>,
}

impl Gate {
    pub fn new(backend: Arc<dyn Backend>, address: &str, probe: Probe, is_proven: bool) -> Self {
        Self {
            backend,
            address: address.to_owned(),
            probe,
            role: Mutex::new(Role::OneOfMany),
            is_probed: Mutex::new(is_proven),
        }
    }

    pub fn role(&self) -> Role {
        lock(&self.role).clone()
    }

    pub fn set_role(&self, role: Role) {
        *lock(&self.role) = role;
    }

    /// Fails unless this machine may write here, and the place is fit for that.
    pub fn admit(&self) -> Result<()> {
        let role = self.role();
        role.check_may_add(&self.address)?;
        if role == Role::SingleWriter {
            self.backend.write_as_only_writer();
            return Ok(());
        }
        let mut is_probed = lock(&self.is_probed);
        if !*is_probed && !self.probe.has_passed() {
            self.probe.prove_create_if_absent(&*self.backend, !role.is_client())?;
        }
        *is_probed = true;
        Ok(())
    }

    /// Probes the place whatever is known of it. It has to come before any write as the single writer.
    pub fn prove_fit_for_many(&self) -> Result<()> {
        self.probe.prove_create_if_absent(&*self.backend, true)
    }

    pub fn prove_right_to_delete(&self) -> Result<()> {
        self.probe.prove_right_to_delete(&*self.backend)
    }
}

impl Backend for Gate {
    fn read(&self, name: &str, range: Range<u64>) -> Result<Vec<u8>> {
        self.backend.read(name, range)
    }

    fn upload(&self, name: &str) -> Result<Box<dyn Upload>> {
        self.admit()?;
        Ok(Box::new(ExplainedUpload { upload: self.backend.upload(name)?, probe: self.probe.clone() }))
    }

    fn create(&self, name: &str, bytes: &[u8]) -> Result<Creation> {
        self.admit()?;
        self.backend.create(name, bytes).map_err(|error| self.probe.explain(error))
    }

    fn list(&self, folder: &str, from: &str) -> Result<Vec<StoredFile>> {
        self.backend.list(folder, from)
    }

    fn delete(&self, name: &str) -> Result<()> {
        let role = self.role();
        if role.is_client() {
            return Ok(());
        }
        role.check_may_add(&self.address)?;
        self.backend.delete(name)
    }

    fn sync(&self, folder: &str) -> Result<()> {
        self.backend.sync(folder)
    }

    fn is_remote(&self) -> bool {
        self.backend.is_remote()
    }

    fn can_sync(&self) -> bool {
        self.backend.can_sync()
    }

    fn room(&self) -> Option<&Room> {
        self.backend.room()
    }

    fn tidy(&self, folder: &str) {
        self.backend.tidy(folder);
    }
}

/// Another disk may have come to a mount point that has passed the probe.
struct ExplainedUpload {
    upload: Box<dyn Upload>,
    probe: Probe,
}

impl Upload for ExplainedUpload {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.upload.write(bytes)
    }

    fn finish(self: Box<Self>) -> Result<Creation> {
        self.upload.finish().map_err(|error| self.probe.explain(error))
    }
}
