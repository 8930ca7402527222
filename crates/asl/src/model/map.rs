use std::sync::Arc;

use super::{Block, Dynamic, MachineType};
use crate::{Path, Resource, Template};

#[derive(Debug)]
pub struct Map {
    pub processor: Block,
    pub items: Items,
    pub item_selector: Option<Template>,
    pub max_concurrency: Option<Dynamic<u64>>,
    pub tolerated_failure_count: Option<Dynamic<u64>>,
    pub tolerated_failure_percentage: Option<Dynamic<f64>>,
    /// `None` for an inline Map.
    pub distributed: Option<Distributed>,
}

#[derive(Debug)]
pub enum Items {
    /// JSONPath's `ItemsPath`, which is `$` by default.
    Path(Path),
    /// JSONata's `Items`.
    Template(Template),
    /// JSONata with no `Items`: the state's input.
    Input,
}

#[derive(Debug)]
pub struct Distributed {
    pub execution_type: MachineType,
    pub label: Option<String>,
    pub item_reader: Option<ItemReader>,
    pub item_batcher: Option<ItemBatcher>,
    pub result_writer: Option<ResultWriter>,
}

/// A call to object storage.
#[derive(Debug)]
pub struct StorageCall {
    pub resource: Arc<Resource>,
    /// `Parameters` or `Arguments`.
    pub parameters: Option<Template>,
}

#[derive(Debug)]
pub struct ItemReader {
    pub call: StorageCall,
    pub input_type: Option<InputType>,
    pub manifest_type: Option<ManifestType>,
    /// `Transformation` is `LOAD_AND_FLATTEN`.
    pub load_and_flatten: bool,
    /// `None` if the first row holds them.
    pub csv_headers: Option<Vec<String>>,
    /// `None` if the definition leaves it to the file.
    pub csv_delimiter: Option<u8>,
    pub items_pointer: Option<String>,
    pub max_items: Option<Dynamic<u64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputType {
    Csv,
    Json,
    JsonLines,
    Parquet,
    Manifest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ManifestType {
    S3Inventory,
    AthenaData,
}

#[derive(Debug)]
pub struct ItemBatcher {
    pub max_items_per_batch: Option<Dynamic<u64>>,
    pub max_input_bytes_per_batch: Option<Dynamic<u64>>,
    pub batch_input: Option<Template>,
}

#[derive(Debug)]
pub struct ResultWriter {
    pub export: Option<StorageCall>,
    pub transformation: ResultTransformation,
    /// `OutputType` is `JSONL`.
    pub json_lines: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResultTransformation {
    None,
    Compact,
    Flatten,
}
