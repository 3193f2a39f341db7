//! The words, strings and signs of a statement in Hive's SQL.

use std::iter::Peekable;
use std::str::Chars;

use crate::error::quoted;

#[derive(Debug, PartialEq)]
enum Token {
    Word(String),
    /// A name in backticks, which is never a keyword.
    Name(String),
    Text(String),
    Sign(char),
}

pub type Parsed<T> = Result<T, String>;

/// Those that are still to be read, the next one last.
pub struct Tokens(Vec<Token>);

impl Tokens {
    pub fn new(statement: &str) -> Parsed<Self> {
        let statement = without_frame(statement.trim_start_matches('\u{feff}'));
        let (mut rest, mut tokens) = (statement.chars().peekable(), Vec::new());
        let is_in_word = |character: &char| character.is_alphanumeric() || *character == '_';
        while let Some(first) = rest.next() {
            match first {
                _ if first.is_whitespace() => {}
                '-' if rest.peek() == Some(&'-') => drop(rest.find(|&next| next == '\n')),
                '/' if rest.next_if_eq(&'*').is_some() => {
                    while rest
                        .next()
                        .is_some_and(|next| next != '*' || rest.next_if_eq(&'/').is_none())
                    {
                    }
                }
                '`' => {
                    // A backtick in a name is doubled.
                    let next = || {
                        rest.next()
                            .filter(|&next| next != '`' || rest.next_if_eq(&'`').is_some())
                    };
                    tokens.push(Token::Name(std::iter::from_fn(next).collect()));
                }
                '\'' | '"' => tokens.push(Token::Text(string(&mut rest, first)?)),
                _ if is_in_word(&first) => {
                    let others = std::iter::from_fn(|| rest.next_if(is_in_word));
                    tokens.push(Token::Word([first].into_iter().chain(others).collect()));
                }
                _ => tokens.push(Token::Sign(first)),
            }
        }
        tokens.reverse();
        Ok(Self(tokens))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes the keywords and signs of `phrase`, which has spaces between them, if they all come next.
    pub fn take(&mut self, phrase: &str) -> bool {
        let mut next = self.0.iter().rev();
        let comes_next = phrase.split(' ').all(|wanted| match next.next() {
            Some(Token::Word(word)) => word.eq_ignore_ascii_case(wanted),
            Some(Token::Sign(sign)) => wanted.chars().eq([*sign]),
            _ => false,
        });
        if comes_next {
            self.0.truncate(next.len());
        }
        comes_next
    }

    pub fn expected(&self, what: &str) -> String {
        let found = match self.0.last() {
            Some(Token::Word(text) | Token::Name(text) | Token::Text(text)) => quoted(text),
            Some(Token::Sign(sign)) => quoted(sign.to_string()),
            None => "its end".to_owned(),
        };
        format!("expected {what}, and found {found}")
    }

    pub fn expect(&mut self, phrase: &str) -> Parsed<()> {
        self.take(phrase)
            .then_some(())
            .ok_or_else(|| self.expected(phrase))
    }

    pub fn name(&mut self) -> Parsed<String> {
        match self
            .0
            .pop_if(|next| matches!(next, Token::Word(_) | Token::Name(_)))
        {
            Some(Token::Word(name) | Token::Name(name)) => Ok(name),
            _ => Err(self.expected("a name")),
        }
    }

    pub fn text(&mut self) -> Parsed<String> {
        match self.0.pop_if(|next| matches!(next, Token::Text(_))) {
            Some(Token::Text(text)) => Ok(text),
            _ => Err(self.expected("a string")),
        }
    }

    /// Items with commas between them, up to and with the sign `end`.
    pub fn list<T>(
        &mut self,
        end: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.take(end) {
            if !items.is_empty() && !self.take(",") {
                return Err(self.expected(&format!("a comma or {end}")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Skips to the next comma or closing parenthesis that is not inside parentheses.
    pub fn skip_item(&mut self) {
        let mut depth = 0;
        let is_in_item = |next: &Token, depth| depth > 0 || !matches!(next, Token::Sign(',' | ')'));
        while let Some(token) = self.0.pop_if(|next| is_in_item(next, depth)) {
            depth += i32::from(token == Token::Sign('(')) - i32::from(token == Token::Sign(')'));
        }
    }

    pub fn skip_parentheses(&mut self) -> Parsed<()> {
        self.expect("(")?;
        let skip = |tokens: &mut Self| {
            tokens.skip_item();
            Ok(())
        };
        self.list(")", skip).map(drop)
    }
}

/// Beeline prints a statement as a table of one column.
fn without_frame(statement: &str) -> String {
    if !statement.trim_start().starts_with("+-") {
        return statement.to_owned();
    }
    let cells = statement
        .lines()
        .filter_map(|line| line.trim().strip_prefix('|')?.strip_suffix('|'));
    cells.skip(1).collect::<Vec<_>>().join("\n")
}

/// The rest of a string that `quote` has opened, with Hive's escapes undone.
fn string(rest: &mut Peekable<Chars<'_>>, quote: char) -> Parsed<String> {
    let mut text = String::new();
    loop {
        match rest.next().ok_or("a string has no closing quote")? {
            '\\' => text.extend(escaped(rest)),
            character if character == quote => return Ok(text),
            character => text.push(character),
        }
    }
}

fn escaped(rest: &mut Peekable<Chars<'_>>) -> Option<char> {
    let ahead: String = rest.clone().take(5).collect();
    let code =
        |digits: Option<&str>, radix| char::from_u32(u32::from_str_radix(digits?, radix).ok()?);
    let (character, len) = match ahead.chars().next()? {
        'u' => code(ahead.get(1..5), 16).map_or(('u', 1), |character| (character, 5)),
        first @ '0'..='3' => match code(ahead.get(..3), 8) {
            Some(character) => (character, 3),
            None => (if first == '0' { '\0' } else { first }, 1),
        },
        'b' => ('\u{8}', 1),
        'n' => ('\n', 1),
        'r' => ('\r', 1),
        't' => ('\t', 1),
        'Z' => ('\u{1a}', 1),
        other => (other, 1),
    };
    rest.nth(len - 1);
    Some(character)
}
