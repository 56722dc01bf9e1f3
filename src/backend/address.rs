//! Where a store is. An address holds no secret, and no part of it can pass for an option of `ssh`.

use std::ffi::OsStr;
use std::fmt;
use std::net::Ipv6Addr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::text::{escape, escape_path};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Address {
    /// An absolute path.
    Local(PathBuf),
    /// The prefix may be empty, and has no `/` at either end.
    S3 { bucket: String, prefix: String },
    /// The path is absolute, or else starts with `.` and is relative to the user's home.
    Sftp { login: Login, path: String },
    /// A remote in the user's rclone config. The path may be empty or absolute, and has no `/` at its end.
    Rclone { remote: String, path: String },
}

/// What is left out here comes from the user's `ssh` configuration.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Login {
    pub user: Option<String>,
    pub host: String,
    pub port: Option<u16>,
}

impl Address {
    pub fn parse(text: &OsStr) -> Result<Self> {
        let parsed = match split_scheme(text.as_bytes()) {
            Some((scheme, rest)) => parse_url(&scheme, rest),
            None if text.is_empty() => Err("it is empty".to_owned()),
            None => {
                let path = std::path::absolute(text).at("resolve", text)?;
                return Ok(Self::Local(path.components().collect()));
            }
        };
        // The address is not repeated whole, since a mistaken one may hold a password.
        parsed.map_err(|why| {
            Error::new(ErrorKind::Usage, format!("invalid store address: {why}"))
                .with_hint("a store is a path, s3://bucket/prefix, sftp://user@host:port/path or rclone:REMOTE:PATH")
        })
    }

    /// Whether `text` is meant as the address of a server, and not as a path.
    pub fn names_a_server(text: &str) -> bool {
        text.contains("://") || text.starts_with("rclone:")
    }

    pub fn local_path(&self) -> Option<&Path> {
        match self {
            Self::Local(path) => Some(path),
            _ => None,
        }
    }
}

/// A path may hold a colon, but `s3:bucket` is a slip that must not become a local directory.
fn split_scheme(text: &[u8]) -> Option<(String, &[u8])> {
    let colon = text.iter().position(|byte| *byte == b':')?;
    let scheme = str::from_utf8(&text[..colon]).ok()?.to_ascii_lowercase();
    let rest = &text[colon + 1..];
    let is_known = matches!(&*scheme, "s3" | "sftp" | "rclone");
    let looks_like_url = rest.starts_with(b"//") && is_word(&scheme, "+-.");
    if is_known || looks_like_url { Some((scheme, rest)) } else { None }
}

/// `rest` is what follows the colon. Here and below, an error says what is wrong with the address.
fn parse_url(scheme: &str, rest: &[u8]) -> Result<Address, String> {
    let Ok(rest) = str::from_utf8(rest) else {
        return Err("it is not UTF-8".to_owned());
    };
    if scheme == "rclone" {
        return parse_rclone(rest);
    }
    let Some(rest) = rest.strip_prefix("//") else {
        return Err(format!("`{scheme}:` must be followed by `//`"));
    };
    match scheme {
        "s3" => parse_s3(rest),
        "sftp" => parse_sftp(rest),
        _ => Err(format!("the scheme `{scheme}` is unknown")),
    }
}

fn parse_s3(text: &str) -> Result<Address, String> {
    let (bucket, prefix) = text.split_once('/').unwrap_or((text, ""));
    if !is_word(bucket, "-._") || bucket.starts_with('.') {
        return Err("a bucket's name has letters, digits, `-`, `.` and `_`".to_owned());
    }
    Ok(Address::S3 { bucket: bucket.to_owned(), prefix: normalise(prefix)? })
}

fn parse_sftp(text: &str) -> Result<Address, String> {
    let (authority, path) = text.split_once('/').ok_or("it names no directory on the server")?;
    let login = Login::parse(authority)?;
    let path = normalise(path)?;
    let path = match path.strip_prefix('~') {
        Some("") => ".".to_owned(),
        Some(rest) if rest.starts_with('/') => format!(".{rest}"),
        _ => format!("/{path}"),
    };
    Ok(Address::Sftp { login, path })
}

fn parse_rclone(text: &str) -> Result<Address, String> {
    let (remote, path) = text.split_once(':').ok_or("it needs a `:` after the name of rclone's remote")?;
    // A connection string, which has `,` or begins with `:`, could hold a password or name a program.
    let is_in_name = |c: char| c.is_alphanumeric() || "_-.+@ ".contains(c);
    if remote.is_empty() || remote.starts_with(['-', ' ']) || !remote.chars().all(is_in_name) {
        return Err("it must name a remote of rclone's config, with no options".to_owned());
    }
    if path.contains(']') {
        return Err("rclone cannot serve a path that holds `]`".to_owned());
    }
    let root = if path.starts_with('/') { "/" } else { "" };
    Ok(Address::Rclone { remote: remote.to_owned(), path: format!("{root}{}", normalise(path)?) })
}

impl Login {
    /// `ssh` may put the user and the host in a `ProxyCommand`, so neither holds what a shell would act on.
    fn parse(text: &str) -> Result<Self, String> {
        let (user, server) = match text.rsplit_once('@') {
            Some((user, server)) => (Some(user), server),
            None => (None, text),
        };
        match user {
            Some(user) if user.contains(':') => return Err("it cannot hold a password; use an ssh key".to_owned()),
            Some(user) if !is_word(user, "-._@+") => return Err(format!("\"{}\" is not a user name", escape(user))),
            _ => {}
        }
        let (host, port) = match server.rsplit_once(':') {
            Some((host, port)) if !server.ends_with(']') => {
                let port = port.parse().ok().filter(|port| *port != 0);
                (host, Some(port.ok_or("a port is a number from 1 to 65535")?))
            }
            _ => (server, None),
        };
        let in_brackets = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        let host = match in_brackets.map(str::parse::<Ipv6Addr>) {
            Some(Ok(address)) => address.to_string(),
            None if is_word(host, "-._") => host.to_owned(),
            _ => return Err(format!("\"{}\" is not a host name", escape(host))),
        };
        Ok(Self { user: user.map(str::to_owned), host, port })
    }
}

/// Whether `text` is ASCII letters, digits and `marks`, and does not start like an option.
pub(super) fn is_word(text: &str, marks: &str) -> bool {
    !text.is_empty() && !text.starts_with('-') && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

/// Drops empty and `.` names, so that one place has one spelling.
fn normalise(path: &str) -> Result<String, String> {
    let names: Vec<_> = path.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
    if names.contains(&"..") || escape(path) != path {
        return Err(format!("the path \"{}\" holds `..` or a control character", escape(path)));
    }
    Ok(names.join("/"))
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => f.write_str(&escape_path(path)),
            Self::S3 { bucket, prefix } if prefix.is_empty() => write!(f, "s3://{bucket}"),
            Self::S3 { bucket, prefix } => write!(f, "s3://{bucket}/{prefix}"),
            Self::Rclone { remote, path } => write!(f, "rclone:{remote}:{path}"),
            Self::Sftp { login, path } => match path.strip_prefix('.') {
                Some(in_home) => write!(f, "sftp://{login}/~{in_home}"),
                None => write!(f, "sftp://{login}{path}"),
            },
        }
    }
}

impl fmt::Display for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(user) = &self.user {
            write!(f, "{user}@")?;
        }
        if self.host.contains(':') {
            write!(f, "[{}]", self.host)?;
        } else {
            f.write_str(&self.host)?;
        }
        if let Some(port) = self.port {
            write!(f, ":{port}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Address> {
        Address::parse(text.as_ref())
    }

    #[test]
    fn each_place_has_one_spelling_that_parses_back() {
        for (typed, shown) in [
            ("/mnt//disk/./store/", "/mnt/disk/store"),
            ("/mnt/a://b", "/mnt/a:/b"),
            ("S3://backups/", "s3://backups"),
            ("s3://backups//my agents/é/", "s3://backups/my agents/é"),
            ("rclone:My Drive:backups//é/", "rclone:My Drive:backups/é"),
            ("rclone:nas://srv/store", "rclone:nas:/srv/store"),
            ("rclone:b2:", "rclone:b2:"),
            ("sftp://nas/", "sftp://nas/"),
            ("sftp://me@corp@nas:2222//srv/store/", "sftp://me@corp@nas:2222/srv/store"),
            ("sftp://nas/~/", "sftp://nas/~"),
            ("sftp://nas/~/.store", "sftp://nas/~/.store"),
            ("sftp://nas/~store", "sftp://nas/~store"),
            ("sftp://[0:0::1]/store", "sftp://[::1]/store"),
            ("sftp://[::1]:22/store", "sftp://[::1]:22/store"),
        ] {
            assert_eq!(parse(typed).unwrap().to_string(), shown);
            assert_eq!(parse(shown).unwrap(), parse(typed).unwrap());
        }
    }

    #[test]
    fn a_relative_path_is_made_absolute() {
        let expected = std::env::current_dir().unwrap().join("nightly:2");
        assert_eq!(parse("nightly:2").unwrap().local_path(), Some(&*expected));
    }

    #[test]
    fn a_malformed_address_is_wrong_usage_and_its_password_is_not_shown() {
        for text in [
            "",
            "https://me:hunter2@host/store",
            "s3:bucket",
            "rclone:drive",
            "rclone::sftp,pass=hunter2:store",
            "rclone:nas,pass=hunter2:store",
            "rclone:nas:a/../b",
            "s3://",
            "s3://../store",
            "s3://key:hunter2@bucket/store",
            "s3://bucket/a/../b",
            "s3://bucket/a\nb",
            "sftp:me@nas:/store",
            "sftp://nas",
            "sftp:///store",
            "sftp://-V/store",
            "sftp://-V@nas/store",
            "sftp://me@-V/store",
            "sftp://n$as/store",
            "sftp://me:hunter2@nas/store",
            "sftp://nas:0/store",
            "sftp://nas:65536/store",
            "sftp://nas:/store",
        ] {
            let error = parse(text).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Usage, "{text}");
            assert!(!error.to_string().contains("hunter2"), "{error}");
        }
    }
}
