//! A nightly run with random durations, measured against a bound that no schedule can beat.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use itertools::{Itertools, izip};
use shakedown_scheduler::{Demand, Forecast, Limits, Timing, forecast};
use shakedown_suite::{Facts, Place, Platform, ReservationKind, ReservationPart, ReservationRequest};

const SLOTS: usize = 8;

pub struct Trial {
    pub forecast: Forecast,
    /// The duration, divided by the bound.
    pub ratio: f64,
    /// The fewest seat-hours that would be idle if every variable were reserved from the start until it expires.
    pub idle_if_reserved_at_once: f64,
}

/// `copies` times 190 cells: 163 in 24 regions, of which the busiest has 26, and 27 on 15 reservation variables.
pub fn generated(copies: usize) -> Vec<Demand> {
    let facts = Facts::default();
    let candidates = facts.candidate_regions().into_iter().map(String::from).collect_vec();
    let others = (0..).map(|index| format!("region-{index}"));
    let regions = candidates.iter().rev().cloned().interleave(others);
    let sizes = [26, 9, 10, 9, 9, 9, 8, 7, 8, 7, 9, 6, 6, 5, 5, 5, 4, 4, 4, 3, 3, 3, 2, 2];
    let mut places = izip!(regions, sizes).map(|(region, cells)| (Place::Region(region.into()), cells)).collect_vec();
    places = (0..copies).flat_map(|_| places.clone()).collect();

    // Cells, count and hours.
    let shared = [(5, 6, 2), (5, 8, 1), (2, 2, 2), (2, 8, 1), (3, 4, 1), (1, 510, 2), (1, 35, 1), (1, 8, 2)];
    let variables = shared.into_iter().chain([(1, 2, 1); 7]).cycle().take(15 * copies);
    for (index, (cells, count, hours)) in variables.enumerate() {
        let (kind, platform) = (ReservationKind::OnDemand, Platform::Linux);
        let parts = vec![ReservationPart { kind, instance_type: "c5.xlarge".into(), count, hours, platform }];
        let request = ReservationRequest { variable: format!("V{index}"), parts, regions: candidates.clone() };
        places.push((Place::Reserved(Arc::new(request)), cells));
    }
    places.into_iter().flat_map(|(place, cells)| vec![demand(place, Some("c5.xlarge".into()), None); cells]).collect()
}

pub fn demand(place: Place, instance: Option<String>, platform: Option<Platform>) -> Demand {
    Demand { place, instance, platform, peak: None, estimate: Duration::ZERO, has_cluster: true }
}

/// A variable's only cell fills it. Cells that share one take `seats` each, at most its count.
pub fn with_peaks(mut demands: Vec<Demand>, seats: u32) -> Vec<Demand> {
    let sharing = demands.iter().filter_map(|demand| Some(demand.place.reservation()?.variable.clone())).counts();
    for demand in &mut demands {
        demand.peak = demand.place.reservation().map(|request| {
            let most = if sharing[&request.variable] == 1 { u32::MAX } else { seats };
            request.parts.iter().map(|part| (part.instance_type.clone(), part.count.min(most))).collect()
        });
    }
    demands
}

/// Each cell takes 15 to 120 minutes to its verdict, which the scheduler knows to within 20%.
pub fn trial(demands: &[Demand], seed: u64) -> Trial {
    let mut rng = Rng::with_seed(seed);
    let timings =
        demands.iter().map(|_| Timing::typical(Duration::from_secs(rng.u64(15 * 60..=120 * 60)))).collect_vec();
    let guess = |(demand, timing): (&Demand, &Timing)| Demand {
        estimate: timing.run.mul_f64(0.8 + 0.4 * rng.f64()),
        ..demand.clone()
    };
    let demands = izip!(demands, &timings).map(guess).collect_vec();
    let limits = Limits { per_region: SLOTS, ..Limits::default() };
    let forecast = forecast(&demands, &limits, &timings);

    // Reserved cells count for no region, so that crowding them into one cannot raise the bound.
    let mut bounds = BTreeMap::<_, f64>::new();
    let mut unused = BTreeMap::new();
    let mut longest = 0.0f64;
    for (demand, timing) in izip!(&demands, &timings) {
        let life = hours(timing.run + timing.teardown);
        longest = longest.max(life);
        if let Some(region) = demand.place.region() {
            *bounds.entry((region, 0)).or_default() += hours(timing.run) / SLOTS as f64;
        }
        let (Some(request), Some(peak)) = (demand.place.reservation(), &demand.peak) else { continue };
        for (index, part) in request.parts.iter().enumerate() {
            let (seats, count, term) =
                (f64::from(peak[&part.instance_type]), f64::from(part.count), f64::from(part.hours));
            *bounds.entry((&request.variable, index)).or_default() += life * seats / count;
            let unused = unused.entry((&request.variable, index)).or_insert(count * term);
            *unused = (*unused - seats * (life.min(term) - hours(timing.setup))).max(count * hours(timing.setup));
        }
    }
    let ratio = hours(forecast.duration) / bounds.into_values().fold(longest, f64::max);
    Trial { forecast, ratio, idle_if_reserved_at_once: unused.values().sum() }
}

pub fn hours(time: Duration) -> f64 {
    time.as_secs_f64() / 3600.0
}
