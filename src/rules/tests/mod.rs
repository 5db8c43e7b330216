//! Unit tests of the rule language.

mod glob;
mod manual;
mod parse;
mod regex;
mod shell_prefilter;
