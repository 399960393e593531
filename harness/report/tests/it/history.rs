use std::fs;
use std::time::Duration;

use shakedown_journal::{Cause, Event, Fault, Outcome, TargetKind};
use shakedown_report::{History, Trend, write_digest};
use shakedown_suite::Place;
use tempfile::TempDir;

use crate::status::shard;
use crate::{Story, cell, ending_in, fault, folded, night, on};

fn saved<'a>(stories: impl IntoIterator<Item = &'a Story>) -> TempDir {
    let reports = TempDir::new().unwrap();
    for story in stories {
        let (folder, run) = story.save(reports.path());
        write_digest(&run, &folder).unwrap();
    }
    reports
}

fn load(reports: &TempDir, before: Option<&str>) -> History {
    History::load(reports.path(), TargetKind::Aws, before)
}

/// Each night is a list of cells: a letter for the OS, then `+` (passed), `x` or `y` (two failures), `e` (an error) or
/// `i` (interrupted).
fn nights(nights: &[&str]) -> Vec<Story> {
    let cell = |word: &str| {
        let fault = match &word[1..] {
            "+" => None,
            "e" => fault(Cause::Capacity),
            "i" => fault(Cause::Interrupted),
            summary => Some(Fault::new(Cause::Step, summary)),
        };
        (on(&word[..1]), fault)
    };
    (0..nights.len() as u32).rev().zip(nights).map(|(ago, cells)| night(ago, cells.split(' ').map(cell))).collect()
}

#[test]
fn a_failure_is_new_known_or_fixed_by_the_last_runs_that_tested_it() {
    for (story, expected) in [
        (&["ax"][..], "nothing"),
        (&["a+", "a+"], "nothing"),
        (&["a+", "ax"], "new"),
        (&["ax", "a+", "ax"], "new"),
        (&["ay", "ax"], "new"),
        (&["a+ bx", "ax bx"], "new"),
        (&["ax", "b+", "cx"], "new"),
        (&["ax", "ae"], "new"),
        (&["ae", "a+", "ae"], "new"),
        (&["a+", "ax", "ax", "ax"], "known since night 1"),
        (&["ax", "ae", "ai", "ax"], "known since night 0"),
        (&["ax", "b+", "ax"], "known since night 0"),
        (&["a+", "bx", "cx", "ax"], "known since night 1"),
        (&["a+", "ae", "ae"], "known since night 1"),
        (&["ax", "ae", "a+"], "fixed"),
        (&["ae", "a+"], "nothing"),
        (&["ax", "b+"], "nothing"),
    ] {
        let stories = nights(story);
        let last = folded(stories.last().unwrap());
        let history = load(&saved(&stories), Some(&last.info.id));
        let trend = match history.trend(&last, 0) {
            None => "nothing".into(),
            Some(Trend::New) => "new".into(),
            Some(Trend::Fixed) => "fixed".into(),
            Some(Trend::Known(run)) => {
                format!("known since night {}", stories.iter().position(|it| it.info.id == run.id).unwrap())
            }
        };
        assert_eq!(trend, expected, "{story:?}");
    }
}

fn taking(nights_ago: u32, os: &str, seconds: u64, fault: Option<Fault>) -> Story {
    let mut story = Story::new(TargetKind::Aws, nights_ago, vec![on(os)]);
    story.start(0);
    story.clock = seconds;
    story.end(0, fault.as_ref().map_or(Outcome::Passed, Fault::outcome), fault);
    story.tell(Event::RunEnded {});
    story
}

#[test]
fn a_duration_is_the_cells_median_and_else_its_tests() {
    let passes = [(6, "a", 100), (5, "a", 9000), (4, "a", 120), (3, "b", 500), (2, "b", 700)];
    let passes = passes.map(|(ago, os, seconds)| taking(ago, os, seconds, None));
    let failure = taking(1, "a", 3, fault(Cause::Step));
    let history = load(&saved(passes.iter().chain([&failure])), None);
    assert_eq!(history.duration(&on("a")), Some(Duration::from_secs(120)));
    assert_eq!(history.duration(&on("rotated")), Some(Duration::from_secs(500)));
    assert_eq!(history.duration(&cell("a/b.py::other", Place::Region("r".into()), "i", "a")), None);
    assert_eq!(load(&saved([&failure]), None).duration(&on("a")), Some(Duration::from_secs(3)));
}

#[test]
fn local_runs_and_aws_runs_are_never_mixed() {
    let mut local = taking(1, "a", 5, None);
    local.info.target = TargetKind::Local;
    let reports = saved([&taking(2, "a", 900, None), &local]);
    for (target, seconds) in [(TargetKind::Aws, 900), (TargetKind::Local, 5)] {
        for history in [History::load(reports.path(), target, None), History::load_last(reports.path(), target, 1)] {
            assert_eq!((history.runs().len(), history.duration(&on("a"))), (1, Some(Duration::from_secs(seconds))));
        }
    }
}

#[test]
fn a_run_is_not_compared_with_itself_its_other_shards_or_later_runs() {
    let stories = nights(&["a+", "a+", "a+"]);
    assert_eq!(load(&saved(&stories), Some(&stories[1].info.id)).runs().len(), 1);
    let [mut first, mut second] = [shard(1, 2, 1), shard(2, 2, 1)];
    first.started -= Duration::from_secs(5);
    assert_eq!(load(&saved([&first, &second]), Some(&second.info.id)).runs().len(), 0);
    second.info.shard_group = Some("the next build".into());
    assert_eq!(load(&saved([&first, &second]), Some(&second.info.id)).runs().len(), 1);
}

#[test]
fn either_the_digest_or_the_journal_is_enough_and_other_folders_are_passed_over() {
    let stories = nights(&["a+", "a+", "a+"]);
    let reports = saved(&stories);
    let damaged = [(0, "journal.jsonl"), (1, "history.json"), (2, "journal.jsonl"), (2, "history.json")];
    for (night, name) in damaged {
        fs::write(reports.path().join(format!("{}.out/{name}", stories[night].info.id)), "{}\n{}\n").unwrap();
    }
    fs::create_dir(reports.path().join("foreign.out")).unwrap();
    fs::write(reports.path().join("file.out"), "").unwrap();
    std::os::unix::fs::symlink(format!("{}.out", stories[0].info.id), reports.path().join("alias.out")).unwrap();
    let ids: Vec<_> = load(&reports, None).runs().iter().map(|run| run.id.clone()).collect();
    assert_eq!(ids, [stories[0].info.id.as_str(), &stories[1].info.id]);
    assert!(History::load(&reports.path().join("absent"), TargetKind::Aws, None).runs().is_empty());
}

#[test]
fn a_live_run_leaves_no_digest_to_go_stale() {
    let mut story = ending_in([None]);
    story.lines.clear();
    let reports = saved([&story]);
    ending_in([None]).save(reports.path());
    assert_eq!(load(&reports, None).duration(&on("os0")), Some(Duration::from_secs(60)));
}

#[test]
fn a_run_reads_a_bounded_part_of_a_long_history_newest_first() {
    let stories = nights(&["a+"; 30]);
    let reports = saved(&stories);
    for story in &stories {
        let path = reports.path().join(format!("{}.out/history.json", story.info.id));
        fs::write(&path, fs::read_to_string(&path).unwrap() + &" ".repeat(1 << 20)).unwrap();
    }
    let history = load(&reports, None);
    assert_eq!((history.runs().len(), &history.runs()[11].id), (12, &stories[29].info.id));
}

#[test]
fn a_tests_rates_leave_out_cells_that_were_not_tested() {
    let mut stories = nights(&["a+ be", "ax b+", "a+ b+", "ax bi", "ae", "ax b+"]);
    stories[2].tell(Event::CellEnded { cell: 0, outcome: Outcome::Flaky, fault: None });
    let history = load(&saved(&stories), None);
    let [test] = &history.tests().collect::<Vec<_>>()[..] else { panic!() };
    assert_eq!((test.runs, test.pass_rate, test.flakiness, test.seconds), (6, Some(62.5), Some(37.5), Some(60.0)));
    assert_eq!(test.first_failure.unwrap().id, stories[1].info.id);
    assert_eq!(test.failing_since.unwrap().id, stories[3].info.id);
}

#[test]
fn the_shards_of_a_run_count_as_one_run() {
    let mut stories = nights(&["a+", "ax", "b+"]);
    stories[1..].iter_mut().for_each(|shard| shard.info.shard_group = Some("group".into()));
    let history = History::load_last(saved(&stories).path(), TargetKind::Aws, 1);
    let test = history.tests().next().unwrap();
    assert_eq!((test.runs, test.cells.total(), test.failing_since), (1, 2, history.runs().first()));
}

#[test]
fn the_runs_of_one_second_are_ordered_by_their_start() {
    let [mut earlier, mut later] = [ending_in([None]), ending_in([None])];
    earlier.info.id += "z";
    later.info.id += "a";
    later.started += Duration::from_millis(5);
    let reports = saved([&earlier, &later]);
    assert_eq!(History::load_last(reports.path(), TargetKind::Aws, 1).runs()[0].id, later.info.id);
    assert_eq!(load(&reports, Some(&later.info.id)).runs()[0].id, earlier.info.id);
}
