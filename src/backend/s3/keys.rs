//! The keys that sign S3 requests: fixed ones, or temporary ones that are renewed before they expire.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use serde::Deserialize;
use tracing::debug;

use super::roles::Role;
use crate::backend::attempt::Attempt;
use crate::backend::deadline::Deadline;
use crate::backend::http::Network;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::threads::lock;
use crate::os::{Program, System};

/// Temporary keys are renewed this long before they expire. Amazon's services offer new ones from five minutes before.
const RENEWAL_MARGIN: SignedDuration = SignedDuration::from_mins(4);

/// Long enough to unlock a password manager or touch a token.
const PROCESS_TIMEOUT: Duration = Duration::from_secs(5 * 60);

/// Its fields are named as a `credential_process` and the metadata services print them.
#[derive(Clone, Default, Deserialize)]
pub(crate) struct Credentials {
    #[serde(rename = "AccessKeyId")]
    pub id: String,
    #[serde(rename = "SecretAccessKey")]
    pub secret: String,
    #[serde(rename = "SessionToken", alias = "Token")]
    pub session_token: Option<String>,
    #[serde(rename = "Expiration")]
    expires: Option<Timestamp>,
}

impl Credentials {
    /// An id without a secret, or the reverse, is returned for `check` to refuse. Ignoring it would let the
    /// search go on to the profile, which may hold another account's keys.
    pub(super) fn find(setting: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let id = setting("aws_access_key_id");
        let secret = setting("aws_secret_access_key");
        if id.is_none() && secret.is_none() {
            return None;
        }
        Some(Self {
            id: id.unwrap_or_default(),
            secret: secret.unwrap_or_default(),
            session_token: setting("aws_session_token"),
            expires: None,
        })
    }

    pub(super) fn check(&self) -> Result<()> {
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

pub(super) enum KeyOrigin {
    Fixed(Credentials),
    /// A program and its arguments.
    Process(Vec<String>),
    Role(Role),
}

pub(super) struct CurrentKeys {
    origin: KeyOrigin,
    system: System,
    /// `None` before the first request.
    current: Mutex<Option<Credentials>>,
    /// When they were last fetched. The one thread that renews them holds it.
    fetched: Mutex<Timestamp>,
}

impl CurrentKeys {
    pub fn new(origin: KeyOrigin, system: &System) -> Self {
        Self { origin, system: system.clone(), current: Mutex::default(), fetched: Mutex::new(Timestamp::UNIX_EPOCH) }
    }

    pub fn renew_if_due(&self, network: &Network, deadline: &Deadline) -> Attempt<()> {
        let mut fetched = lock(&self.fetched);
        let now = self.system.clock.now();
        // Keys that never last as long as the margin would otherwise be fetched for every request.
        let soon = now + RENEWAL_MARGIN.min(now.duration_since(*fetched).abs());
        if lock(&self.current).as_ref().is_none_or(|keys| keys.expires.is_some_and(|expires| expires < soon)) {
            let keys = self.fetch(network, deadline)?;
            *lock(&self.current) = Some(keys);
            *fetched = now;
        }
        // Waiting for keys is no stall of the request.
        deadline.renew();
        Ok(())
    }

    fn fetch(&self, network: &Network, deadline: &Deadline) -> Attempt<Credentials> {
        match &self.origin {
            KeyOrigin::Fixed(keys) => Ok(keys.clone()),
            KeyOrigin::Process(argv) => {
                const NAME: &str = "the profile's credential_process";
                let printed = Program::new(argv).shown_as(NAME).keep_terminal().output(PROCESS_TIMEOUT, &self.system);
                self.system.check_interrupt()?;
                // A program that is missing must not pass for a store that is.
                Ok(parse(&printed.map_err(|error| error.with_kind(ErrorKind::Key))?, NAME)?)
            }
            KeyOrigin::Role(role) => Ok(parse(&network.run(deadline, role.fetch(&self.system.disk))??, role.name())?),
        }
    }
}

/// The error does not repeat the text, which may hold a secret.
pub(super) fn parse(json: &[u8], origin: &str) -> Result<Credentials> {
    let keys: Credentials = serde_json::from_slice(json).map_err(|_| {
        Error::new(ErrorKind::Key, format!("{origin} did not give JSON with an AccessKeyId and a SecretAccessKey"))
    })?;
    keys.check()?;
    debug!(expires = ?keys.expires, "got S3 keys from {origin}");
    Ok(keys)
}

impl fmt::Debug for CurrentKeys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("CurrentKeys")
    }
}

#[async_trait::async_trait]
impl CredentialProvider for CurrentKeys {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let keys = lock(&self.current).clone().unwrap_or_default();
        Ok(Arc::new(AwsCredential { key_id: keys.id, secret_key: keys.secret, token: keys.session_token }))
    }
}
