//! Every command, flag and argument of release 0.1 is still in the help. More may be.

use std::collections::{BTreeMap, BTreeSet};

use super::{is_recording, load, machine, save};
use crate::support::Machine;

const RECORD: &str = "flags.json";
/// Holds, in the record, what all commands have in common.
const EVERY_COMMAND: &str = "*";
/// A line of help that is indented further continues the entry above it.
const DEEPEST_ENTRY: usize = 6;

/// For each command, short statements such as "--name takes a value".
pub type Interface = BTreeMap<String, BTreeSet<String>>;

#[test]
fn every_command_flag_and_argument_is_still_there() {
    let mut today = Interface::new();
    explore(&machine(), "", &mut today);
    if is_recording() {
        save(RECORD, &without_repetition(today.clone()));
    }

    let mut recorded: Interface = load(RECORD);
    let shared = recorded.remove(EVERY_COMMAND).unwrap();
    let mut lost = Vec::new();
    for (command, facts) in &recorded {
        let Some(facts_today) = today.get(command) else {
            lost.push(format!("snapkeep {command}"));
            continue;
        };
        for fact in facts.union(&shared) {
            if !facts_today.contains(fact) {
                lost.push(format!("snapkeep {command}: {fact}"));
            }
        }
    }
    assert!(lost.is_empty(), "release 0.1 had these:\n{}", lost.join("\n"));
}

/// The commands of release 0.1 that have no subcommands.
pub fn recorded_verbs() -> Vec<String> {
    let recorded: Interface = load(RECORD);
    let is_group = |command: &str| recorded.keys().any(|other| other.starts_with(&format!("{command} ")));
    let is_verb = |command: &&String| !command.is_empty() && *command != EVERY_COMMAND && !is_group(command);
    recorded.keys().filter(is_verb).cloned().collect()
}

fn without_repetition(mut interface: Interface) -> Interface {
    let mut shared = interface[""].clone();
    shared.retain(|fact| interface.values().all(|facts| facts.contains(fact)));
    for facts in interface.values_mut() {
        facts.retain(|fact| !shared.contains(fact));
    }
    interface.insert(EVERY_COMMAND.to_owned(), shared);
    interface
}

fn explore(machine: &Machine, command: &str, interface: &mut Interface) {
    let help = machine.ok(&format!("{command} -h")).stdout;
    let mut facts = BTreeSet::new();
    for section in help.split("\n\n") {
        let Some((heading, body)) = section.split_once(":\n") else { continue };
        for (at, entry) in entries(body).iter().enumerate() {
            let (syntax, description) = entry.split_once("  ").unwrap_or((entry, ""));
            match heading {
                "Commands" if syntax == "help" => {
                    facts.insert("has the subcommand help".to_owned());
                }
                "Commands" => explore(machine, format!("{command} {syntax}").trim(), interface),
                "Arguments" => facts.extend(of_argument(at + 1, syntax, description)),
                _ if syntax.starts_with('-') => facts.extend(of_flag(syntax, description)),
                _ => {}
            }
        }
    }
    interface.insert(command.to_owned(), facts);
}

/// Each entry of a section on one line, with at least two spaces before its description.
fn entries(body: &str) -> Vec<String> {
    let mut entries: Vec<String> = Vec::new();
    for line in body.lines() {
        let text = line.trim_start();
        match entries.last_mut() {
            Some(entry) if line.len() - text.len() > DEEPEST_ENTRY => *entry += &format!("  {text}"),
            _ => entries.push(text.to_owned()),
        }
    }
    entries
}

/// `syntax` is like `<SOURCE>` or `[SELECTOR]...`.
fn of_argument(position: usize, syntax: &str, description: &str) -> Vec<String> {
    let name = format!("argument {position}");
    let mut facts = possible_values(&name, description);
    facts.push(format!("{name} exists"));
    if syntax.starts_with('[') {
        facts.push(format!("{name} may be left out"));
    }
    if syntax.ends_with("...") {
        facts.push(format!("{name} may be repeated"));
    }
    facts
}

/// `syntax` is like `--json` or `-o, --output <FILE>`.
fn of_flag(syntax: &str, description: &str) -> Vec<String> {
    let (short, rest) = syntax.split_once(", ").unwrap_or(("", syntax));
    let (long, value) = rest.split_once(' ').unwrap_or((rest, ""));
    let mut facts = possible_values(long, description);
    facts.push(format!("{long} takes {} value", if value.is_empty() { "no" } else { "a" }));
    if !short.is_empty() {
        facts.push(format!("{long} is also {short}"));
    }
    facts
}

fn possible_values(name: &str, description: &str) -> Vec<String> {
    let description = Vec::from_iter(description.split_whitespace()).join(" ");
    let Some((_, rest)) = description.split_once("[possible values: ") else { return Vec::new() };
    let (values, _) = rest.split_once(']').unwrap();
    values.split(", ").map(|value| format!("{name} may be {value}")).collect()
}
