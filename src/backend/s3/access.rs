//! The endpoint, region and keys for S3. They come from the caller or from the AWS files, never from the network.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use reqwest::Url;

use crate::backend::address::is_word;
use crate::base::error::{At, Error, ErrorKind, Optional, Result};
use crate::base::text::{escape, escape_path};
use crate::os::Disk;

const FILE_LIMIT: u64 = 16 << 20;

#[derive(Clone)]
pub(crate) struct Credentials {
    pub id: String,
    pub secret: String,
    pub session_token: Option<String>,
}

/// An endpoint, region or credentials given here beat those of the profile.
#[derive(Clone, Default)]
pub(crate) struct S3Access {
    pub endpoint: Option<String>,
    pub region: Option<String>,
    pub credentials: Option<Credentials>,
    pub profile: Option<String>,
    pub credentials_file: Option<PathBuf>,
    pub config_file: Option<PathBuf>,
}

/// Settings that are complete, and fit to go in a request.
pub(super) struct Settings {
    pub endpoint: Url,
    pub region: String,
    pub credentials: Credentials,
}

impl S3Access {
    /// Reads the usual `AWS_*` variables through `var`. An empty one counts as unset.
    pub fn from_variables(var: &dyn Fn(&str) -> Option<String>, home: &Path) -> Self {
        let var = |name: &str| var(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let file = |name, usual| Some(var(name).map_or_else(|| home.join(usual), PathBuf::from));
        Self {
            endpoint: var("AWS_ENDPOINT_URL_S3").or_else(|| var("AWS_ENDPOINT_URL")),
            region: var("AWS_REGION").or_else(|| var("AWS_DEFAULT_REGION")),
            credentials: Credentials::find(|name| var(&name.to_ascii_uppercase())),
            profile: var("AWS_PROFILE"),
            credentials_file: file("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"),
            config_file: file("AWS_CONFIG_FILE", ".aws/config"),
        }
    }

    pub(super) fn settings(&self, disk: &Disk) -> Result<Settings> {
        let name = self.profile.as_deref().unwrap_or("default");
        let mut profile = HashMap::new();
        if self.credentials.is_none() || self.endpoint.is_none() || self.region.is_none() {
            for file in [&self.config_file, &self.credentials_file].into_iter().flatten() {
                profile.extend(read_profile(disk, file, name)?);
            }
        }
        let setting = |key: &str| profile.get(key).cloned();
        let credentials = self.credentials.clone().or_else(|| Credentials::find(setting)).ok_or_else(|| {
            let file = self.credentials_file.as_deref().map_or("the AWS credentials file".into(), escape_path);
            let hint = format!("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or put them in {file}");
            let message = format!("no S3 credentials are set, and the profile \"{}\" has none", escape(name));
            Error::new(ErrorKind::Key, message).with_hint(hint)
        })?;
        credentials.check()?;
        let region = self.region.clone().or_else(|| setting("region")).unwrap_or_else(|| "us-east-1".to_owned());
        if !is_word(&region, "-_.") {
            return Err(Error::new(ErrorKind::Invalid, format!("\"{}\" is not a region", escape(&region))));
        }
        let endpoint = self.endpoint.clone().or_else(|| setting("endpoint_url"));
        let endpoint = parse_endpoint(&endpoint.unwrap_or_else(|| format!("https://s3.{region}.amazonaws.com")))?;
        Ok(Settings { endpoint, region, credentials })
    }
}

impl Credentials {
    /// Half a pair is kept, for `check` to name, so that it never falls through to another account's keys.
    fn find(setting: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let (id, secret) = (setting("aws_access_key_id"), setting("aws_secret_access_key"));
        (id.is_some() || secret.is_some()).then(|| Self {
            id: id.unwrap_or_default(),
            secret: secret.unwrap_or_default(),
            session_token: setting("aws_session_token"),
        })
    }

    fn check(&self) -> Result<()> {
        let fits_a_header = |text: &String| text.bytes().all(|byte| byte.is_ascii_graphic());
        let fault = if self.id.is_empty() {
            "lack the access key id"
        } else if self.secret.is_empty() {
            "lack the secret access key"
        } else if !fits_a_header(&self.id) || !self.session_token.iter().all(fits_a_header) {
            "hold a space or a character that is not printable ASCII"
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::Key, format!("the S3 credentials {fault}"))
            .with_hint("check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN, or the profile"))
    }
}

fn parse_endpoint(text: &str) -> Result<Url> {
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.as_str() == url.origin().ascii_serialization() + url.path()
            && url.as_str().parse::<http::Uri>().is_ok()
    };
    Url::parse(text).ok().filter(is_plain).ok_or_else(|| {
        Error::new(ErrorKind::Invalid, "the S3 endpoint is not a plain http or https URL")
            .with_hint("write it as https://host or http://host:port, with no user, password or query")
    })
}

/// The settings under `[name]` or `[profile name]`. A missing file has none.
fn read_profile(disk: &Disk, path: &Path, name: &str) -> Result<HashMap<String, String>> {
    let bytes = disk.read(path, FILE_LIMIT).optional().at("read", path)?.unwrap_or_default();
    let text = str::from_utf8(&bytes)
        .map_err(|_| Error::new(ErrorKind::Invalid, format!("{} is not UTF-8 text", escape_path(path))))?;
    let mut settings = HashMap::new();
    let mut inside = false;
    // A key with no value opens a block of further-indented settings for one service, which may not be S3.
    let mut block: Option<(usize, bool)> = None;
    for line in text.trim_start_matches('\u{feff}').lines() {
        let indent = line.len() - line.trim_start().len();
        let line = line.trim();
        if let Some((header, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            inside = header.trim().strip_prefix("profile ").unwrap_or(header).trim() == name;
            block = None;
        } else if let Some((key, value)) = line.split_once('=').filter(|_| inside && !line.starts_with(['#', ';'])) {
            let (key, value) = (key.trim().to_ascii_lowercase(), value.trim());
            block = block.filter(|(outer, _)| indent > *outer);
            if value.is_empty() {
                block = block.or(Some((indent, key == "s3")));
            } else if block.is_none_or(|(_, is_s3)| is_s3) {
                settings.insert(key, value.to_owned());
            }
        }
    }
    Ok(settings)
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEYS: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", "set"), ("AWS_SECRET_ACCESS_KEY", "s")];

    fn settings(variables: &[(&str, &str)], credentials: &str, config: &str) -> Result<Settings> {
        let home = tempfile::tempdir().unwrap();
        std::fs::create_dir(home.path().join(".aws")).unwrap();
        std::fs::write(home.path().join(".aws/credentials"), credentials).unwrap();
        std::fs::write(home.path().join(".aws/config"), config).unwrap();
        let var = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned());
        S3Access::from_variables(&var, home.path()).settings(&Disk::default())
    }

    #[test]
    fn a_profile_is_read_from_both_files_however_they_were_saved() {
        let credentials = "\u{feff}[backup] # nightly\r\n; aws_access_key_id = old\r\n  AWS_ACCESS_KEY_ID=mine\r\n  \
                           aws_secret_access_key = a=b\r\n[default]\r\naws_access_key_id = other";
        let config = "[profile backup]\ns3 =\n  endpoint_url = http://localhost:9\nsqs =\n  \
                      endpoint_url = http://localhost:1\nregion = eu-west-3";
        let found = settings(&[("AWS_PROFILE", "backup"), ("AWS_REGION", "")], credentials, config).unwrap();
        assert_eq!((&*found.credentials.id, &*found.credentials.secret), ("mine", "a=b"));
        assert_eq!((found.endpoint.as_str(), &*found.region), ("http://localhost:9/", "eu-west-3"));
    }

    #[test]
    fn variables_beat_the_profile_and_never_mix_with_its_keys() {
        let credentials = "[default]\naws_access_key_id = a\naws_secret_access_key = b\naws_session_token = c\n";
        let found = settings(&KEYS, credentials, "[default]\nregion = eu-west-3\n").unwrap();
        assert_eq!((&*found.credentials.id, found.credentials.session_token), ("set", None));
        assert_eq!(found.endpoint.as_str(), "https://s3.eu-west-3.amazonaws.com/");
        let half = settings(&KEYS[..1], credentials, "").err().unwrap();
        assert_eq!(half.to_string(), "the S3 credentials lack the secret access key");
    }

    #[test]
    fn missing_credentials_name_the_profile() {
        let error = settings(&[("AWS_PROFILE", "typo")], "[default]\naws_access_key_id = a\n", "").err().unwrap();
        assert_eq!(error.to_string(), "no S3 credentials are set, and the profile \"typo\" has none");
    }

    #[test]
    fn settings_that_cannot_go_in_a_request_are_refused() {
        for (bad, kind) in [
            (("AWS_ENDPOINT_URL", "localhost:9000"), ErrorKind::Invalid),
            (("AWS_ENDPOINT_URL", "http://me:secret@localhost"), ErrorKind::Invalid),
            (("AWS_ENDPOINT_URL", "http://localhost/?a"), ErrorKind::Invalid),
            (("AWS_REGION", "eu/west"), ErrorKind::Invalid),
            (("AWS_SESSION_TOKEN", "a\nb"), ErrorKind::Key),
        ] {
            assert_eq!(settings(&[KEYS[0], KEYS[1], bad], "", "").err().unwrap().kind(), kind, "{bad:?}");
        }
    }
}
