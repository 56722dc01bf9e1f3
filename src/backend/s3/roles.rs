//! Temporary keys for the role of an EC2 instance or of a container. A profile's `credential_source` asks for them.

use std::path::PathBuf;
use std::time::Duration;

use reqwest::{Client, RequestBuilder};

use crate::backend::attempt::{Attempt, AttemptError};
use crate::backend::http::direct_client;
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::text::escape;
use crate::os::Disk;

const INSTANCE_SERVICE: &str = "http://169.254.169.254";
const CONTAINER_SERVICE: &str = "http://169.254.170.2";

/// The services are on the machine's own host, so one that takes longer than this is not there.
const TIMEOUT: Duration = Duration::from_secs(5);

/// Far more than keys or a token take.
const MAX_ANSWER: usize = 64 << 10;

/// Where the variables say that the services are.
#[derive(Clone, Default)]
pub(crate) struct RoleServices {
    instance: Option<String>,
    container: Option<String>,
    token: Option<String>,
    token_file: Option<PathBuf>,
}

pub(super) enum Role {
    Instance { service: String },
    Container { url: String, token: Option<String>, token_file: Option<PathBuf> },
}

impl RoleServices {
    pub(super) fn from_variables(var: &dyn Fn(&str) -> Option<String>) -> Self {
        let relative = var("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI").map(|path| format!("{CONTAINER_SERVICE}{path}"));
        Self {
            instance: var("AWS_EC2_METADATA_SERVICE_ENDPOINT"),
            container: relative.or_else(|| var("AWS_CONTAINER_CREDENTIALS_FULL_URI")),
            token: var("AWS_CONTAINER_AUTHORIZATION_TOKEN"),
            token_file: var("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE").map(PathBuf::from),
        }
    }

    /// The role that a profile with these settings asks for, if any.
    pub(super) fn role_of(&self, setting: impl Fn(&str) -> Option<String>) -> Result<Option<Role>> {
        let refused = |message: String| Err(Error::new(ErrorKind::Key, message));
        if setting("role_arn").is_some() {
            return Err(Error::new(ErrorKind::Key, "the profile has a role_arn, and snapkeep assumes no other role")
                .with_hint(
                    "use a second profile with `credential_process = aws configure export-credentials --profile NAME`",
                ));
        }
        match setting("credential_source").as_deref() {
            None => Ok(None),
            Some("Ec2InstanceMetadata") => {
                let service = self.instance.clone().or_else(|| setting("ec2_metadata_service_endpoint"));
                let service = service.as_deref().unwrap_or(INSTANCE_SERVICE).trim_end_matches('/').to_owned();
                Ok(Some(Role::Instance { service }))
            }
            Some("EcsContainer") => match self.container.clone() {
                Some(url) => {
                    Ok(Some(Role::Container { url, token: self.token.clone(), token_file: self.token_file.clone() }))
                }
                None => refused(
                    "the profile asks for a container's role, and no AWS_CONTAINER_CREDENTIALS_* variable is set"
                        .into(),
                ),
            },
            Some(other) => refused(format!(
                "a credential_source is Ec2InstanceMetadata or EcsContainer, not \"{}\"",
                escape(other)
            )),
        }
    }
}

impl Role {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Instance { .. } => "the instance's metadata service",
            Self::Container { .. } => "the container's credential service",
        }
    }

    /// The JSON that holds the keys.
    pub async fn fetch(&self, disk: &Disk) -> Attempt<Vec<u8>> {
        let client = direct_client().map_err(|cause| self.unreachable(cause))?;
        match self {
            Self::Instance { service } => self.fetch_for_instance(&client, service).await,
            Self::Container { url, token, token_file } => {
                let mut request = client.get(url);
                // The file is read each time, since the platform replaces it.
                if let Some(path) = token_file {
                    let read = disk.read(path, MAX_ANSWER as u64).at("read", path);
                    let token = read.map_err(|error| error.with_kind(ErrorKind::Key))?;
                    request = request.header("authorization", token.trim_ascii());
                } else if let Some(token) = token {
                    request = request.header("authorization", token);
                }
                self.ask(request).await
            }
        }
    }

    /// Version 2 of the service: a token first, then the role's name, then its keys.
    async fn fetch_for_instance(&self, client: &Client, service: &str) -> Attempt<Vec<u8>> {
        let request = client.put(format!("{service}/latest/api/token")).header("content-length", "0");
        let token = self.ask(request.header("x-aws-ec2-metadata-token-ttl-seconds", "60")).await?;
        let get = |name: &str| {
            let url = format!("{service}/latest/meta-data/iam/security-credentials/{name}");
            client.get(url).header("x-aws-ec2-metadata-token", token.trim_ascii())
        };
        let role = self.ask(get("")).await?;
        self.ask(get(String::from_utf8_lossy(&role).trim())).await
    }

    async fn ask(&self, request: RequestBuilder) -> Attempt<Vec<u8>> {
        let mut response = request.timeout(TIMEOUT).send().await.map_err(|cause| self.unreachable(cause))?;
        let status = response.status();
        let refusal = format!("{} answered {status}", self.name());
        if status.is_server_error() || status == http::StatusCode::TOO_MANY_REQUESTS {
            return Err(AttemptError::Busy(refusal));
        }
        if !status.is_success() {
            return Err(Error::new(ErrorKind::Key, refusal).with_hint("check that the machine has a role").into());
        }
        let mut body = Vec::new();
        while body.len() < MAX_ANSWER
            && let Some(piece) = response.chunk().await.map_err(|cause| self.unreachable(cause))?
        {
            body.extend(piece);
        }
        Ok(body)
    }

    fn unreachable(&self, cause: reqwest::Error) -> AttemptError {
        AttemptError::Broken(format!("{} cannot be reached: {}", self.name(), escape(cause.without_url().to_string())))
    }
}
