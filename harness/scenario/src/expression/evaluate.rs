//! Computes a term, and decides whose fault it is if that cannot be done.

use std::collections::HashMap;
use std::sync::LazyLock;

use itertools::Itertools;
use minijinja::value::{Kwargs, Tuple};
use minijinja::{Error, Expression, State, Value, context};
use shakedown_input::jinja;
use shakedown_input::jinja::syntax::{Form, Operation, Term};

use super::environment::{ENVIRONMENT, is_about_content, is_list, kind_of, wrong_content, wrong_kind};
use super::{EvalError, Evaluation, strict};
use crate::value::{leaves, plain, with_numbers};
use crate::{Scope, Source, Traced};

/// The filters whose result is of one kind, whatever they are given.
const OF_ONE_KIND: [&str; 18] = [
    "length",
    "count",
    "int",
    "float",
    "bool",
    "string",
    "trim",
    "lower",
    "upper",
    "title",
    "capitalize",
    "replace",
    "join",
    "lines",
    "split",
    "tojson",
    "find_all",
    "fields",
];

/// minijinja has no functions for its operators, so each is a tiny expression.
static OPERATORS: LazyLock<HashMap<&str, Expression<'static, 'static>>> = LazyLock::new(|| {
    let binary = ["+", "-", "*", "/", "//", "%", "**"].map(|sign| (sign, format!("a {sign} b")));
    let all = binary.into_iter().chain([("negate", "-a".into()), ("slice", "a[b:c:d]".into())]);
    all.map(|(name, code)| (name, ENVIRONMENT.compile_expression_owned(code).expect("it is valid"))).collect()
});

type Outcome = Result<Traced, EvalError>;

pub(super) fn evaluate<'t>(term: &'t Term, scope: &Scope) -> Evaluation<'t> {
    let mut evaluator = Evaluator { scope, state: ENVIRONMENT.empty_state(), seen: vec![] };
    Evaluation { result: evaluator.value(term), seen: evaluator.seen }
}

/// How `{{ }}` prints a list.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lists {
    InBrackets,
    JoinedByCommas,
}

/// The term's value, as `{{ }}` prints it.
pub(crate) fn print(term: &Term, scope: &Scope, lists: Lists) -> Outcome {
    let found = evaluate(term, scope).result?;
    let items = if lists == Lists::JoinedByCommas && is_list(&found.value) {
        flat(&found.value)
    } else {
        vec![found.value.clone()]
    };
    let printed = items.into_iter().map(|item| ENVIRONMENT.empty_state().format(item)).collect::<Result<Vec<_>, _>>();
    let printed = printed.map(|items| items.join(","));
    settle(printed.map(Value::from), &[found]).map(Traced::of_one_kind)
}

fn flat(value: &Value) -> Vec<Value> {
    match value.try_iter() {
        Ok(items) if is_list(value) => items.flat_map(|item| flat(&item)).collect(),
        _ => vec![value.clone()],
    }
}

struct Evaluator<'s, 't> {
    scope: &'s Scope,
    state: State<'static, 'static>,
    seen: Vec<(&'t Term, Value)>,
}

impl<'t> Evaluator<'_, 't> {
    fn value(&mut self, term: &'t Term) -> Outcome {
        let found = self.value_or_missing(term)?;
        match found.value.is_undefined() {
            true => Err(found.source.wrong_content(format!("`{term}` is not defined"))),
            false => Ok(found),
        }
    }

    fn value_or_missing(&mut self, term: &'t Term) -> Outcome {
        let found = match &term.form {
            Form::Constant(value) => return Ok(value.clone().into()),
            Form::Name(name) => self.scope.read(name)?,
            Form::Key(pair) => self.key(term, &pair[0], &pair[1])?,
            Form::Not(operand) => {
                let (found, holds) = self.condition(operand)?;
                return Ok(Traced { value: (!holds).into(), ..found.of_one_kind() });
            }
            Form::And(pair) => return self.either(false, &pair[0], &pair[1]),
            Form::Or(pair) => return self.either(true, &pair[0], &pair[1]),
            Form::If(three) => {
                let (condition, holds) = self.condition(&three[0])?;
                let chosen = self.value(&three[if holds { 1 } else { 2 }]);
                return after(condition, chosen);
            }
            Form::Apply(operation, operands) => {
                let found = self.apply(operation, operands)?;
                if !matches!(operation, Operation::Filter(_) | Operation::Method(_) | Operation::Call) {
                    return Ok(found);
                }
                found
            }
        };
        self.seen.push((term, found.value.clone()));
        Ok(found)
    }

    fn key(&mut self, whole: &Term, owner: &'t Term, key: &'t Term) -> Outcome {
        let operands = [self.value(owner)?, self.value(key)?];
        let [owner, key] = [&operands[0].value, &operands[1].value];
        let found = owner.get_item(key).unwrap_or_default();
        match whole.path() {
            // The stand-in for a map has the keys that the map will have.
            Some(path) if owner.as_object().is_some() => Ok(Traced { value: found, ..operands[0].clone() }.at(&path)),
            _ => settle(Ok(found), &operands),
        }
    }

    fn condition(&mut self, term: &'t Term) -> Result<(Traced, bool), EvalError> {
        let found = self.value(term)?;
        let holds = settle(strict::truth(&found.value).map(Value::from), std::slice::from_ref(&found))?;
        Ok((found, holds.value.is_true()))
    }

    /// `or` if `decisive` is true, and `and` if it is false.
    fn either(&mut self, decisive: bool, left: &'t Term, right: &'t Term) -> Outcome {
        let (left, holds) = match decisive {
            // `or` also gives a default, so its left side may be any text.
            true => self.value(left).map(|left| (left.clone(), left.value.is_true()))?,
            false => self.condition(left)?,
        };
        if holds == decisive && left.source != Source::Unknown {
            return Ok(left);
        }
        match self.value(right) {
            Ok(right) if left.source == Source::Unknown && right.is_surely(decisive) => Ok(right),
            _ if holds == decisive => Ok(left),
            right => after(left, right),
        }
    }

    fn apply(&mut self, operation: &Operation, terms: &'t [Term]) -> Outcome {
        let mut operands = Vec::with_capacity(terms.len());
        for (position, term) in terms.iter().enumerate() {
            let may_be_missing = position == 0 && operation.takes_missing();
            let operand = if may_be_missing { self.value_or_missing(term)? } else { self.value(term)? };
            match term.form {
                Form::Apply(Operation::Spread, _) => {
                    operands.extend(Evaluation { result: Ok(operand), seen: vec![] }.items()?);
                }
                _ => operands.push(operand),
            }
        }
        let given = || operands.iter().map(|operand| operand.value.clone()).collect_vec();
        // A number such as 15.10 is text, so that it prints as it was typed. It still counts as a number.
        let as_numbers = || {
            let convert =
                |it: &Traced| if it.source == Source::Written { with_numbers(&it.value) } else { it.value.clone() };
            operands.iter().map(convert).collect_vec()
        };
        let result = match operation {
            Operation::Arithmetic(_) => {
                self.compute(operation, &as_numbers()).or_else(|_| self.compute(operation, &given()))
            }
            _ => {
                self.compute(operation, &given()).or_else(|error| self.compute(operation, &as_numbers()).or(Err(error)))
            }
        };
        let mut found = settle(result.and_then(strict::finite), &operands)?;
        match operation {
            Operation::Filter(name) if name.starts_with("from_") && found.source == Source::Output => {
                found.source = Source::Parsed;
            }
            Operation::Filter(name) if OF_ONE_KIND.contains(&name.as_str()) => found = found.of_one_kind(),
            Operation::Test(_) | Operation::Compare(_) | Operation::Join => found = found.of_one_kind(),
            _ => {}
        }
        if matches!(operation, Operation::Filter(_) | Operation::Method(_) | Operation::Slice) {
            self.hide_what_is_made_of_a_secret(&operands[0], &found.value);
        }
        Ok(found)
    }

    fn hide_what_is_made_of_a_secret(&self, subject: &Traced, made: &Value) {
        let secrets = self.scope.secrets();
        if subject.source == Source::Written && subject.value.as_str().is_some_and(|text| secrets.are_in(text)) {
            let texts = leaves(made);
            texts
                .iter()
                .filter_map(Value::as_str)
                .filter(|text| !secrets.are_in(text))
                .for_each(|text| secrets.add(text));
        }
    }

    fn compute(&mut self, operation: &Operation, values: &[Value]) -> Result<Value, Error> {
        let state = &mut self.state;
        let operator = |name: &str| {
            let [a, b, c, d] = [0, 1, 2, 3].map(|position| values.get(position).cloned().unwrap_or_default());
            let both_numbers = a.is_number() && b.is_number();
            let about = |error: Error| {
                if both_numbers || a.is_none() || b.is_none() { wrong_content(jinja::reason(&error)) } else { error }
            };
            OPERATORS[name].eval(context! { a => a.clone(), b => b.clone(), c, d }).map_err(about)
        };
        match operation {
            Operation::Filter(name) => strict::filter(state, name, values),
            Operation::Test(name) => strict::test(state, name, values).map(Value::from),
            Operation::Method(name) => strict::method(state, name, values),
            Operation::Call => values[0].call(state, &values[1..]),
            Operation::Compare("not in") => strict::test(state, "in", values).map(|holds| (!holds).into()),
            Operation::Compare(sign) => strict::test(state, sign, values).map(Value::from),
            Operation::Arithmetic(sign) => operator(sign),
            Operation::Negate => operator("negate"),
            Operation::Slice if values[0].is_none() => Err(wrong_content("cannot take a part of none")),
            Operation::Slice => operator("slice"),
            Operation::Join => {
                values.iter().map(|value| state.format(value.clone())).collect::<Result<String, _>>().map(Value::from)
            }
            Operation::List => Ok(values.to_vec().into()),
            Operation::Tuple => Ok(Tuple::from(values.to_vec()).into()),
            Operation::Map => Ok(Value::from_pairs(values.iter().cloned().tuples::<(_, _)>())),
            Operation::Spread => Ok(values[0].clone()),
            Operation::Named => {
                let mut named = vec![];
                for map in values {
                    let pairs = map.as_object().and_then(|map| map.try_iter_pairs());
                    let pairs = pairs.ok_or_else(|| wrong_kind(format!("`**` needs a map, not {}", kind_of(map))))?;
                    named.extend(pairs.map(|(name, value)| (name.to_string(), plain(&value))));
                }
                Ok(Kwargs::from_iter(named).into())
            }
        }
    }
}

/// The result of an operation, which comes from wherever its operands did.
fn settle(result: Result<Value, Error>, operands: &[Traced]) -> Outcome {
    let all = Traced::of_all(operands);
    match result {
        _ if all.source == Source::Unknown => Ok(all.standing_for(result.ok())),
        Ok(value) => Ok(Traced { value, ..all }),
        Err(error) if is_about_content(&error) => Err(all.source.wrong_content(jinja::reason(&error))),
        Err(error) => Err(all.source.wrong_kind(jinja::reason(&error))),
    }
}

/// What was evaluated because of a condition. If that is not known, it may never be evaluated in a run.
fn after(condition: Traced, chosen: Outcome) -> Outcome {
    match chosen {
        Ok(chosen) => settle(Ok(chosen.value.clone()), &[condition.of_one_kind(), chosen]),
        Err(_) if condition.source == Source::Unknown => Ok(condition.standing_for(None)),
        error => error,
    }
}
