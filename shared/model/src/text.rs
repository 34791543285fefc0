//! Users' text: JSON files as people save them, and names in messages.

use std::path::Path;

use serde::de::DeserializeOwned;

#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    #[error("the text is not UTF-8")]
    Encoding,
    #[error("not valid JSON: {0}")]
    Syntax(serde_json::Error),
    #[error("not valid JSON: line {0} has a comment, which JSON does not allow")]
    Comment(usize),
    #[error("{0}")]
    Shape(serde_path_to_error::Error<serde_json::Error>),
}

impl JsonError {
    /// Why a parser stopped at this error in `text`.
    pub fn syntax(text: &str, error: serde_json::Error) -> Self {
        let line = text.split('\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
        match line.as_bytes().get(error.column().saturating_sub(1)..) {
            Some([b'/', b'/' | b'*', ..] | [b'#', ..]) if error.is_syntax() => Self::Comment(error.line()),
            _ => Self::Syntax(error),
        }
    }
}

/// Parses a JSON document. An error names the place.
pub fn from_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, JsonError> {
    let (text, _, damaged) = encoding_rs::UTF_8.decode(bytes);
    if damaged {
        return Err(JsonError::Encoding);
    }
    let mut reader = serde_json::Deserializer::from_str(&text);
    let value = serde_path_to_error::deserialize(&mut reader).map_err(|error| {
        if error.inner().is_data() {
            JsonError::Shape(error)
        } else {
            JsonError::syntax(&text, error.into_inner())
        }
    })?;
    reader.end().map_err(|error| JsonError::syntax(&text, error))?;
    Ok(value)
}

/// The text with its line breaks and terminal escapes spelled out, so that they are shown and not obeyed.
pub fn one_line(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control() { shown.extend(letter.escape_debug()) } else { shown.push(letter) }
    }
    shown
}

/// The same for a file's path in a message.
pub fn shown_path(path: impl AsRef<Path>) -> String {
    one_line(&path.as_ref().to_string_lossy())
}
