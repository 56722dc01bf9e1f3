//! The library as another program uses it, beside the command. `tests/own_database.rs` has an embedding program's own
//! databases.

mod calls;
mod embedding;
mod reading;
mod short_forms;

use std::sync::{Arc, Mutex};

use snapkeep::options::{CreateOptions, CreateTarget};
use snapkeep::report::CreateReport;
use snapkeep::{Call, Client, Notice, Phase, Progress, Result, SourceRef};

use crate::support::Machine;

fn client(machine: &Machine) -> Client {
    Client::new(&machine.home).unwrap()
}

fn source(name: &str) -> SourceRef {
    name.parse().unwrap()
}

/// Saves a directory of the home.
fn save(call: &Call, machine: &Machine, dir: &str) -> Result<CreateReport> {
    call.create(&CreateTarget::Directory(machine.path(dir)), &CreateOptions::default())
}

/// The notices that a listener has heard.
#[derive(Clone, Default)]
struct Heard(Arc<Mutex<Vec<Notice>>>);

impl Heard {
    fn listener(&self) -> impl Fn(&Notice) + Send + Sync + 'static {
        let heard = self.clone();
        move |notice| heard.0.lock().unwrap().push(notice.clone())
    }

    fn all(&self) -> Vec<Notice> {
        self.0.lock().unwrap().clone()
    }
}

/// Progress that does something as each phase begins, which is a known moment of a call.
struct OnPhase<F>(F);

impl<F: Fn(Phase, u64) + Send + Sync> Progress for OnPhase<F> {
    fn begin(&self, phase: Phase, total: u64) {
        (self.0)(phase, total);
    }
}
