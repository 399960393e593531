//! The page under a reader's hands: filters, the address, small screens and the keyboard.

use std::path::Path;

use serde_json::json;
use shakedown_journal::{Better, Cause, Event, Fault, Measurement, Step, StepStatus};

use crate::page::{after_a_week, probe};
use crate::{Reported, assert_has, ending_in, fault, night, on};

#[test]
fn tiles_groups_and_the_timeline_follow_the_filters_and_a_click_adds_to_them() {
    let seen = probe(
        &after_a_week().folder,
        r##"const shared = () => all("canvas").map((canvas) => canvas.ariaLabel).find((it) => it.startsWith("Shared"));
            const hours = () => Number(texts(".tile b").pop());
            const before = [shared(), hours()];
            set("os", "rhel9");
            one(".group summary").click();
            await after(one(".group"), "toggle", () => {});
            const cell = one(".group li a").title;
            set("region", all("[name=region] option").map((it) => it.value).find((it) => it && cell.includes(it)));
            const failed = Number(one(".tile.failed b").textContent);
            const narrowed = { failed, tag: one(".group .shared")?.textContent, shared: shared(), fewer: hours() < before[1] };
            one(".tile.failed").click();
            one("#matrix .link").click();
            const kept = ["os", "outcome"].map((name) => one(`[name=${name}]`).value);
            one("#reset").click();
            set("search", "infrastructure");
            return { before: before[0], narrowed, kept, blamed: all("#cells tbody tr").length }"##,
    );
    let narrowed =
        json!({"failed": 2, "tag": "both are rhel9, tests of storage", "shared": "Shared stacks: 1", "fewer": true});
    assert_eq!((&seen["before"], &seen["narrowed"]), (&json!("Shared stacks: 3"), &narrowed));
    assert_eq!(seen["kept"], json!(["rhel9", "failed"]));
    assert!(seen["blamed"].as_u64().unwrap() >= 4, "{seen}");
}

#[test]
fn a_reload_and_back_keep_the_view_and_nothing_adds_to_the_history() {
    let seen = probe(
        &after_a_week().folder,
        r##"const { frame, inside, load } = await framed(1200, "#os=rhel9");
            const entries = history.length;
            for (const control of ["#by-region", "#theme", "#by-time"]) inside(control).click();
            await after(inside(".group"), "toggle", () => inside(".group summary").click());
            inside(".group li a").click();
            const look = () => [
                inside("[name=os]").value, inside("#reset").textContent, inside("#axes [aria-pressed=true]").textContent,
                inside("html").className, inside(".group").open, inside("dialog").open, inside("#by-time").ariaPressed,
            ];
            const [first, added] = [look(), history.length - entries];
            await load((window) => window.location.reload());
            const reloaded = look();
            await new Promise((go) => setTimeout(go));
            await load((window) => { window.location.href = "test_report.json"; });
            await load(() => history.back());
            const times = [...frame.contentDocument.querySelectorAll("#cells td:last-child")].map((it) => it.textContent);
            const length = { h: 3600, m: 60, s: 1 };
            const seconds = times.map((it) => it.split(" ").reduce((sum, part) => sum + parseFloat(part) * length[part.at(-1)], 0));
            return { first, added, reloaded, back: look(), sorted: seconds.every((it, at) => !at || it <= seconds[at - 1]) }"##,
    );
    let view = &seen["first"];
    assert_eq!(
        [&view[0], &view[2], &view[4], &view[5], &view[6]],
        [&json!("rhel9"), &json!("region"), &json!(true), &json!(true), &json!("true")]
    );
    assert_eq!((&seen["reloaded"], &seen["back"]), (view, view));
    assert_eq!((&seen["added"], &seen["sorted"]), (&json!(0), &json!(true)));
}

fn with_a_long_log() -> Reported {
    let mut story = ending_in([fault(Cause::Step)]);
    let log = Path::new("step.log");
    story.files.push((log.into(), format!("{}the end", "a line\n".repeat(500))));
    let now = Measurement {
        name: "latency".into(),
        value: 25.0,
        unit: "us".into(),
        better: Some(Better::Lower),
        limit: None,
        tolerance: Some(10.0),
        baseline: None,
    };
    let step = Step {
        name: "mount the file system on every compute node".into(),
        location: "suites/storage/test_efs/test_multiple_efs/a/long/way/down/scenario.yaml:120".into(),
        depth: 0,
        status: StepStatus::Failed,
        millis: 1,
        tries: 1,
        log: Some(log.into()),
        metrics: vec![now],
    };
    story.tell(Event::StepEnded { cell: 0, step });
    Reported::of(&story)
}

#[test]
fn a_dialog_says_whose_fault_it_is_shows_the_end_of_the_log_and_copies_without_a_clipboard() {
    let seen = probe(
        &with_a_long_log().folder,
        r##"visit("#matrix a");
            Object.defineProperty(navigator, "clipboard", { value: undefined });
            let copied;
            document.execCommand = (what) => (copied = `${what} ${getSelection()}`);
            await one("dialog .command button").onclick();
            const tail = one("dialog .tail");
            return {
                text: texts("dialog .tag, dialog .command button, #metrics td").join("|"), copied, dots: all("#metrics circle").length,
                at_end: tail.scrollTop > 0 && tail.scrollTop + tail.clientHeight >= tail.scrollHeight - 1,
            }"##,
    );
    assert_has(seen["text"].as_str().unwrap(), &["whose fault: product", "Copied", "25 us|no baseline"]);
    assert_has(seen["copied"].as_str().unwrap(), &["copy shakedown rerun"]);
    assert_eq!((&seen["at_end"], &seen["dots"]), (&json!(true), &json!(1)));
}

#[test]
fn a_title_has_only_what_all_its_cells_say() {
    let cell = |os, zone| (on(os), Some(Fault::new(Cause::Capacity, format!("no c5.xlarge in {zone} now"))));
    let reported = Reported::of(&night(0, [cell("rhel8", "use1-az1"), cell("rhel9", "use1-az2")]));
    let titles = r#"const whole = one(".group strong").textContent; set("os", "rhel9"); return [whole, one(".group strong").textContent]"#;
    assert_eq!(probe(&reported.folder, titles), json!(["no c5.xlarge in … now", "no c5.xlarge in use1-az2 now"]));
}

#[test]
fn a_phone_and_a_tablet_show_all_without_scrolling_sideways() {
    let body = r##"const seen = [];
        for (const width of [390, 768]) {
            const { inside } = await framed(width);
            const fits = (element) => element.scrollWidth <= element.clientWidth;
            const page = fits(inside("html"));
            inside("#cells a").click();
            const { left, right } = inside("dialog").getBoundingClientRect();
            const name = inside(".steps td")?.offsetWidth ?? width;
            seen.push([page, left >= 0 && right <= width && fits(inside("dialog")), name > 250]);
        }
        return seen"##;
    for reported in [after_a_week(), with_a_long_log()] {
        assert_eq!(probe(&reported.folder, body), json!([[true, true, true], [true, true, true]]));
    }
}

#[test]
fn the_focus_stays_in_view_and_the_timeline_explains_itself() {
    let seen = probe(
        &after_a_week().folder,
        r##"const press = (selector) => { one(selector).focus(); one(selector).click(); return document.activeElement; };
            const axis = press("#by-region").id;
            const more = all("#cells tbody tr").length + 1 === press("#cells .more").closest("tr").rowIndex;
            const link = all("#cells a")[40];
            scrollBy(0, link.getBoundingClientRect().top - 10);
            link.focus();
            const is_clear = link.getBoundingClientRect().top >= one("#filters").getBoundingClientRect().bottom;
            one("canvas").scrollIntoView();
            const { left, top } = one("canvas").getBoundingClientRect();
            one("canvas").dispatchEvent(new MouseEvent("mousemove", { clientX: left + 40, clientY: top + 1 }));
            const tip = one("#pointed"), box = tip.getBoundingClientRect();
            const is_whole = tip.textContent.includes("::") && tip.scrollWidth <= tip.clientWidth && box.right <= innerWidth;
            return { axis, more, is_clear, is_whole, legend: texts(".legend small").join() }"##,
    );
    assert_eq!([&seen["more"], &seen["is_clear"], &seen["is_whole"]], [true; 3], "{seen}");
    assert_eq!(seen["axis"], "by-region");
    assert_has(seen["legend"].as_str().unwrap(), &["failed", "passed", "reservation", "being created or removed"]);
}

/// By WCAG 2's formula, with each translucent background laid over those behind it.
#[test]
fn all_text_has_a_contrast_of_four_and_a_half_in_both_themes() {
    let faint = probe(
        &after_a_week().folder,
        r##"const pen = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
            const light = (colours) => {
                for (const colour of colours) { pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1); }
                const linear = (part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4);
                const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((part) => linear(part / 255));
                return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
            };
            const behind = (it) => (it ? [...behind(it.parentElement), getComputedStyle(it).backgroundColor] : []);
            const faint = new Set();
            visit("#matrix a");
            for (const turn of [1, 2]) {
                one("#theme").click();
                for (const it of all("body *").filter((it) => it.checkVisibility() && it.firstChild?.nodeType === 3)) {
                    const [ink, paper] = [light([getComputedStyle(it).color]), light(behind(it))];
                    if (Math.max(ink / paper, paper / ink) < 4.5) faint.add(`${turn} ${it.tagName} ${it.className}`);
                }
            }
            return [...faint]"##,
    );
    assert_eq!(faint, json!([]));
}
