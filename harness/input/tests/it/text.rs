use std::io::{Read, repeat};
use std::time::Duration;

use shakedown_input::{Period, nearest, read_from};

#[test]
fn a_windows_file_reads_as_any_other() {
    assert_eq!(read_from("\u{feff}a: é\r\nb\r\n".as_bytes(), "f").unwrap(), "a: é\nb\n");
}

#[test]
fn another_encoding_is_refused_at_its_first_odd_byte() {
    let fault = read_from(&b"a: 1\nb: caf\xe9\n"[..], "f").unwrap_err();
    assert_eq!(fault.to_string(), "cannot read f: it is not UTF-8\n  f:2:7\n  help: save the file as UTF-8");
}

#[test]
fn an_endless_stream_is_refused() {
    assert!(read_from(repeat(b'a').take(u64::MAX), "f").unwrap_err().message.contains("larger than 32 MiB"));
}

#[test]
fn only_a_near_name_is_suggested() {
    let names = ["alinux2", "alinux2023", "rhel8"];
    assert_eq!(nearest("alinux2032", names), Some("alinux2023"));
    assert_eq!(nearest("RHEL8", names), Some("rhel8"));
    assert_eq!(nearest("windows", names), None);
}

#[test]
fn periods_read_back_as_they_print() {
    for (text, millis) in [("500ms", 500), ("10s", 10_000), ("13m", 780_000), ("1h 30m", 5_400_000), ("0s", 0)] {
        let period: Period = text.parse().unwrap();
        assert_eq!((period.0, period.to_string()), (Duration::from_millis(millis), text.to_owned()));
    }
    assert_eq!("2d".parse::<Period>().unwrap().to_string(), "48h");
}

#[test]
fn a_period_needs_a_unit_and_a_sane_size() {
    for text in ["10", "", "-5s", "1:30:00", "soon", "1 month", "99999d"] {
        assert!(text.parse::<Period>().is_err(), "{text}");
    }
}
