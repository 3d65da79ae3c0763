//! All that commands print goes through here, so that no outside text reaches a terminal as a code.

use crate::text;
use anyhow::Result;
use std::io::{self, Write};
use std::time::Duration;

/// As with `sluice events | head`, which is no fault.
#[derive(Debug, thiserror::Error)]
#[error("the reader of standard output has gone")]
pub struct ReaderLeft;

fn write(text: &str) -> Result<()> {
    match writeln!(io::stdout().lock(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(ReaderLeft.into()),
        written => Ok(written?),
    }
}

pub fn print(text: &str) -> Result<()> {
    write(&text::visible(&text.replace("\r\n", "\n")))
}

macro_rules! say {
    ($($format:tt)*) => { $crate::cli::output::print(&format!($($format)*)) };
}
pub(super) use say;

pub fn json(value: &impl serde::Serialize) -> Result<()> {
    write(&text::visible_json(&serde_json::to_string_pretty(value)?))
}

pub fn json_line(value: &impl serde::Serialize) -> Result<()> {
    write(&text::visible_json(&serde_json::to_string(value)?))
}

/// Columns as wide as their widest cell; each cell stays on its line.
pub fn table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Result<()> {
    let rows: Vec<_> = std::iter::once(heading.map(String::from))
        .chain(rows)
        .map(|row| row.map(|cell| text::line(&cell, 200)))
        .collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>().trim_end().to_owned()
    };
    write(&rows.iter().map(line).collect::<Vec<_>>().join("\n"))
}

/// Shows a spinner on a terminal's stderr while `work` runs.
pub fn with_progress<T>(what: &str, work: impl FnOnce() -> T) -> T {
    let style = indicatif::ProgressStyle::with_template("{spinner} {msg} ({elapsed})").expect("the template is valid");
    let spinner = indicatif::ProgressBar::new_spinner().with_style(style).with_message(text::line(what, 200));
    spinner.enable_steady_tick(Duration::from_millis(120));
    let result = work();
    spinner.finish_and_clear();
    result
}
