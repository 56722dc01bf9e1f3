//! Listening on loopback until the user stops it.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use snapkeep::options::ListOptions;
use snapkeep::{CancelToken, Error, ErrorKind, Result};

use super::guard::{Gate, admit};
use super::jobs::Jobs;
use super::routes::routes;
use super::visit::Site;
use crate::cli::app::App;

/// How soon Ctrl-C is noticed.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// How long the pages that are being made get to notice it too. They only read.
const GRACE: Duration = Duration::from_secs(2);

pub(crate) struct Server {
    listener: TcpListener,
    gate: Arc<Gate>,
    site: Arc<Site>,
}

impl Server {
    /// It opens the store first, so that a password is asked for now, and a mistake is told on the terminal.
    pub fn bind(app: &App, port: u16, is_read_only: bool) -> Result<Self> {
        let client = app.client.clone().remembering_secrets();
        client.call().with_cancel(app.ui.cancel.clone()).list(&ListOptions::default())?;
        let site = Site { host: app.call.host().ok(), client, is_read_only, jobs: Jobs::default() };

        let failed = |cause: io::Error| Error::io("listen on", Path::new(&format!("127.0.0.1:{port}")), &cause);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(failed)?;
        listener.set_nonblocking(true).map_err(failed)?;
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(|cause| Error::new(ErrorKind::Io, format!("no random bytes: {cause}")))?;
        let gate = Gate { port: listener.local_addr().map_err(failed)?.port(), secret: hex::encode(secret) };
        Ok(Self { listener, gate: Arc::new(gate), site: Arc::new(site) })
    }

    pub fn address(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.gate.port, self.gate.secret)
    }

    /// A restore that is running when `stop` is cancelled is rolled back before this returns.
    pub fn run(self, stop: &CancelToken) -> Result<()> {
        let failed = |cause: io::Error| Error::io("serve", Path::new("the page"), &cause);
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().map_err(failed)?;
        let pages = axum::Router::new().nest(&format!("/{}/", self.gate.secret), routes(self.site.clone()));
        let guarded = pages.layer(axum::middleware::from_fn_with_state(self.gate, admit));
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(self.listener) }).map_err(failed)?;
        runtime.spawn(axum::serve(listener, guarded).into_future());
        while !stop.is_cancelled() {
            std::thread::sleep(POLL_INTERVAL);
        }
        runtime.shutdown_timeout(GRACE);
        self.site.jobs.cancel_all_and_wait();
        Ok(())
    }
}
