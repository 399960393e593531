//! `shakedown shell`.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use itertools::Itertools;
use shakedown_suite::{Selection, Variants};
use shakedown_target::{ClusterRef, Hop, Node, Role, Route, interactive};

use crate::launch::{key_path, open_target};
use crate::options::RunOptions;
use crate::refusal::{Refusal, Result};
use crate::runs::{self, OUTPUT_DIR};
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Args {
    /// A kept cell's id, or a glob that matches one
    cell: String,
    /// The run that kept it [default: the latest]
    #[arg(long)]
    run: Option<PathBuf>,
    /// `head`, `login`, a compute node's name, or one of the scenario's `nodes` [default: the first there is]
    #[arg(long)]
    node: Option<String>,
    /// Where runs land
    #[arg(long, value_name = "DIR", default_value = OUTPUT_DIR)]
    output_dir: PathBuf,
    /// A command to run in place of a shell, as ssh takes it
    #[arg(last = true)]
    command: Vec<String>,
}

pub async fn run(args: Args) -> Result {
    let folder = runs::resolve(args.run.as_deref(), &args.output_dir)?;
    let run = shakedown_journal::read(&folder)?;
    let all = run.cells.iter().filter_map(|record| Some((record, record.kept_attempt()?))).collect_vec();
    let cells = all.iter().map(|(record, ..)| record.cell.clone()).collect_vec();
    let chosen =
        Selection { patterns: vec![args.cell.clone()], ..Selection::default() }.apply(&cells, Variants::Applied)?;
    let found = all.iter().filter(|(record, ..)| chosen.iter().any(|cell| cell.id == record.cell.id)).exactly_one();
    let (record, (kept, number, attempt)) = found.map_err(|_| {
        let ids = cells.iter().map(|cell| format!("\n  {}", cell.id)).join("");
        Refusal::new(format!(
            "`{}` must match one of the {} cells that {} kept{ids}",
            args.cell,
            cells.len(),
            folder.display()
        ))
    })?;

    let context = runs::context(&folder, &run)?;
    let (key, logs) = (key_path(&folder, kept)?, context.folder.join(record.attempt_folder(*number)));
    let hop = |text: &String| text.parse::<Hop>().map_err(Refusal::new);
    let first = if kept.cluster.is_some() { Some("head") } else { kept.nodes.keys().next().map(String::as_str) };
    let name = args.node.as_deref().or(first).ok_or_else(|| Refusal::new("the cell has no node"))?;
    let options = RunOptions::default().over(&run.info.options)?;
    let target = open_target(run.info.target, &Settings::load()?, &options, &context);
    let mut node = match (kept.nodes.get(name), kept.cluster.clone().zip(kept.user.clone())) {
        (Some(hops), _) => {
            let route = Route { hops: hops.iter().map(hop).try_collect()?, proxy: None, key };
            Node { name: name.into(), id: name.into(), queue: None, route }
        }
        (None, None) => return Err(Refusal::new(format!("the cell's nodes are {}", kept.nodes.keys().join(", ")))),
        (None, Some((cluster, user))) => {
            let (region, bastion) = (attempt.site.region.clone(), kept.bastion.as_ref().map(hop).transpose()?);
            let cluster = ClusterRef { region, name: cluster, user, key, bastion, logs: logs.clone() };
            let role = [("head", Role::Head), ("login", Role::Login)].into_iter().find(|(role, _)| *role == name);
            let nodes = target.clusters.nodes(&cluster, role.map_or(Role::Compute, |(_, role)| role)).await?;
            let names = nodes.iter().map(|node| format!(" {}", node.name)).join("");
            let node = nodes
                .into_iter()
                .find(|node| role.is_some() || name == "compute" || node.name == name || node.id == name);
            node.ok_or_else(|| Refusal::new(format!("no node `{name}` is running. There are:{names}")))?
        }
    };
    if let (None, Some(hop)) = (&node.route.proxy, node.route.hops.first()) {
        node.route.proxy = target.access.proxy(&attempt.site.region, hop).await?;
    }
    let (mut ssh, failed) =
        (interactive(&node, &logs, &args.command), |error| Refusal::new(format!("cannot run ssh: {error}")));
    if options.credential.is_empty() {
        return Err(failed(ssh.exec()));
    }
    // A proxy gets the role's credentials from this process.
    let status = tokio::process::Command::from(ssh).status().await.map_err(failed)?;
    Ok(status.code().and_then(|code| code.try_into().ok()).unwrap_or(u8::MAX))
}
