//! Telling the user what lies behind an error number. Programs and the kernel try again, so each thing is said once.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use snapkeep::{Error, Notice};

use crate::cli::mutex::lock;
use crate::cli::ui::Ui;

/// So many messages are remembered. After that, one may be said again.
const REMEMBERED: usize = 10_000;

pub(crate) struct Warnings {
    ui: Arc<Ui>,
    said: Mutex<HashSet<String>>,
}

impl Warnings {
    pub fn new(ui: Arc<Ui>) -> Self {
        Self { ui, said: Mutex::default() }
    }

    pub fn notice(&self, notice: &Notice) {
        if self.is_new(&notice.message) {
            self.ui.notice(notice);
        }
    }

    pub(super) fn error(&self, error: &Error) {
        if self.is_new(&error.to_string()) {
            self.ui.error(error);
        }
    }

    fn is_new(&self, message: &str) -> bool {
        let mut said = lock(&self.said);
        if said.len() >= REMEMBERED {
            said.clear();
        }
        said.insert(message.to_owned())
    }
}
