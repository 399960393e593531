use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use shakedown_journal::{Cause, Event, Fault, Step, StepStatus, TargetKind};
use shakedown_report::{History, write_all};
use tempfile::TempDir;

use crate::synthetic::nightly;
use crate::{AWKWARD, Reported, assert_has, ending_in, fault, night, on, output_of, stack};

/// What a probe may call. `visit` follows a link to a cell, `set` changes a filter, and `framed` opens the page
/// once more, in a window of its own size and with its own history.
const PROBE: &str = r#"
    const one = (selector) => document.querySelector(selector);
    const all = (selector) => [...document.querySelectorAll(selector)];
    const texts = (selector) => all(selector).map((element) => element.textContent);
    const after = (target, event, act) => new Promise((go) => { target.addEventListener(event, go); act(); });
    const visit = (selector) => one(selector).click();
    const framed = async (width, hash = "") => {
        const frame = Object.assign(document.createElement("iframe"), { src: `report.html${hash}`, width, height: 700 });
        frame.style.border = 0;
        await after(frame, "load", () => document.body.append(frame));
        const inside = (selector) => frame.contentDocument.querySelector(selector);
        return { frame, inside, load: (act) => after(frame, "load", () => act(frame.contentWindow)) };
    };
    const set = (name, value) => {
        one(`[name=${name}]`).value = value;
        one(`[name=${name}]`).dispatchEvent(new Event("input", { bubbles: true }));
    };
    const errors = [];
    addEventListener("error", (event) => errors.push(event.message));
    addEventListener("load", async () => {
        const value = await probe().catch((error) => errors.push(error.stack));
        document.documentElement.textContent = `@@${JSON.stringify({ value, errors }).replace(/[<>&@\u00a0]/g,
            (character) => "\\u" + character.charCodeAt(0).toString(16).padStart(4, "0"))}@@`;
    });
"#;

/// Opens the page in `folder` in Chromium, and returns what the body of an async function returns there.
fn probe_with(folder: &Path, flags: &[&str], body: &str) -> Value {
    let page = fs::read_to_string(folder.join("report.html")).unwrap();
    let page = page.replacen("default-src 'none';", "default-src 'none'; frame-src file:;", 1);
    let probed = folder.join("probed.html");
    fs::write(&probed, format!("{page}<script>{{ {PROBE} const probe = async () => {{ {body} }}; }}</script>"))
        .unwrap();
    let profile = TempDir::new().unwrap();
    let mut chromium = Command::new("chromium");
    chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
    chromium.args([
        "--allow-file-access-from-files",
        "--disable-background-networking",
        "--disable-component-update",
        "--window-size=1400,1000",
    ]);
    // Chromium refuses to start its sandbox as root.
    chromium.args((profile.path().metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
    chromium.arg(format!("--user-data-dir={}", profile.path().display())).args(flags);
    let address = format!("file://{}", probed.display()).replace('#', "%23");
    let dom = output_of(chromium.args(["--virtual-time-budget=10000", "--dump-dom", &address]));
    let mut result: Value = serde_json::from_str(dom.split("@@").nth(1).expect("the probe has ended")).unwrap();
    assert_eq!(result["errors"], json!([]));
    result["value"].take()
}

pub fn probe(folder: &Path, body: &str) -> Value {
    probe_with(folder, &[], body)
}

pub fn after_a_week() -> Reported {
    Reported::of_saved(|reports| {
        for nights_ago in 1..7 {
            nightly(reports, TargetKind::Aws, 168, nights_ago);
        }
        nightly(reports, TargetKind::Aws, 168, 0)
    })
}

#[test]
fn the_first_screen_says_what_broke_whether_it_is_new_and_who_is_to_blame() {
    let seen = probe(
        &after_a_week().folder,
        r##"return {
            verdict: texts("h1"),
            tiles: texts(".tile"),
            groups: all(".group").map((group) => [...group.querySelectorAll(".tag")].map((tag) => tag.textContent)),
            third_is_in_view: all(".group")[2].getBoundingClientRect().bottom < 700,
            first_row: all("#matrix tbody tr:first-child td").map((place) => place.textContent[0]),
            columns: texts("#matrix th"),
            bands: all("canvas").map((canvas) => canvas.ariaLabel.split(":")[0].split(" (")[0]),
            types: texts("#usage td:first-child").length,
        }"##,
    );
    assert_eq!(seen["verdict"], json!(["Failed"]));
    assert_has(&seen["tiles"].to_string(), &["10failed", "4in error", "10new", "4known", "1fixed", "instance-hours"]);
    assert_eq!(seen["groups"][0], json!(["new", "product", "all 6 are rhel9, tests of storage"]));
    assert_eq!(seen["groups"][1], json!(["known since 2026-11-27", "product"]));
    assert_eq!(seen["groups"][2], json!(["new", "infrastructure", "all 4 are in ap-southeast-2"]));
    assert_eq!(seen["third_is_in_view"], true);
    assert_eq!([&seen["columns"][3], &seen["first_row"][3], &seen["first_row"][2]], ["rhel9", "✕", "✓"]);
    assert_eq!(seen["bands"], json!(["Cells", "Their stacks and clusters", "Shared stacks", "Reservations"]));
    assert_eq!(seen["types"], 4);
}

#[test]
fn filters_narrow_every_part_of_the_page() {
    let seen = probe(
        &after_a_week().folder,
        r##"const look = () => [".group", "#matrix .mark", "#cells tbody tr"].map((part) => all(part).length)
                .concat(one("canvas")?.ariaLabel);
            one(".tile.failed").click();
            const failed = look();
            set("os", "rhel9");
            const rhel = look();
            one("#reset").click();
            set("search", "NO CAPACITY");
            const searched = look();
            all("#axes button")[0].click();
            const columns = texts("#matrix th");
            set("search", "no such words");
            return { failed, rhel, searched, columns, none: look() }"##,
    );
    assert_eq!(seen["failed"], json!([2, 10, 10, "Cells: 10"]));
    assert_eq!(seen["rhel"], json!([1, 6, 6, "Cells: 6"]));
    assert_eq!(seen["searched"], json!([1, 4, 4, "Cells: 4"]));
    assert_eq!(seen["columns"], json!(["Test", "ap-southeast-2"]));
    assert_eq!(seen["none"], json!([0, 0, 0, null]));
}

#[test]
fn a_cell_shows_its_steps_its_logs_and_its_command_also_in_a_merge() {
    let mut story = ending_in([fault(Cause::Step)]);
    let log = Path::new("logs/a #1.log");
    story.files.push((log.into(), format!("the start\n{}the end", "a line\n".repeat(5000))));
    for (name, depth, status) in
        [("first", 0, StepStatus::Passed), ("inner", 1, StepStatus::Failed), ("outer", 0, StepStatus::Failed)]
    {
        let (name, location) = (name.into(), "s.yaml:3".into());
        let step =
            Step { name, location, depth, status, millis: 1500, tries: 1, metrics: vec![], log: Some(log.into()) };
        story.tell(Event::StepEnded { cell: 0, step });
    }
    let (reported, into) = (Reported::of(&story), TempDir::new().unwrap());
    assert!(write_all(&[(reported.folder.clone(), reported.run.clone())], into.path(), &History::default()).is_empty());
    let seen = probe(
        into.path(),
        r##"await visit("#matrix a");
            return {
                open: one("dialog").open,
                steps: texts("dialog td:first-child").map((step) => step.trim()),
                log: decodeURIComponent(one("dialog td a").pathname),
                tail: texts("dialog pre").pop(),
                command: one("dialog code").textContent,
            }"##,
    );
    assert_eq!((&seen["open"], &seen["steps"]), (&json!(true), &json!(["✓first", "✕outer", "✕inner"])));
    assert_eq!(Path::new(seen["log"].as_str().unwrap()), reported.folder.canonicalize().unwrap().join(log));
    let tail = seen["tail"].as_str().unwrap();
    assert!(tail.starts_with("…\na line\n") && tail.ends_with("the end") && tail.len() < 5000, "{tail}");
    let command = shlex::split(seen["command"].as_str().unwrap()).unwrap();
    assert_eq!(command, ["shakedown", "rerun", reported.folder.to_str().unwrap(), &on("os0").id]);
}

#[test]
fn a_log_outside_the_runs_folder_is_not_embedded() {
    let mut story = ending_in([fault(Cause::Step)]);
    story.files.push(("../outside.log".into(), "private words".into()));
    story.step(0, "a step", StepStatus::Failed, 1, Some("../outside.log".into()));
    assert!(!Reported::of(&story).read("report.html").contains("private words"));
}

#[test]
fn text_from_tests_stays_text() {
    let mut story = night(0, [(on(AWKWARD), Some(Fault::new(Cause::Step, AWKWARD).detail(AWKWARD).at(AWKWARD)))]);
    story.info.suite = Some(AWKWARD.into());
    story.files.push(("step.log".into(), AWKWARD.into()));
    story.step(0, AWKWARD, StepStatus::Failed, 1, Some("step.log".into()));
    story.tell(Event::Note { cell: None, message: AWKWARD.into() });
    story.create(stack(AWKWARD), None, 1);
    let seen = probe(
        &Reported::of(&story).folder,
        r##"await after(one(".group"), "toggle", () => one(".group summary").click());
            await visit(".group li a");
            return [all("#made").length, one(".group strong").textContent, texts("dialog pre").pop(), texts(".alert h3")]"##,
    );
    let text = "red  ]]>  </script><!-- <b id=made>&amp; ``` end";
    assert_eq!(seen, json!([0, text, text, ["Left behind", "Notes"]]));
}

#[test]
fn the_page_follows_the_systems_theme_and_can_be_switched() {
    let body = r##"const look = () => [
            getComputedStyle(document.body).backgroundColor,
            one("canvas").getContext("2d").getImageData(50, 3, 1, 1).data.join(),
        ];
        const first = look();
        one("#theme").click();
        return [first, look()]"##;
    let light = json!(["rgb(245, 246, 248)", "207,42,53,255"]);
    let dark = json!(["rgb(15, 18, 23)", "255,112,120,255"]);
    let reported = Reported::of(&ending_in([fault(Cause::Step)]));
    assert_eq!(probe_with(&reported.folder, &["--blink-settings=preferredColorScheme=1"], body), json!([light, dark]));
    assert_eq!(probe_with(&reported.folder, &["--blink-settings=preferredColorScheme=0"], body), json!([dark, light]));
}

#[test]
fn an_empty_local_run_says_so_and_that_its_dimensions_are_labels() {
    let mut story = ending_in([]);
    story.info.target = TargetKind::Local;
    let seen = probe(&Reported::of(&story).folder, r#"return one("header").textContent"#);
    assert_has(seen.as_str().unwrap(), &["Nothing ran", "local target", "exit 5", "only labels"]);
}

#[test]
fn ten_thousand_cells_make_no_more_than_a_few_thousand_elements() {
    let reports = TempDir::new().unwrap();
    let runs = [nightly(reports.path(), TargetKind::Aws, 10_000, 1)];
    // This keeps out a folder for each cell, which a slow disk takes a minute to remove.
    fs::write(runs[0].0.join("cells"), "").unwrap();
    assert_eq!(write_all(&runs, &runs[0].0, &History::default()).len(), 1);
    let seen = probe(
        &runs[0].0,
        r##"const elements = all("*").length;
            one("#cells .more").click();
            return [elements < 4000, all("#cells tbody tr").length, one("#cells .more").textContent]"##,
    );
    assert_eq!(seen, json!([true, 225, "9,775 more"]));
}
