//! Reads expressions and texts into trees.

use itertools::Itertools;
use minijinja::machinery::ast::{self, BinOpKind, CallArg, CompareOpKind, UnaryOpKind};
use minijinja::machinery::{parse, parse_expr};
use minijinja::{Environment, Value};

use super::term::{Form, Operation, Term};
use super::words::refuse_unknown;
use crate::jinja::{reason, syntax_config};

/// A term is evaluated by recursion.
const MAX_DEPTH: usize = 200;

/// A stretch of a text.
#[derive(Clone, Debug)]
pub enum Segment {
    Plain(String),
    Filled(Term),
}

pub fn expression(env: &Environment<'_>, source: &str) -> Result<Term, String> {
    let parsed = parse_expr(source).map_err(|error| match source.contains("{{") {
        true => "an expression is written without `{{ }}`".to_owned(),
        false => reason(&error),
    })?;
    let term = Reader { env, in_text: false, depth: 0 }.term(&parsed)?;
    let has_braces = |text: &str| text.split_once("{{").is_some_and(|(_, rest)| rest.contains("}}"));
    // Inside quotes it would be compared as it stands, and `"{{ job }}" not in stdout` would always hold.
    if term.parts().iter().any(|part| part.as_constant().and_then(Value::as_str).is_some_and(has_braces)) {
        return Err("`{{ }}` is not filled in inside an expression: use the name itself, and `~` to join".into());
    }
    Ok(term)
}

/// `None` for a text with statements, such as `{% if %}`.
pub fn segments(env: &Environment<'_>, source: &str) -> Result<Option<Vec<Segment>>, String> {
    let parsed = parse(source, "", syntax_config()).map_err(|error| reason(&error))?;
    let ast::Stmt::Template(template) = parsed else { return Ok(None) };
    let segment = |statement: &ast::Stmt<'_>| match statement {
        ast::Stmt::EmitRaw(plain) => Ok(Some(Segment::Plain(plain.raw.to_owned()))),
        ast::Stmt::EmitExpr(filled) => {
            Reader { env, in_text: true, depth: 0 }.term(&filled.expr).map(Segment::Filled).map(Some)
        }
        _ => Ok(None),
    };
    template.children.iter().map(segment).collect()
}

/// The expression in a text that is just one `{{ }}`.
pub fn only_expression(env: &Environment<'_>, source: &str) -> Result<Option<Term>, String> {
    let Ok(ast::Stmt::Template(template)) = parse(source.trim(), "", syntax_config()) else {
        return Ok(None);
    };
    let [ast::Stmt::EmitExpr(only)] = &template.children[..] else { return Ok(None) };
    Reader { env, in_text: false, depth: 0 }.term(&only.expr).map(Some)
}

#[derive(Clone, Copy)]
struct Reader<'e> {
    /// It has the filters and the tests.
    env: &'e Environment<'e>,
    /// In a text, as in any Jinja template, a missing value is false and an `if` without `else` gives nothing.
    in_text: bool,
    depth: usize,
}

impl Reader<'_> {
    fn term(mut self, expr: &ast::Expr<'_>) -> Result<Term, String> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("the expression nests deeper than {MAX_DEPTH} levels"));
        }
        let apply = |operation, operands: Vec<Term>| Form::Apply(operation, operands);
        Ok(Term::new(match expr {
            ast::Expr::Var(var) => Form::Name(var.id.into()),
            ast::Expr::Const(constant) => Form::Constant(constant.value.clone()),
            ast::Expr::GetAttr(get) => Form::Key([self.term(&get.expr)?, Term::constant(get.name)].into()),
            ast::Expr::GetItem(get) => Form::Key([self.term(&get.expr)?, self.term(&get.subscript_expr)?].into()),
            ast::Expr::Slice(slice) => {
                let bound = |bound: &Option<_>| bound.as_ref().map_or(Ok(Term::constant(())), |bound| self.term(bound));
                let operands = [self.term(&slice.expr), bound(&slice.start), bound(&slice.stop), bound(&slice.step)];
                apply(Operation::Slice, operands.into_iter().try_collect()?)
            }
            ast::Expr::UnaryOp(unary) => match unary.op {
                UnaryOpKind::Not => Form::Not(self.condition(&unary.expr)?.into()),
                UnaryOpKind::Neg => apply(Operation::Negate, vec![self.term(&unary.expr)?]),
            },
            ast::Expr::BinOp(binary) => match binary.op {
                BinOpKind::ScAnd => Form::And([self.condition(&binary.left)?, self.term(&binary.right)?].into()),
                BinOpKind::ScOr => Form::Or([self.condition(&binary.left)?, self.term(&binary.right)?].into()),
                op => apply(operation(op), vec![self.term(&binary.left)?, self.term(&binary.right)?]),
            },
            ast::Expr::Compare(chain) => {
                let sides = std::iter::once(&chain.expr).chain(chain.ops.iter().map(|link| &link.expr));
                let links = chain.ops.iter().zip(sides.tuple_windows()).map(|(link, (left, right))| {
                    let operands = vec![self.term(left)?, self.term(right)?];
                    Ok::<_, String>(Term::new(apply(Operation::Compare(sign(link.op)), operands)))
                });
                let links: Vec<_> = links.try_collect()?;
                let all = links.into_iter().tree_reduce(|left, right| Term::new(Form::And([left, right].into())));
                return all.ok_or_else(|| "a comparison needs two sides".into());
            }
            ast::Expr::IfExpr(choice) => {
                let nothing = if self.in_text { Term::constant("") } else { Term::constant(()) };
                let otherwise = choice.false_expr.as_ref().map_or(Ok(nothing), |other| self.term(other))?;
                Form::If([self.condition(&choice.test_expr)?, self.term(&choice.true_expr)?, otherwise].into())
            }
            ast::Expr::Filter(filter) => {
                refuse_unknown(self.env, "filter", filter.name)?;
                apply(Operation::Filter(filter.name.into()), self.operands(filter.expr.as_ref(), &filter.args)?)
            }
            ast::Expr::Test(test) => {
                refuse_unknown(self.env, "test", test.name)?;
                apply(Operation::Test(test.name.into()), self.operands(Some(&test.expr), &test.args)?)
            }
            ast::Expr::Call(call) => match &call.expr {
                ast::Expr::GetAttr(method) => {
                    apply(Operation::Method(method.name.into()), self.operands(Some(&method.expr), &call.args)?)
                }
                function => apply(Operation::Call, self.operands(Some(function), &call.args)?),
            },
            ast::Expr::List(list) => apply(Operation::List, self.terms(&list.items)?),
            ast::Expr::Tuple(tuple) => apply(Operation::Tuple, self.terms(&tuple.items)?),
            ast::Expr::Map(map) => apply(Operation::Map, self.terms(map.keys.iter().interleave(&map.values))?),
        }))
    }

    fn terms<'a>(self, all: impl IntoIterator<Item = &'a ast::Expr<'a>>) -> Result<Vec<Term>, String> {
        all.into_iter().map(|expr| self.term(expr)).collect()
    }

    fn condition(self, expr: &ast::Expr<'_>) -> Result<Term, String> {
        let term = self.term(expr)?;
        Ok(match self.in_text && matches!(term.form, Form::Key(_)) {
            true => Term::new(Form::Apply(Operation::Filter("default".into()), vec![term, Term::constant(false)])),
            false => term,
        })
    }

    /// The subject, the arguments, and last of all those that have names.
    fn operands(self, subject: Option<&ast::Expr<'_>>, arguments: &[CallArg<'_>]) -> Result<Vec<Term>, String> {
        let mut operands = subject.map(|subject| self.term(subject)).into_iter().collect::<Result<Vec<_>, _>>()?;
        let mut named = vec![];
        let wrapped = |operation, operands| Term::new(Form::Apply(operation, operands));
        for argument in arguments {
            match argument {
                CallArg::Pos(value) => operands.push(self.term(value)?),
                CallArg::PosSplat(list) => operands.push(wrapped(Operation::Spread, vec![self.term(list)?])),
                CallArg::Kwarg(name, value) => {
                    named.push(wrapped(Operation::Map, vec![Term::constant(*name), self.term(value)?]));
                }
                CallArg::KwargSplat(map) => named.push(self.term(map)?),
            }
        }
        operands.extend((!named.is_empty()).then(|| wrapped(Operation::Named, named)));
        Ok(operands)
    }
}

fn operation(op: BinOpKind) -> Operation {
    match op {
        BinOpKind::Eq => Operation::Compare("=="),
        BinOpKind::Ne => Operation::Compare("!="),
        BinOpKind::Lt => Operation::Compare("<"),
        BinOpKind::Lte => Operation::Compare("<="),
        BinOpKind::Gt => Operation::Compare(">"),
        BinOpKind::Gte => Operation::Compare(">="),
        BinOpKind::In => Operation::Compare("in"),
        BinOpKind::Add => Operation::Arithmetic("+"),
        BinOpKind::Sub => Operation::Arithmetic("-"),
        BinOpKind::Mul => Operation::Arithmetic("*"),
        BinOpKind::Div => Operation::Arithmetic("/"),
        BinOpKind::FloorDiv => Operation::Arithmetic("//"),
        BinOpKind::Rem => Operation::Arithmetic("%"),
        BinOpKind::Pow => Operation::Arithmetic("**"),
        BinOpKind::Concat => Operation::Join,
        BinOpKind::ScAnd | BinOpKind::ScOr => unreachable!("they do not evaluate both sides"),
    }
}

fn sign(op: CompareOpKind) -> &'static str {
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
