//! `hook`. What the agents run, `hook run`, is in `unattended.rs`.

use snapkeep::Result;
use snapkeep::report::{HookInfo, HookState};
use snapkeep::text::escape_path;

use crate::cli::app::App;
use crate::cli::exit::Exit;
use crate::cli::show::checkpoints::warn_of_failures;
use crate::cli::show::table::table;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Have agents take a checkpoint before each prompt and each tool call, and when a turn ends
    #[command(after_help = "\
Examples:
  snapkeep hook install
  snapkeep hook install claude-code pi")]
    Install {
        /// claude-code, codex, gemini-cli, openclaw, opencode or pi [default: all that are installed]
        #[arg(value_name = "AGENT")]
        agents: Vec<String>,
    },
    /// Take the hooks out again; the checkpoints stay
    #[command(after_help = "\
Example:
  snapkeep hook remove codex")]
    Remove {
        /// The agents [default: all that have the hook]
        #[arg(value_name = "AGENT")]
        agents: Vec<String>,
    },
    /// Show which agents have the hook, and what has failed lately
    #[command(after_help = "\
Example:
  snapkeep hook list --json")]
    List,
}

pub(crate) fn run(command: Command, app: &App) -> Result<Exit> {
    let ui = &app.ui;
    let hooks = match &command {
        Command::Install { agents } => app.call.install_hooks(agents)?,
        Command::Remove { agents } => app.call.remove_hooks(agents)?,
        Command::List => app.call.hooks()?,
    };
    if matches!(command, Command::List) {
        ui.show_all(&table(["AGENT", "HOOK", "FILE"], &hooks.iter().map(row).collect::<Vec<_>>()));
    } else if hooks.is_empty() {
        ui.say("No agent has the hook.");
    }
    for hook in &hooks {
        if let Some(error) = &hook.error {
            ui.error(&error.clone().within(&hook.agent));
        } else if !matches!(command, Command::List) {
            ui.say(what_was_done(hook));
        }
        if let Some(advice) = &hook.advice {
            ui.show(advice);
        }
        if matches!(command, Command::List) {
            warn_of_failures(&hook.failures, ui);
        }
    }
    ui.document(&hooks);
    Ok(match hooks.iter().filter(|hook| hook.error.is_some()).count() {
        0 => Exit::Done,
        failed if failed == hooks.len() => Exit::Failed,
        _ => Exit::Gaps,
    })
}

fn what_was_done(hook: &HookInfo) -> String {
    let agent = &hook.agent;
    let file = escape_path(&hook.file);
    match (hook.state, hook.changed) {
        (HookState::Installed, true) => format!("Installed the hook of {agent} in {file}"),
        (HookState::Installed, false) => format!("The hook of {agent} is already in {file}"),
        (_, true) => format!("Removed the hook of {agent} from {file}"),
        (_, false) => format!("{agent} has no hook"),
    }
}

fn row(hook: &HookInfo) -> [String; 3] {
    let state = match hook.state {
        HookState::Installed => "installed",
        HookState::Outdated => "outdated: install it again",
        HookState::Absent if hook.agent_found => "not installed",
        HookState::Absent => "agent not found",
        _ => "unknown",
    };
    let file = if hook.state == HookState::Absent { String::new() } else { escape_path(&hook.file) };
    [hook.agent.clone(), state.to_owned(), file]
}
