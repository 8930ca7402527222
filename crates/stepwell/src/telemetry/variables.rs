//! OpenTelemetry's standard variables. A platform sets them for every program at once, so one that
//! cannot be followed is logged, and does not stop the node. Values are not logged: they may hold keys.

use std::collections::BTreeMap;

use super::{TelemetryArguments, endpoint, ratio};

/// A second's worth at full speed. Spans past it are dropped, and the log says so.
const QUEUED_SPANS_DEFAULT: usize = 20_000;
const ENDPOINT_DEFAULT: &str = "http://localhost:4318";

/// What is sent over OTLP.
#[derive(Default)]
pub struct Export {
    pub traces_url: Option<String>,
    pub metrics_url: Option<String>,
    pub trace_ratio: f64,
    pub queued_spans_max: usize,
}

impl Export {
    /// Flags win over the variables, except those that turn a signal off.
    pub fn of(arguments: &TelemetryArguments) -> Self {
        let variables = Variables::of_process();
        if variables.choice("OTEL_SDK_DISABLED", &["true", "false"]) == Some("true") {
            tracing::info!("OTEL_SDK_DISABLED is set, so nothing is sent over OTLP");
            return Self::default();
        }
        variables.report_unfollowed();
        Self {
            traces_url: variables.url(arguments, "TRACES"),
            metrics_url: variables.url(arguments, "METRICS"),
            trace_ratio: variables.trace_ratio(arguments),
            queued_spans_max: variables.count("OTEL_BSP_MAX_QUEUE_SIZE").unwrap_or(QUEUED_SPANS_DEFAULT),
        }
    }
}

/// Without the empty ones, which the standard counts as unset.
struct Variables(BTreeMap<String, String>);

impl Variables {
    fn of_process() -> Self {
        let all = std::env::vars_os().map(|(name, value)| (name.display().to_string(), value));
        let ours = all.filter(|(name, value)| name.starts_with("OTEL_") && !value.is_empty());
        Self(ours.map(|(name, value)| (name, value.display().to_string())).collect())
    }

    fn url(&self, arguments: &TelemetryArguments, signal: &str) -> Option<String> {
        let is_asked_for = self.asks_for_otlp(signal);
        if is_asked_for == Some(false) {
            return None;
        }
        let beneath = |base: &str| format!("{}/v1/{}", base.trim_end_matches('/'), signal.to_lowercase());
        let url = match (&arguments.otlp_endpoint, self.for_signal(signal, "ENDPOINT")) {
            (Some(flag), variable) => {
                variable.inspect(|(name, _)| ignore(name, "--otlp-endpoint is set"));
                beneath(flag.as_str())
            }
            (None, Some((name, text))) => match endpoint(text) {
                Ok(url) if name.contains(signal) => url.into(),
                Ok(url) => beneath(url.as_str()),
                Err(problem) => {
                    ignore(name, problem);
                    return None;
                }
            },
            (None, None) => is_asked_for.map(|_| beneath(ENDPOINT_DEFAULT))?,
        };
        match self.for_signal(signal, "PROTOCOL") {
            Some((name, text)) if text.eq_ignore_ascii_case("grpc") && arguments.otlp_endpoint.is_none() => {
                tracing::warn!(
                    "{name} is grpc, so no {} are sent: Stepwell speaks OTLP over HTTP. Set it to http/protobuf, \
                     with the collector's HTTP port, which is usually 4318",
                    signal.to_lowercase()
                );
                return None;
            }
            Some((name, _)) => _ = self.choice(name, &["http/protobuf"]),
            None => {}
        }
        Some(url)
    }

    /// `None` if no exporters are listed.
    fn asks_for_otlp(&self, signal: &str) -> Option<bool> {
        let name = format!("OTEL_{signal}_EXPORTER");
        let listed = self.0.get(&name)?.to_lowercase();
        let mut exporters = listed.split(',').map(str::trim);
        let is_known =
            |exporter| matches!((signal, exporter), (_, "otlp" | "none") | ("METRICS", "prometheus"));
        if !exporters.clone().all(is_known) {
            tracing::warn!(
                "{name} lists an exporter that Stepwell lacks. It has otlp, and prometheus for metrics"
            );
        }
        Some(exporters.any(|exporter| exporter == "otlp"))
    }

    fn trace_ratio(&self, arguments: &TelemetryArguments) -> f64 {
        let (name, argument) = ("OTEL_TRACES_SAMPLER", "OTEL_TRACES_SAMPLER_ARG");
        let sampler = self.0.get(name).map(|sampler| sampler.to_lowercase());
        if let Some(flag) = arguments.trace_ratio {
            sampler.inspect(|_| ignore(name, "--trace-ratio is set"));
            return flag;
        }
        let sampler = sampler.as_deref().unwrap_or("parentbased_always_on");
        let (root_sampler, given) = (sampler.trim_start_matches("parentbased_"), self.0.get(argument));
        let share = match (root_sampler, given.map(|text| ratio(text))) {
            ("traceidratio", Some(Ok(share))) => share,
            ("traceidratio", Some(Err(problem))) => {
                ignore(argument, problem);
                1.0
            }
            ("always_on" | "traceidratio", _) => 1.0,
            ("always_off", _) => 0.0,
            _ => {
                ignore(
                    name,
                    "expected parentbased_always_on, parentbased_always_off or parentbased_traceidratio",
                );
                return 1.0;
            }
        };
        if given.is_some() && root_sampler != "traceidratio" {
            ignore(argument, "the sampler takes none");
        }
        if sampler == root_sampler {
            tracing::warn!("{name} is read as parentbased_{sampler}: a caller's traceparent always decides");
        }
        share
    }

    /// Checks those that the SDK reads for itself, and names those that nothing reads.
    fn report_unfollowed(&self) {
        for name in self.0.keys() {
            let setting = name.replace("_OTLP_TRACES_", "_OTLP_").replace("_OTLP_METRICS_", "_OTLP_");
            match setting.trim_start_matches("OTEL_") {
                "EXPORTER_OTLP_TIMEOUT"
                | "BSP_SCHEDULE_DELAY"
                | "BSP_MAX_EXPORT_BATCH_SIZE"
                | "METRIC_EXPORT_INTERVAL" => _ = self.count(name),
                "EXPORTER_OTLP_COMPRESSION" | "LOGS_EXPORTER" => _ = self.choice(name, &["none"]),
                "EXPORTER_OTLP_TEMPORALITY_PREFERENCE" => {
                    _ = self.choice(name, &["cumulative", "delta", "lowmemory"])
                }
                "PROPAGATORS" => _ = self.choice(name, &["tracecontext"]),
                "EXPORTER_OTLP_HEADERS" | "RESOURCE_ATTRIBUTES" => {
                    if !self.0[name].split_terminator(',').all(|pair| pair.contains('=')) {
                        tracing::warn!("a part of {name} has no effect: expected key=value,key=value");
                    }
                }
                "EXPORTER_OTLP_ENDPOINT"
                | "EXPORTER_OTLP_PROTOCOL"
                | "TRACES_EXPORTER"
                | "METRICS_EXPORTER"
                | "TRACES_SAMPLER"
                | "TRACES_SAMPLER_ARG"
                | "BSP_MAX_QUEUE_SIZE"
                | "SDK_DISABLED"
                | "SERVICE_NAME" => {}
                // Kubernetes describes each Service in variables, and a collector's is often called `otel-…`.
                _ if name.contains("_PORT") || name.ends_with("_SERVICE_HOST") => {}
                _ => ignore(name, "Stepwell does not read it"),
            }
        }
    }

    /// The signal's own variable, or else the one for all signals.
    fn for_signal(&self, signal: &str, setting: &str) -> Option<(&String, &String)> {
        let names =
            [format!("OTEL_EXPORTER_OTLP_{signal}_{setting}"), format!("OTEL_EXPORTER_OTLP_{setting}")];
        names.iter().find_map(|name| self.0.get_key_value(name))
    }

    fn choice(&self, name: &str, choices: &[&'static str]) -> Option<&'static str> {
        let text = self.0.get(name)?;
        let choice = choices.iter().copied().find(|choice| text.eq_ignore_ascii_case(choice));
        if choice.is_none() {
            ignore(name, &format!("Stepwell has only {}", choices.join(", ")));
        }
        choice
    }

    fn count(&self, name: &str) -> Option<usize> {
        let count = self.0.get(name)?.parse().ok().filter(|count| *count > 0);
        if count.is_none() {
            ignore(name, "expected a whole number above 0");
        }
        count
    }
}

fn ignore(name: &str, reason: &str) {
    tracing::warn!("{name} has no effect: {reason}");
}
