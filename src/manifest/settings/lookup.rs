//! Reading one value of a settings file, for a guard or for a setting that moves state out of the root.
//! What is read here is only compared, and is never stored.

use std::borrow::Cow;
use std::path::Path;

use super::json::{SettingsFile, input_of, is_blank, scalar};
use super::syntax;
use crate::base::error::Result;

/// The value of the key that a guard tests, unless it is an array or an object. A dot in `dotted` steps into an
/// object. A blank file is an error here: a guard must not pass because its file was caught while being written.
pub(crate) fn json_key(bytes: &[u8], dotted: &str, origin: &Path) -> Result<Option<serde_json::Value>> {
    let names: Vec<&str> = dotted.split('.').collect();
    let settings = SettingsFile::parse(bytes, origin, [names.clone()])?;
    if is_blank(bytes) {
        return Err(settings.input.invalid(0, "expected a JSON object, but the file is empty"));
    }
    match settings.get(&names)? {
        Some(value) => scalar(settings.input, value),
        None => Ok(None),
    }
}

/// The value of a setting, unless it is an array or an object, under any spelling that .NET reads: any case, and
/// `"A:B"` for a nested key. Of several, the last counts.
pub(crate) fn json_setting(bytes: &[u8], dotted: &str, origin: &Path) -> Result<Option<serde_json::Value>> {
    let input = input_of(bytes, origin)?;
    let names: Vec<Cow<'_, str>> = dotted.split('.').map(Cow::Borrowed).collect();
    let wanted: String = dotnet_spelling(&names).collect();
    let mut last = None;
    syntax::parse(input, &mut |names, member| {
        if dotnet_spelling(names).eq(wanted.chars()) {
            last = Some(member.value);
        }
    })?;
    match last {
        Some(value) => scalar(input, &value),
        None => Ok(None),
    }
}

/// The names in lower case with a colon after each. That is the same for `{"A": {"b": 1}}` and `{"a:B": 1}`.
fn dotnet_spelling(names: &[Cow<'_, str>]) -> impl Iterator<Item = char> {
    names.iter().flat_map(|name| name.chars().chain([':'])).flat_map(char::to_lowercase)
}
