//! Guards as they are written: conditions that block a verb. Each has exactly one test.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::input::{Scalar, checked};
use super::pattern::KeyName;
use crate::base::path::RelPath;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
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

/// A path that is absolute or starts with `~/` is on the host. Any other lies in the root.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum GuardTest {
    Key { file: String, key: String, equals: Value },
    Exists(String),
    Locked(String),
    Command { argv: Vec<String>, timeout: Duration },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a guard's table")]
struct Fields {
    on: Option<Vec<Verb>>,
    file: Option<String>,
    key: Option<KeyName>,
    equals: Option<Scalar>,
    exists: Option<String>,
    locked: Option<String>,
    command: Option<Vec<String>>,
    timeout: Option<Scalar>,
    message: Option<String>,
}

impl<'de> Deserialize<'de> for Guard {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        checked(from, "a guard's table", Fields::into_guard)
    }
}

impl Fields {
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
                Some(GuardTest::Key { file: path(file)?, key: key.text, equals: equals.0 })
            }
            (None, None, None) => None,
            _ => return Err("a guard needs `file`, `key` and `equals` together, or none of them".to_owned()),
        };
        let test = match (key_test, self.exists, self.locked, self.command) {
            (Some(test), None, None, None) => test,
            (None, Some(exists), None, None) => GuardTest::Exists(path(exists)?),
            (None, None, Some(locked), None) => GuardTest::Locked(path(locked)?),
            (None, None, None, Some(argv)) if argv.is_empty() => return Err("`command` is empty".to_owned()),
            (None, None, None, Some(argv)) => {
                GuardTest::Command { argv, timeout: self.timeout.map_or(Ok(DEFAULT_TIMEOUT), timeout)? }
            }
            _ => return Err("a guard takes exactly one of `file`, `exists`, `locked` and `command`".to_owned()),
        };
        Ok(Guard { on, test, message: self.message })
    }
}

fn path(text: String) -> Result<String, String> {
    let on_host = text.starts_with('/') || text.starts_with("~/");
    if on_host || RelPath::typed(Path::new(&text), None).is_ok_and(|path| !path.is_root()) {
        return Ok(text);
    }
    Err(format!("the guard's path `{text}` must be absolute, start with `~/`, or lie inside the root"))
}

fn timeout(Scalar(value): Scalar) -> Result<Duration, String> {
    let duration = match &value {
        Value::String(text) => text.parse::<jiff::SignedDuration>().ok().and_then(|signed| signed.try_into().ok()),
        seconds => seconds.as_f64().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
    };
    duration
        .filter(|duration| !duration.is_zero() && *duration <= MAX_TIMEOUT)
        .ok_or_else(|| format!("{value} is not a valid `timeout`: write a time up to a day, such as \"30s\" or \"2m\""))
}
