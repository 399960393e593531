//! Rewrites an expression so that each value in it is looked at as it is computed, and each comparison is strict.

use itertools::Itertools;
use minijinja::machinery::ast::{BinOpKind, CallArg, CompareOpKind, Expr, UnaryOpKind};

/// The function that the rewritten code passes each part through, with the part's position.
pub(crate) const SEE: &str = "__see";

/// A name and the constant keys after it, such as `stacks.storage.FileSystemId`.
pub(crate) type Path = Vec<String>;

#[derive(Clone, Debug, Default)]
pub(crate) struct Guarded {
    pub code: String,
    /// The text of each part that goes through [`SEE`].
    pub parts: Vec<String>,
    pub paths: Vec<Path>,
    /// The paths under `is defined` or `default`.
    pub optional: Vec<Path>,
    /// The constant arguments of `matching` and `find_all`.
    pub patterns: Vec<String>,
}

/// One piece of an expression, as people read it and as it is run.
struct Piece {
    shown: String,
    code: String,
}

impl Piece {
    /// Fills the `{}` of `form` with the pieces, in order.
    fn of(form: &str, pieces: &[&Piece]) -> Self {
        let fill = |pick: fn(&Piece) -> &str| form.split("{}").interleave(pieces.iter().map(|p| pick(p))).collect();
        Self { shown: fill(|piece| &piece.shown), code: fill(|piece| &piece.code) }
    }

    fn plain(text: impl Into<String>) -> Self {
        let text = text.into();
        Self { shown: text.clone(), code: text }
    }

    fn joined(pieces: Vec<Piece>, between: &str) -> Self {
        Self::of(&vec!["{}"; pieces.len()].join(between), &pieces.iter().collect_vec())
    }
}

impl Guarded {
    pub fn new(expr: &Expr<'_>) -> Self {
        let mut guarded = Self::default();
        guarded.code = guarded.value(expr).code;
        guarded
    }

    /// An expression that must have a value.
    fn value(&mut self, expr: &Expr<'_>) -> Piece {
        self.paths.extend(path(expr));
        self.seen(expr)
    }

    fn seen(&mut self, expr: &Expr<'_>) -> Piece {
        let piece = self.piece(expr);
        if !matches!(expr, Expr::Var(_) | Expr::GetAttr(_) | Expr::GetItem(_) | Expr::Filter(_) | Expr::Call(_)) {
            return Piece { code: format!("({})", piece.code), ..piece };
        }
        self.parts.push(piece.shown.clone());
        Piece { code: format!("{SEE}({}, {})", self.parts.len() - 1, piece.code), ..piece }
    }

    /// What a key is looked up in. If it is a path, the longer path stands for it.
    fn owner(&mut self, expr: &Expr<'_>) -> Piece {
        let piece = self.seen(expr);
        match expr {
            Expr::Filter(_) => Piece { shown: format!("({})", piece.shown), ..piece },
            _ => piece,
        }
    }

    /// The subject of a filter or test.
    fn subject(&mut self, expr: &Expr<'_>, name: &str) -> Piece {
        if !matches!(name, "default" | "d" | "defined" | "undefined") {
            return self.value(expr);
        }
        self.paths.extend(path(expr));
        self.optional.extend(path(expr));
        let piece = self.piece(expr);
        Piece { code: format!("({})", piece.code), ..piece }
    }

    fn list(&mut self, items: &[Expr<'_>]) -> Piece {
        Piece::joined(items.iter().map(|item| self.value(item)).collect(), ", ")
    }

    fn arguments(&mut self, name: &str, arguments: &[CallArg<'_>]) -> Piece {
        if let ("matching" | "find_all", [CallArg::Pos(Expr::Const(pattern))]) = (name, arguments) {
            self.patterns.push(pattern.value.to_string());
        }
        let pieces = arguments.iter().map(|argument| match argument {
            CallArg::Pos(value) => self.value(value),
            CallArg::Kwarg(key, value) => Piece::of(&format!("{key}={{}}"), &[&self.value(value)]),
            CallArg::PosSplat(value) => Piece::of("*{}", &[&self.value(value)]),
            CallArg::KwargSplat(value) => Piece::of("**{}", &[&self.value(value)]),
        });
        let mut piece = Piece::of("({})", &[&Piece::joined(pieces.collect(), ", ")]);
        if arguments.is_empty() && !name.is_empty() {
            piece.shown.clear();
        }
        piece
    }

    fn piece(&mut self, expr: &Expr<'_>) -> Piece {
        match expr {
            Expr::Var(var) => Piece::plain(var.id),
            Expr::Const(constant) => Piece::plain(match constant.value.as_str() {
                Some(text) => serde_json::Value::from(text).to_string(),
                None => constant.value.to_string().to_lowercase(),
            }),
            Expr::GetAttr(get) => Piece::of(&format!("{{}}.{}", get.name), &[&self.owner(&get.expr)]),
            Expr::GetItem(get) => {
                if path(expr).is_none() {
                    self.paths.extend(path(&get.expr));
                }
                Piece::of("{}[{}]", &[&self.owner(&get.expr), &self.value(&get.subscript_expr)])
            }
            Expr::Slice(slice) => {
                let owner = self.value(&slice.expr);
                let [start, stop, step] = [&slice.start, &slice.stop, &slice.step]
                    .map(|bound| bound.as_ref().map_or(Piece::plain(""), |bound| self.value(bound)));
                Piece::of("{}[{}:{}:{}]", &[&owner, &start, &stop, &step])
            }
            Expr::UnaryOp(unary) => Piece::of(
                if matches!(unary.op, UnaryOpKind::Not) { "not {}" } else { "-{}" },
                &[&self.value(&unary.expr)],
            ),
            Expr::BinOp(binary) => {
                operation(binary_sign(binary.op), &self.value(&binary.left), &self.value(&binary.right))
            }
            Expr::Compare(chain) => {
                let sides = std::iter::once(&chain.expr).chain(chain.ops.iter().map(|op| &op.expr));
                let sides = sides.map(|side| self.value(side)).collect_vec();
                let links = chain.ops.iter().zip(sides.iter().tuple_windows());
                Piece::joined(links.map(|(op, (l, r))| operation(compare_sign(op.op), l, r)).collect(), " and ")
            }
            Expr::IfExpr(choice) => {
                let otherwise = choice.false_expr.as_ref().map_or(Piece::plain("none"), |other| self.value(other));
                Piece::of(
                    "({} if {} else {})",
                    &[&self.value(&choice.true_expr), &self.value(&choice.test_expr), &otherwise],
                )
            }
            Expr::Filter(filter) => {
                let subject =
                    filter.expr.as_ref().map_or(Piece::plain(""), |subject| self.subject(subject, filter.name));
                Piece::of(
                    &format!("{{}} | {}{{}}", filter.name),
                    &[&subject, &self.arguments(filter.name, &filter.args)],
                )
            }
            Expr::Test(test) => {
                let subject = self.subject(&test.expr, test.name);
                Piece::of(&format!("{{}} is {}{{}}", test.name), &[&subject, &self.arguments(test.name, &test.args)])
            }
            Expr::Call(call) => {
                let callee = match &call.expr {
                    Expr::GetAttr(method) => {
                        self.paths.extend(path(&method.expr));
                        Piece::of(&format!("{{}}.{}", method.name), &[&self.owner(&method.expr)])
                    }
                    function => self.value(function),
                };
                Piece::of("{}{}", &[&callee, &self.arguments("", &call.args)])
            }
            Expr::List(list) => Piece::of("[{}]", &[&self.list(&list.items)]),
            Expr::Tuple(tuple) => Piece::of("[{}]", &[&self.list(&tuple.items)]),
            Expr::Map(map) => {
                let entries = map.keys.iter().zip(&map.values);
                let entries = entries.map(|(key, value)| Piece::of("{}: {}", &[&self.value(key), &self.value(value)]));
                Piece::of("{ {} }", &[&Piece::joined(entries.collect(), ", ")])
            }
        }
    }
}

/// A comparison becomes a call of the test of that name, which the environment makes strict.
fn operation(sign: &str, left: &Piece, right: &Piece) -> Piece {
    let piece = Piece::of(&format!("({{}} {sign} {{}})"), &[left, right]);
    let test = match sign {
        "==" => "eq",
        "!=" => "ne",
        "<" => "lt",
        "<=" => "le",
        ">" => "gt",
        ">=" => "ge",
        "in" | "not in" => sign,
        _ => return piece,
    };
    Piece { code: format!("({} is {test}({}))", left.code, right.code), ..piece }
}

fn binary_sign(op: BinOpKind) -> &'static str {
    match op {
        BinOpKind::Eq => "==",
        BinOpKind::Ne => "!=",
        BinOpKind::Lt => "<",
        BinOpKind::Lte => "<=",
        BinOpKind::Gt => ">",
        BinOpKind::Gte => ">=",
        BinOpKind::ScAnd => "and",
        BinOpKind::ScOr => "or",
        BinOpKind::Add => "+",
        BinOpKind::Sub => "-",
        BinOpKind::Mul => "*",
        BinOpKind::Div => "/",
        BinOpKind::FloorDiv => "//",
        BinOpKind::Rem => "%",
        BinOpKind::Pow => "**",
        BinOpKind::Concat => "~",
        BinOpKind::In => "in",
    }
}

fn compare_sign(op: CompareOpKind) -> &'static str {
    match op {
        CompareOpKind::Eq => "==",
        CompareOpKind::Ne => "!=",
        CompareOpKind::Lt => "<",
        CompareOpKind::Lte => "<=",
        CompareOpKind::Gt => ">",
        CompareOpKind::Gte => ">=",
        CompareOpKind::In => "in",
        CompareOpKind::NotIn => "not in",
    }
}

fn path(expr: &Expr<'_>) -> Option<Path> {
    let (owner, key) = match expr {
        Expr::Var(var) => return Some(vec![var.id.to_owned()]),
        Expr::GetAttr(get) => (&get.expr, get.name.to_owned()),
        Expr::GetItem(get) => (&get.expr, get.subscript_expr.as_const()?.to_string()),
        _ => return None,
    };
    let mut path = path(owner)?;
    path.push(key);
    Some(path)
}
