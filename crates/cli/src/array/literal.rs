//! The few Python literals that the header of a .npy file is made of.

/// A dictionary is a list of its keys and values in turn, and a tuple is a list.
#[derive(Debug, PartialEq)]
pub enum Literal<'a> {
    /// With its quotes.
    Text(&'a str),
    /// A number, `True` or `False`.
    Word(&'a str),
    List(Vec<Self>),
}

const MAX_DEPTH: usize = 32;

impl<'a> Literal<'a> {
    pub fn parse(mut text: &'a str) -> Option<Self> {
        Self::take(&mut text, 0).filter(|_| text.trim().is_empty())
    }

    fn take(rest: &mut &'a str, depth: usize) -> Option<Self> {
        let text = rest.trim_start();
        let first = text.chars().next()?;
        if let Some(kind) = "([{".find(first).filter(|_| depth < MAX_DEPTH) {
            let mut items = Vec::new();
            *rest = &text[1..];
            loop {
                *rest = rest.trim_start_matches([' ', '\t', '\n', ',', ':']);
                match rest.strip_prefix([')', ']', '}'][kind]) {
                    Some(after) => break *rest = after,
                    None => items.push(Self::take(rest, depth + 1)?),
                }
            }
            return Some(Self::List(items));
        }
        let is_text = matches!(first, '\'' | '"');
        let end = if is_text {
            let mut escaped = false;
            let closes = |c| {
                let plain = !escaped;
                escaped = plain && c == '\\';
                plain && c == first
            };
            text[1..].find(closes)? + 2
        } else {
            text.find(|c: char| !c.is_ascii_alphanumeric()).filter(|end| *end > 0)?
        };
        let token;
        (token, *rest) = text.split_at(end);
        Some(if is_text { Self::Text(token) } else { Self::Word(token) })
    }

    /// What is between the quotes.
    pub fn text(&self) -> Option<&'a str> {
        if let Self::Text(quoted) = self { Some(&quoted[1..quoted.len() - 1]) } else { None }
    }

    /// A tuple of sizes. Python 2 put an `L` after each.
    pub fn sizes(&self) -> Option<Vec<usize>> {
        let Self::List(items) = self else { return None };
        let size = |item: &Self| {
            if let Self::Word(word) = item { word.trim_end_matches('L').parse().ok() } else { None }
        };
        items.iter().map(size).collect()
    }

    /// The value for a key of this dictionary.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let Self::List(items) = self else { return None };
        items.chunks_exact(2).find(|pair| pair[0].text() == Some(key)).map(|pair| &pair[1])
    }
}
