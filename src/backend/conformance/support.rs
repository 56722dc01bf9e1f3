//! What the backends' tests share: a place for a store, and short ways to fill and read it.

use std::net::TcpListener;
use std::sync::{Arc, Barrier};

use super::servers::Place;
use crate::backend::{Access, Address, Backend, Creation, S3Access, connect, connect_new, serve_append_only};
use crate::base::error::Result;
use crate::os::System;

pub(super) const ALL: std::ops::Range<u64> = 0..u64::MAX;

/// Somewhere to put a store, and one client's way there.
pub(super) struct TestStore {
    pub address: Address,
    pub access: Access,
    pub system: System,
    pub scratch: tempfile::TempDir,
    is_only_writer: bool,
}

impl TestStore {
    pub fn local() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let address = Address::Local(scratch.path().join("new/store"));
        Self { address, access: Access::default(), system: System::real(), scratch, is_only_writer: false }
    }

    pub fn at(place: &Place) -> Self {
        let var = |name: &str| place.env.iter().find(|(key, _)| *key == name).map(|(_, value)| value.clone());
        let local = Self::local();
        let access = Access {
            s3: S3Access::from_variables(&var, local.scratch.path()),
            ssh_command: var("SNAPKEEP_SSH_COMMAND").and_then(|command| shlex::split(&command)),
            batch: true,
            limit_rate: None,
        };
        Self { address: Address::parse(place.address.as_ref()).unwrap(), access, ..local }
    }

    pub fn for_one_writer(self) -> Self {
        Self { is_only_writer: true, ..self }
    }

    /// A directory behind our own append-only server. That runs on a thread, and a shell stands in for `ssh`.
    pub fn served() -> Self {
        let mut store = Self::local();
        let dir = store.scratch.path().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let dir = dir.clone();
                client.set_nodelay(true).unwrap();
                std::thread::spawn(move || serve_append_only(&dir, &client, &client, &System::real()));
            }
        });
        let relay = format!("exec 3<>/dev/tcp/127.0.0.1/{port}; cat <&3 & cat >&3; kill $!");
        store.access.ssh_command = Some(["bash", "-c", &relay, "ssh"].map(String::from).into());
        store.address = Address::parse("sftp://localhost/~".as_ref()).unwrap();
        store
    }

    pub fn make(&self) -> Arc<dyn Backend> {
        self.prepared(connect_new(&self.address, &self.access, &self.system).unwrap())
    }

    pub fn open(&self) -> Result<Arc<dyn Backend>> {
        connect(&self.address, &self.access, &self.system).map(|backend| self.prepared(backend))
    }

    fn prepared(&self, backend: Arc<dyn Backend>) -> Arc<dyn Backend> {
        if self.is_only_writer {
            backend.write_as_only_writer();
        }
        backend
    }

    pub fn interrupt(&self) {
        self.system.interrupt.cancel();
    }
}

/// A name that a store's pack can have.
pub(super) fn pack(number: usize) -> String {
    format!("packs/{number}-{}", "ab".repeat(32))
}

pub(super) fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    blake3::Hasher::new().update(&length.to_le_bytes()).finalize_xof().fill(&mut bytes);
    bytes
}

pub(super) fn put(backend: &dyn Backend, name: &str, bytes: &[u8]) {
    assert_eq!(backend.create(name, bytes).unwrap(), Creation::New, "{name}");
}

pub(super) fn stream(backend: &dyn Backend, name: &str, bytes: &[u8]) -> Result<Creation> {
    let mut upload = backend.upload(name)?;
    // The size is odd so that the pieces line up with no buffer of a backend.
    for piece in bytes.chunks(1_000_003) {
        upload.write(piece)?;
    }
    upload.finish()
}

pub(super) fn names(backend: &dyn Backend, folder: &str, from: &str) -> Vec<String> {
    backend.list(folder, from).unwrap().into_iter().map(|file| file.name).collect()
}

/// Runs `work` on that many threads, which start together.
pub(super) fn together<T: Send>(threads: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let start = &Barrier::new(threads);
    let work = &work;
    std::thread::scope(|scope| {
        let run = move |index| {
            start.wait();
            work(index)
        };
        let threads: Vec<_> = (0..threads).map(|index| scope.spawn(move || run(index))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}
