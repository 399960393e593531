//! The first signal asks for teardown, and the second ends the process.

use std::path::Path;
use std::time::Duration;

use futures::future::select_all;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;

use crate::refusal::{Result, complain};

/// `timeout` and `sudo` deliver one interruption twice: to the process, and to its group.
const ECHO: Duration = Duration::from_millis(50);

/// Resolves to the number of the first signal.
pub fn listen(folder: &Path) -> Result<impl Future<Output = i32> + use<>> {
    let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
    let kinds = kinds.into_iter().filter(|kind| *kind != SignalKind::hangup() || !under_nohup());
    let mut signals = kinds.map(|kind| Ok((kind.as_raw_value(), signal(kind)?))).collect::<Result<Vec<_>>>()?;
    let (first, heard) = oneshot::channel();
    let clean = shakedown_report::clean_command(folder);
    tokio::spawn(async move {
        first.send(next(&mut signals).await).ok();
        let echoes = async {
            loop {
                next(&mut signals).await;
            }
        };
        tokio::time::timeout(ECHO, echoes).await.ok();
        let second = next(&mut signals).await;
        complain("error", format!("teardown was cut short, so resources may be left. Remove them with:\n  {clean}"));
        shakedown_report::Outlet::finish();
        std::process::exit(128 + second);
    });
    Ok(async {
        match heard.await {
            Ok(signal) => signal,
            Err(_) => std::future::pending().await,
        }
    })
}

async fn next(signals: &mut [(i32, Signal)]) -> i32 {
    let (_, which, _) = select_all(signals.iter_mut().map(|(_, signal)| Box::pin(signal.recv()))).await;
    signals[which].0
}

/// Whoever started the run with SIGHUP ignored wants it to outlive their terminal.
fn under_nohup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|mask| mask & 1 == 1)
}
