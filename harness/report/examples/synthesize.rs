//! Writes synthetic runs, for benchmarks and pictures: `synthesize REPORTS CELLS NIGHTS`.

#[path = "../tests/it/synthetic/mod.rs"]
mod synthetic;

use std::error::Error;
use std::path::Path;

use shakedown_journal::TargetKind;
use shakedown_report::{History, say, write_all, write_digest};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (reports, cells, nights, target) = match &arguments[..] {
        [reports, cells, nights] => (reports, cells, nights, TargetKind::Aws),
        [reports, cells, nights, target] => (reports, cells, nights, target.parse()?),
        _ => return Err("usage: synthesize REPORTS CELLS NIGHTS [aws|local]".into()),
    };
    let reports = Path::new(reports);
    for nights_ago in (0..nights.parse()?).rev() {
        let (folder, run) = synthetic::nightly(reports, target, cells.parse()?, nights_ago);
        if nights_ago > 0 {
            write_digest(&run, &folder)?;
            continue;
        }
        let history = History::load(reports, target, Some(&run.info.id));
        write_all(&[(folder.clone(), run)], &folder, &history).pop().map_or(Ok(()), Err)?;
        say!("{}", folder.display());
    }
    Ok(())
}
