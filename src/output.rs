//! Results on standard output; messages and progress on standard error.

use std::{
    fmt::Display,
    io::{self, Write},
    time::Duration,
};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use setdress_model::{Value, one_line};
use setdress_sdk::api::Time;

#[derive(clap::Args)]
pub struct Output {
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl Output {
    /// Prints a result as JSON, or as the lines that `text` makes of it.
    pub fn print<T: Serialize, L: IntoIterator<Item: Display>>(
        &self,
        result: &T,
        text: impl FnOnce(&T) -> L,
    ) -> Result<()> {
        if self.json {
            bytes(&[serde_json::to_vec_pretty(result)?, vec![b'\n']].concat())
        } else {
            lines(text(result))
        }
    }

    /// The same for a result that takes one line.
    pub fn print_line(&self, result: &impl Serialize, line: impl Display) -> Result<()> {
        self.print(result, |_| [line])
    }

    /// Prints a list as JSON, or as a [`table`] with a row for each item.
    pub fn print_table<T: Serialize, const N: usize>(
        &self,
        items: &[T],
        row: impl Fn(&T) -> [String; N],
        empty: &str,
    ) -> Result<()> {
        self.print(&items, |items| table(items.iter().map(row), empty))
    }
}

pub fn bytes(bytes: &[u8]) -> Result<()> {
    let mut out = io::stdout().lock();
    Ok(out.write_all(bytes).and_then(|()| out.flush())?)
}

pub fn lines(lines: impl IntoIterator<Item: Display>) -> Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    lines.into_iter().try_for_each(|line| writeln!(out, "{}", one_line(&line.to_string())))?;
    Ok(out.flush()?)
}

/// Its further lines are indented, so that no text in it can pass for a message of its own.
pub fn message(text: impl Display) {
    for (index, line) in text.to_string().trim_start_matches('\n').lines().enumerate() {
        let indent = if index == 0 || line.is_empty() { "" } else { "  " };
        // With standard error closed there is nowhere left to say so.
        _ = writeln!(io::stderr(), "{indent}{}", one_line(line));
    }
}

/// Rows as lines, with the columns aligned. With no rows, it is the one line `empty`.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>, empty: &str) -> Vec<String> {
    let rows: Vec<_> = rows.into_iter().collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(60)
    });
    let line = |row: &[String; N]| {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        cells.join("  ").trim_end().to_owned()
    };
    or_line(rows.iter().map(line).collect(), empty)
}

/// These lines or, with none, the one line `empty`.
pub fn or_line(lines: Vec<String>, empty: &str) -> Vec<String> {
    if lines.is_empty() { vec![empty.to_owned()] } else { lines }
}

/// In this machine's time zone.
pub fn local_time(time: Time) -> String {
    let local = jiff::Timestamp::from(time).to_zoned_datetime(jiff::tz::TimeZone::system());
    local.strftime("%Y-%m-%d %H:%M:%S").to_string()
}

pub fn shown(value: Option<&Value>) -> String {
    value.map_or_else(|| "unset".to_owned(), Value::excerpt)
}

pub fn counted(count: usize, noun: &str) -> String {
    match count {
        1 => format!("1 {noun}"),
        _ if noun.ends_with("sh") || noun.ends_with("ch") => format!("{count} {noun}es"),
        _ => format!("{count} {noun}s"),
    }
}

/// A spinner that becomes a bar once it hears how much there is to do. It shows only on a terminal, and
/// goes when it is dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(doing: &str) -> Self {
        let bar =
            ProgressBar::new_spinner().with_message(one_line(doing)).with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(Duration::from_millis(120));
        Self(bar)
    }

    /// Shows one until `work` is done.
    pub async fn during<T>(doing: &str, work: impl Future<Output = T>) -> T {
        let _progress = Self::new(doing);
        work.await
    }

    pub fn set(&self, done: usize, total: usize) {
        if self.0.length().is_none() {
            let style =
                ProgressStyle::with_template("{msg} [{bar:30}] {pos}/{len}").expect("the template is valid");
            self.0.set_style(style.progress_chars("=> "));
        }
        self.0.set_length(total as u64);
        self.0.set_position(done as u64);
    }
}
