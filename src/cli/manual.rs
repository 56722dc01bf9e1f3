//! `completions` and `man`. Both are made from the definitions that parse the command line, so neither can fall behind.

use std::io;
use std::path::Path;

use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;
use snapkeep::report::TextDocument;
use snapkeep::{Error, Result};

use super::args::Cli;
use super::exit::Exit;
use super::ui::Ui;

/// The width at which each command's help is wrapped in the manual.
const COLUMNS: usize = 100;

pub(super) fn completions(shell: Shell, ui: &Ui) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "snapkeep", &mut script);
    print(&script, ui)
}

pub(super) fn man(ui: &Ui) -> Result<Exit> {
    let mut page = Vec::new();
    let command = Cli::command().disable_help_subcommand(true);
    opening(&Man::new(command.clone()), &mut page)
        .map_err(|cause| Error::io("write", Path::new("the manual"), &cause))?;
    verbatim("OVERVIEW", &command.get_after_help().map(ToString::to_string).unwrap_or_default(), &mut page);
    describe_commands(&command, "snapkeep", &mut page);
    print(&page, ui)
}

fn opening(man: &Man, page: &mut Vec<u8>) -> io::Result<()> {
    man.render_title(page)?;
    man.render_name_section(page)?;
    man.render_synopsis_section(page)?;
    man.render_options_section(page)
}

/// A section for each command, so that one page has them all. They lack the settings, which all of them share.
fn describe_commands(parent: &Command, prefix: &str, page: &mut Vec<u8>) {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        let name = format!("{prefix} {}", command.get_name());
        if command.has_subcommands() {
            describe_commands(command, &name, page);
        } else {
            let help = command.clone().bin_name(&name).disable_help_flag(true).term_width(COLUMNS).render_help();
            verbatim(&name.to_uppercase(), &help.to_string(), page);
        }
    }
}

fn verbatim(heading: &str, text: &str, page: &mut Vec<u8>) {
    let mut section = clap_mangen::roff::Roff::new();
    section.control("SH", [heading]).control("nf", []).text([clap_mangen::roff::roman(text)]).control("fi", []);
    page.extend(section.to_roff().into_bytes());
}

fn print(text: &[u8], ui: &Ui) -> Result<Exit> {
    let text = String::from_utf8_lossy(text);
    ui.show(text.trim_end());
    ui.document(&TextDocument { text: text.into_owned() });
    Ok(Exit::Done)
}
