//! When to look at a busy stack again.

use std::time::Duration;

/// The time between two listings of a region in which much is going on.
pub const LISTING_GAP: Duration = Duration::from_millis(1150);
/// An emulator takes seconds for what takes AWS minutes, and a look costs nothing.
pub const EMULATED_GAP: Duration = Duration::from_millis(200);
const LONGEST_GAP: Duration = Duration::from_secs(20);

/// The pause after a look at an operation of this `age`. `usual` is how long the last one like it took.
pub fn pause(age: Duration, usual: Option<Duration>) -> Duration {
    // Small stacks finish in their first minute. After that, learning of the end late adds at most 5% to the wait.
    let by_age = (age.saturating_sub(Duration::from_secs(30)) / 20).clamp(LISTING_GAP, LONGEST_GAP);
    let pause = match usual {
        Some(usual) if age < usual / 2 => by_age.max(LONGEST_GAP.min(usual / 20)),
        Some(usual) => by_age.min((age.abs_diff(usual) / 4).max(usual / 200).max(Duration::from_millis(500))),
        None => by_age,
    };
    // A template that cannot work fails at once.
    pause.min(age.max(Duration::from_millis(250)))
}
