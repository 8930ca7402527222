//! A test case of Step Functions Local's mock file.

use std::rc::Rc;

use stepwell_asl::Resource;
use stepwell_integrations::{Mocks, Outcome};

use super::Context;
use crate::definition::Definition;
use crate::document::{Field, Reading, unknown};

pub struct LocalCase {
    pub at: usize,
    mocks: Rc<Mocks>,
    machine: String,
    name: String,
}

impl LocalCase {
    pub(super) fn read(
        field: Field<'_>,
        mocks: Option<&Rc<Mocks>>,
        context: &Context,
        definition: &Definition,
    ) -> Reading<Self> {
        let mocks =
            mocks.ok_or_else(|| field.problem("`testCase` needs a `mockFile` at the top of the file"))?;
        let (name, wanted) = (field.text()?, context.machine_name());
        let machines: Vec<&str> = mocks.machines().collect();
        let machine = match machines[..] {
            [only] => only,
            _ if machines.contains(&wanted) => wanted,
            _ => {
                let unknown = unknown("state machine", wanted, machines);
                return Err(
                    field.problem(format!("set `context.machine` to a name in the mock file: {unknown}"))
                );
            }
        };
        let states = mocks.test_case(machine, name);
        let states =
            states.ok_or_else(|| field.problem(unknown("test case", name, mocks.test_cases(machine))))?;
        for state in states.keys() {
            let checked = definition.state(state, field);
            checked.map_err(|problem| field.problem(format!("in the mock file: {}", problem.message)))?;
        }
        Ok(Self { at: field.at, mocks: Rc::clone(mocks), machine: machine.into(), name: name.into() })
    }

    /// `None` if the case does not mock the state.
    pub fn outcome(
        &self,
        state: &str,
        invocation: u32,
        resource: &Resource,
        payload_bytes_max: usize,
    ) -> Option<Outcome> {
        self.mocks.outcome(&self.machine, &self.name, state, invocation, resource, payload_bytes_max)
    }
}
