//! The fields that only a Distributed Map has.

use stepwell_json::AWS_PAYLOAD_BYTES_MAX;

use super::field::Field;
use super::fields::{Fields, Language};
use super::map::INTEGER_MAX;
use super::queries::Outcome;
use super::state::StateReader;
use crate::{
    Distributed, InputType, ItemBatcher, ItemReader, MachineType, ManifestType, Pattern, Resource,
    ResultTransformation, ResultWriter, StorageCall, Target,
};

const LABEL_CHARACTERS_MAX: usize = 40;
const NOT_IN_LABEL: &str = "?*<>{}[]:;,\\|^~$#%&`\"";
const ITEMS_READ_MAX: u64 = 100_000_000;

const INPUT_TYPES: [(&str, InputType); 5] = [
    ("CSV", InputType::Csv),
    ("JSON", InputType::Json),
    ("JSONL", InputType::JsonLines),
    ("PARQUET", InputType::Parquet),
    ("MANIFEST", InputType::Manifest),
];
const MANIFEST_TYPES: [(&str, ManifestType); 2] =
    [("S3_INVENTORY", ManifestType::S3Inventory), ("ATHENA_DATA", ManifestType::AthenaData)];
const DELIMITERS: [(&str, u8); 5] =
    [("COMMA", b','), ("PIPE", b'|'), ("SEMICOLON", b';'), ("SPACE", b' '), ("TAB", b'\t')];
const RESULT_TRANSFORMATIONS: [(&str, ResultTransformation); 3] = [
    ("NONE", ResultTransformation::None),
    ("COMPACT", ResultTransformation::Compact),
    ("FLATTEN", ResultTransformation::Flatten),
];

impl<'a> StateReader<'a, '_> {
    /// `execution_type` is `None` for an inline Map.
    pub fn distributed(
        &mut self,
        fields: &mut Fields<'a>,
        execution_type: Option<MachineType>,
    ) -> Option<Distributed> {
        let label = fields.read("Label", |label| self.label(label));
        let parts = ["ItemReader", "ItemBatcher", "ResultWriter"].map(|key| fields.take(key));
        let Some(execution_type) = execution_type else {
            for part in parts.iter().flatten() {
                let message = format_args!("Field '{}' is only supported in DISTRIBUTED mode", part.key);
                fields.object.member_error(part, message, None);
            }
            return None;
        };
        let [reader, batcher, writer] = parts;
        Some(Distributed {
            execution_type,
            label,
            item_reader: reader.and_then(|field| self.item_reader(&field)),
            item_batcher: batcher.and_then(|field| self.item_batcher(&field)),
            result_writer: writer.and_then(|field| self.result_writer(&field)),
        })
    }

    fn label(&mut self, field: &Field<'a>) -> Option<String> {
        let label = field.string()?;
        let is_banned =
            |letter: char| letter.is_whitespace() || letter.is_control() || NOT_IN_LABEL.contains(letter);
        if !(1..=LABEL_CHARACTERS_MAX).contains(&label.chars().count()) || label.contains(is_banned) {
            let message = format!(
                "Invalid Label name: it must have 1 to {LABEL_CHARACTERS_MAX} characters, with no blank, control \
                 character or any of {NOT_IN_LABEL}"
            );
            field.coded_error("INVALID_LABEL_NAME", message);
        } else if !self.compiler.labels.insert(label) {
            field.coded_error("DUPLICATE_LABEL_NAME", format_args!("Duplicate Label name: {label}"));
        }
        Some(label.to_owned())
    }

    /// Reads a `Resource` that must be one of S3's `actions`, with its parameters.
    fn storage_call(&mut self, fields: &mut Fields<'a>, actions: &[&str]) -> Option<StorageCall> {
        let parameters = fields
            .take_in(Language::JsonPath, "Parameters")
            .or(fields.take_in(Language::Jsonata, "Arguments"));
        let parameters = parameters.and_then(|field| self.template(&field, Outcome::None));
        let field = fields.require("Resource")?;
        let resource = Resource::parse(field.string()?).filter(|resource| {
            matches!(&resource.target, Target::Service { service, action, sdk: false }
                if service == "s3" && actions.contains(&action.as_str()) && resource.pattern == Pattern::Response)
        });
        let message =
            format!("The resource must be arn:aws:states:::s3:{}", actions.join(" or arn:aws:states:::s3:"));
        Some(StorageCall { resource: field.check(resource, message)?.into(), parameters })
    }

    fn item_reader(&mut self, field: &Field<'a>) -> Option<ItemReader> {
        let mut fields = Fields::of(field, self.language)?;
        let call = self.storage_call(&mut fields, &["getObject", "listObjectsV2"]);
        let mut config = fields.nested("ReaderConfig");
        fields.finish();

        let transformations = [("NONE", false), ("LOAD_AND_FLATTEN", true)];
        let load_and_flatten =
            config.read("Transformation", |field| field.one_of(&transformations)).unwrap_or(false);
        if load_and_flatten || call.as_ref().is_some_and(|call| call.resource.arn.ends_with(":getObject")) {
            config.at_least_one(&["InputType", "ManifestType"]);
        }
        let input_type = config.read("InputType", |field| field.one_of(&INPUT_TYPES));
        let manifest_type = config.read("ManifestType", |field| field.one_of(&MANIFEST_TYPES));
        let csv_headers = csv_headers(&mut config);
        let csv_delimiter = config.read("CSVDelimiter", |field| field.one_of(&DELIMITERS));
        let items_pointer = config.read("ItemsPointer", |field| {
            let pointer =
                Some(field.string()?).filter(|pointer| pointer.is_empty() || pointer.starts_with('/'));
            field.check(pointer.map(str::to_owned), "Value must be a JSON Pointer, such as /data/items")
        });
        let max_items = self
            .map_number(&mut config, ["MaxItems", "MaxItemsPath"], |field| field.integer(0..=ITEMS_READ_MAX));
        config.finish();
        Some(ItemReader {
            call: call?,
            input_type,
            manifest_type,
            load_and_flatten,
            csv_headers,
            csv_delimiter,
            items_pointer,
            max_items,
        })
    }

    fn item_batcher(&mut self, field: &Field<'a>) -> Option<ItemBatcher> {
        let mut fields = Fields::of(field, self.language)?;
        let items_keys = ["MaxItemsPerBatch", "MaxItemsPerBatchPath"];
        let bytes_keys = ["MaxInputBytesPerBatch", "MaxInputBytesPerBatchPath"];
        fields.at_least_one(&[items_keys, bytes_keys].concat());
        let batcher = ItemBatcher {
            max_items_per_batch: self
                .map_number(&mut fields, items_keys, |field| field.integer(1..=INTEGER_MAX)),
            max_input_bytes_per_batch: self
                .map_number(&mut fields, bytes_keys, |field| field.integer(1..=AWS_PAYLOAD_BYTES_MAX as u64)),
            batch_input: fields.read("BatchInput", |field| self.template(field, Outcome::None)),
        };
        fields.finish();
        Some(batcher)
    }

    fn result_writer(&mut self, field: &Field<'a>) -> Option<ResultWriter> {
        let mut fields = Fields::of(field, self.language)?;
        let exports = !fields.has("WriterConfig")
            || ["Resource", "Parameters", "Arguments"].iter().any(|key| fields.has(key));
        let export = if exports { self.storage_call(&mut fields, &["putObject"]) } else { None };
        let mut config = fields.nested("WriterConfig");
        fields.finish();

        let transformation = config.read("Transformation", |field| field.one_of(&RESULT_TRANSFORMATIONS));
        let json_lines = config.read("OutputType", |field| field.one_of(&[("JSON", false), ("JSONL", true)]));
        config.finish();
        let default = if exports { ResultTransformation::None } else { ResultTransformation::Compact };
        Some(ResultWriter {
            export,
            transformation: transformation.unwrap_or(default),
            json_lines: json_lines.unwrap_or(false),
        })
    }
}

/// `None` if the first row holds them.
fn csv_headers(config: &mut Fields<'_>) -> Option<Vec<String>> {
    let are_given =
        config.read("CSVHeaderLocation", |field| field.one_of(&[("FIRST_ROW", false), ("GIVEN", true)]));
    let headers =
        if are_given == Some(true) { config.require("CSVHeaders") } else { config.take("CSVHeaders") };
    headers?.non_empty_list(|header| header.string().map(str::to_owned)).filter(|_| are_given != Some(false))
}
