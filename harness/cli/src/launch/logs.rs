//! Sends the harness's own log to the attempt that it concerns, and the rest to the run's `run.log`.

use std::fmt::{Debug, Write as _};
use std::io::Write;
use std::path::PathBuf;

use shakedown_engine::ATTEMPT_SPAN;
use shakedown_target::RunContext;
use tracing::field::Field;
use tracing::span::{Attributes, Id};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

use crate::refusal::complain;

pub fn start(context: &RunContext) {
    // The SDK's own events can hold whole requests, parameters and all.
    let ours = Targets::new().with_target("shakedown", Level::DEBUG);
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(Logs(context.clone())).with(ours)).ok();
}

struct Logs(RunContext);

struct LogFile(PathBuf);

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Logs {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        if let Some(span) = context.span(id).filter(|span| span.name() == ATTEMPT_SPAN) {
            attributes.record(&mut |_: &Field, path: &dyn Debug| {
                span.extensions_mut().insert(LogFile(format!("{path:?}").into()))
            });
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut spans = context.event_scope(event).into_iter().flatten();
        let path = spans.find_map(|span| Some(span.extensions().get::<LogFile>()?.0.clone()));
        let (level, mut message) = (*event.metadata().level(), String::new());
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let name = if field.name() == "message" { String::new() } else { format!("{field}=") };
            write!(message, " {name}{value:?}").ok();
        });
        let message = self.0.secrets.redact(message.trim_start());
        // Until the run has its folder there is no log, and a warning is most often of a long wait.
        if level <= Level::WARN && !self.0.folder.exists() {
            return complain("note", message);
        }
        let line = format!("{:.3} {level:5} {message}\n", jiff::Timestamp::now());
        // Opened for each line, so that a thousand cells do not hold a thousand descriptors.
        let file = std::fs::File::options()
            .append(true)
            .create(true)
            .open(path.unwrap_or_else(|| self.0.folder.join("run.log")));
        file.and_then(|mut file| file.write_all(line.as_bytes())).ok();
    }
}
