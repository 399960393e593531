//! The functions `uuid()` and `random_password()`.

use minijinja::value::Kwargs;
use minijinja::{Error, ErrorKind, Value};
use shakedown_journal::Secrets;

pub(crate) const RANDOM_FUNCTIONS: [&str; 2] = ["uuid", "random_password"];
/// The first character is of one of the first two kinds, as several services demand.
const KINDS: [&str; 3] = ["abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "0123456789"];
/// Every database engine of RDS takes this many characters.
const USUAL_LENGTH: usize = 24;

pub(crate) fn uuid() -> Value {
    Value::from_function(|| {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(failed)?;
        Ok::<_, Error>(uuid::Builder::from_random_bytes(bytes).into_uuid().to_string())
    })
}

/// A password has a character of each kind, and one of `special` if that is given. It joins `secrets`.
pub(crate) fn random_password(secrets: Secrets) -> Value {
    Value::from_function(move |length: Option<usize>, options: Kwargs| {
        let length = length.or(options.get("length")?).unwrap_or(USUAL_LENGTH);
        let special = options.get::<Option<&str>>("special")?.filter(|signs| !signs.is_empty());
        options.assert_all_used()?;
        if !(4..=4096).contains(&length) {
            return Err(failed("a password has 4 to 4,096 characters"));
        }
        let kinds: Vec<Vec<char>> = KINDS.into_iter().chain(special).map(|kind| kind.chars().collect()).collect();
        let all = kinds.concat();
        let pick = |from: &[char]| getrandom::u32().map(|number| from[number as usize % from.len()]).map_err(failed);
        loop {
            let first = std::iter::once(pick(&kinds[..2].concat()));
            let password: String = first.chain((1..length).map(|_| pick(&all))).collect::<Result<_, _>>()?;
            if kinds.iter().all(|kind| password.contains(&kind[..])) {
                secrets.add(&password);
                return Ok(password);
            }
        }
    })
}

fn failed(reason: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidOperation, reason.to_string())
}
