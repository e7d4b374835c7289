//! S3's upload in parts, which Google speaks too.

use super::{Part, Parts, Target, Written, xml};
use crate::net::{Answer, Request};
use async_trait::async_trait;
use http::Method;
use plugdock_sdk::{Code, Result};
use quick_xml::escape::partial_escape;
use std::sync::Arc;

/// Where the two vendors differ.
#[async_trait]
pub(super) trait XmlApi: Send + Sync + 'static {
    /// Addresses, signs and sends a request about one key.
    async fn exchange(&self, key: &str, request: Request) -> Result<Answer>;

    /// The same for a request that makes the target visible, and so must mind what is there.
    async fn publish(&self, target: &Target, request: Request) -> Result<Answer>;

    fn tag_of_completed(&self, answer: &Answer, etag: Option<&str>) -> Option<String>;
}

pub(super) struct Multipart {
    api: Arc<dyn XmlApi>,
    target: Target,
    id: String,
}

impl Multipart {
    pub(super) async fn begin(
        api: Arc<dyn XmlApi>,
        target: &Target,
        headers: Vec<(String, String)>,
    ) -> Result<Self> {
        let request = Request::new(Method::POST).query("uploads", "").headers(headers);
        let answer = api.exchange(&target.key, request).await?.success()?;
        let id = xml::read(&answer, "InitiateMultipartUploadResult", |root| {
            xml::required(root, "UploadId").map(str::to_owned)
        })?;
        Ok(Self { api, target: target.clone(), id })
    }

    pub(super) async fn put_part(&self, index: usize, request: Request) -> Result<Answer> {
        let request = request.query("partNumber", index + 1).query("uploadId", &self.id);
        self.api.exchange(&self.target.key, request).await?.success()
    }
}

#[async_trait]
impl Parts for Multipart {
    async fn send(&self, part: Part) -> Result<String> {
        let answer = self.put_part(part.index, Request::new(Method::PUT).body(part.body)).await?;
        Ok(answer.header("etag").ok_or_else(|| super::malformed("a part has no ETag"))?.into())
    }

    async fn complete(&self, receipts: &[String], size: u64) -> Result<Written> {
        let parts = receipts.iter().zip(1..).map(|(tag, number)| {
            format!(
                "<Part><PartNumber>{number}</PartNumber><ETag>{}</ETag></Part>",
                partial_escape(tag)
            )
        });
        let parts: String = parts.collect();
        let request = Request::new(Method::POST)
            .query("uploadId", &self.id)
            .header("content-type", "application/xml")
            .body(format!("<CompleteMultipartUpload>{parts}</CompleteMultipartUpload>"))
            .patience(2 + (size >> 28).min(6) as u32);
        let answer = self.api.publish(&self.target, request).await?;
        // A server may forget an upload once it is complete, and also does when somebody aborts it.
        if answer.is_in_doubt && answer.status == 404 {
            return Err(Code::Unavailable.because(
                "the answer to the upload's last request was lost, so the object may have been written, whole",
            ));
        } else if answer.is_because(&["InvalidPart"]) && receipts.len() > crate::upload::EQUAL_PARTS
        {
            return Err(answer.describe(Code::InvalidArgument).context(
                "the stream outgrew its first parts, and the store may want all to be equal; raise the option `part_size`",
            ));
        }
        Written::judge(&self.target, answer, |answer| {
            xml::read(answer, "CompleteMultipartUploadResult", |root| {
                Ok(self.api.tag_of_completed(answer, xml::text(root, "ETag")))
            })
        })
    }

    async fn abort(&self) -> Result<()> {
        let request = Request::new(Method::DELETE).query("uploadId", &self.id);
        self.api.exchange(&self.target.key, request).await?.success().map(drop)
    }
}
