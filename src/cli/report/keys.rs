//! The changes to a settings file's accepted keys. A value may be as large as its file, so none is ever decoded.

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::base::text::{escape, size};
use crate::manifest::KeyChange;

/// How many bytes of a value are shown as text. Nobody reads more than this on a terminal.
const MAX_SHOWN: usize = 64 << 10;

/// A document whose changes are kept out of its `Value`, because they may hold keys.
#[derive(Serialize)]
pub(crate) struct WithChanges<T> {
    #[serde(flatten)]
    pub document: Value,
    pub changes: Vec<T>,
}

/// One path's change.
#[derive(Serialize)]
pub(crate) struct WithKeys<K> {
    #[serde(flatten)]
    pub change: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keys: Option<K>,
}

impl Serialize for KeyChange {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut fields = to.serialize_struct("KeyChange", 3)?;
        fields.serialize_field("key", &self.key)?;
        for (name, text) in [("old", &self.old), ("new", &self.new)] {
            let value: Option<&RawValue> = text.as_deref().and_then(|text| serde_json::from_str(text).ok());
            fields.serialize_field(name, &value)?;
        }
        fields.end()
    }
}

pub(crate) fn shown_value(value: &str) -> String {
    if value.len() <= MAX_SHOWN {
        return escape(value);
    }
    let start = &value[..value.floor_char_boundary(MAX_SHOWN)];
    format!("{}... ({} in all; --json has the whole value)", escape(start), size(value.len() as u64))
}
