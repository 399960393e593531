//! An expression as a tree.

use std::fmt;

use itertools::Itertools;
use minijinja::Value;

/// A name and the constant keys after it, such as `stacks.storage.FileSystemId`.
pub type Path = Vec<String>;

#[derive(Clone, Debug)]
pub struct Term {
    pub form: Form,
}

#[derive(Clone, Debug)]
pub enum Form {
    Constant(Value),
    Name(String),
    /// A map or a list, and what is looked up in it.
    Key(Box<[Term; 2]>),
    Not(Box<Term>),
    And(Box<[Term; 2]>),
    Or(Box<[Term; 2]>),
    /// The condition, and the values for true and false.
    If(Box<[Term; 3]>),
    /// An operation on the values of all its operands. The subject of a filter, a test or a call is the first.
    Apply(Operation, Vec<Term>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    Filter(String),
    Test(String),
    Method(String),
    Call,
    Compare(&'static str),
    Arithmetic(&'static str),
    Negate,
    /// `~`
    Join,
    Slice,
    List,
    Tuple,
    /// Keys and values take turns.
    Map,
    /// A call's `*list`.
    Spread,
    /// A call's named arguments, from any number of maps.
    Named,
}

/// A value that an expression reads.
#[derive(Clone, Debug)]
pub struct Read {
    pub path: Path,
    /// Whether the expression asks if it is defined, or has a default for it.
    pub optional: bool,
}

impl Operation {
    /// Whether its subject may be missing.
    pub fn takes_missing(&self) -> bool {
        matches!(self, Self::Filter(name) | Self::Test(name) if TAKE_MISSING.contains(&name.as_str()))
    }
}

/// The filters and tests that take a missing value.
pub const TAKE_MISSING: [&str; 4] = ["default", "d", "defined", "undefined"];

impl Term {
    pub(super) fn new(form: Form) -> Self {
        Self { form }
    }

    pub(super) fn constant(value: impl Into<Value>) -> Self {
        Self::new(Form::Constant(value.into()))
    }

    pub fn as_constant(&self) -> Option<&Value> {
        if let Form::Constant(value) = &self.form { Some(value) } else { None }
    }

    fn children(&self) -> &[Term] {
        match &self.form {
            Form::Constant(_) | Form::Name(_) => &[],
            Form::Not(operand) => std::slice::from_ref(operand),
            Form::Key(pair) | Form::And(pair) | Form::Or(pair) => &**pair,
            Form::If(three) => &**three,
            Form::Apply(_, operands) => operands,
        }
    }

    /// Itself, and every term inside it.
    pub fn parts(&self) -> Vec<&Term> {
        std::iter::once(self).chain(self.children().iter().flat_map(Term::parts)).collect()
    }

    pub fn path(&self) -> Option<Path> {
        match &self.form {
            Form::Name(name) => Some(vec![name.clone()]),
            Form::Key(pair) => Some([pair[0].path()?, vec![pair[1].as_constant()?.to_string()]].concat()),
            _ => None,
        }
    }

    pub fn reads(&self) -> Vec<Read> {
        let asked = self.parts().into_iter().filter_map(|part| match &part.form {
            Form::Apply(operation, operands) if operation.takes_missing() => operands.first()?.path(),
            _ => None,
        });
        let asked = asked.collect_vec();
        let read = |path: Path| Read { optional: asked.iter().any(|asked| path.starts_with(asked)), path };
        self.paths().into_iter().map(read).collect()
    }

    fn paths(&self) -> Vec<Path> {
        self.path().map_or_else(|| self.children().iter().flat_map(Term::paths).collect(), |path| vec![path])
    }
}

/// As a person would write it.
impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let owner = |term: &Term| match term.form {
            Form::Apply(Operation::Filter(_), _) => format!("({term})"),
            _ => term.to_string(),
        };
        let all = self.children();
        let rest = || all.iter().skip(1).join(", ");
        let arguments = || if all.len() > 1 { format!("({})", rest()) } else { String::new() };
        match &self.form {
            Form::Constant(value) => match value.as_str() {
                Some(text) => write!(f, "{}", serde_json::Value::from(text)),
                None => f.write_str(&value.to_string().to_lowercase()),
            },
            Form::Name(name) => f.write_str(name),
            Form::Key(_) => match all[1].as_constant().and_then(Value::as_str).filter(|key| is_name(key)) {
                Some(key) => write!(f, "{}.{key}", owner(&all[0])),
                None => write!(f, "{}[{}]", owner(&all[0]), all[1]),
            },
            Form::Not(operand) => write!(f, "not {operand}"),
            Form::And(_) => write!(f, "({} and {})", all[0], all[1]),
            Form::Or(_) => write!(f, "({} or {})", all[0], all[1]),
            Form::If(_) => write!(f, "({} if {} else {})", all[1], all[0], all[2]),
            Form::Apply(operation, _) => match operation {
                Operation::Filter(name) => write!(f, "{} | {name}{}", all[0], arguments()),
                Operation::Test(name) => write!(f, "{} is {name}{}", all[0], arguments()),
                Operation::Method(name) => write!(f, "{}.{name}({})", owner(&all[0]), rest()),
                Operation::Call => write!(f, "{}({})", all[0], rest()),
                Operation::Compare(sign) | Operation::Arithmetic(sign) => write!(f, "({} {sign} {})", all[0], all[1]),
                Operation::Negate => write!(f, "-{}", all[0]),
                Operation::Join => write!(f, "({} ~ {})", all[0], all[1]),
                Operation::Slice => {
                    let bound = |term: &Term| match term.as_constant() {
                        Some(absent) if absent.is_none() => String::new(),
                        _ => term.to_string(),
                    };
                    write!(f, "{}[{}]", owner(&all[0]), all[1..].iter().map(bound).join(":"))
                }
                Operation::List | Operation::Tuple => write!(f, "[{}]", all.iter().join(", ")),
                Operation::Map => {
                    write!(f, "{{{}}}", all.iter().tuples().map(|(key, value)| format!("{key}: {value}")).join(", "))
                }
                Operation::Spread => write!(f, "*{}", all[0]),
                Operation::Named => {
                    let named = |map: &Term| match (&map.form, map.children()) {
                        (Form::Apply(Operation::Map, _), [Term { form: Form::Constant(name) }, value]) => {
                            format!("{name}={value}")
                        }
                        _ => format!("**{map}"),
                    };
                    f.write_str(&all.iter().map(named).join(", "))
                }
            },
        }
    }
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
