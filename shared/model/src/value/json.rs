//! Reading JSON with every number kept exactly.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::{MAX_DEPTH, Value, plain::too_deep};

/// serde would round a number before handing it over, so each value is taken as text first.
pub(super) fn parse(json: &RawValue, depth: usize) -> serde_json::Result<Value> {
    let text = json.get();
    Ok(match text.as_bytes()[0] {
        b'[' | b'{' if depth == MAX_DEPTH => return Err(too_deep()),
        b'[' => {
            let items: Vec<&RawValue> = serde_json::from_str(text)?;
            Value::List(items.into_iter().map(|item| parse(item, depth + 1)).collect::<Result<_, _>>()?)
        }
        b'{' => {
            let entries: BTreeMap<String, &RawValue> = serde_json::from_str(text)?;
            let entries = entries.into_iter().map(|(key, item)| Ok((key.into(), parse(item, depth + 1)?)));
            Value::Map(entries.collect::<serde_json::Result<_>>()?)
        }
        b'"' => serde_json::from_str::<String>(text)?.into(),
        b't' | b'f' => (text == "true").into(),
        b'n' => Value::Null,
        _ => number(text),
    })
}

/// The narrowest variant that prints as the same number as the JSON number `text`.
pub(super) fn number(text: &str) -> Value {
    let exact = if text.bytes().any(|byte| matches!(byte, b'.' | b'e' | b'E')) {
        // Up to 15 digits always survive, so the usual number skips the comparison.
        let survives = |value: &f64| {
            let mut buffer = [0; 32];
            value.is_normal() && text.len() <= 15
                || value.is_finite()
                    && serde_json::to_writer(&mut buffer[..], value).is_ok()
                    && significant(&buffer).eq(significant(text.as_bytes()))
        };
        text.parse().ok().filter(survives).map(Value::Double)
    } else {
        text.parse().ok().map(Value::Int)
    };
    exact.unwrap_or_else(|| Value::Decimal(text.into()))
}

/// The digits of a number, less its exponent and the zeros at either end.
fn significant(number: &[u8]) -> impl Iterator<Item = &u8> {
    let mantissa = number.split(|byte| matches!(byte, b'e' | b'E')).next().unwrap_or_default();
    let counts = |byte: &u8| matches!(byte, b'1'..=b'9');
    let span = mantissa.iter().position(counts).zip(mantissa.iter().rposition(counts));
    span.map_or(&[][..], |(first, last)| &mantissa[first..=last]).iter().filter(|byte| **byte != b'.')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_is_read_exactly_and_survives_packing() {
        let json = r#"{"z": 1, "a": "line\n\"ü\"", "n": [0.1000000000000000000001, 18446744073709551616, 1e400, -2.5], "z": {}}"#;
        let value: Value = json.parse().unwrap();
        let sorted =
            r#"{"a":"line\n\"ü\"","n":[0.1000000000000000000001,18446744073709551616,1e400,-2.5],"z":{}}"#;
        assert_eq!((value.to_string(), Value::unpack(&value.pack())), (sorted.to_owned(), Some(value)));
        let nested = |depth| ("[".repeat(depth) + &"]".repeat(depth)).parse::<Value>();
        assert!(nested(MAX_DEPTH).is_ok());
        assert!(nested(MAX_DEPTH + 1).unwrap_err().to_string().contains("limit of 64"));
    }
}
