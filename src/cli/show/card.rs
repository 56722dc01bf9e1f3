//! The recovery card: all that a new machine needs in order to take the place of this one.

use snapkeep::report::{Recovery, RecoveryKey, Server};
use snapkeep::text::{escape_path, shell_word};

pub(crate) fn recovery_card(recovery: &Recovery) -> Vec<String> {
    let mut lines = vec!["To recover without this machine, keep these somewhere else:".to_owned()];
    lines.push(format!("  the address {}", recovery.address));
    let mut command = String::new();
    match &recovery.server {
        Some(Server::S3 { endpoint, region }) => {
            lines.push("  the S3 credentials, or a way to get new ones".to_owned());
            for (variable, value) in [("AWS_ENDPOINT_URL", endpoint), ("AWS_REGION", region)] {
                if let Some(value) = value {
                    command += &format!("{variable}={} ", shell_word(value));
                }
            }
        }
        Some(Server::Rclone) => lines.push("  rclone's config, or a way to set that remote up again".to_owned()),
        Some(_) => lines.push("  a way to log in to that server".to_owned()),
        None => {}
    }
    command += &format!("snapkeep recover --store {}", shell_word(&recovery.address));
    match &recovery.key {
        Some(RecoveryKey::File(path)) => {
            lines.push(format!("  a copy of the key file {}", escape_path(path)));
            command += &format!(" --key-file {}", shell_word(path.file_name().unwrap_or_default().as_encoded_bytes()));
        }
        Some(RecoveryKey::Piped) => lines.push("  the key or password that was piped in".to_owned()),
        Some(_) => lines.push("  the password".to_owned()),
        None => {}
    }
    if let Some(host) = &recovery.host {
        command += &format!(" --from-host {host}");
    }
    lines.push("Then, on the new machine:".to_owned());
    lines.push(format!("  {command}"));
    lines
}
