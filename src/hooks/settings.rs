//! A hook as entries in an agent's JSON settings. No other byte of the file changes.

use std::path::Path;

use serde_json::{Value, json};

use super::agent::Agent;
use super::hook::Hook;
use super::receipt::Receipt;
use crate::base::error::{At, Error, ErrorKind, Optional, Result};
use crate::base::text::escape_path;
use crate::config::{Context, link_target};
use crate::manifest::{BOM, JsonText, MAX_TEXT, NO_KEYS, decode_element, is_blank};
use crate::report::HookState;

/// The key of the events in the file, and of the commands in each of an event's groups.
const HOOKS: &str = "hooks";

pub(super) struct SettingsHook<'a> {
    pub context: &'a Context,
    pub agent: &'a Agent,
    pub file: &'a Path,
    pub timeout: u32,
}

/// A settings file as it was read.
struct Contents<'a> {
    bom: &'static str,
    /// Its text if it has only white space, or is absent. `json` then is an empty object.
    blank: Option<String>,
    json: JsonText<'a>,
}

impl SettingsHook<'_> {
    /// What follows the program in the command. Whatever becomes of snapkeep, the agent sees silence and success.
    fn command_tail(&self) -> String {
        format!(" hook run {} >/dev/null 2>&1 || true", self.agent.name)
    }

    fn group(&self, program: &str) -> Result<Value> {
        let quoted = shlex::try_quote(program).map_err(|cause| Error::new(ErrorKind::Usage, cause.to_string()))?;
        let command = format!("{quoted}{}", self.command_tail());
        Ok(json!({HOOKS: [{"type": "command", "command": command, "timeout": self.timeout}]}))
    }

    fn is_our_command(&self, hook: &Value) -> bool {
        hook["command"].as_str().is_some_and(|command| command.ends_with(&self.command_tail()))
    }

    /// The groups of an event that have a command of ours, each with its position.
    fn our_groups(&self, json: &JsonText<'_>, event: &str) -> Result<Vec<(usize, Value)>> {
        let groups = json.elements(&[HOOKS, event])?.into_iter().map(decode_element).enumerate();
        let has_ours = |group: &Value| {
            group[HOOKS].as_array().is_some_and(|hooks| hooks.iter().any(|hook| self.is_our_command(hook)))
        };
        Ok(groups.filter(|(_, group)| has_ours(group)).collect())
    }

    /// Whether the event has the command of the group `wanted`. The user may have changed the rest, such as the matcher.
    fn is_current(&self, json: &JsonText<'_>, event: &str, wanted: &Value) -> Result<bool> {
        let [(_, group)] = &self.our_groups(json, event)?[..] else { return Ok(false) };
        Ok(group[HOOKS].as_array().into_iter().flatten().any(|hook| hook["command"] == wanted[HOOKS][0]["command"]))
    }

    /// Takes our commands out of an event's groups, and returns whether there were any.
    fn take_out(&self, json: &mut JsonText<'_>, event: &str) -> Result<bool> {
        let names = [HOOKS, event];
        let ours = self.our_groups(json, event)?;
        for (position, _) in ours.iter().rev() {
            // The user may have added commands of their own to our group.
            let mut group = JsonText { text: json.elements(&names)?[*position].to_owned(), origin: self.file };
            while let Some(at) =
                group.elements(&[HOOKS])?.iter().position(|hook| self.is_our_command(&decode_element(hook)))
            {
                group.remove(&[HOOKS], at)?;
            }
            if group.elements(&[HOOKS])?.is_empty() {
                json.remove(&names, *position)?;
            } else {
                json.replace(&names, *position, &group.text)?;
            }
        }
        Ok(!ours.is_empty())
    }

    fn read(&self) -> Result<Contents<'_>> {
        let bytes =
            self.context.system.disk.read(self.file, MAX_TEXT).optional().at("read", self.file)?.unwrap_or_default();
        let text = String::from_utf8(bytes).map_err(|_| {
            Error::new(ErrorKind::Invalid, format!("{} is not UTF-8 text", escape_path(self.file))).with_path(self.file)
        })?;
        let (bom, text) = text.strip_prefix(BOM).map_or(("", text.as_str()), |rest| (BOM, rest));
        let blank = is_blank(text.as_bytes()).then(|| text.to_owned());
        let text = if blank.is_some() { NO_KEYS } else { text };
        Ok(Contents { bom, blank, json: JsonText { text: text.to_owned(), origin: self.file } })
    }

    /// A file that is a link, into a repository of dotfiles say, stays one.
    fn write(&self, text: &str) -> Result<()> {
        let target = link_target(self.file);
        self.context.system.disk.save_keeping_access(&target, text.as_bytes()).at("write", &target)
    }
}

impl Hook for SettingsHook<'_> {
    fn state(&self, program: &str) -> Result<HookState> {
        let json = self.read()?.json;
        let wanted = self.group(program)?;
        let mut has_any = false;
        let mut has_all = true;
        for event in self.agent.events.keys() {
            has_any |= !self.our_groups(&json, event)?.is_empty();
            has_all &= self.is_current(&json, event, &wanted)?;
        }
        Ok(match (has_any, has_all) {
            (false, _) => HookState::Absent,
            (true, false) => HookState::Outdated,
            (true, true) => HookState::Installed,
        })
    }

    fn install(&self, program: &str, before: HookState) -> Result<()> {
        let mut contents = self.read()?;
        let wanted = self.group(program)?;
        if before == HookState::Absent {
            let mut receipt = Receipt { blank_text: contents.blank.clone(), ..Receipt::begin(self.file) };
            for event in self.agent.events.keys() {
                receipt.existing_keys.insert(event.clone(), contents.json.existing_names(&[HOOKS, event])?);
            }
            receipt.save(self.context, self.file)?;
        }
        for event in self.agent.events.keys() {
            // A group that is right keeps its place, by which an agent may remember that the user trusts it.
            if !self.is_current(&contents.json, event, &wanted)? {
                self.take_out(&mut contents.json, event)?;
                contents.json.push(&[HOOKS, event], &wanted.to_string())?;
            }
        }
        self.write(&[contents.bom, &contents.json.text].concat())
    }

    fn remove(&self) -> Result<()> {
        let Contents { bom, mut json, .. } = self.read()?;
        let receipt = Receipt::load(self.context, self.file);
        for event in self.agent.events.keys().rev() {
            if self.take_out(&mut json, event)? {
                json.remove_if_empty(&[HOOKS, event], receipt.existing_keys.get(event).copied().unwrap_or(0))?;
            }
        }
        match &receipt.blank_text {
            Some(_) if json.text == NO_KEYS && receipt.made_file => {
                std::fs::remove_file(link_target(self.file)).at("remove", self.file)?;
            }
            Some(blank) if json.text == NO_KEYS => self.write(&[bom, blank].concat())?,
            _ => self.write(&[bom, &json.text].concat())?,
        }
        receipt.settle(self.context, self.file);
        Ok(())
    }
}
