//! The endpoint, region and keys for S3. They come from the caller or from the AWS files. No metadata service is
//! asked unless the profile says so.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use reqwest::Url;

use super::keys::{Credentials, KeyOrigin};
use super::profile::read_profile;
use super::roles::RoleServices;
use crate::backend::address::is_word;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::{escape, escape_path};
use crate::os::{Disk, split_command_line};

/// The region that AWS itself assumes, and that most other providers accept.
const DEFAULT_REGION: &str = "us-east-1";

/// An endpoint, region or credentials given here beat those of the profile.
#[derive(Clone, Default)]
pub(crate) struct S3Access {
    pub endpoint: Option<String>,
    pub region: Option<String>,
    pub credentials: Option<Credentials>,
    pub profile: Option<String>,
    pub credentials_file: Option<PathBuf>,
    pub config_file: Option<PathBuf>,
    pub role_services: RoleServices,
}

/// Settings that are complete, and fit to go in a request.
pub(super) struct S3Settings {
    pub endpoint: Url,
    pub region: String,
    pub keys: KeyOrigin,
    /// Whether the profile asks for the bucket's name in the host, and not in the path.
    is_virtual_hosted: bool,
}

impl S3Settings {
    /// The endpoint with the bucket in its host, if that is asked for and an address can have it.
    pub fn host_of_bucket(&self, bucket: &str) -> Option<Url> {
        let domain = self.endpoint.domain().filter(|_| self.is_virtual_hosted)?;
        let mut url = self.endpoint.clone();
        url.set_host(Some(&format!("{bucket}.{domain}"))).ok()?;
        Some(url)
    }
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
            role_services: RoleServices::from_variables(&var),
        }
    }

    pub(super) fn settings(&self, disk: &Disk) -> Result<S3Settings> {
        let name = self.profile.as_deref().unwrap_or("default");
        let mut profile = HashMap::new();
        let is_complete = self.credentials.is_some() && self.endpoint.is_some() && self.region.is_some();
        for file in [&self.config_file, &self.credentials_file].into_iter().flatten() {
            match read_profile(disk, file, name) {
                Ok(settings) => profile.extend(settings),
                Err(_) if is_complete => {}
                Err(error) => return Err(error),
            }
        }
        let setting = |key: &str| profile.get(key).cloned();
        let keys = if let Some(credentials) = self.credentials.clone().or_else(|| Credentials::find(setting)) {
            credentials.check()?;
            KeyOrigin::Fixed(credentials)
        } else if let Some(command) = setting("credential_process") {
            KeyOrigin::Process(split_command_line(&command)?)
        } else if let Some(role) = self.role_services.role_of(setting)? {
            KeyOrigin::Role(role)
        } else {
            return Err(self.no_credentials(name));
        };
        let region = self.region.clone().or_else(|| setting("region")).unwrap_or_else(|| DEFAULT_REGION.to_owned());
        if !is_word(&region, "-_.") {
            return Err(Error::new(ErrorKind::Invalid, format!("\"{}\" is not a region", escape(&region))));
        }
        let endpoint = self.endpoint.clone().or_else(|| setting("endpoint_url"));
        let endpoint = parse_endpoint(&endpoint.unwrap_or_else(|| format!("https://s3.{region}.amazonaws.com")))?;
        let is_virtual_hosted = setting("addressing_style").is_some_and(|style| style == "virtual");
        Ok(S3Settings { endpoint, region, keys, is_virtual_hosted })
    }

    fn no_credentials(&self, profile: &str) -> Error {
        let file = match &self.credentials_file {
            Some(path) => escape_path(path),
            None => "the AWS credentials file".to_owned(),
        };
        let message = format!("no S3 credentials are set, and the profile \"{}\" has none", escape(profile));
        Error::new(ErrorKind::Key, message)
            .with_hint(format!("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or put them in {file}"))
    }
}

/// The error does not repeat the text, which may hold a password.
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

#[cfg(test)]
mod tests {
    use super::*;

    const KEYS: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", "set"), ("AWS_SECRET_ACCESS_KEY", "s")];

    fn settings(variables: &[(&str, &str)], credentials: &str, config: &str) -> Result<S3Settings> {
        let home = tempfile::tempdir().unwrap();
        std::fs::create_dir(home.path().join(".aws")).unwrap();
        std::fs::write(home.path().join(".aws/credentials"), credentials).unwrap();
        std::fs::write(home.path().join(".aws/config"), config).unwrap();
        let var = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned());
        S3Access::from_variables(&var, home.path()).settings(&Disk::default())
    }

    fn fixed(settings: &S3Settings) -> &Credentials {
        let KeyOrigin::Fixed(credentials) = &settings.keys else { panic!("the keys are not fixed") };
        credentials
    }

    #[test]
    fn a_profile_is_read_from_both_files_however_they_were_saved() {
        let credentials = "\u{feff}[backup] # nightly\r\n; aws_access_key_id = old\r\n  AWS_ACCESS_KEY_ID=mine\r\n  \
                           aws_secret_access_key = a=b\r\n[default]\r\naws_access_key_id = other";
        let config = "[profile backup]\ns3 =\n  endpoint_url = http://localhost:9\nsqs =\n  \
                      endpoint_url = http://localhost:1\nregion = eu-west-3";
        let found = settings(&[("AWS_PROFILE", "backup"), ("AWS_REGION", "")], credentials, config).unwrap();
        assert_eq!((&*fixed(&found).id, &*fixed(&found).secret), ("mine", "a=b"));
        assert_eq!((found.endpoint.as_str(), &*found.region), ("http://localhost:9/", "eu-west-3"));
    }

    #[test]
    fn variables_beat_the_profile_and_never_mix_with_its_keys() {
        let credentials = "[default]\naws_access_key_id = a\naws_secret_access_key = b\naws_session_token = c\n";
        let found = settings(&KEYS, credentials, "[default]\nregion = eu-west-3\n").unwrap();
        assert_eq!((&*fixed(&found).id, &fixed(&found).session_token), ("set", &None));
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
