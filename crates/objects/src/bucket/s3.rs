//! S3, with the endpoint and credentials of the node's other calls to AWS.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use async_trait::async_trait;
use aws_credential_types::Credentials;
use object_store::aws::{AmazonS3, AmazonS3Builder, AwsCredential};
use object_store::{ClientOptions, CredentialProvider, RetryConfig};
use stepwell_json::Value;
use url::Url;

use super::Listed;
use super::cloud::Lister;

const RETRIES_MAX: usize = 5;

/// For one part of an object, of a few megabytes.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);

#[async_trait]
pub trait AwsAccess: Send + Sync {
    fn region(&self) -> &str;

    /// The endpoint that stands in for S3, if one is set.
    async fn s3_endpoint(&self) -> io::Result<Option<Url>>;

    async fn own_credentials(&self) -> io::Result<Credentials>;

    /// Calls an operation that is safe to repeat. Members have the API's names, and times are seconds.
    async fn ask_s3(&self, operation: &str, parameters: &Value) -> io::Result<Value>;
}

pub struct S3 {
    pub aws: Arc<dyn AwsAccess>,
    pub bucket: String,
    pub owner: Option<String>,
}

impl S3 {
    pub async fn store(&self) -> io::Result<AmazonS3> {
        if self.owner.is_some() {
            self.ask("HeadBucket", []).await?;
        }
        let region = self.aws.region();
        let endpoint = match self.aws.s3_endpoint().await? {
            Some(url) => url.into(),
            None if region.starts_with("cn-") => format!("https://s3.{region}.amazonaws.com.cn"),
            None => format!("https://s3.{region}.amazonaws.com"),
        };
        // Plain HTTP must work on a machine with no root certificates.
        let is_plain = endpoint.starts_with("http:");
        let options = ClientOptions::new()
            .with_timeout(REQUEST_TIMEOUT)
            .with_allow_http(is_plain)
            .with_no_system_certificates(is_plain);
        let builder = AmazonS3Builder::new()
            .with_bucket_name(&self.bucket)
            .with_region(region)
            .with_endpoint(endpoint)
            .with_client_options(options)
            .with_retry(RetryConfig { max_retries: RETRIES_MAX, ..RetryConfig::default() })
            .with_credentials(Arc::new(OwnCredentials(Arc::clone(&self.aws))));
        Ok(builder.build()?)
    }

    async fn ask<const N: usize>(
        &self,
        operation: &str,
        given: [(&str, Option<&str>); N],
    ) -> io::Result<Value> {
        let common = [("Bucket", Some(self.bucket.as_str())), ("ExpectedBucketOwner", self.owner.as_deref())];
        let members = common.into_iter().chain(given).filter_map(|(name, text)| Some((name, text?.into())));
        self.aws.ask_s3(operation, &Value::object(members)).await
    }
}

/// The store's own listing drops the storage class, and the slash that ends a folder marker.
#[async_trait]
impl Lister for S3 {
    async fn page(&self, prefix: &str, token: Option<String>) -> io::Result<(Vec<Listed>, Option<String>)> {
        let reply = self
            .ask("ListObjectsV2", [("Prefix", Some(prefix)), ("ContinuationToken", token.as_deref())])
            .await?;
        let text = |value: &Value, name| value.get(name).and_then(Value::as_str).map(str::to_owned);
        let number = |value: &Value, name| value.get(name).and_then(Value::as_f64);
        let lacks = |what| io::Error::other(format!("the bucket's listing lacks {what}"));
        let objects = reply.get("Contents").and_then(Value::as_array).unwrap_or_default();
        let listed = objects.iter().map(|object| {
            Ok(Listed {
                key: text(object, "Key").ok_or_else(|| lacks("an object's Key"))?,
                etag: text(object, "ETag").unwrap_or_default(),
                modified_at_seconds: number(object, "LastModified").unwrap_or_default() as i64,
                size: number(object, "Size").ok_or_else(|| lacks("an object's Size"))? as u64,
                storage_class: text(object, "StorageClass"),
            })
        });
        let token = text(&reply, "NextContinuationToken").filter(|token| !token.is_empty());
        if token.is_none() && reply.get("IsTruncated").and_then(Value::as_bool) == Some(true) {
            return Err(lacks("the token for its next page"));
        }
        Ok((listed.collect::<io::Result<_>>()?, token))
    }
}

struct OwnCredentials(Arc<dyn AwsAccess>);

impl fmt::Debug for OwnCredentials {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("OwnCredentials")
    }
}

#[async_trait]
impl CredentialProvider for OwnCredentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let failed = |error: io::Error| object_store::Error::Generic { store: "S3", source: error.into() };
        let credentials = self.0.own_credentials().await.map_err(failed)?;
        Ok(Arc::new(AwsCredential {
            key_id: credentials.access_key_id().to_owned(),
            secret_key: credentials.secret_access_key().to_owned(),
            token: credentials.session_token().map(str::to_owned),
        }))
    }
}
