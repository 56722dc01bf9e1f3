//! Targets for the AWS files, and for what S3, a source of its keys and rclone answer. Nothing is sent anywhere.

use super::home::Home;
use super::support::{SEPARATOR, pieces};
use crate::backend::{rclone_fuzzing, s3_fuzzing};
use crate::base::error::{Error, Result};

pub(super) fn profile_sample() -> Vec<u8> {
    let config = "\u{feff}[profile default] # mine\r\nregion = eu-west-3\r\ns3 =\r\n  addressing_style = virtual\r\n  \
        endpoint_url = http://localhost:9/a\r\nsqs =\r\n  region = b\r\ncredential_process = 'get keys' \"a b\"\r\n";
    let credentials = "[default]\naws_access_key_id = id\naws_secret_access_key = a=b\n[other]\nrole_arn = c";
    let answer = r#"{"AccessKeyId": "id", "SecretAccessKey": "s", "Token": "t", "Expiration": "2030-01-01T00:00:00Z"}"#;
    [config, credentials, answer].map(str::as_bytes).join(SEPARATOR)
}

/// The pieces are the AWS config, its credentials, and what a `credential_process` or a metadata service gives.
pub(super) fn profile(input: &[u8]) -> Result<()> {
    let pieces = pieces(input);
    let home = Home::new();
    for (path, bytes) in [".aws/config", ".aws/credentials"].into_iter().zip(&pieces) {
        home.write(path, bytes);
    }
    let settings = s3_fuzzing::read_settings(&home.context.system.disk, &home.context.places.home);
    settings.and(s3_fuzzing::read_keys(pieces.get(2).copied().unwrap_or_default()))
}

pub(super) fn answer_sample() -> Vec<u8> {
    let body = r#"{"error": "<Code>NoSuchBucket</Code><Message>é</Message><Region>r</Region> http://127.0.0.1:5572/",
        "list": [{"Path": "log/1", "Size": -1, "ModTime": "2030-01-01T00:00:00.5+01:00"}]}"#;
    ["404", "bytes 0-9/10", body].map(str::as_bytes).join(SEPARATOR)
}

/// The pieces are a status, a header and a body, which are read as S3's answer and as rclone's. What the user is told of
/// either has to be safe to print.
pub(super) fn answer(input: &[u8]) -> Result<()> {
    let [status, header, body] = pieces(input)[..] else { return Err(Error::damaged("an answer has three pieces")) };
    let response = || {
        let head = http::Response::builder().status(status);
        let response = head.header("content-range", header).header("x-amz-bucket-region", header).body(body.to_vec());
        response.map(reqwest::Response::from).map_err(|_| Error::damaged("it is not HTTP"))
    };
    for message in [s3_fuzzing::read_refusal(response()?), rclone_fuzzing::read_refusal(response()?)] {
        assert!(!message.contains(char::is_control));
    }
    rclone_fuzzing::read_output(body).ok_or_else(|| Error::damaged("the listing is malformed"))
}
