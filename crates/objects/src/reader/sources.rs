//! Which files an `ItemReader` reads: one, those under a prefix, or those that a manifest names.

use std::io::Read;
use std::sync::Arc;

use serde::Deserialize;
use stepwell_asl::{InputType, ItemReader, ManifestType};
use stepwell_json::Value;

use super::format::{Format, lists};
use super::input::{Input, Waiter};
use super::text::{Text, each_line};
use super::{Halt, ITEM_BYTES_MAX, Outcome, Sink, VALUE_BYTES};
use crate::bucket::Bucket;
use crate::{Buckets, optional, required};

pub struct Request {
    bucket: String,
    /// For a listing, the prefix.
    key: String,
    version: Option<String>,
    owner: Option<String>,
    kind: Kind,
}

enum Kind {
    Listing,
    ListedFiles(Format),
    File(Format),
    Inventory { delimiter: Option<u8> },
    Athena(Format),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Inventory {
    file_format: Option<String>,
    file_schema: String,
    files: Vec<InventoryFile>,
}

#[derive(Deserialize)]
struct InventoryFile {
    key: String,
}

impl Request {
    pub fn new(reader: &ItemReader, parameters: &Value) -> Result<Self, String> {
        let format = Format::of(reader)?;
        let needs_format =
            || "The ReaderConfig needs an InputType of CSV, JSON, JSONL or PARQUET.".to_owned();
        let kind = match (reader.manifest_type, reader.input_type) {
            _ if lists(reader) && reader.load_and_flatten => {
                Kind::ListedFiles(format.ok_or_else(needs_format)?)
            }
            _ if lists(reader) => Kind::Listing,
            (Some(ManifestType::AthenaData), _) => Kind::Athena(format.ok_or_else(needs_format)?),
            (Some(ManifestType::S3Inventory), _) | (None, Some(InputType::Manifest)) => {
                Kind::Inventory { delimiter: reader.csv_delimiter }
            }
            (None, _) => Kind::File(format.ok_or_else(needs_format)?),
        };
        let bucket = required(parameters, "Bucket")?.to_owned();
        let key = if lists(reader) {
            optional(parameters, "Prefix")?.unwrap_or_default()
        } else {
            required(parameters, "Key")?
        };
        let version = optional(parameters, "VersionId")?.map(str::to_owned);
        let owner = optional(parameters, "ExpectedBucketOwner")?.map(str::to_owned);
        Ok(Self { bucket, key: key.to_owned(), version, owner, kind })
    }

    pub(super) fn read(&self, buckets: &Buckets, waiter: &Waiter, sink: &mut Sink<'_>) -> Outcome {
        let files = Files::open(buckets, waiter, &self.bucket, self.owner.as_deref());
        let outcome = files.and_then(|files| match &self.kind {
            Kind::Listing => files.list(&self.key, None, sink),
            Kind::ListedFiles(format) => files.list(&self.key, Some(format), sink),
            Kind::File(format) => files.read(&self.key, self.version.as_deref(), format, sink),
            Kind::Inventory { delimiter } => self.read_inventory(&files, *delimiter, sink),
            Kind::Athena(format) => self.read_athena_data(buckets, files, format, sink),
        });
        outcome.map_err(|halt| halt.of(&format!("s3://{}/{}", self.bucket, self.key)))
    }

    fn read_inventory(&self, files: &Files<'_>, delimiter: Option<u8>, sink: &mut Sink<'_>) -> Outcome {
        let manifest = Text::new(files.input(&self.key, self.version.as_deref())?.decompressed()?);
        let inventory: Inventory =
            serde_json::from_reader(manifest.take(ITEM_BYTES_MAX as u64)).map_err(|error| {
                Halt::Problem(format!("it is not an S3 inventory manifest of up to 8 MB: {error}"))
            })?;
        if let Some(other) = inventory.file_format.filter(|format| format != "CSV") {
            return Err(Halt::Problem(format!("the inventory is in {other}, and only CSV can be read")));
        }
        let headers = inventory.file_schema.split(',').map(|name| name.trim().into()).collect();
        let format = Format::Csv { delimiter, headers: Some(headers) };
        inventory.files.iter().try_for_each(|file| files.read(&file.key, None, &format, sink))
    }

    fn read_athena_data(
        &self,
        buckets: &Buckets,
        mut files: Files<'_>,
        format: &Format,
        sink: &mut Sink<'_>,
    ) -> Outcome {
        let manifest = Text::new(files.input(&self.key, self.version.as_deref())?.decompressed()?);
        each_line(manifest, |number, line| {
            let place = line.trim().strip_prefix("s3://").and_then(|path| path.split_once('/'));
            let (bucket, key) = place
                .ok_or_else(|| Halt::Problem(format!("line {number} is not of the form s3://bucket/key")))?;
            if bucket != files.name {
                let other = Files::open(buckets, files.waiter, bucket, self.owner.as_deref());
                files = other.map_err(|halt| halt.of(line.trim()))?;
            }
            files.read(key, None, format, sink)
        })
    }
}

/// An open bucket.
struct Files<'a> {
    name: String,
    bucket: Arc<dyn Bucket>,
    waiter: &'a Waiter,
}

impl<'a> Files<'a> {
    fn open(buckets: &Buckets, waiter: &'a Waiter, name: &str, owner: Option<&str>) -> Outcome<Self> {
        Ok(Self { name: name.to_owned(), bucket: waiter.wait(buckets.open(name, owner))?, waiter })
    }

    fn input(&self, key: &str, version: Option<&str>) -> Outcome<Input> {
        Ok(Input::new(self.waiter.wait(self.bucket.get(key, version))?, self.waiter.clone())?)
    }

    fn read(&self, key: &str, version: Option<&str>, format: &Format, sink: &mut Sink<'_>) -> Outcome {
        sink.source = format!("s3://{}/{key}", self.name).into();
        let outcome = self.input(key, version).and_then(|input| format.read(input, sink));
        outcome.map_err(|halt| halt.of(&sink.source))
    }

    /// Gives the objects' contents if they have a `format`, and otherwise the objects.
    fn list(&self, prefix: &str, format: Option<&Format>, sink: &mut Sink<'_>) -> Outcome {
        sink.source = format!("s3://{}", self.name).into();
        let mut listing = self.bucket.list(prefix);
        while let Some(page) = self.waiter.wait(listing.next_page())? {
            for listed in page {
                match format {
                    // Such as a folder marker, or Spark's `_SUCCESS`.
                    Some(_) if listed.size == 0 => {}
                    Some(format) => self.read(&listed.key, None, format, sink)?,
                    None => {
                        let bytes = listed.key.len() + 5 * VALUE_BYTES;
                        sink.push(None, listed.into(), bytes)?;
                    }
                }
            }
        }
        Ok(())
    }
}
