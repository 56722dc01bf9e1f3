//! What an agent tells its hook. The modules say it in the same shape as the agents that run commands.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::base::error::{Error, ErrorKind, Result};
use crate::manifest::BOM;

/// A payload holds the whole of a file that is about to be written, or the whole prompt.
const MAX_PAYLOAD: u64 = 256 << 20;

/// The arguments of a tool that say best what it is about to do to which file.
const PATH_ARGUMENTS: [&str; 4] = ["file_path", "filePath", "path", "notebook_path"];
const COMMAND_ARGUMENTS: [&str; 2] = ["command", "cmd"];

/// The prompt and the tool's input are only labels. They are decoded later, so that half an emoji in them, which
/// JavaScript writes out as it is, does not cost the checkpoint.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Payload {
    pub hook_event_name: String,
    pub session_id: Option<String>,
    pub cwd: Option<PathBuf>,
    prompt: Option<Box<RawValue>>,
    pub tool_name: Option<String>,
    tool_input: Option<Box<RawValue>>,
}

/// The value, or its spelling if it cannot be decoded.
fn decode(raw: Option<&RawValue>) -> Value {
    let spelling = raw.map_or("null", RawValue::get);
    serde_json::from_str(spelling).unwrap_or_else(|_| spelling.into())
}

impl Payload {
    /// Reads one JSON object, and does not wait for the input to end.
    pub fn read(input: impl Read) -> Result<Self> {
        let mut input = BufReader::new(input.take(MAX_PAYLOAD));
        if input.fill_buf().is_ok_and(|start| start.starts_with(BOM.as_bytes())) {
            input.consume(BOM.len());
        }
        Self::deserialize(&mut serde_json::Deserializer::from_reader(input))
            .map_err(|cause| Error::new(ErrorKind::Invalid, format!("the agent's message cannot be read: {cause}")))
    }

    pub fn prompt(&self) -> String {
        decode(self.prompt.as_deref()).as_str().unwrap_or_default().to_owned()
    }

    /// The shell command that is about to run, or else the tool's name and its file.
    pub fn tool_call(&self) -> String {
        let input = decode(self.tool_input.as_deref());
        let argument = |names: &[&str]| names.iter().find_map(|name| input[name].as_str());
        let tool = self.tool_name.as_deref().unwrap_or_default();
        if let Some(command) = argument(&COMMAND_ARGUMENTS) {
            return command.to_owned();
        }
        let Some(path) = argument(&PATH_ARGUMENTS).map(Path::new) else { return tool.to_owned() };
        let short = self.cwd.as_ref().and_then(|cwd| path.strip_prefix(cwd).ok()).unwrap_or(path);
        format!("{tool} {}", short.display())
    }
}
