//! Turns values into text as Jinja2 does, but never an undefined one.

use minijinja::value::{Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State, Value, filters};

const MAX_NESTING: usize = 64;

pub(super) fn add_to(env: &mut Environment<'_>) {
    env.set_formatter(|out, state, value| {
        refuse_undefined(state, value)?;
        minijinja::escape_formatter(out, state, value)
    });
    for (name, filter) in [
        ("join", Value::from_function(filters::join)),
        ("string", Value::from_function(filters::string)),
        ("tojson", Value::from_function(filters::tojson)),
    ] {
        env.add_filter(name, move |state: &mut State, arguments: Rest<ValueOrKwargs>| {
            call(state, &filter, &arguments.into_values())
        });
    }
    let indent = Value::from_function(filters::indent);
    env.add_filter("indent", move |state: &mut State, arguments: Rest<ValueOrKwargs>| {
        let arguments = arguments.into_values();
        let indented = call(state, &indent, &arguments)?;
        // minijinja drops the last line's end, which would join it to what follows.
        let had_end = arguments.first().and_then(Value::as_str).is_some_and(|text| text.ends_with('\n'));
        Ok::<_, Error>(if had_end { format!("{indented}\n").into() } else { indented })
    });
}

/// Calls a filter that repeats a separator or a margin for each item or line, and pays for that beforehand.
fn call(state: &mut State, filter: &Value, arguments: &[Value]) -> Result<Value, Error> {
    if let [subject, options @ ..] = arguments {
        refuse_undefined(state, subject)?;
        let mut width = 0;
        for option in options {
            walk(state, option, 0, &mut |_, item, _| {
                width = width.max(item.as_usize().or(item.as_str().map(str::len)).unwrap_or(0));
                Ok(())
            })?;
        }
        state.consume_fuel((subject.len().unwrap_or(1).saturating_mul(width) / 64) as u64)?;
    }
    filter.call(state, arguments)
}

/// Fails if a value holds an undefined one, which minijinja would print as `undefined` or as nothing.
fn refuse_undefined(state: &mut State, value: &Value) -> Result<(), Error> {
    walk(state, value, 0, &mut |state, item, depth| {
        // Formatting it raises the error that names it.
        if depth > 0 && item.is_undefined() { state.format(item.clone()).map(drop) } else { Ok(()) }
    })
}

/// Visits a value and all that it holds, paying for each. A value that holds itself nests too deeply.
pub(super) fn walk(
    state: &mut State,
    value: &Value,
    depth: usize,
    visit: &mut dyn FnMut(&mut State, &Value, usize) -> Result<(), Error>,
) -> Result<(), Error> {
    if depth > MAX_NESTING {
        return Err(Error::new(ErrorKind::InvalidOperation, format!("a value nests deeper than {MAX_NESTING} levels")));
    }
    visit(state, value, depth)?;
    let kind = value.kind();
    // An iterator of unknown length could be used up by looking at it.
    if matches!(kind, ValueKind::Seq | ValueKind::Map | ValueKind::Iterable) && value.len().is_some() {
        for item in value.try_iter()? {
            state.consume_fuel(1)?;
            let item = if kind == ValueKind::Map { value.get_item(&item)? } else { item };
            walk(state, &item, depth + 1, visit)?;
        }
    }
    Ok(())
}
