//! One bucket, through opendal's services. Not through its `Operator`, which trims and folds keys, and
//! so would reach other objects.

mod copy;
mod credentials;
mod saved;
mod vendors;

pub(crate) use copy::copy;

use crate::cache::lock;
use crate::net::{Body, Tap, Transport, from_client};
use crate::object::Version;
use crate::settings::{Settings, Vendor};
use opendal::options::{ListOptions, ReadOptions, WriteOptions};
use opendal::raw::oio::{self, Delete, List, Read};
use opendal::raw::{OpDelete, OpStat, OpWrite, Servicer};
use opendal::{BytesRange, Metadata};
use plugdock_sdk::{Code, Result};
use std::ops::Range;
use std::sync::Mutex;
use vendors::Access;

/// Parts of one upload that are sent at once.
const PARALLEL_PARTS: usize = 16;

pub(crate) struct Bucket {
    pub(crate) name: String,
    vendor: Vendor,
    access: Access,
    transport: Transport,
    /// The region that requests are signed for, and the service that does it.
    service: Mutex<(String, Servicer)>,
}

/// The keys of a listing, page by page.
pub(crate) struct Keys {
    lister: oio::Lister,
    first: Option<Option<oio::Entry>>,
    vendor: Vendor,
}

fn version_of(metadata: &Metadata, vendor: Vendor) -> Version {
    let tag = if vendor == Vendor::Google { metadata.version() } else { metadata.etag() };
    Version {
        size: metadata.content_length(),
        tag: tag.map(str::to_owned),
        modified: metadata.last_modified().map(Into::into),
    }
}

impl Keys {
    /// A marker and a common prefix have no version.
    pub(crate) async fn next(&mut self) -> Result<Option<(String, Option<Version>)>> {
        let entry = match self.first.take() {
            Some(first) => first,
            None => self.lister.next().await.map_err(from_client)?,
        };
        Ok(entry.map(oio::Entry::into_parts).map(|(key, metadata)| {
            (key, metadata.is_file().then(|| version_of(&metadata, self.vendor)))
        }))
    }
}

impl Bucket {
    pub(crate) async fn new(
        settings: &Settings,
        transport: &Transport,
        name: &str,
    ) -> Result<Self> {
        let access = Access::find(settings).await?;
        let service = Mutex::new((access.region.clone(), access.service(name, &access.region)?));
        Ok(Self {
            name: name.into(),
            vendor: settings.vendor,
            access,
            transport: transport.clone(),
            service,
        })
    }

    pub(crate) fn url(&self, key: &str) -> String {
        format!("{}/{}/{key}", self.access.origin(), self.name)
    }

    pub(crate) fn has_generations(&self) -> bool {
        self.vendor == Vendor::Google
    }

    /// Does `work`, and once more if S3 says that the bucket is in another region.
    async fn regional<T, F: Future<Output = opendal::Result<T>>>(
        &self,
        work: impl Fn(Servicer, Tap) -> F,
    ) -> Result<T> {
        let ((region, service), tap) = (lock(&self.service).clone(), Tap::new(&self.transport));
        let result = work(service, tap.clone()).await.map_err(from_client);
        // It goes into a host's name.
        let is_name = |text: &String| {
            !text.is_empty()
                && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        let is_misdirected = result.as_ref().is_err_and(|error| {
            matches!(error.code(), Code::FailedPrecondition | Code::InvalidArgument)
        });
        match tap
            .header("x-amz-bucket-region")
            .filter(|right| is_misdirected && *right != region && is_name(right))
        {
            Some(right) => {
                let service = self.access.service(&self.name, &right)?;
                *lock(&self.service) = (right, service.clone());
                work(service, tap).await.map_err(from_client)
            }
            None => result,
        }
    }

    pub(crate) async fn head(&self, key: &str) -> Result<Version> {
        let stat = self
            .regional(|service, tap| async move {
                service.stat_dyn(&tap.context(), key, OpStat::new()).await
            })
            .await?;
        Ok(version_of(&stat.into_metadata(), self.vendor))
    }

    pub(crate) async fn get(
        &self,
        key: &str,
        range: Range<u64>,
        tag: Option<&str>,
    ) -> Result<http::Response<Body>> {
        let mut options = ReadOptions {
            range: BytesRange::new(range.start, Some(range.end - range.start)),
            ..ReadOptions::default()
        };
        *if self.has_generations() {
            &mut options.if_version_match
        } else {
            &mut options.if_match
        } = tag.map(str::to_owned);
        let (range, request, _) = options.into();
        self.regional(|service, tap| {
            let reader = service.read_dyn(&tap.context(), key, Clone::clone(&request));
            async move {
                let failure = reader?.open(range).await.err();
                tap.take_download().ok_or_else(|| {
                    failure.unwrap_or_else(|| {
                        opendal::Error::new(opendal::ErrorKind::Unexpected, "no request was made")
                    })
                })
            }
        })
        .await
    }

    pub(crate) async fn list(
        &self,
        prefix: &str,
        recursive: bool,
        limit: Option<usize>,
    ) -> Result<Keys> {
        self.regional(|service, tap| async move {
            let options = ListOptions { recursive, limit, ..ListOptions::default() };
            let mut lister = service.list_dyn(&tap.context(), prefix, options.into())?;
            Ok(Keys { first: Some(lister.next().await?), lister, vendor: self.vendor })
        })
        .await
    }

    pub(crate) async fn delete(&self, keys: &[String]) -> Result<()> {
        self.regional(|service, tap| async move {
            let mut deleter = service.delete_dyn(&tap.context())?;
            for key in keys {
                deleter.delete(key, OpDelete::new()).await?;
            }
            deleter.close().await
        })
        .await
    }

    /// Hands `start` a new writer, and gives it back if that succeeds.
    pub(crate) async fn write<F: Future<Output = opendal::Result<oio::Writer>>>(
        &self,
        key: &str,
        if_not_exists: bool,
        start: impl Fn(oio::Writer) -> F,
    ) -> Result<oio::Writer> {
        let start = &start;
        self.regional(|service, tap| async move {
            let options = WriteOptions {
                if_not_exists,
                concurrent: PARALLEL_PARTS,
                ..WriteOptions::default()
            };
            let (request, _) = OpWrite::from_options(&service.capability_dyn(), options)?;
            start(service.write_dyn(&tap.context(), key, request)?).await
        })
        .await
    }
}
