//! Where the definitions are in a PTX text, so that an assembler can be given one kernel without the others.

use std::ops::Range;

use crate::lex::{Lexer, Token};

/// A text, with the places of its kernels and functions.
#[derive(Debug)]
pub struct Outline {
    definitions: Vec<Definition>,
}

#[derive(Debug)]
struct Definition {
    name: String,
    is_kernel: bool,
    /// With the comments before it.
    whole: Range<usize>,
    /// Where its opening brace is.
    body: usize,
}

impl Outline {
    /// Reads a text that is known to parse.
    pub fn of(text: &[u8]) -> Self {
        let (mut lexer, mut definitions) = (Lexer::new(text), Vec::new());
        let (mut open, mut depth, mut start, mut in_pragma) = (None::<Definition>, 0_usize, 0, false);
        while let Some(token) = lexer.next().ok().filter(|token| *token != Token::End) {
            match (token, depth, &mut open) {
                (Token::Dotted("visible" | "weak" | "extern"), ..) => continue,
                (Token::Dotted(kind @ ("entry" | "func")), 0, _) => {
                    let is_kernel = kind == "entry";
                    open = Some(Definition { name: String::new(), is_kernel, whole: start..start, body: 0 });
                }
                (Token::Name(name), 0, Some(head)) if head.name.is_empty() => head.name = name.into(),
                (Token::Dotted("pragma"), 0, _) => in_pragma = true,
                (Token::Punct(";"), 0, _) if in_pragma => in_pragma = false,
                // It was only a declaration.
                (Token::Punct(";" | "=") | Token::Dotted("section"), 0, _) => open = None,
                (Token::Punct("{"), 0, Some(head)) => (head.body, depth) = (lexer.start, 1),
                (Token::Punct("}"), 1, Some(head)) => {
                    (head.whole.end, depth) = (lexer.at, 0);
                    definitions.extend(open.take());
                }
                (Token::Punct("{" | "("), ..) => depth += 1,
                (Token::Punct("}" | ")"), ..) => depth = depth.saturating_sub(1),
                _ => {}
            }
            start = lexer.at;
        }
        Self { definitions }
    }

    /// Whether the text defines a kernel or a function that is `wanted`.
    pub fn defines(&self, wanted: impl Fn(&str) -> bool) -> bool {
        self.definitions.iter().any(|definition| wanted(&definition.name))
    }

    /// The same `text` without the kernels that are not `wanted`. Such a function stays with no code, since a table may
    /// name it.
    pub fn excerpt(&self, text: &[u8], wanted: impl Fn(&str) -> bool) -> Vec<u8> {
        let (mut excerpt, mut copied) = (Vec::new(), 0);
        for Definition { is_kernel, whole, body, .. } in
            self.definitions.iter().filter(|it| !wanted(&it.name))
        {
            excerpt.extend(&text[copied..if *is_kernel { whole.start } else { *body }]);
            excerpt.extend(if *is_kernel { "" } else { "{ trap; }" }.bytes());
            copied = whole.end;
        }
        excerpt.extend(&text[copied..]);
        excerpt
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_drops_other_kernels_and_empties_other_functions() {
        let text = r#".extern .func g() .global .u32 t[1] = {1};
.func (.param .b32 r) f(.param .b32 a) { { ret; } }
// .entry {
.visible .entry a() .pragma "nounroll"; { ret; } .visible .entry b(.param .u32 n) { ret; }"#;
        let excerpt = Outline::of(text.as_bytes()).excerpt(text.as_bytes(), |name| name == "b");
        let expected = ".extern .func g() .global .u32 t[1] = {1};
.func (.param .b32 r) f(.param .b32 a) { trap; } .visible .entry b(.param .u32 n) { ret; }";
        assert_eq!(str::from_utf8(&excerpt), Ok(expected));
    }
}
