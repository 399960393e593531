//! minijinja limits how deeply brackets and blocks nest, but compiles `a + b + ...` and a run of `elif` by recursion.

use minijinja::machinery::{Span, Token};

/// In tokens for an expression, and in branches for an `if`.
pub(super) const MAX_CHAIN: usize = 250;

/// The offset at which a chain outgrows the limit.
pub(super) fn overlong_chain(tokens: &[(Token<'_>, Span)]) -> Option<usize> {
    // For each open bracket, the length of the chain that it interrupts and of the longest one inside it.
    let (mut open, mut chain, mut branches) = (Vec::new(), 0, vec![0]);
    for (token, span) in tokens {
        chain += 1;
        match token {
            Token::VariableStart | Token::BlockStart => chain = 0,
            Token::BracketOpen | Token::ParenOpen | Token::BraceOpen => open.push((std::mem::take(&mut chain), 0)),
            Token::Comma => {
                let ended = std::mem::take(&mut chain);
                open.iter_mut().rev().take(1).for_each(|(_, longest)| *longest = ended.max(*longest));
            }
            Token::BracketClose | Token::ParenClose | Token::BraceClose => {
                chain = open.pop().map_or(chain, |(outer, longest)| outer.max(longest).max(chain) + 1);
            }
            Token::Ident("if") if chain == 1 && open.is_empty() => branches.extend(branches.last().copied()),
            Token::Ident("elif") => branches.iter_mut().rev().take(1).for_each(|count| *count += 1),
            Token::Ident("endif") if branches.len() > 1 => drop(branches.pop()),
            _ => {}
        }
        if chain > MAX_CHAIN || branches.last() > Some(&MAX_CHAIN) {
            return Some(span.start_offset as usize);
        }
    }
    None
}
