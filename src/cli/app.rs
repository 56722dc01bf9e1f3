//! What every command is given: the library, set up for this terminal, and the means to print.

use std::path::Path;
use std::sync::Arc;

use snapkeep::jiff::Timestamp;
use snapkeep::{Call, Client, Result, SourceRef, process};

use super::hints;
use super::ui::{Ui, ask_password, can_ask};

pub(crate) struct App {
    pub client: Client,
    pub call: Call,
    pub ui: Arc<Ui>,
}

impl App {
    pub fn new(client: Client, ui: &Arc<Ui>) -> Self {
        let listener = ui.clone();
        let mut client = client
            .with_snapkeep_program(process::own_program())
            .with_wording(hints::in_words)
            // A password in the environment may be a remote's, and the user sees the warning.
            .allowing_plain_store_despite_key()
            .on_notice(move |notice| listener.notice(notice));
        if can_ask() {
            client = client.with_password_prompt(ask_password);
        }
        let mut call = client.call().with_cancel(ui.cancel.clone());
        if !ui.quiet {
            call = call.with_progress(ui.bars.clone());
        }
        Self { client, call, ui: ui.clone() }
    }

    /// The call for the main store, or for the store of checkpoints.
    pub fn call_on(&self, checkpoints: bool) -> Call {
        if checkpoints { self.call.clone().on_checkpoints() } else { self.call.clone() }
    }

    /// As [`Call::locate`], for an argument that may be absent.
    pub fn locate_if_any(&self, typed: Option<&Path>) -> Result<(Call, Option<SourceRef>)> {
        let Some(typed) = typed else { return Ok((self.call.clone(), None)) };
        let (call, source) = self.call.locate(typed)?;
        Ok((call, Some(source)))
    }

    /// A time on the local clock, to the second.
    pub fn local(&self, time: Timestamp) -> String {
        format!("{:.0}", self.client.time_zone().to_datetime(time))
    }
}
