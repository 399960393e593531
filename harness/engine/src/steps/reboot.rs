//! Reboots nodes, and waits until they are back.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use shakedown_input::Period;
use shakedown_target::{Command, Node, Phase, Problem, Result};
use tokio::time::{sleep, timeout_at};

use crate::attempt::AttemptContext;

/// `/run` is empty after a boot, on AWS and in a container, whose boot id is its host's.
const MARK_AND_REBOOT: &str = "sudo touch /run/shakedown-before-reboot
sudo setsid --fork bash -c 'sleep 1; reboot' </dev/null >/dev/null 2>&1";
const HAS_REBOOTED: &str = "test ! -e /run/shakedown-before-reboot";

pub(super) async fn all(
    attempt: &AttemptContext,
    nodes: &[Node],
    within: Duration,
    folder: &Path,
    log: &Path,
) -> Result<()> {
    let (shell, limit) = (&attempt.shell, attempt.time_limit(within));
    let command =
        |script: &str| Command { script: script.into(), env: BTreeMap::new(), folder: folder.into(), log: log.into() };
    let failed = |summary: String| Phase::Running.fault(Problem::WrongAnswer, summary);
    let reboots = nodes.iter().map(async |node| {
        let asked = attempt.activity.on_node(node, shell.run(Some(node), &command(MARK_AND_REBOOT))).await?;
        if asked.exit_code != 0 {
            return Err(failed(format!("cannot reboot {}: {}", node.name, asked.stderr.shown().trim())));
        }
        let back = async {
            loop {
                sleep(Duration::from_secs(1)).await;
                shell.disconnect(node).await;
                if shell.run(Some(node), &command(HAS_REBOOTED)).await.is_ok_and(|output| output.exit_code == 0) {
                    break;
                }
            }
        };
        let late = || failed(format!("{} was not back {} after its reboot", node.name, Period(within)));
        timeout_at(limit.end(), back).await.map_err(|_| limit.lost_to_suspension().unwrap_or_else(late))
    });
    futures::future::try_join_all(reboots).await.map(drop)
}
