//! Finds Stepwell's declarations and options among the descriptors.

use protox::prost_reflect::{
    DescriptorPool, DynamicMessage, EnumDescriptor, MessageDescriptor, ReflectMessage, Value,
};

const PACKAGE: &str = "stepwell.v1";

pub fn messages(pool: &DescriptorPool) -> impl Iterator<Item = MessageDescriptor> {
    pool.all_messages().filter(is_declared_here)
}

pub fn is_declared_here(message: &MessageDescriptor) -> bool {
    message.package_name() == PACKAGE && !message.is_map_entry()
}

pub fn is_unwrapped(message: &MessageDescriptor) -> bool {
    flag(&message.options(), "json_unwrapped")
}

pub fn enums(pool: &DescriptorPool) -> impl Iterator<Item = EnumDescriptor> {
    pool.all_enums().filter(|enumeration| enumeration.package_name() == PACKAGE)
}

/// The value of one of the options in `options.proto`, or its default.
pub fn option(options: &DynamicMessage, name: &str) -> Value {
    let extension = options.descriptor().get_extension_by_full_name(&format!("{PACKAGE}.{name}"));
    options.get_extension(&extension.expect("options.proto declares it")).into_owned()
}

pub fn flag(options: &DynamicMessage, name: &str) -> bool {
    option(options, name) == Value::Bool(true)
}
