//! A hold that exists: its size, its end date, and the one call about it that may be in flight.

use std::time::Duration;

use itertools::izip;

use crate::seats::{SeatCounts, covers, narrow};
use crate::slots::RegionId;
use crate::{Action, HoldId, HoldPart};

/// How long spare seats are kept for a cell that waits. Seats given back may not be there to take again.
pub(crate) const SPARE_SEATS_KEPT_FOR: Duration = Duration::from_secs(30);
/// The wait after a change that failed.
const RETRY: Duration = Duration::from_secs(60);
/// How long before its end date a hold is extended, which leaves time for many tries.
const EXTENSION_MARGIN: Duration = Duration::from_mins(15);

enum Call {
    Extend(Duration),
    Resize(Vec<u64>),
}

pub(crate) struct Hold {
    pub id: HoldId,
    pub region: RegionId,
    pub counts: Vec<u64>,
    /// The seats that kept or leaked instances fill.
    pub filled: Vec<u64>,
    /// What was first asked for, until a cell has started on it.
    pub unused: Option<Vec<u64>>,
    /// Since when some seat has had no cell.
    pub idle_since: Option<Duration>,
    /// The end date of the parts that are no blocks.
    until: Option<Duration>,
    /// Its blocks last at least this long.
    blocks_until: Option<Duration>,
    call: Option<Call>,
    extend_after: Duration,
    grow_after: Duration,
    /// Set while it may be larger than `counts`, because a change failed.
    confirm_after: Option<Duration>,
}

impl Hold {
    pub fn new(id: HoldId, region: RegionId, parts: &[HoldPart], counts: Vec<u64>, until: Duration) -> Self {
        Self {
            id,
            region,
            filled: vec![0; parts.len()],
            unused: Some(counts.clone()),
            counts,
            idle_since: None,
            until: parts.iter().any(|part| !part.is_block()).then_some(until),
            blocks_until: parts.iter().any(HoldPart::is_block).then_some(until),
            call: None,
            extend_after: Duration::ZERO,
            grow_after: Duration::ZERO,
            confirm_after: None,
        }
    }

    pub fn is_busy(&self) -> bool {
        self.call.is_some()
    }

    pub fn needs_extension(&self, now: Duration) -> bool {
        self.until.is_some_and(|until| now + EXTENSION_MARGIN >= until)
    }

    /// The longest cell that the hold can be expected to outlast, or `None` if no cell should count on it.
    pub fn outlasts(&self, now: Duration) -> Option<Duration> {
        if now < self.extend_after {
            return None;
        }
        match self.blocks_until {
            Some(until) if now >= until => None,
            // For the first cells the variable's hours decide, not our estimate.
            Some(until) if self.unused.is_none() => Some(until - now),
            _ => Some(Duration::MAX),
        }
    }

    /// The seats that cells have for certain, whichever way a call in flight ends.
    pub fn certain(&self) -> Vec<u64> {
        let asked = if let Some(Call::Resize(asked)) = &self.call { asked } else { &self.counts };
        izip!(&self.counts, asked, &self.filled)
            .map(|(has, asked, filled)| has.min(asked).saturating_sub(*filled))
            .collect()
    }

    /// Narrows the variable's room to what this hold has or may grow to.
    pub fn narrow_room(&self, now: Duration, parts: &[HoldPart], room: &mut [SeatCounts]) {
        for (part, room, certain, filled) in izip!(parts, room, self.certain(), &self.filled) {
            room.allowed = room.allowed.saturating_sub(*filled);
            if part.is_block() || now < self.grow_after {
                room.available = certain;
            }
        }
    }

    /// The call that brings the hold nearer to `wanted`. An extension goes alone, lest it fail with a change of size.
    pub fn change(&mut self, now: Duration, term: Duration, wanted: &[u64], shrink: bool) -> Option<Action> {
        let end = self.until?;
        let (counts, until) = if self.needs_extension(now) && now >= self.extend_after {
            self.call = Some(Call::Extend(now + term));
            (self.counts.clone(), now + term)
        } else if now >= end {
            // It is still kept for its cells: an extension whose reply was lost may have worked.
            return None;
        } else {
            let size = |(&has, &wanted): (&u64, &u64)| if shrink { wanted } else { wanted.max(has) };
            let counts: Vec<_> = izip!(&self.counts, wanted).map(size).collect();
            if counts == self.counts && self.confirm_after.is_none_or(|time| now < time) {
                return None;
            }
            self.call = Some(Call::Resize(counts.clone()));
            (counts, end)
        };
        Some(Action::Modify { hold: self.id, counts: counts.into_iter().map(narrow).collect(), until })
    }

    pub fn modified(&mut self, now: Duration, counts: &[u32], confirmed: bool) {
        self.counts = counts.iter().map(|&count| count.into()).collect();
        match self.call.take() {
            Some(Call::Extend(until)) if confirmed => self.until = Some(until),
            Some(Call::Extend(_)) => self.extend_after = now + RETRY,
            Some(Call::Resize(asked)) => {
                if !covers(&self.counts, &asked) {
                    self.grow_after = now + RETRY;
                }
                self.confirm_after = (!confirmed).then_some(now + RETRY);
            }
            None => {}
        }
    }

    /// The next time at which something about it changes by itself.
    pub fn next_wake(&self, now: Duration) -> Option<Duration> {
        let dates = [
            self.until.map(|until| until - EXTENSION_MARGIN),
            self.idle_since.map(|since| since + SPARE_SEATS_KEPT_FOR),
        ];
        let retries = [self.extend_after, self.grow_after].into_iter().chain(self.confirm_after);
        dates.into_iter().flatten().chain(retries).filter(|&time| time > now).min()
    }
}
