//! `snapkeep hook run` and the work in the background. They come before the parser, whose exit code for wrong usage would
//! block an agent's turn. They print nothing.

use std::ffi::OsString;
use std::process::ExitCode;

use snapkeep::{Client, Result, process};

use super::hints;
use super::signals::survive_file_size_limit;

/// `None` unless the process was started for one of those.
pub(super) fn intercept() -> Option<ExitCode> {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    if let [first, second, rest @ ..] = &arguments[..]
        && first == "hook"
        && second == "run"
    {
        process::run_hook(&rest.first().cloned().unwrap_or_default(), client);
        return Some(ExitCode::SUCCESS);
    }
    process::run_in_background(&arguments, client).then_some(ExitCode::SUCCESS)
}

fn client() -> Result<Client> {
    let _ = survive_file_size_limit();
    Ok(Client::from_environment()?.with_snapkeep_program(process::own_program()).with_wording(hints::in_words))
}
