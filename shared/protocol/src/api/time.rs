//! Moments, and the ways in which people type them.

use jiff::{Span, ZonedDateTime, civil};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A moment, in milliseconds since 1970. It is written as RFC 3339 text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(into = "jiff::Timestamp", from = "jiff::Timestamp")]
#[schema(value_type = String, format = DateTime)]
pub struct Time(pub u64);

impl From<Time> for jiff::Timestamp {
    fn from(time: Time) -> Self {
        i64::try_from(time.0).ok().and_then(|time| Self::from_millisecond(time).ok()).unwrap_or(Self::MAX)
    }
}

impl From<jiff::Timestamp> for Time {
    fn from(time: jiff::Timestamp) -> Self {
        Self(time.as_millisecond().try_into().unwrap_or(0))
    }
}

impl Time {
    pub fn now() -> Self {
        jiff::Timestamp::now().into()
    }
}

impl std::fmt::Display for Time {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        jiff::Timestamp::from(*self).fmt(formatter)
    }
}

/// Which end of a whole day is meant: "since yesterday" is its start, and "at yesterday" its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    Start,
    End,
}

impl Time {
    /// Reads a typed time, in the zone of `now` unless it names one. `None` if it is no time at all.
    pub fn parse(text: &str, edge: Edge, now: &ZonedDateTime) -> Option<Result<Self, String>> {
        let text = text.trim().to_lowercase();
        if let Ok(exact) = text.replace(" utc", "z").parse::<jiff::Timestamp>() {
            return Some(Ok(exact.into()));
        } else if text == "now" {
            return Some(Ok(now.timestamp().into()));
        } else if let Some(span) = text.strip_suffix(" ago") {
            let span: Span = span.replace("an ", "1 ").replace("a ", "1 ").parse().ok()?;
            return Some(
                now.checked_sub(span).map(|then| then.timestamp().into()).map_err(|error| error.to_string()),
            );
        }
        let after_date = text.find(|letter: char| !letter.is_ascii_digit() && !"-/.".contains(letter));
        let split = after_date.filter(|at| *at >= 8).or_else(|| text.find(' ')).unwrap_or(text.len());
        let (day, clock) = match day(&text[..split], now.date()) {
            Some(Ok(day)) => {
                (day, text[split..].trim_start_matches([' ', ',', 't']).trim_start_matches("at "))
            }
            Some(Err(why)) => return Some(Err(why)),
            None => (now.date(), clock(&text).map(|_| text.as_str())?),
        };
        let time = match (clock, edge) {
            ("", Edge::Start) => Some(civil::Time::MIN),
            ("", Edge::End) => Some(civil::Time::MAX),
            (typed, _) => self::clock(typed),
        };
        let zoned =
            time.and_then(|time| day.to_datetime(time).to_zoned_datetime(now.time_zone().clone()).ok());
        let time = zoned.map(|it| it.timestamp().into());
        Some(time.ok_or_else(|| format!("{clock:?} is no time of day; write it as 14:00")))
    }
}

fn day(text: &str, today: civil::Date) -> Option<Result<civil::Date, String>> {
    let parts: Option<Vec<i16>> = text.split(['-', '/', '.']).map(|part| part.parse().ok()).collect();
    let date = match (text, parts.as_deref()) {
        ("today", _) => Some(today),
        ("yesterday", _) => today.yesterday().ok(),
        (_, Some(&[year @ (1000..), month, day])) => month
            .try_into()
            .ok()
            .zip(day.try_into().ok())
            .and_then(|(month, day)| civil::Date::new(year, month, day).ok()),
        (_, Some([_, _, (1000..)])) => {
            return Some(Err(format!(
                "{text:?} could have the day or the month first; write it as YYYY-MM-DD"
            )));
        }
        _ => return None,
    };
    Some(date.ok_or_else(|| format!("there is no day {text}")))
}

fn clock(text: &str) -> Option<civil::Time> {
    let text = text.replace(' ', "");
    ["%H:%M:%S%.f", "%H:%M", "%I:%M%P", "%I%P"]
        .iter()
        .find_map(|format| civil::Time::strptime(format, &text).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, edge: Edge) -> Option<Result<String, String>> {
        let zone = jiff::tz::TimeZone::fixed(jiff::tz::offset(1));
        let now = civil::date(2027, 1, 2).at(16, 0, 0, 0).to_zoned_datetime(zone).unwrap();
        Time::parse(text, edge, &now).map(|time| time.map(|time| time.to_string()))
    }

    #[test]
    fn the_ways_to_type_one_moment_all_give_it() {
        let ways = [
            "2027-01-02 14:00",
            "2027-01-02T14:00:00",
            "2027/1/2 14:00",
            " 2027-01-02, 2:00 PM ",
            "14:00",
            "2pm",
            "Today at 14:00",
            "2 hours ago",
            "120m ago",
            "2027-01-02T13:00:00Z",
            "2027-01-02 13:00 UTC",
            "2027-01-02 08:00-05:00",
        ];
        for text in ways {
            assert_eq!(read(text, Edge::End), Some(Ok("2027-01-02T13:00:00Z".to_owned())), "{text}");
        }
    }

    #[test]
    fn a_day_is_its_start_or_its_end() {
        assert_eq!(read("yesterday", Edge::Start), Some(Ok("2026-12-31T23:00:00Z".to_owned())));
        assert_eq!(read("2027-01-01", Edge::End), Some(Ok("2027-01-01T22:59:59.999Z".to_owned())));
    }

    #[test]
    fn what_is_unclear_says_why_and_what_is_no_time_is_left_for_tags() {
        for (text, cause) in
            [("01/02/2027", "day or the month"), ("2027-02-30", "no day"), ("today 25:00", "no time of day")]
        {
            assert!(read(text, Edge::End).unwrap().unwrap_err().contains(cause), "{text}");
        }
        for text in
            ["42", "1.2.3", "v1.0", "release-2027", "2027-01-02-final", "20270102-rc", "todays-build", "é"]
        {
            assert_eq!(read(text, Edge::End), None, "{text}");
        }
    }
}
