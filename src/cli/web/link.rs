//! The parameters in a page's address: reading them, and writing links.
//!
//! A path may be any bytes, and a form carries only text without line breaks. So a value that is anything else is
//! given in hexadecimal, under its name with `_hex` at the end.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use maud::{Markup, Render, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// What is escaped in a value. The rest stays readable in the address bar.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'@');

#[derive(Clone, Default, serde::Deserialize)]
#[serde(transparent)]
pub(super) struct Params(BTreeMap<String, String>);

impl Params {
    /// An empty one counts as absent, since that is how a form sends a field that was left alone.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|text| !text.is_empty())
    }

    pub fn has(&self, name: &str) -> bool {
        self.text(name).is_some()
    }

    pub fn number(&self, name: &str) -> usize {
        self.text(name).and_then(|text| text.parse::<u32>().ok()).unwrap_or(0) as usize
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        match self.text(&format!("{name}_hex")) {
            Some(digits) => hex::decode(digits).ok().map(|bytes| OsString::from_vec(bytes).into()),
            None => self.text(name).map(PathBuf::from),
        }
    }
}

/// A page with its parameters. It renders as a relative address.
#[derive(Clone)]
pub(super) struct Link {
    pub page: &'static str,
    params: Params,
}

impl Link {
    pub fn to(page: &'static str) -> Self {
        Self { page, params: Params::default() }
    }

    pub fn with_all(page: &'static str, params: &Params) -> Self {
        Self { page, params: params.clone() }
    }

    /// An empty value takes the parameter away.
    pub fn with(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let value = value.as_ref();
        let hex_name = format!("{name}_hex");
        self.params.0.retain(|other, _| other != name && *other != hex_name);
        match value.to_str().filter(|text| !text.contains(char::is_control)) {
            Some("") => None,
            Some(text) => self.params.0.insert(name.to_owned(), text.to_owned()),
            None => self.params.0.insert(hex_name, hex::encode(value.as_bytes())),
        };
        self
    }

    pub fn with_number(self, name: &str, number: usize) -> Self {
        self.with(name, if number == 0 { String::new() } else { number.to_string() })
    }

    pub fn without(mut self, names: &[&str]) -> Self {
        for name in names {
            self = self.with(name, "");
        }
        self
    }

    /// Its parameters, for a form that leads to its page.
    pub fn hidden_fields(&self) -> Markup {
        html! { @for (name, value) in &self.params.0 { input type="hidden" name=(name) value=(value); } }
    }

    pub fn address(&self) -> String {
        let mut query = Vec::new();
        for (name, value) in &self.params.0 {
            query.push(format!("{}={}", utf8_percent_encode(name, ESCAPED), utf8_percent_encode(value, ESCAPED)));
        }
        if query.is_empty() { self.page.to_owned() } else { format!("{}?{}", self.page, query.join("&")) }
    }
}

impl Render for Link {
    fn render(&self) -> Markup {
        html! { (self.address()) }
    }
}

#[cfg(test)]
mod tests {
    use axum::extract::Query;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn follow(address: &str) -> Option<Params> {
        Query::try_from_uri(&format!("/{address}").parse().ok()?).ok().map(|Query(params)| params)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_link_leads_to_the_very_path_that_it_was_given(
            bytes in prop_oneof![prop::collection::vec(any::<u8>(), 1..20), "[ -~é\n]{1,20}".prop_map(String::into_bytes)],
        ) {
            let path = PathBuf::from(OsString::from_vec(bytes));
            let params = follow(&Link::to("file").with("path", "earlier").with("path", &path).address()).unwrap();
            prop_assert_eq!(params.path("path").map(PathBuf::into_os_string), Some(path.into_os_string()));
        }

        #[test]
        fn any_query_means_the_same_when_it_is_handed_on(query in "(&?(path|path_hex|from|%ff|)=?([0-9a-f+/=-]|%[0-9a-fz]{0,2}){0,12}){0,4}") {
            let params = follow(&format!("file?{query}")).unwrap();
            let again = follow(&Link::with_all("file", &params).address()).unwrap();
            prop_assert_eq!((again.path("path"), again.number("from")), (params.path("path"), params.number("from")));
        }
    }
}
