//! A run's results as files in a bucket.

use serde::{Deserialize, Serialize};
use serde_json::json;
use stepwell_interpreter::map_run::RESULT_WRITER_FAILED;
use stepwell_json::{Payload, Value};
use stepwell_objects::{Buckets, ResultFile};

use super::ChildStatus;
use super::results::{Results, Written};
use crate::ApiError;

/// The successes that earlier attempts wrote, which later manifests list and do not write again.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Exported {
    succeeded: Vec<ResultFile>,
    /// How many attempts those files cover. One whose writing failed is made up for by the next.
    attempts: u32,
}

/// The database's trouble is waited out, while the bucket's fails the run.
enum Setback {
    Store(ApiError),
    Bucket(String),
}

impl From<String> for Setback {
    fn from(problem: String) -> Self {
        Self::Bucket(problem)
    }
}

impl Results {
    pub async fn export(
        &self,
        parameters: &Value,
        attempt: u32,
        earlier: Exported,
    ) -> Result<Written, ApiError> {
        let buckets = self.engine.buckets_for(&self.plan);
        match self.write_files(&buckets.buckets, parameters, attempt, earlier).await {
            Ok(written) => Ok(Ok(written)),
            Err(Setback::Bucket(problem)) => Ok(Err(buckets.failure(RESULT_WRITER_FAILED, problem))),
            Err(Setback::Store(error)) => Err(error),
        }
    }

    async fn write_files(
        &self,
        buckets: &Buckets,
        parameters: &Value,
        attempt: u32,
        mut exported: Exported,
    ) -> Result<(Payload, Exported), Setback> {
        let run = self.plan.id;
        let folder = if attempt == 0 { run.to_string() } else { format!("{run}/Redrive-{attempt}") };
        let destination = buckets.destination(parameters, &folder).await?;
        let [mut succeeded, mut failed, mut pending] =
            ["SUCCEEDED", "FAILED", "PENDING"].map(|stem| destination.series(stem, self.json_lines));
        let mut positions = 0..self.total;
        while !positions.is_empty() {
            for child in self.page(&mut positions).await.map_err(Setback::Store)? {
                let series = match child.status {
                    ChildStatus::Succeeded if child.attempt < exported.attempts => continue,
                    ChildStatus::Succeeded => &mut succeeded,
                    ChildStatus::Pending => &mut pending,
                    _ => &mut failed,
                };
                for value in self.values_of(&child) {
                    series.push(&value).await?;
                }
            }
        }
        exported.succeeded.extend(succeeded.finish().await?);
        exported.attempts = attempt + 1;

        let (bucket, arn) = (&destination.bucket_name, self.plan.child.map_run_arn(run));
        let (failed, pending) = (failed.finish().await?, pending.finish().await?);
        let files = json!({"FAILED": failed, "PENDING": pending, "SUCCEEDED": exported.succeeded});
        let manifest = json!({"DestinationBucket": bucket, "MapRunArn": arn, "ResultFiles": files});
        let key = destination.write("manifest.json", manifest.to_string().into()).await?;
        let result = json!({"MapRunArn": arn, "ResultWriterDetails": {"Bucket": bucket, "Key": key}});
        Ok((
            Payload::from_value(result.into(), self.engine.limits().payload_bytes)
                .map_err(|limit| limit.to_string())?,
            exported,
        ))
    }
}
