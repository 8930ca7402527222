use stepwell_asl::{Items, Map, QueryError, QueryErrorKind, StateKind};
use stepwell_json::{Payload, Value};

use crate::data_flow::Field;
use crate::fault::{Fault, Origin};
use crate::history::Progress;
use crate::limits::MAP_CONCURRENCY_MAX;
use crate::map_run::{Item, items_of};
use crate::state::{Batching, Fan, Frame, Phase, Tolerance};
use crate::test_state::Checkpoint;
use crate::turn::feed::Batcher;
use crate::turn::fields::quoted;
use crate::turn::flow::Data;
use crate::turn::queries::Extra;
use crate::turn::{Outcome, Problem, Runner};

impl Runner<'_> {
    pub(in crate::turn) fn begin_map(&mut self, frame: &mut Frame, map: &Map) -> Outcome {
        if let Some(distributed) = &map.distributed {
            return self.begin_map_run(frame, map, distributed);
        }
        let input = self.effective_input(frame)?;
        let items = self.items(frame, map, &input)?;
        let length = items.value().as_array().map_or(0, <[Value]>::len);
        let (max_concurrency, tolerance) = self.map_limits(frame, map, &input)?;
        if self.execution.probe.is_some() {
            let items = items_of(self.work_input(frame, items)?.value());
            return self.mock_map(frame, map, &items, &input, None, (max_concurrency, tolerance));
        }
        let concurrency = match max_concurrency {
            None | Some(0) => self.settings.map_concurrency.max(1),
            Some(limit) => limit.min(MAP_CONCURRENCY_MAX.into()) as u32,
        };
        let items = Some(self.work_input(frame, items)?);
        let input = if map.item_selector.is_some() {
            self.work_input(frame, input)?
        } else {
            Payload::empty_object()
        };
        self.fan_out(frame, Fan { items, tolerance, ..Fan::new(length as u32, concurrency, input) });
        Ok(())
    }

    /// `MaxConcurrency`, and the failures that are tolerated.
    pub(super) fn map_limits(
        &mut self,
        frame: &Frame,
        map: &Map,
        input: &Data,
    ) -> Outcome<(Option<u64>, Tolerance)> {
        let any = || 0..=u64::MAX;
        let max_concurrency =
            self.integer_field(frame, "MaxConcurrency", map.max_concurrency.as_ref(), any(), input)?;
        let (count, percentage) =
            (map.tolerated_failure_count.as_ref(), map.tolerated_failure_percentage.as_ref());
        let tolerance = Tolerance {
            count: self.integer_field(frame, "ToleratedFailureCount", count, any(), input)?,
            percentage: self.percentage_field(frame, "ToleratedFailurePercentage", percentage, input)?,
        };
        Ok((max_concurrency, tolerance))
    }

    /// An array, or in a Distributed Map an object too.
    pub(super) fn items(&mut self, frame: &Frame, map: &Map, input: &Data) -> Outcome<Data> {
        let items = self.find_items(frame, map, input);
        self.after(if let Items::Path(_) = map.items { Field::ItemsPath } else { Field::Items }, items)
    }

    fn find_items(&mut self, frame: &Frame, map: &Map, input: &Data) -> Outcome<Data> {
        let queries = &mut self.queries(frame, Extra::None);
        let items = match &map.items {
            Items::Path(path) if !path.is_identity() => {
                Data::Tree(path.select_items(input.value(), queries).map_err(uncatchable)?)
            }
            Items::Template(template) => Data::Tree(template.evaluate(input.value(), queries)?),
            Items::Path(_) | Items::Input => input.clone(),
        };
        if items.value().as_array().is_some()
            || (map.distributed.is_some() && items.value().as_object().is_some())
        {
            if let Items::Path(_) = map.items {
                self.inspect(Checkpoint::AfterItemsPath, &items);
            }
            return Ok(items);
        }
        let not_an_array = |location: &str| {
            let cause = format!("Map state input must be an array but was: {}", quoted(items.value()));
            QueryError::evaluation(location, cause)
        };
        Err(match &map.items {
            Items::Path(path) => {
                let text = path.text();
                let text = text.strip_prefix('$').filter(|rest| rest.starts_with('$')).unwrap_or(text);
                Fault::runtime(format!("Reference path \"{text}\" must point to array.")).into()
            }
            Items::Template(template) => match template.as_expression() {
                Some(expression) => expression.unexpected_type("array", items.value()).into(),
                None => not_an_array("Items").into(),
            },
            Items::Input => not_an_array("").into(),
        })
    }

    /// An iteration's first step. An error in `ItemSelector` is the Map's own.
    pub(in crate::turn) fn launch_iteration(&mut self, child: &mut Frame) {
        self.with_parent(child, |runner, parent, child| match runner.iteration_input(parent, child) {
            Ok(input) => {
                child.input = input;
                child.phase = Phase::Entering;
                child.previous_event =
                    runner.record_iteration(runner.state(parent), child, Progress::Started);
            }
            Err(problem) => {
                child.halt(runner.machine);
                parent.previous_event = child.previous_event;
                runner.raise(parent, problem);
                runner.abort_children(parent);
            }
        });
    }

    fn iteration_input(&mut self, parent: &Frame, child: &Frame) -> Outcome<Payload> {
        let found = parent.fan.as_ref().zip(child.place).and_then(|(fan, place)| {
            let item = fan.items.as_ref()?.value().as_array()?.get(place.index as usize)?;
            Some((fan.input.value(), place.index, item))
        });
        let (StateKind::Map(map), Some((input, index, item))) = (&self.state(parent).kind, found) else {
            return Err(QueryError::runtime("The Map's stored items are damaged.").into());
        };
        let selected = self.select_item(parent, map, input, index, item, None)?;
        self.work_input(parent, Data::Tree(selected))
    }

    pub(in crate::turn) fn select_item(
        &mut self,
        frame: &Frame,
        map: &Map,
        input: &Value,
        index: u32,
        value: &Value,
        origin: Option<&Item>,
    ) -> Outcome<Value> {
        let Some(selector) = &map.item_selector else { return Ok(value.clone()) };
        Ok(selector.evaluate(input, &mut self.queries(frame, Extra::Item { index, value, origin }))?)
    }

    /// TestState prepares the iterations' inputs, and then takes the mock for their results.
    pub(super) fn mock_map(
        &mut self,
        frame: &mut Frame,
        map: &Map,
        items: &[Item],
        input: &Data,
        batching: Option<Batching>,
        (max_concurrency, tolerance): (Option<u64>, Tolerance),
    ) -> Outcome {
        let is_batched = batching.is_some();
        let (mut batcher, mut selected, mut shares) = (Batcher::new(batching), Vec::new(), Vec::new());
        for (index, item) in (0..).zip(items) {
            let item = self.selected(frame, map, input.value(), index, item)?;
            selected.push(item.value().clone());
            shares.extend(batcher.push(item)?);
            // The whole test is one step, so its work needs a bound of its own.
            if self.work > self.settings.limits.frame_bytes() {
                return Err(QueryError::runtime("The ItemSelector takes too much work to test.").into());
            }
        }
        if map.item_selector.is_some() {
            self.inspect(Checkpoint::AfterItemSelector, &Data::Tree(selected.into()));
        }
        if is_batched {
            shares.extend(batcher.close()?);
            let batches: Vec<Value> = shares.iter().map(|share| share.input.value().clone()).collect();
            self.inspect(Checkpoint::AfterItemBatcher, &Data::Tree(batches.into()));
        }
        let probe = self.execution.probe.as_mut();
        if let Some(phase) = probe.and_then(|probe| probe.mocked_map(items.len(), max_concurrency, tolerance))
        {
            frame.phase = phase;
        }
        Ok(())
    }
}

/// An `ItemsPath` that finds nothing ends the execution, with no `MapStateFailed`.
fn uncatchable(error: QueryError) -> Problem {
    match error.kind {
        QueryErrorKind::ReferencePathConflict => Fault::new(Origin::Fatal, error.name(), error.cause).into(),
        _ => error.into(),
    }
}
