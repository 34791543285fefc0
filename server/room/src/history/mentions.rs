//! Finding `@name` in what people write. A name may hold spaces, so the accounts say where one ends.

use std::collections::BTreeSet;

use setdress_model::Author;
use setdress_protocol::api::{Right, Role, Time, TokenInfo};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// The accounts that have this right in a level now, in order of name.
pub fn people(tokens: &[TokenInfo], level: &str, right: Right) -> BTreeSet<Author> {
    let now = Time::now();
    let grants = tokens.iter().map(|token| &token.grant);
    grants
        .filter(|grant| grant.role != Role::Worker && grant.role.has(right) && grant.covers(level))
        .filter(|grant| grant.expires.is_none_or(|time| time > now))
        .map(|grant| grant.name.clone())
        .collect()
}

/// The accounts that `text` names, and that can open the level.
pub fn mentions(text: &str, tokens: &[TokenInfo], level: &str) -> Vec<Author> {
    // The others count in finding names, or "@Ana Ruiz" would tell Ana where Ana Ruiz has no access.
    let mut named = named(text, tokens.iter().map(|token| &token.grant.name));
    let people = people(tokens, level, Right::Read);
    named.retain(|name| people.contains(name));
    named.into_iter().collect()
}

/// The same for every way of typing a text: in either case, with accents joined or apart, and in full width.
fn fold(text: &str) -> String {
    let lower: String = text.nfkc().flat_map(char::to_lowercase).collect();
    lower.replace('ς', "σ").replace('’', "'")
}

/// Whether it is of a script that puts no space after a word, from Thai to Korean's particles.
fn is_unspaced(letter: char) -> bool {
    matches!(letter as u32, 0x0E00..=0x109F | 0x1780..=0x17FF | 0x2E80..=0xD7FF | 0x20000..)
}

fn is_in_word(letter: char) -> bool {
    (letter.is_alphanumeric() || is_combining_mark(letter) || letter == '_') && !is_unspaced(letter)
}

/// Whether `name` is all of the name that `text` starts with.
fn starts_with_name(text: &str, name: &str) -> bool {
    text.strip_prefix(name).is_some_and(|rest| {
        name.ends_with(is_unspaced) || !rest.strip_prefix('-').unwrap_or(rest).starts_with(is_in_word)
    })
}

fn named<'a>(text: &str, accounts: impl Iterator<Item = &'a Author>) -> BTreeSet<Author> {
    let (text, mut found) = (fold(text), BTreeSet::new());
    if !text.contains('@') {
        return found;
    }
    let names: Vec<_> = accounts.map(|account| (fold(account), account)).collect();
    // After a letter it is part of a mail address.
    for (at, _) in text.match_indices('@').filter(|(at, _)| !text[..*at].ends_with(is_in_word)) {
        let fitting = || names.iter().filter(|(name, _)| starts_with_name(&text[at + 1..], name));
        let longest = fitting().map(|(name, _)| name.len()).max();
        found.extend(fitting().filter(|(name, _)| Some(name.len()) == longest).map(|(_, it)| (*it).clone()));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_found_as_people_type_them() {
        let accounts =
            ["Ana", "Ana Ruiz", "Zoë", "田中", "민수", "Οδυσσέας", "O'Neil", "j.doe"].map(Author::from);
        for (text, expected) in [
            ("@Ana, look", "Ana"),
            ("(@ana)", "Ana"),
            ("@Ana's crate", "Ana"),
            ("@Ana Ruiz: look", "Ana Ruiz"),
            ("@Ana\u{a0}Ruiz", "Ana Ruiz"),
            ("@Ana Ruizes", "Ana"),
            ("@Ana and @Ana Ruiz and @Ana", "Ana,Ana Ruiz"),
            ("@Anatol @Ana-Maria @Ana_2 mail@Ana @ Ana @", ""),
            ("@Zoe\u{308}!", "Zoë"),
            ("これを＠田中さんに", "田中"),
            ("请@Ana看看", "Ana"),
            ("@민수님", "민수"),
            ("@ΟΔΥΣΣΈΑΣ", "Οδυσσέας"),
            ("@O’Neil @j.doe.", "O'Neil,j.doe"),
        ] {
            assert_eq!(Vec::from_iter(named(text, accounts.iter())).join(","), expected, "{text}");
        }
    }
}
