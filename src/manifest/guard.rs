//! Guards as they are written: conditions that block a verb. Each has exactly one test.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::input::{Scalar, checked};
use super::pattern::{KeyName, is_host_path};
use crate::base::path::RelPath;

/// A guard's command only asks about a state, so one that takes longer than this has most likely hung.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// A nightly backup has to end before the next one begins.
const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Guard {
    pub on: Vec<Verb>,
    pub test: GuardTest,
    pub message: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Verb {
    Create,
    Restore,
}

/// The condition under which a guard blocks.
///
/// A path that is absolute or starts with `~/` is on the host. Any other lies in the root.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum GuardTest {
    /// A key of a JSON file has this value.
    Key { file: String, key: String, equals: Value },
    /// Something has this path.
    Exists(String),
    /// A process holds a lock on this file.
    Locked(String),
    /// A program with one of these names is running, and this root is the one that it uses.
    Running(Vec<String>),
    /// This command fails.
    Command { argv: Vec<String>, timeout: Duration },
}

/// A guard as it is written.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a guard's table")]
struct GuardFields {
    on: Option<Vec<Verb>>,
    file: Option<String>,
    key: Option<KeyName>,
    equals: Option<Scalar>,
    exists: Option<String>,
    locked: Option<String>,
    running: Option<Vec<String>>,
    command: Option<Vec<String>>,
    timeout: Option<Scalar>,
    message: Option<String>,
}

impl<'de> Deserialize<'de> for Guard {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        checked(from, "a guard's table", GuardFields::into_guard)
    }
}

impl GuardFields {
    fn into_guard(self) -> Result<Guard, String> {
        let on = self.on.unwrap_or_else(|| vec![Verb::Create, Verb::Restore]);
        if on.is_empty() {
            return Err("`on` is empty, so this guard would never apply".to_owned());
        }
        if self.timeout.is_some() && self.command.is_none() {
            return Err("`timeout` belongs to a guard with `command`".to_owned());
        }
        let key_test = match (self.file, self.key, self.equals) {
            (Some(file), Some(key), Some(equals)) => {
                Some(GuardTest::Key { file: checked_path(file)?, key: key.text, equals: equals.0 })
            }
            (None, None, None) => None,
            _ => return Err("a guard needs `file`, `key` and `equals` together, or none of them".to_owned()),
        };
        let mut tests = Vec::from_iter(key_test);
        if let Some(exists) = self.exists {
            tests.push(GuardTest::Exists(checked_path(exists)?));
        }
        if let Some(locked) = self.locked {
            tests.push(GuardTest::Locked(checked_path(locked)?));
        }
        if let Some(programs) = self.running {
            if programs.is_empty() {
                return Err("`running` is empty".to_owned());
            }
            tests.push(GuardTest::Running(programs));
        }
        if let Some(argv) = self.command {
            if argv.is_empty() {
                return Err("`command` is empty".to_owned());
            }
            let timeout = match self.timeout {
                Some(written) => parse_timeout(written)?,
                None => DEFAULT_TIMEOUT,
            };
            tests.push(GuardTest::Command { argv, timeout });
        }
        let Ok([test]) = <[GuardTest; 1]>::try_from(tests) else {
            return Err("a guard takes exactly one of `file`, `exists`, `locked`, `running` and `command`".to_owned());
        };
        Ok(Guard { on, test, message: self.message })
    }
}

fn checked_path(text: String) -> Result<String, String> {
    if is_host_path(&text) || RelPath::typed(Path::new(&text), None).is_ok_and(|path| !path.is_root()) {
        return Ok(text);
    }
    Err(format!("the guard's path `{text}` must be absolute, start with `~/`, or lie inside the root"))
}

/// Takes a text such as `"2m"`, or a number of seconds.
fn parse_timeout(Scalar(value): Scalar) -> Result<Duration, String> {
    let duration = match &value {
        Value::String(text) => text.parse::<jiff::SignedDuration>().ok().and_then(|signed| signed.try_into().ok()),
        seconds => seconds.as_f64().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
    };
    match duration {
        Some(duration) if !duration.is_zero() && duration <= MAX_TIMEOUT => Ok(duration),
        _ => Err(format!("{value} is not a valid `timeout`: write a time up to a day, such as \"30s\" or \"2m\"")),
    }
}
