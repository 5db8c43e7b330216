//! Indexes and renders random transcript rows.

use crate::base::json::Json;
use crate::host;
use crate::rules::host::Host;
use crate::test_support::{iter_seeds, mutate_text, read_corpus};
use crate::transcript::index::TranscriptIndex;
use crate::transcript::render::render_line;

#[test]
fn no_transcript_row_panics() {
    let rows: Vec<String> = read_corpus("tests/fixtures/transcripts")
        .iter()
        .flat_map(|text| text.lines())
        .filter(|row| row.len() < 1500)
        .map(Into::into)
        .collect();
    let mut index = TranscriptIndex::new("any");
    for (_, mut random) in iter_seeds(3000) {
        let row = mutate_text(&rows, &mut random);
        for parser in Host::ALL.iter().map(|&host| host::get_adapter(host).transcripts) {
            index.add_line(&parser.parse_line(Json::new(row.as_bytes())), row.len() as u64).unwrap();
            render_line(parser, row.as_bytes());
        }
    }
    assert!(index.conversation_size > 0);
}
