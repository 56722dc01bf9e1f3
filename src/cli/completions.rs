//! `completions` and `man`. Both are made from the definitions that parse the command line, so neither can fall behind.

use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;
use serde_json::json;

use super::Exit;
use super::args::Cli;
use super::ui::Ui;
use crate::base::error::{At, Result};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep completions bash > ~/.local/share/bash-completion/completions/snapkeep
  snapkeep completions fish > ~/.config/fish/completions/snapkeep.fish")]
pub(super) struct Args {
    /// The shell that is to read them
    shell: Shell,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep man | man -l -
  snapkeep man > ~/.local/share/man/man1/snapkeep.1")]
pub(super) struct ManArgs {}

pub(super) fn run(args: &Args, ui: &Ui) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "snapkeep", &mut script);
    print(&script, ui)
}

pub(super) fn man(ui: &Ui) -> Result<Exit> {
    let mut page = Vec::new();
    let command = Cli::command().disable_help_subcommand(true);
    let man = Man::new(command.clone());
    man.render_title(&mut page)
        .and_then(|()| man.render_name_section(&mut page))
        .and_then(|()| man.render_synopsis_section(&mut page))
        .and_then(|()| man.render_options_section(&mut page))
        .at("write", "the manual")?;
    verbatim("OVERVIEW", &command.get_after_help().map(ToString::to_string).unwrap_or_default(), &mut page);
    describe_commands(&command, "snapkeep", &mut page);
    print(&page, ui)
}

/// A section for each command, so that one page has them all. They lack the settings, which all of them share.
fn describe_commands(parent: &Command, prefix: &str, page: &mut Vec<u8>) {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        let name = format!("{prefix} {}", command.get_name());
        if command.has_subcommands() {
            describe_commands(command, &name, page);
        } else {
            let help = command.clone().bin_name(&name).disable_help_flag(true).term_width(100).render_help();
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
    ui.document(&json!({ "text": text }));
    Ok(Exit::Done)
}
