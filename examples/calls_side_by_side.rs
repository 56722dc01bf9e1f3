//! Runs two snapshots at once, as a server would, each with its own progress, and cancels one of them.
//!
//! Run it with `cargo run --example calls_side_by_side`.

use std::error::Error;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::thread;

use snapkeep::options::{CreateOptions, CreateTarget, ListOptions};
use snapkeep::report::CreateReport;
use snapkeep::{CancelToken, Client, ErrorKind, Phase, Progress};

/// What a server would keep for one request.
struct Request {
    name: &'static str,
    cancel: CancelToken,
    /// Stands in for a user who closes the page once the work has begun.
    gives_up: bool,
}

impl Progress for Request {
    fn begin(&self, phase: Phase, total: u64) {
        println!("{}: {phase} {total} bytes", self.name);
        if self.gives_up {
            self.cancel.cancel();
        }
    }
}

fn save(client: &Client, home: &Path, name: &'static str, gives_up: bool) -> snapkeep::Result<CreateReport> {
    let request = Arc::new(Request { name, cancel: CancelToken::new(), gives_up });
    let call = client
        .call()
        .with_cancel(request.cancel.clone())
        .with_progress(request)
        .on_notice(move |notice| eprintln!("{name}: {notice}"));
    call.create(&CreateTarget::Directory(home.join(name)), &CreateOptions::default())
}

fn main() -> Result<(), Box<dyn Error>> {
    let home = tempfile::tempdir()?;
    for name in ["letters", "photos"] {
        fs::create_dir(home.path().join(name))?;
        fs::write(home.path().join(name).join("file"), name.repeat(100_000))?;
    }
    let client = Client::new(home.path())?.with_key_file(home.path().join("store.key"));
    client.init()?;

    let (letters, photos) = thread::scope(|scope| {
        let letters = scope.spawn(|| save(&client, home.path(), "letters", false));
        let photos = save(&client, home.path(), "photos", true);
        (letters.join().expect("the thread does not panic"), photos)
    });
    assert!(letters?.is_complete());
    assert_eq!(photos.expect_err("it was cancelled").kind(), ErrorKind::Interrupted);

    // A report is the very document that the command prints with `--json`.
    let list = client.call().list(&ListOptions::default())?;
    assert_eq!(list.snapshots.len(), 1);
    println!("{}", serde_json::to_string_pretty(&list)?);
    Ok(())
}
