//! A list with Python's methods. minijinja's own cannot be changed.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use minijinja::value::{Enumerator, Object, ObjectRepr, ValueKind, from_args};
use minijinja::{Error, ErrorKind, State, Value};
use parking_lot::{Mutex, MutexGuard};

use super::values::walk;

#[derive(Debug)]
struct List {
    items: Mutex<Vec<Value>>,
    /// The deepest that another value has held it, which counts against the depth of what is added to it.
    depth: AtomicUsize,
}

/// A list as one that can be changed, and any other value as it is. `depth` is 1 for a namespace's attribute.
pub(super) fn changeable(state: &mut State, value: &Value, depth: Option<usize>) -> Result<Value, Error> {
    hold(state, value, depth.unwrap_or(0), None)?;
    if !is_list(value) || value.downcast_object_ref::<List>().is_some() {
        return Ok(value.clone());
    }
    Ok(List::value(value.try_iter()?.collect(), depth.unwrap_or(0)))
}

/// Lets a value be stored at some depth. One that held itself, or nested without limit, would overflow the stack.
fn hold(state: &mut State, value: &Value, depth: usize, holder: Option<&List>) -> Result<(), Error> {
    walk(state, value, depth, &mut |_, item, depth| match item.downcast_object_ref::<List>() {
        Some(list) if holder.is_some_and(|holder| std::ptr::eq(list, holder)) => {
            Err(invalid("a list cannot hold itself".into()))
        }
        Some(list) => {
            list.depth.fetch_max(depth, Ordering::Relaxed);
            Ok(())
        }
        // minijinja does not export the type.
        None if depth > 0 && item.as_object().is_some_and(|object| object.type_name().ends_with("::Namespace")) => {
            Err(invalid("a namespace cannot be stored inside another value".into()))
        }
        None => Ok(()),
    })
}

fn is_list(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable) && !value.is_tuple() && value.len().is_some()
}

impl List {
    fn value(items: Vec<Value>, depth: usize) -> Value {
        Value::from_object(Self { items: items.into(), depth: depth.into() })
    }

    fn items(&self) -> MutexGuard<'_, Vec<Value>> {
        self.items.lock()
    }

    fn admit(&self, state: &mut State, value: &Value) -> Result<Value, Error> {
        hold(state, value, self.depth.load(Ordering::Relaxed) + 1, Some(self))?;
        state.consume_fuel(1)?;
        Ok(value.clone())
    }

    fn position(&self, state: &State, value: &Value) -> Result<usize, Error> {
        // A copy, since comparing may look at this list.
        let items = self.items().clone();
        state.consume_fuel(items.len() as u64)?;
        items.iter().position(|item| item == value).ok_or_else(|| invalid(format!("{value:?} is not in the list")))
    }

    /// An index that may count from the end.
    fn index(&self, index: i64) -> i64 {
        if index < 0 { index + self.items().len() as i64 } else { index }
    }
}

fn invalid(detail: String) -> Error {
    Error::new(ErrorKind::InvalidOperation, detail)
}

impl Object for List {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.items().get(key.as_usize()?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.items().len())
    }

    fn call_method(self: &Arc<Self>, state: &mut State, method: &str, arguments: &[Value]) -> Result<Value, Error> {
        match method {
            "append" => {
                let (value,): (&Value,) = from_args(arguments)?;
                let value = self.admit(state, value)?;
                self.items().push(value);
            }
            "extend" => {
                let (values,): (&Value,) = from_args(arguments)?;
                state.format(if values.is_undefined() { values.clone() } else { Value::from("") })?;
                let values: Result<Vec<_>, _> = values.try_iter()?.map(|value| self.admit(state, &value)).collect();
                self.items().extend(values?);
            }
            "insert" => {
                let (index, value): (i64, &Value) = from_args(arguments)?;
                let (index, value) = (self.index(index).max(0) as usize, self.admit(state, value)?);
                let mut items = self.items();
                let length = items.len();
                state.consume_fuel(length as u64)?;
                items.insert(index.min(length), value);
            }
            "remove" => {
                let (value,): (&Value,) = from_args(arguments)?;
                let index = self.position(state, value)?;
                self.items().remove(index);
            }
            "index" => {
                let (value,): (&Value,) = from_args(arguments)?;
                return self.position(state, value).map(Value::from);
            }
            "pop" => {
                let (index,): (Option<i64>,) = from_args(arguments)?;
                let index = usize::try_from(self.index(index.unwrap_or(-1))).ok();
                let mut items = self.items();
                let index = index.filter(|index| *index < items.len());
                let index = index.ok_or_else(|| invalid("the list has no such item to pop".into()))?;
                state.consume_fuel((items.len() - index) as u64)?;
                return Ok(items.remove(index));
            }
            "sort" | "reverse" => {
                let list = Value::from_dyn_object(self.clone());
                let arguments: Vec<_> = [list].into_iter().chain(arguments.iter().cloned()).collect();
                let items = state.apply_filter(method, &arguments)?.try_iter()?.collect();
                *self.items() = items;
            }
            "copy" => {
                let items = self.items().clone();
                state.consume_fuel(items.len() as u64)?;
                return Ok(List::value(items, 0));
            }
            _ => return Err(ErrorKind::UnknownMethod.into()),
        }
        Ok(Value::from(()))
    }
}
