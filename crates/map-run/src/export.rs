//! What a `ResultWriter` puts in a bucket: three series of files, and a manifest that lists them.

use serde::{Deserialize, Serialize};
use serde_json::json;
use stepwell_interpreter::Failure;
use stepwell_interpreter::map_run::RESULT_WRITER_FAILED;
use stepwell_json::{Payload, Value};

use crate::results::Shape;
use crate::{Child, ChildStatus, Run, Written};

/// The names of each series' files begin with one of these.
pub const SERIES: [&str; 3] = ["SUCCEEDED", "FAILED", "PENDING"];
pub const MANIFEST: &str = "manifest.json";

/// An entry of a manifest.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ResultFile {
    pub key: String,
    pub size: u64,
}

/// The successes that earlier attempts wrote. Later manifests list those files, which are not written again.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Exported {
    succeeded: Vec<ResultFile>,
    /// How many attempts those files cover. If an attempt fails to write, the next one writes its successes.
    attempts: u32,
}

/// The host writes the [entries](Self::entries) of [all children](Run::all_children), then the
/// [manifest](Self::manifest), and then calls [`finish`](Self::finish).
pub struct Export {
    /// The `ResultWriter`'s: `Bucket`, `Prefix` and so on.
    pub parameters: Payload,
    /// Where the files go, beneath the prefix.
    pub folder: String,
    pub json_lines: bool,
    shape: Shape,
    attempt: u32,
    exported: Exported,
}

impl Export {
    pub(crate) fn new(run: &Run, parameters: Payload, json_lines: bool, shape: Shape) -> Self {
        let (id, attempt) = (run.plan.id, run.attempt);
        let folder = if attempt == 0 { id.to_string() } else { format!("{id}/Redrive-{attempt}") };
        Self { parameters, folder, json_lines, shape, attempt, exported: run.exported.clone() }
    }

    /// An index into [`SERIES`], and the values to append to that series.
    pub fn entries(&self, child: &Child) -> (usize, Vec<Value>) {
        let series = match child.status {
            ChildStatus::Succeeded if child.attempt < self.exported.attempts => return (0, Vec::new()),
            ChildStatus::Succeeded => 0,
            ChildStatus::Pending => 2,
            _ => 1,
        };
        (series, self.shape.values_of(child))
    }

    /// Takes the files that were written for each of the [`SERIES`], and gives the text of the [`MANIFEST`].
    pub fn manifest(&mut self, bucket: &str, [succeeded, failed, pending]: [Vec<ResultFile>; 3]) -> String {
        self.exported.succeeded.extend(succeeded);
        self.exported.attempts = self.attempt.saturating_add(1);
        let files = json!({"FAILED": failed, "PENDING": pending, "SUCCEEDED": self.exported.succeeded});
        json!({"DestinationBucket": bucket, "MapRunArn": self.arn(), "ResultFiles": files}).to_string()
    }

    /// `key` is the manifest's.
    pub fn finish(self, bucket: &str, key: &str) -> Result<Written, Failure> {
        let result = json!({"MapRunArn": self.arn(), "ResultWriterDetails": {"Bucket": bucket, "Key": key}});
        let result = Payload::from_value(result.into(), self.shape.payload_bytes_max)
            .map_err(|limit| Failure::new(RESULT_WRITER_FAILED, limit.to_string()))?;
        Ok(Written { result, exported: self.exported })
    }

    fn arn(&self) -> String {
        self.shape.plan.child.map_run_arn(self.shape.plan.id)
    }
}
