//! Starting the user's browser.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use maud::{DOCTYPE, html};
use tempfile::NamedTempFile;

/// Other users can read a program's arguments, so the browser is given a private file that leads to the address.
/// That file lasts as long as what is returned. `None` if there is no desktop, or no browser could be started.
pub(crate) fn open_in_browser(address: &str) -> Option<NamedTempFile> {
    let opener = snapkeep::process::desktop_opener()?;
    let mut file = tempfile::Builder::new().prefix("snapkeep-").suffix(".html").tempfile().ok()?;
    let page =
        html! { (DOCTYPE) meta http-equiv="refresh" content={ "0;url=" (address) }; a href=(address) { "snapkeep" } };
    file.write_all(page.into_string().as_bytes()).ok()?;
    let mut command = Command::new(opener);
    // In a group of its own, the browser outlives a Ctrl-C.
    command.arg(file.path()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    let mut child = command.spawn().ok()?;
    std::thread::spawn(move || child.wait());
    Some(file)
}
