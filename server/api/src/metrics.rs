//! Figures for Prometheus. They name no level and no account.

use std::{
    fmt::Write,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

/// The upper bounds of the batch histogram, in seconds.
const BUCKETS: [f64; 8] = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 2.0];

#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, count: u64) {
        self.0.fetch_add(count, Ordering::Relaxed);
    }

    fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

#[derive(Default)]
pub(crate) struct Metrics {
    pub room_failures: Counter,
    pub refused_levels: Counter,
    pub refused_connections: Counter,
    pub checkpoints: Counter,
    revisions: Counter,
    batches: Counter,
    batch_microseconds: Counter,
    buckets: [Counter; BUCKETS.len()],
}

impl Metrics {
    pub fn count_batch(&self, revisions: u64, took: Duration) {
        if revisions > 0 {
            self.revisions.add(revisions);
            self.batches.add(1);
            self.batch_microseconds.add(took.as_micros() as u64);
            let within = BUCKETS.iter().zip(&self.buckets).filter(|(bound, _)| took.as_secs_f64() <= **bound);
            within.for_each(|(_, bucket)| bucket.add(1));
        }
    }

    /// The text format. Each gauge is a name, its help and its value.
    pub fn render(&self, gauges: &[(&str, &str, usize)]) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        let counters = [
            ("revisions_total", "Edits committed.", &self.revisions),
            ("checkpoints_total", "Checkpoints written.", &self.checkpoints),
            ("room_failures_total", "Rooms that could not load or commit.", &self.room_failures),
            ("refused_levels_total", "Levels that were not opened for lack of memory.", &self.refused_levels),
            (
                "refused_connections_total",
                "Websockets that the server closed with a refusal.",
                &self.refused_connections,
            ),
        ];
        for (name, help, counter) in counters {
            write_header(&mut text, name, help, "counter")?;
            writeln!(text, "setdress_{name} {}", counter.get())?;
        }
        for (name, help, value) in gauges {
            write_header(&mut text, name, help, "gauge")?;
            writeln!(text, "setdress_{name} {value}")?;
        }
        let (name, count) = ("setdress_batch_seconds", self.batches.get());
        write_header(
            &mut text,
            "batch_seconds",
            "Time to rule on and commit a batch of edits.",
            "histogram",
        )?;
        for (bound, bucket) in BUCKETS.iter().zip(&self.buckets) {
            writeln!(text, "{name}_bucket{{le=\"{bound}\"}} {}", bucket.get())?;
        }
        let sum = self.batch_microseconds.get() as f64 / 1e6;
        writeln!(text, "{name}_bucket{{le=\"+Inf\"}} {count}\n{name}_sum {sum}\n{name}_count {count}")?;
        Ok(text)
    }
}

fn write_header(text: &mut String, name: &str, help: &str, kind: &str) -> std::fmt::Result {
    writeln!(text, "# HELP setdress_{name} {help}\n# TYPE setdress_{name} {kind}")
}
