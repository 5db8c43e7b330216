//! The value of a word after expansion, as far as the text of the script determines it.

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Literal(String),
    /// A word that the shell replaces with the names of the files that match it.
    Wildcard {
        text: String,
        /// `text` with a backslash before each special character that was quoted.
        glob: String,
    },
    /// A word whose value depends on data outside the script, such as the output of a command.
    Unknown {
        /// The word with its unknown expansions as they were written.
        text: String,
        /// The values that the word may have if it is a path.
        guesses: Vec<Guess>,
    },
}

/// A candidate value of an unknown word. `value` is never [`Value::Unknown`].
#[derive(Clone, Debug, PartialEq)]
pub struct Guess {
    pub value: Value,
    pub source: GuessSource,
}

/// Where a guess comes from. A word with several unknown expansions has the source that is declared last
/// among the sources of those expansions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GuessSource {
    /// The script contains the value, as in `find . -name .env | xargs cat`, so it may be displayed.
    Script,
    /// The value is an inherited variable, or a placeholder for an unknown part. Only the written word may be
    /// displayed.
    Environment,
    /// A variable is unset and expands to the empty string. The guess is used only if the resulting path exists.
    UnsetVariable,
    /// An unset variable is the entire word and is not quoted, so the shell drops the word.
    DroppedWord,
}

/// One argument of a command.
#[derive(Clone, Debug)]
pub struct Argument {
    pub(super) value: Value,
    /// The word as it was written, without its quotes, if that differs from the text of `value`.
    pub(super) written_text: Option<String>,
}

impl Value {
    /// Returns a `Wildcard` if `text` has a wildcard character, and else a `Literal`.
    pub fn from_glob(text: String) -> Self {
        if text.contains(['*', '?', '[']) { Self::Wildcard { glob: text.clone(), text } } else { Self::Literal(text) }
    }

    pub fn from_unknown(text: impl Into<String>) -> Self {
        Self::Unknown { text: text.into(), guesses: Vec::new() }
    }

    pub fn get_text(&self) -> &str {
        match self {
            Self::Literal(text) | Self::Wildcard { text, .. } | Self::Unknown { text, .. } => text,
        }
    }

    /// Returns the text of a `Literal`, and `None` for any other variant.
    pub fn as_literal(&self) -> Option<&str> {
        if let Self::Literal(text) = self { Some(text) } else { None }
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown { .. })
    }

    /// Returns the number of bytes that a copy of the value allocates, approximately.
    pub fn estimate_size(&self) -> usize {
        match self {
            Self::Literal(text) => text.len(),
            Self::Wildcard { text, glob } => text.len() + glob.len(),
            Self::Unknown { text, guesses } => {
                text.len() + guesses.iter().map(|guess| size_of::<Guess>() + guess.value.estimate_size()).sum::<usize>()
            }
        }
    }

    /// Returns the value with `transform` applied to its text, its glob and its guesses.
    pub fn map_text(&self, transform: &dyn Fn(&str) -> String) -> Self {
        match self {
            Self::Literal(text) => Self::Literal(transform(text)),
            Self::Wildcard { text, glob } => Self::Wildcard { text: transform(text), glob: transform(glob) },
            Self::Unknown { text, guesses } => {
                let map_guess = |guess: &Guess| Guess { value: guess.value.map_text(transform), ..*guess };
                Self::Unknown { text: transform(text), guesses: guesses.iter().map(map_guess).collect() }
            }
        }
    }

    /// Returns the value without the first `byte_count` bytes of its text, such as an option's name.
    pub fn strip_prefix_bytes(&self, byte_count: usize) -> Self {
        let prefix = &self.get_text()[..byte_count];
        self.map_text(&|text| text.strip_prefix(prefix).unwrap_or(text).into())
    }
}

impl Argument {
    pub(super) fn from_value(value: Value) -> Self {
        Self { value, written_text: None }
    }

    /// Returns the text after the expansion of the variables that the script sets.
    pub fn get_text(&self) -> &str {
        self.value.get_text()
    }

    pub fn get_written_text(&self) -> &str {
        self.written_text.as_deref().unwrap_or_else(|| self.get_text())
    }

    /// Returns true if `predicate` holds for the expanded or the written text.
    pub fn has_text(&self, predicate: impl Fn(&str) -> bool) -> bool {
        predicate(self.get_text()) || self.written_text.as_deref().is_some_and(predicate)
    }
}

impl AsRef<str> for Argument {
    fn as_ref(&self) -> &str {
        self.get_text()
    }
}
