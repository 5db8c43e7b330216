//! Programs that print, filter or compare the content of files.

mod binary;
mod filters;
mod languages;
mod viewers;

use crate::shell::program_spec::ProgramSpec;

pub static SPECS: &[ProgramSpec] = &[
    viewers::HEAD,
    viewers::TAIL,
    viewers::CAT,
    languages::SED,
    languages::AWK,
    languages::JQ,
    filters::WC,
    filters::SORT,
    filters::UNIQ,
    filters::CUT,
    filters::TR,
    filters::DIFF,
    filters::CMP,
    filters::COMM,
    filters::JOIN,
    filters::PASTE,
    filters::FOLD,
    filters::COLUMN,
    filters::EXPAND,
    filters::REV,
    viewers::NL,
    viewers::TAC,
    viewers::ZCAT,
    viewers::LESS,
    viewers::MORE,
    viewers::BAT,
    languages::GSED,
    languages::YQ,
    binary::OD,
    binary::XXD,
    binary::HEXDUMP,
    binary::STRINGS,
    binary::BASE64,
    binary::MD5,
    binary::DIGEST_SUM,
    binary::B2SUM,
    binary::SHASUM,
    binary::CKSUM,
    binary::SUM,
];
