//! The part of a terminal that is redrawn: the counts, and a row for each running cell.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use shakedown_journal::{CellRecord, Event, Run};

use crate::counts::Counts;
use crate::report::between;
use crate::text::one_line;

/// On a shorter terminal, indicatif leaves out those that do not fit.
const MOST_ROWS: usize = 12;

pub(super) struct Live {
    screen: MultiProgress,
    totals: ProgressBar,
    counts: Counts,
    rows: HashMap<usize, ProgressBar>,
    /// Running cells that wait for a row.
    unseen: BTreeSet<usize>,
}

impl Live {
    pub fn on_terminal(run: &Run) -> Option<Self> {
        let terminal = console::Term::read_write_pair(std::io::stdin(), super::Outlet::Stdout);
        let screen = MultiProgress::with_draw_target(ProgressDrawTarget::term(terminal, 10));
        if screen.is_hidden() {
            return None;
        }
        let totals = add_row(&screen, "{elapsed_precise:.bold} {bar:20.green/dim} {pos}/{len} {wide_msg}");
        totals.set_length(run.cells.len() as u64);
        Some(Self { screen, totals, counts: Counts::default(), rows: HashMap::new(), unseen: BTreeSet::new() })
    }

    pub fn print(&self, text: &str) {
        let _ = self.screen.println(text);
    }

    pub fn update(&mut self, run: &Run, event: &Event) {
        match *event {
            Event::AttemptStarted { cell, .. } if !self.rows.contains_key(&cell) => drop(self.unseen.insert(cell)),
            Event::Doing { cell, .. } => {
                if let (Some(row), Some(record)) = (self.rows.get(&cell), run.cells.get(cell)) {
                    row.set_message(doing(record));
                }
            }
            Event::AttemptEnded { cell, .. } => self.dismiss(cell),
            Event::CellEnded { cell, outcome, .. } => {
                self.dismiss(cell);
                self.counts.add(outcome);
            }
            _ => return,
        }
        if self.rows.len() < MOST_ROWS
            && let Some(record) = self.unseen.pop_first().and_then(|cell| run.cells.get(cell))
        {
            let row = add_row(&self.screen, "{elapsed_precise:.dim} {wide_msg}");
            row.set_elapsed(record.attempts.last().map_or(Duration::ZERO, |last| between(last.started, run.last_seen)));
            row.set_message(doing(record));
            self.rows.insert(record.index, row);
        }
        let done = self.counts.total();
        let activity = match self.rows.len() + self.unseen.len() {
            0 if done == run.cells.len() => "removing what remains".to_owned(),
            running => format!("{running} running"),
        };
        self.totals.set_position(done as u64);
        self.totals.set_message(format!("{}; {activity}", self.counts));
    }

    fn dismiss(&mut self, cell: usize) {
        self.unseen.remove(&cell);
        if let Some(row) = self.rows.remove(&cell) {
            row.finish_and_clear();
            self.screen.remove(&row);
        }
    }
}

fn add_row(screen: &MultiProgress, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let row = screen.add(ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear));
    row.enable_steady_tick(Duration::from_millis(500));
    row
}

/// The step comes before the dimensions, which a narrow terminal cuts off.
fn doing(record: &CellRecord) -> String {
    let what = record.attempts.last().map(|attempt| attempt.doing.as_str()).filter(|what| !what.is_empty());
    let dimensions = record.cell.id.find('[').map_or("", |at| &record.cell.id[at..]);
    one_line(&format!("{}: {} {dimensions}", record.cell.test.function, what.unwrap_or("starting")))
}
