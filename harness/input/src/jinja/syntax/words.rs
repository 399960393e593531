//! The words of a template, for questions that need no tree.

use itertools::Itertools;
use minijinja::Environment;
use minijinja::machinery::{Token, tokenize};

use crate::jinja::syntax_config;

/// What the Jinja of a template holds, apart from signs and numbers.
#[derive(Debug, Default)]
pub struct Words {
    pub names: Vec<String>,
    pub texts: Vec<String>,
    /// The text between its tags.
    pub plain: String,
}

impl Words {
    pub fn of(template: &str) -> Self {
        let mut words = Self::default();
        for token in tokens(template) {
            match token {
                Token::Ident(name) => words.names.push(name.into()),
                Token::Str(text) => words.texts.push(text.into()),
                Token::String(text) => words.texts.push(text.into()),
                Token::TemplateData(text) => words.plain += text,
                _ => {}
            }
        }
        words
    }

    pub fn reads_files(&self) -> bool {
        self.has_any(&["include", "import", "extends"])
    }

    pub fn has_any(&self, names: &[&str]) -> bool {
        self.names.iter().any(|name| names.contains(&name.as_str()))
    }
}

fn tokens(template: &str) -> impl Iterator<Item = Token<'_>> {
    tokenize(template, false, syntax_config()).map_while(Result::ok).map(|(token, _)| token)
}

/// minijinja looks a filter up only when it runs, which may be an hour into a cell.
pub fn refuse_unknown_filters(env: &Environment<'_>, template: &str) -> Result<(), String> {
    let tokens = tokens(template).filter(|token| !matches!(token, Token::Ident("not"))).collect_vec();
    tokens.windows(2).try_for_each(|pair| match pair {
        [Token::Pipe, Token::Ident(name)] => refuse_unknown(env, "filter", name),
        [Token::Ident("is"), Token::Ident(name)] => refuse_unknown(env, "test", name),
        _ => Ok(()),
    })
}

pub(super) fn refuse_unknown(env: &Environment<'_>, kind: &str, name: &str) -> Result<(), String> {
    let exists = env.empty_state().perform_test(kind, &[name.into()]).unwrap_or(false);
    if exists { Ok(()) } else { Err(format!("there is no {kind} `{name}`")) }
}
