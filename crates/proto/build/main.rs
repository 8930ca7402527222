//! Compiles `proto/`, and derives from its descriptors what would otherwise be typed out per message:
//! the AWS JSON form, the checks of each request's limits, and the list of operations.

mod aws_json;
mod limits;
mod operations;
mod schema;

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

const PROTO_DIR: &str = "../../proto";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={PROTO_DIR}");
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);

    let mut compiler = protox::Compiler::new([PROTO_DIR])?;
    compiler.include_imports(true).include_source_info(true).open_file("stepwell/v1/service.proto")?;
    let pool = compiler.descriptor_pool();

    fs::write(out_dir.join("descriptors.bin"), compiler.encode_file_descriptor_set())?;
    let derived = [aws_json::enum_names(&pool), limits::checks(&pool), operations::list(&pool)];
    fs::write(out_dir.join("derived.rs"), derived.concat())?;

    let mut config = tonic_prost_build::Config::new();
    config.btree_map(["."]);
    aws_json::attach_serde(&pool, &mut config);
    tonic_prost_build::configure().compile_fds_with_config(compiler.file_descriptor_set(), config)?;
    Ok(())
}
