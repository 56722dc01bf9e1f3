//! Fresh stores on the servers that `.ci/servers` starts. Tests that use them are `#[ignore]`d,
//! and fail if they are run without the servers.

use std::hash::{BuildHasher, RandomState};
use std::net::SocketAddr;
use std::path::PathBuf;

/// An address where there is no store yet, and what it takes to get there.
#[derive(Clone)]
pub struct Place {
    pub address: String,
    /// The variables to give the binary.
    pub env: Vec<(&'static str, String)>,
    /// Where the server listens.
    pub server: SocketAddr,
    /// For SFTP, the same directory as this machine sees it.
    pub dir: Option<PathBuf>,
}

impl Place {
    pub fn s3() -> Self {
        Self::s3_on("S3")
    }

    /// It takes `If-None-Match` and overwrites all the same.
    pub fn garage() -> Self {
        Self::s3_on("GARAGE")
    }

    /// In MinIO's bucket with versions and Object Lock.
    pub fn locked_s3() -> Self {
        Self { address: format!("s3://{}/{}", setting("S3_LOCKED_BUCKET"), unique()), ..Self::s3() }
    }

    fn s3_on(name: &str) -> Self {
        let server = setting(&format!("{name}_SERVER")).parse().unwrap();
        let env = vec![
            ("AWS_ENDPOINT_URL", format!("http://{server}")),
            ("AWS_ACCESS_KEY_ID", setting(&format!("{name}_ID"))),
            ("AWS_SECRET_ACCESS_KEY", setting(&format!("{name}_SECRET"))),
        ];
        Self { address: format!("s3://{}/{}", setting("S3_BUCKET"), unique()), env, server, dir: None }
    }

    /// Logs in as the user who runs the tests.
    pub fn sftp() -> Self {
        Self::sftp_as(&setting("SSH_USER"), &setting("SSH_HOME"))
    }

    /// Logs in as a second, unprivileged user, who exists only when root started the servers.
    pub fn sftp_as_guest() -> Self {
        Self::sftp_as(&setting("GUEST_USER"), &setting("GUEST_HOME"))
    }

    pub fn proftpd() -> Self {
        Self::sftp().through(setting("PROFTPD_SERVER").parse().unwrap())
    }

    /// On an SFTP server that can neither link nor sync.
    pub fn bare_sftp() -> Self {
        let place = Self::sftp().through(setting("BARE_SFTP_SERVER").parse().unwrap());
        Self { address: place.address.replace(&setting("SSH_HOME"), ""), ..place }
    }

    /// A directory of this machine, by way of rclone.
    pub fn rclone() -> Self {
        let dir = format!("{}/{}", setting("SSH_HOME"), unique());
        Self { dir: Some(dir.clone().into()), ..Self::behind_rclone(&format!("disk:{dir}")) }
    }

    /// A bucket in Garage, by way of rclone.
    pub fn rclone_to_s3() -> Self {
        Self::behind_rclone(&format!("garage:{}/{}", setting("S3_BUCKET"), unique()))
    }

    fn behind_rclone(place: &str) -> Self {
        let path = format!("{}:/usr/bin:/bin", setting("PROGRAMS"));
        let env = vec![("PATH", path), ("RCLONE_CONFIG", std::env::var("RCLONE_CONFIG").unwrap())];
        Self { address: format!("rclone:{place}"), env, ..Self::garage() }
    }

    fn sftp_as(user: &str, home: &str) -> Self {
        let server = setting("SSH_SERVER").parse().unwrap();
        let dir = format!("{home}/{}", unique());
        let env = vec![("SNAPKEEP_SSH_COMMAND", format!("ssh -F '{}'", setting("SSH_CONFIG")))];
        Self { address: format!("sftp://{user}@{server}{dir}"), env, server, dir: Some(dir.into()) }
    }

    /// The same place, reached by way of a proxy.
    pub fn through(&self, proxy: SocketAddr) -> Self {
        let reroute = |text: &String| text.replace(&self.server.to_string(), &proxy.to_string());
        let env = self.env.iter().map(|(name, value)| (*name, reroute(value))).collect();
        Self { address: reroute(&self.address), env, server: proxy, dir: self.dir.clone() }
    }

    /// The same place in S3, with credentials that can only read and list.
    pub fn read_only(&self) -> Self {
        self.with_keys_of("READER")
    }

    /// The same place in S3, with credentials that cannot delete.
    pub fn without_deleting(&self) -> Self {
        self.with_keys_of("APPENDER")
    }

    fn with_keys_of(&self, user: &str) -> Self {
        self.with("AWS_ACCESS_KEY_ID", &setting(&format!("S3_{user}_ID")))
            .with("AWS_SECRET_ACCESS_KEY", &setting(&format!("S3_{user}_SECRET")))
            .with("AWS_SESSION_TOKEN", &setting(&format!("S3_{user}_TOKEN")))
    }

    pub fn with(&self, name: &'static str, value: &str) -> Self {
        let mut place = self.clone();
        place.env.retain(|(other, _)| *other != name);
        place.env.push((name, value.to_owned()));
        place
    }
}

/// A variable that `.ci/servers` exports, without its `SNAPKEEP_TEST_`.
pub fn setting(name: &str) -> String {
    std::env::var(format!("SNAPKEEP_TEST_{name}"))
        .unwrap_or_else(|_| panic!("SNAPKEEP_TEST_{name} is not set: run this test under .ci/servers"))
}

fn unique() -> String {
    format!("store-{:016x}", RandomState::new().hash_one(()))
}
