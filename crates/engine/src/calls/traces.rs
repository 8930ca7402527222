//! The TestState runs that want to see their HTTP Task's request and response.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use stepwell_integrations::HttpTrace;
use uuid::Uuid;

#[derive(Default)]
pub struct HttpTraces(Mutex<BTreeMap<Uuid, Weak<HttpTrace>>>);

impl HttpTraces {
    /// The execution is traced for as long as the caller keeps the trace.
    pub fn open(&self, execution: Uuid, reveals_secrets: bool) -> Arc<HttpTrace> {
        let trace = Arc::new(HttpTrace::new(reveals_secrets));
        let mut traces = self.0.lock();
        traces.retain(|_, trace| trace.strong_count() > 0);
        traces.insert(execution, Arc::downgrade(&trace));
        trace
    }

    pub fn of(&self, execution: Uuid) -> Option<Arc<HttpTrace>> {
        self.0.lock().get(&execution)?.upgrade()
    }
}
