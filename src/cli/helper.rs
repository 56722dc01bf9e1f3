//! `snapkeep helper`: the far end of `--via`. It is not for users, and looks at no setting, config or home.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::process::ExitCode;

use snapkeep::process;

use super::signals::survive_file_size_limit;

/// `None` unless the process was started as a helper.
pub(super) fn intercept() -> Option<ExitCode> {
    let outcome = match &std::env::args_os().collect::<Vec<_>>()[..] {
        [program, word, flag] if word == "helper" && flag == "--hash" => print_hash(program.as_ref()),
        [_, word, mark, place] if word == "helper" => serve(mark, place.as_ref()),
        _ => return None,
    };
    if let Err(cause) = outcome {
        let _ = writeln!(io::stderr(), "snapkeep helper: {cause}");
        return Some(ExitCode::FAILURE);
    }
    Some(ExitCode::SUCCESS)
}

fn print_hash(program: &Path) -> io::Result<()> {
    writeln!(io::stdout(), "{}", process::hash_of_program(program)?)
}

fn serve(mark: &OsStr, place: &Path) -> io::Result<()> {
    survive_file_size_limit()?;
    let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    process::serve_root(input, output, &mark.to_string_lossy(), place)
}
