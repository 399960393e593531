//! Everything that is made from a run's journal: its exit status, the console, the report files and the history.

mod commands;
mod console;
mod counts;
pub mod external;
mod files;
mod groups;
mod history;
mod html;
mod junit;
mod logs;
mod markdown;
mod merge;
mod present;
mod quarantine;
mod report;
mod status;
mod summary;
mod text;
mod usage;

pub use commands::clean as clean_command;
pub use console::{Console, Outlet, say};
pub use counts::{Counts, Metric, MetricKind, metrics};
pub use files::{WriteError, write_all, write_cell, write_digest};
pub use history::{Baselines, History, MetricHistory, PastRun, TestHistory, Trend};
pub use logs::tail as log_tail;
pub use present::present_state;
pub use status::{exit_status, merged_exit_status};
pub use summary::{merged_summary, summary};
pub use text::{plain, span};
