//! Map states.

use super::block::Surroundings;
use super::field::Field;
use super::fields::{Fields, Language};
use super::queries::Outcome;
use super::state::StateReader;
use super::variables::Outer;
use crate::location::Step;
use crate::query::path::Root;
use crate::source::Content;
use crate::{Block, Dynamic, Items, MachineType, Map, Path};

pub(super) const INTEGER_MAX: u64 = i32::MAX as u64;

impl<'a> StateReader<'a, '_> {
    pub fn map(&mut self, fields: &mut Fields<'a>) -> Option<Box<Map>> {
        fields.at_least_one(&["ItemProcessor", "Iterator"]);
        fields.at_most_one(&["ItemProcessor", "Iterator"]);
        let processor = fields.take("ItemProcessor").or(fields.take("Iterator"));
        let (processor, execution_type) =
            processor.and_then(|field| self.processor(&field)).unwrap_or_default();
        self.around_processor(fields, processor, execution_type)
    }

    /// The block, and the type of its executions if the Map is distributed.
    fn processor(&mut self, field: &Field<'a>) -> Option<(Option<Block>, Option<MachineType>)> {
        let mut fields = Fields::commented(field, self.language)?;
        let execution_type = fields.read("ProcessorConfig", |config| self.execution_type(field, config));
        let surroundings = match execution_type {
            Some(machine_type) => Surroundings { machine_type, outer: Outer::Parent(self.siblings.scope) },
            None => self.surroundings(),
        };
        Some((self.compiler.block(fields, surroundings), execution_type))
    }

    fn execution_type(&self, processor: &Field<'a>, config: &Field<'a>) -> Option<MachineType> {
        let mut fields = Fields::of(config, self.language)?;
        let mode = fields.read("Mode", |mode| mode.one_of(&[("INLINE", false), ("DISTRIBUTED", true)]));
        let is_distributed = mode.unwrap_or(false);
        if is_distributed && self.siblings.machine_type == MachineType::Express {
            // AWS's location leaves out `ProcessorConfig`.
            let location = processor.location.then(Step::Key("Mode".into()));
            Field { location, ..config.clone() }.error(
                "The field 'Mode' with value 'DISTRIBUTED' is not supported inside EXPRESS state machines",
            );
        }
        let field =
            if is_distributed { fields.require("ExecutionType") } else { fields.take("ExecutionType") };
        let types = [("STANDARD", MachineType::Standard), ("EXPRESS", MachineType::Express)];
        let execution_type = field.and_then(|field| field.one_of(&types));
        fields.finish();
        is_distributed.then(|| execution_type.unwrap_or(MachineType::Standard))
    }

    /// Apart from [`Self::map`], which recurses, to keep its stack frame small.
    fn around_processor(
        &mut self,
        fields: &mut Fields<'a>,
        processor: Option<Block>,
        execution_type: Option<MachineType>,
    ) -> Option<Box<Map>> {
        let items = self.items(fields);
        fields.at_most_one(&["ItemSelector", "Parameters"]);
        let item_selector = fields.take("ItemSelector").or(fields.take_in(Language::JsonPath, "Parameters"));
        let item_selector = item_selector.and_then(|field| self.template(&field, Outcome::None));
        let count = |field: &Field<'a>| field.integer(0..=INTEGER_MAX);
        let max_concurrency = self.map_number(fields, ["MaxConcurrency", "MaxConcurrencyPath"], count);
        let tolerated_failure_count =
            self.map_number(fields, ["ToleratedFailureCount", "ToleratedFailureCountPath"], count);
        let tolerated_failure_percentage = self.map_number(
            fields,
            ["ToleratedFailurePercentage", "ToleratedFailurePercentagePath"],
            |field| field.number(0.0..=100.0),
        );
        let distributed = self.distributed(fields, execution_type);
        Some(Box::new(Map {
            processor: processor?,
            items: items?,
            item_selector,
            max_concurrency,
            tolerated_failure_count,
            tolerated_failure_percentage,
            distributed,
        }))
    }

    /// As [`Self::dynamic`]. Of a Map's paths, only `ItemsPath` may read the context object.
    pub fn map_number<T>(
        &mut self,
        fields: &mut Fields<'a>,
        keys: [&'static str; 2],
        constant: impl FnOnce(&Field<'a>) -> Option<T>,
    ) -> Option<Dynamic<T>> {
        self.dynamic_with(fields, keys, constant, |reader, field| {
            let path = reader.reference_path(field)?;
            let is_refused = reader.compiler.is_new() && matches!(path.root(), Root::Context);
            let message = "Value is not a Reference Path: this field cannot read the context object";
            field.check((!is_refused).then_some(Dynamic::Path(path)), message)
        })
    }

    fn items(&mut self, fields: &mut Fields<'a>) -> Option<Items> {
        match (fields.take_in(Language::JsonPath, "ItemsPath"), fields.take_in(Language::Jsonata, "Items")) {
            (Some(path), _) => self.reference_path(&path).map(Items::Path),
            (_, Some(items))
                if matches!(items.node.content, Content::Scalar(_)) && !self.is_expression(&items) =>
            {
                items.expect_type(None, "ARRAY, OBJECT")
            }
            (_, Some(items)) => self.template(&items, Outcome::None).map(Items::Template),
            _ if self.language == Language::Jsonata => Some(Items::Input),
            _ => Some(Items::Path(Path::identity())),
        }
    }
}
