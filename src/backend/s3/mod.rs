//! A store in an S3 bucket. A file is one object, made by one PUT with `If-None-Match: *`.

mod access;
mod transport;

use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::TryStreamExt;
use http::StatusCode;
use jiff::Timestamp;
use object_store::aws::{AmazonS3, AmazonS3Builder, AwsCredential};
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path;
use object_store::{GetOptions, ObjectStore, ObjectStoreExt, PutMode, PutOptions};
use object_store::{RetryConfig, StaticCredentialProvider};
use tokio::runtime::{Builder, Handle, Runtime};

pub(crate) use access::{Credentials, S3Access};
use transport::{Refusal, Transport};

use super::remote::{Page, Server};
use super::watch::{Failure, TICK, Watch};
use super::{Creation, Listed};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::escape;
use crate::os::Disk;

/// The most memory that is set aside on the server's word for how much it will send.
const RESERVE_LIMIT: u64 = 64 << 20;

pub(super) struct S3 {
    bucket: AmazonS3,
    /// Empty, or ending with `/`.
    prefix: String,
    /// Drives the connections. Signing and copying run on the callers' threads.
    runtime: Option<Runtime>,
    handle: Handle,
}

impl Drop for S3 {
    /// An ordinary drop would wait for a name lookup that hangs.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl S3 {
    pub fn new(bucket: &str, prefix: &str, access: &S3Access, disk: &Disk) -> Result<Self> {
        let settings = access.settings(disk)?;
        let Credentials { id: key_id, secret: secret_key, session_token: token } = settings.credentials;
        let bucket = AmazonS3Builder::new()
            .with_bucket_name(bucket)
            .with_endpoint(settings.endpoint.as_str())
            .with_region(settings.region)
            // Without a provider the library would go looking for a metadata service.
            .with_credentials(Arc::new(StaticCredentialProvider::new(AwsCredential { key_id, secret_key, token })))
            .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() })
            .with_disable_bulk_delete(true)
            .with_http_connector(Transport::new(&settings.endpoint).map_err(cannot_start)?)
            .build()
            .map_err(cannot_start)?;
        let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build().map_err(cannot_start)?;
        let prefix = if prefix.is_empty() { String::new() } else { format!("{prefix}/") };
        Ok(Self { bucket, prefix, handle: runtime.handle().clone(), runtime: Some(runtime) })
    }

    fn key(&self, name: &str) -> Result<Path> {
        Path::parse(format!("{}{name}", self.prefix)).map_err(|_| Error::new(ErrorKind::Invalid, "not a valid key"))
    }

    /// Waits for `work`, or drops it, and its connection with it, when the watch says so.
    fn run<T>(&self, watch: &Watch, work: impl Future<Output = T>) -> Result<T, Failure> {
        self.handle.block_on(async {
            let mut work = pin!(work);
            loop {
                match tokio::time::timeout(TICK, &mut work).await {
                    Ok(outcome) => return Ok(outcome),
                    Err(_) => watch.check()?,
                }
            }
        })
    }
}

fn cannot_start(cause: impl std::error::Error) -> Error {
    let cause = cause.source().map_or_else(|| cause.to_string(), ToString::to_string);
    Error::new(ErrorKind::Io, format!("the S3 client did not start: {}", escape(cause)))
}

fn has_status(error: &object_store::Error, status: StatusCode) -> bool {
    Refusal::behind(error).is_some_and(|refusal| refusal.status == status)
}

impl Server for S3 {
    fn read(&self, name: &str, range: Range<u64>, bytes: &mut Vec<u8>, watch: &Watch) -> Result<(), Failure> {
        let key = self.key(name)?;
        self.run(watch, async {
            let answer = match self.bucket.get_opts(&key, GetOptions::new().with_range(Some(range))).await {
                Err(error) if has_status(&error, StatusCode::RANGE_NOT_SATISFIABLE) => return Ok(()),
                other => other?,
            };
            let mut left = answer.range.end - answer.range.start;
            bytes.reserve_exact(left.min(RESERVE_LIMIT) as usize);
            let mut pieces = answer.into_stream();
            while let Some(piece) = pieces.try_next().await? {
                let Some(rest) = left.checked_sub(piece.len() as u64) else {
                    return Err(Error::new(ErrorKind::Io, "the server sent more than was asked for").into());
                };
                left = rest;
                bytes.extend_from_slice(&piece);
                if let Some(end) = watch.book(piece.len()) {
                    tokio::time::sleep_until(end.into()).await;
                }
            }
            if left == 0 { Ok(()) } else { Err(Failure::Broken("the answer was cut short".to_owned())) }
        })?
    }

    fn create(&self, name: &str, bytes: &Bytes, watch: &Watch) -> Result<Creation, Failure> {
        let mut options = PutOptions::from(PutMode::Create);
        options.extensions.insert(watch.clone());
        match self.run(watch, self.bucket.put_opts(&self.key(name)?, bytes.clone().into(), options))? {
            Ok(_) => Ok(Creation::New),
            Err(error) if has_status(&error, StatusCode::PRECONDITION_FAILED) => Ok(Creation::Taken),
            Err(error) => Err(error.into()),
        }
    }

    fn list(&self, folder: &str, from: &str, token: Option<&str>, watch: &Watch) -> Result<Page, Failure> {
        let prefix = format!("{}{folder}/", self.prefix);
        // S3 starts after a key, not at it. One character less sorts just before.
        let mut after = format!("{}{from}", self.prefix);
        after.pop();
        let options = PaginatedListOptions {
            offset: Some(after).filter(|after| token.is_none() && after.starts_with(&prefix)),
            page_token: token.map(str::to_owned),
            ..PaginatedListOptions::default()
        };
        let page = self.run(watch, self.bucket.list_paginated(Some(&prefix), options))??;
        // Consoles mark a folder with an empty object, which comes without its final `/`. This folder's own goes.
        let objects = page.result.objects.iter().filter(|object| object.location.as_ref().starts_with(&prefix));
        let files = objects.map(|object| Listed {
            name: object.location.as_ref()[self.prefix.len()..].to_owned(),
            size: object.size,
            modified: Timestamp::from_millisecond(object.last_modified.timestamp_millis()).unwrap_or(Timestamp::MAX),
        });
        Ok((files.collect(), page.page_token.filter(|token| !token.is_empty())))
    }

    fn delete(&self, name: &str, watch: &Watch) -> Result<(), Failure> {
        match self.run(watch, self.bucket.delete(&self.key(name)?))? {
            Err(error) if !Refusal::behind(&error).is_some_and(Refusal::is_missing_file) => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// An object is durable before anyone can see it.
    fn sync(&self, _: &str, _: &Watch) -> Result<(), Failure> {
        Ok(())
    }
}
