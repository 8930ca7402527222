//! The readers and the writer, on a bound folder.

mod csv;
mod folder;
mod json;
mod parquet;
mod sources;
mod spreadsheets;
mod support;
mod writer;
