//! The requests to an S3 bucket. A file is one object, made by one PUT with `If-None-Match: *`.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::TryStreamExt;
use http::StatusCode;
use jiff::Timestamp;
use object_store::RetryConfig;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path;
use object_store::{GetOptions, ObjectStore, ObjectStoreExt, PutMode, PutOptions};

use super::access::S3Access;
use super::keys::CurrentKeys;
use super::refusal::Refusal;
use super::transport::Transport;
use crate::backend::attempt::{Attempt, AttemptError};
use crate::backend::deadline::Deadline;
use crate::backend::http::{MAX_RESERVATION, Network, count_progress};
use crate::backend::interface::{Creation, StoredFile};
use crate::backend::remote::{ListingPage, StoreServer};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::escape;
use crate::os::System;

pub(in crate::backend) struct S3Server {
    bucket: AmazonS3,
    /// Empty, or ending with `/`.
    prefix: String,
    endpoint: String,
    keys: Arc<CurrentKeys>,
    network: Network,
}

impl S3Server {
    pub fn new(bucket: &str, prefix: &str, access: &S3Access, system: &System) -> Result<Self> {
        let settings = access.settings(&system.disk)?;
        let own_host = settings.host_of_bucket(bucket);
        let keys = Arc::new(CurrentKeys::new(settings.keys, system));
        let bucket = AmazonS3Builder::new()
            .with_bucket_name(bucket)
            .with_virtual_hosted_style_request(own_host.is_some())
            .with_endpoint(own_host.as_ref().unwrap_or(&settings.endpoint).as_str().trim_end_matches('/'))
            .with_region(settings.region)
            // Without a provider the library would go looking for a metadata service.
            .with_credentials(keys.clone())
            .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() })
            .with_disable_bulk_delete(true)
            .with_http_connector(Transport::new(&settings.endpoint).map_err(cannot_start)?)
            .build()
            .map_err(cannot_start)?;
        let prefix = if prefix.is_empty() { String::new() } else { format!("{prefix}/") };
        Ok(Self {
            bucket,
            prefix,
            endpoint: settings.endpoint.into(),
            keys,
            network: Network::start().map_err(cannot_start)?,
        })
    }

    fn key(&self, name: &str) -> Result<Path> {
        Path::parse(format!("{}{name}", self.prefix)).map_err(|_| Error::new(ErrorKind::Invalid, "not a valid key"))
    }

    fn run<T>(&self, deadline: &Deadline, work: impl Future<Output = T>) -> Attempt<T> {
        self.keys.renew_if_due(&self.network, deadline)?;
        self.network.run(deadline, work)
    }

    fn upload(&self, name: &str, bytes: &Bytes, mode: PutMode, deadline: &Deadline) -> Attempt<Creation> {
        let mut options = PutOptions::from(mode);
        options.extensions.insert(deadline.clone());
        match self.run(deadline, self.bucket.put_opts(&self.key(name)?, bytes.clone().into(), options))? {
            Ok(_) => Ok(Creation::New),
            Err(error) if has_status(&error, StatusCode::PRECONDITION_FAILED) => Ok(Creation::Taken),
            Err(error) => Err(error.into()),
        }
    }

    async fn download(&self, key: &Path, range: Range<u64>, bytes: &mut Vec<u8>, deadline: &Deadline) -> Attempt<()> {
        let answer = match self.bucket.get_opts(key, GetOptions::new().with_range(Some(range))).await {
            Ok(answer) => answer,
            // The range starts at or after the end of the file.
            Err(error) if has_status(&error, StatusCode::RANGE_NOT_SATISFIABLE) => return Ok(()),
            Err(error) => return Err(error.into()),
        };
        let mut left = answer.range.end - answer.range.start;
        bytes.reserve_exact(left.min(MAX_RESERVATION) as usize);
        let mut pieces = answer.into_stream();
        while let Some(piece) = pieces.try_next().await? {
            if piece.len() as u64 > left {
                return Err(Error::new(ErrorKind::Io, "the server sent more than was asked for").into());
            }
            left -= piece.len() as u64;
            bytes.extend_from_slice(&piece);
            count_progress(piece.len(), deadline).await;
        }
        if left > 0 {
            return Err(AttemptError::Broken("the answer was cut short".to_owned()));
        }
        Ok(())
    }
}

fn cannot_start(cause: impl std::error::Error) -> Error {
    let cause = match cause.source() {
        Some(source) => source.to_string(),
        None => cause.to_string(),
    };
    Error::new(ErrorKind::Io, format!("the S3 client did not start: {}", escape(cause)))
}

fn has_status(error: &object_store::Error, status: StatusCode) -> bool {
    Refusal::behind(error).is_some_and(|refusal| refusal.status == status)
}

impl StoreServer for S3Server {
    fn read(&self, name: &str, range: Range<u64>, bytes: &mut Vec<u8>, deadline: &Deadline) -> Attempt<()> {
        let key = self.key(name)?;
        self.run(deadline, self.download(&key, range, bytes, deadline))?
    }

    fn create(&self, name: &str, bytes: &Bytes, deadline: &Deadline) -> Attempt<Creation> {
        self.upload(name, bytes, PutMode::Create, deadline)
    }

    fn put(&self, name: &str, bytes: &Bytes, deadline: &Deadline) -> Attempt<Creation> {
        self.upload(name, bytes, PutMode::Overwrite, deadline)
    }

    fn list(&self, folder: &str, from: &str, token: Option<&str>, deadline: &Deadline) -> Attempt<ListingPage> {
        let prefix = format!("{}{folder}/", self.prefix);
        // S3 lists the keys after a given one, and we want `from` too. Without its last character it sorts earlier.
        let mut after = format!("{}{from}", self.prefix);
        after.pop();
        let options = PaginatedListOptions {
            offset: Some(after).filter(|after| token.is_none() && after.starts_with(&prefix)),
            page_token: token.map(str::to_owned),
            ..PaginatedListOptions::default()
        };
        let page = self.run(deadline, self.bucket.list_paginated(Some(&prefix), options))??;
        let mut files = Vec::new();
        for object in &page.result.objects {
            let key = object.location.as_ref();
            // Web consoles mark a folder with an empty object named like the prefix. It is no file, and it is
            // recognised by the library having dropped its final `/`.
            if !key.starts_with(&prefix) {
                continue;
            }
            let modified = Timestamp::from_millisecond(object.last_modified.timestamp_millis());
            let name = key[self.prefix.len()..].to_owned();
            files.push(StoredFile { name, size: object.size, modified: modified.unwrap_or(Timestamp::MAX) });
        }
        Ok(ListingPage { files, next_token: page.page_token.filter(|token| !token.is_empty()) })
    }

    fn delete(&self, name: &str, deadline: &Deadline) -> Attempt<()> {
        match self.run(deadline, self.bucket.delete(&self.key(name)?))? {
            Ok(()) => Ok(()),
            Err(error) if Refusal::behind(&error).is_some_and(Refusal::is_missing_file) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    fn endpoint(&self) -> &str {
        &self.endpoint
    }

    /// An object is durable before anyone can see it.
    fn sync(&self, _: &str, _: &Deadline) -> Attempt<()> {
        Ok(())
    }
}
