//! Parses and formats durations, sizes, comparisons and rate limits.

use std::fmt;

use bytesize::ByteSize;
use jiff::{Span, SpanRelativeTo};
use serde::{Deserialize, Serialize};

use super::error::ValueError;
use crate::base::time::Duration;

/// The retention period of a rule's stored state, and therefore the longest duration that a rule may specify.
pub const MAX_DURATION: Duration = Duration::from_days(90);
const MAX_LIMIT_COUNT: usize = 10_000;

pub fn parse_duration(text: &str) -> Result<Duration, ValueError> {
    let span = text.trim().to_lowercase().parse::<Span>().ok();
    let signed_duration = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
    let Some(signed_duration) = signed_duration.filter(|signed_duration| !signed_duration.is_negative()) else {
        return Err(ValueError::InvalidDuration(text.into()));
    };
    let duration = Duration::from(signed_duration.unsigned_abs());
    if duration > MAX_DURATION {
        return Err(ValueError::DurationTooLong(text.into()));
    }
    Ok(duration)
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Unit {
    Number,
    Bytes,
    Time,
}

impl Unit {
    /// Parses `text` as a number, a size in bytes, or a duration in milliseconds.
    pub fn parse_value(self, text: &str) -> Result<f64, ValueError> {
        match self {
            Self::Number => match text.parse::<f64>() {
                Ok(number) if number.is_finite() => Ok(number),
                _ => Err(ValueError::InvalidNumber(text.into())),
            },
            Self::Bytes => match text.parse::<ByteSize>() {
                Ok(size) => Ok(size.as_u64() as f64),
                Err(_) => Err(ValueError::InvalidSize(text.into())),
            },
            Self::Time => Ok(parse_duration(text)?.as_millis() as f64),
        }
    }

    fn get_example(self) -> &'static str {
        match self {
            Self::Number => "3",
            Self::Bytes => "100KiB",
            Self::Time => "2m",
        }
    }

    pub fn format_value(self, value: f64) -> String {
        match self {
            Self::Number => value.to_string(),
            Self::Bytes => format!("{value} bytes"),
            Self::Time => Duration::from_millis(value as i64).to_string(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Operator {
    LessOrEqual,
    GreaterOrEqual,
    Equal,
    NotEqual,
    Less,
    Greater,
}

/// Longer symbols come first, so that `<=` is not parsed as `<`.
const OPERATOR_SYMBOLS: [(&str, Operator); 7] = [
    ("<=", Operator::LessOrEqual),
    (">=", Operator::GreaterOrEqual),
    ("==", Operator::Equal),
    ("!=", Operator::NotEqual),
    ("<", Operator::Less),
    (">", Operator::Greater),
    ("=", Operator::Equal),
];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    operator: Operator,
    /// The right-hand operand. A size is in bytes, and a duration is in milliseconds.
    pub bound: f64,
    unit: Unit,
}

impl Comparison {
    pub fn parse_text(text: &str, unit: Unit) -> Result<Self, ValueError> {
        let text = text.trim();
        for (symbol, operator) in OPERATOR_SYMBOLS {
            if let Some(bound) = text.strip_prefix(symbol) {
                return Ok(Self { operator, bound: unit.parse_value(bound.trim())?, unit });
            }
        }
        let bound = if unit.parse_value(text).is_ok() { text } else { unit.get_example() };
        Err(ValueError::InvalidComparison { text: text.into(), bound: bound.into() })
    }

    pub fn from_exact_value(bound: f64, unit: Unit) -> Self {
        Self { operator: Operator::Equal, bound, unit }
    }

    /// Returns the equivalent comparison for a unitless number, by dividing `bound` by `scale`. For example, a `scale`
    /// of 1000 converts a bound in milliseconds to seconds.
    pub fn scale_to_number(self, scale: f64) -> Self {
        Self { bound: self.bound / scale, unit: Unit::Number, ..self }
    }

    pub fn matches_value(&self, value: f64) -> bool {
        match self.operator {
            Operator::LessOrEqual => value <= self.bound,
            Operator::GreaterOrEqual => value >= self.bound,
            Operator::Equal => value == self.bound,
            Operator::NotEqual => value != self.bound,
            Operator::Less => value < self.bound,
            Operator::Greater => value > self.bound,
        }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let symbol =
            OPERATOR_SYMBOLS.iter().find(|(_, operator)| *operator == self.operator).map_or("", |(symbol, _)| symbol);
        write!(f, "{symbol} {}", self.unit.format_value(self.bound))
    }
}

/// A rate limit: at most `count` occurrences in a sliding window of the duration `per`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    pub count: usize,
    pub per: Duration,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.count, self.per)
    }
}

impl Limit {
    pub fn parse_text(text: &str) -> Result<Self, ValueError> {
        let build_invalid_limit_error = || ValueError::InvalidLimit(text.into());
        let (count, per) = text.split_once('/').ok_or_else(build_invalid_limit_error)?;
        let count = count.trim().parse().map_err(|_| build_invalid_limit_error())?;
        let per = per.trim();
        // `20/h` is `20/1h`.
        let per = parse_duration(&if per.starts_with(char::is_alphabetic) { format!("1{per}") } else { per.into() })?;
        if !(1..=MAX_LIMIT_COUNT).contains(&count) || per == Duration::ZERO {
            return Err(ValueError::LimitOutOfRange);
        }
        Ok(Self { count, per })
    }
}
