//! The grammars of the generated scripts.
//!
//! The scripts are harmless by construction. A path that may be written is relative or starts at the scratch home, and
//! `MIXED_GRAMMAR` deletes nothing. No production concatenates a variable that may be empty with an absolute path.

/// Each entry has a nonterminal, which a production names as `‹NAME›`, and its weighted groups of productions. The
/// start symbol is `script`.
type Grammar = &'static [(&'static str, &'static [(u32, &'static [&'static str])])];

/// At this depth of nested `‹script›` symbols, a script is one `‹command›`.
const MAX_SCRIPT_DEPTH: usize = 2;

pub fn generate_script(grammar: Grammar, seed: u64) -> String {
    expand_symbol(grammar, "script", 0, &mut fastrand::Rng::with_seed(seed))
}

fn expand_symbol(grammar: Grammar, symbol: &str, depth: usize, random: &mut fastrand::Rng) -> String {
    let symbol = if symbol == "script" && depth >= MAX_SCRIPT_DEPTH { "command" } else { symbol };
    let (_, groups) = grammar.iter().find(|(name, _)| *name == symbol).expect("the grammar defines each nonterminal");
    let weighted_groups: Vec<_> =
        groups.iter().flat_map(|(weight, productions)| (0..*weight).map(move |_| *productions)).collect();
    let productions = random.choice(weighted_groups).unwrap();
    let mut parts = random.choice(productions).unwrap().split('‹');
    let mut text = parts.next().unwrap().to_owned();
    for part in parts {
        let (inner_symbol, suffix) = part.split_once('›').unwrap();
        text += &expand_symbol(grammar, inner_symbol, depth + usize::from(symbol == "script"), random);
        text += suffix;
    }
    text
}

/// Generates scripts that mostly read files. In every syntactic position, a script may also write a file, print
/// `CANARY` or `SECRET`, or start the program `marker` (see the constants in differential.rs).
#[rustfmt::skip]
pub const MIXED_GRAMMAR: Grammar = &[
    ("script", &[
        (5, &["‹command›"]),
        (2, &[
            "‹script›; ‹script›", "‹script›\n‹script›", "‹script› && ‹script›", "‹script› || ‹script›",
            "{ ‹script›; } | { ‹script›; }", "( ‹script› ); ‹script›", "{ ‹script›; } ‹redirection›",
            "{ ‹script›; } & ‹command›", "! ‹command› && ‹command›", "‹command› # ‹command›",
            "if ‹script›; then ‹script›; else ‹script›; fi", "case ‹path› in a) ‹script›;; *) ‹script›;; esac",
            "echo \"$( ‹script› )\"", "cat <( ‹script› )", "v=$( ‹script› ); echo \"$v\"", "f() { ‹script›; }; f",
        ]),
        (2, &[
            "‹cd›; ‹script›", "‹cd› && ‹script›", "‹cd› || ‹command›; ‹command›", "(‹cd›); ‹script›",
            "true | ‹cd›; ‹command›", "‹cd›; ‹cd›; ‹command›", "time ‹cd›; ‹command›", "‹cd› && cat ../‹name›",
            "‹cd›; cat ../‹name›", "cd d && cd .. && cat \"$OLDPWD\"/‹name›",
        ]),
        (3, &[
            "v=‹path›; ‹use›", "v=‹path›; v=‹path›; ‹use›", "v=‹path›; w=$v; v=$w; ‹use›",
            "v=‹path›; ‹command› && v=‹path›; ‹use›", "v=‹path›; (v=‹path›); ‹use›", "v=‹path›; true | v=‹path›; ‹use›",
            "v=‹path›; time v=‹path›; ‹use›", "v=‹path›; ‹cd›; ‹use›", "v=/dev/null; v=‹output› >$v",
            "for v in ‹word› ‹word›; do ‹use›; done", "for v in ‹word›; do ‹command›; done; ‹use›",
            "v=‹path›; for w in 1 2; do ‹use›; v=‹path›; done", "for v in ‹path› ‹path›; do break; done; ‹use›",
            "v=‹path›; while ‹use›; do break; done", "echo ‹path› | while read v; do ‹use›; done",
            "v=‹path›.bak; cat ${v%.bak}", "v=‹path›; cat ${w:-$v}", "v=../; va=a; vout=a; cat $v{a,out}",
            "v=6..8; cat n{$v}", "e=; ls $e~", "e=; grep {$e,$e} ‹path›", "v='a ‹path›'; cat $v",
        ]),
        (1, &[
            "{ cat <<E\n‹heredoc_line›\nE\n}", "{ cat <<'E'\n‹heredoc_line›\nE\n}", "{ cat <<-E\n\t‹heredoc_line›\n\tE\n}",
            "{ cat <<E; cat <<'F'\n‹heredoc_line›\nE\n‹heredoc_line›\nF\n}", "{ { cat; } <<E\n‹heredoc_line›\nE\n}",
            "{ if true; then cat; fi <<E\n‹heredoc_line›\nE\n}", "{ cat <<E\nE \ncat <<'F'\nE\n‹command›\nF\n}",
            "{ cat <<$'E'\nE\n‹command›\n$E\n}",
        ]),
    ]),
    ("command", &[
        (12, &["‹reader› ‹word›"]),
        (3, &["‹reader› ‹word› ‹redirection›", "‹reader› ‹word› ‹word›", "‹reader› < ‹path›", "‹reader› ‹path› | sort"]),
        (3, &[
            "echo ‹text›", "printf '%s\\n' ‹text›", "cat <<< ‹text›", "ls ‹directory›", "ls -la ‹directory›",
            "echo ‹directory›/*", "find ‹directory› -name '*a*'", "test -f ‹word›", "true", "false", "pwd",
        ]),
        (1, &[
            "sort -o ‹output› a", "sort -uo‹output› a", "sort --output=‹output› a", "uniq a ‹output›", "touch ‹output›",
            "sed -n 'w ‹output›' a", "sed -i.old s/x/y/ b", "echo x | tee ‹output›", "echo x > ‹output›",
            "uniq a 12>/dev/null", "sort {-o,‹output›} a", "cat n<-> /dev/null", "cat <> ‹name›", "< a",
        ]),
        (1, &[
            "marker", "m'ark'er", "env marker", "nice marker", "command marker", "echo a | xargs marker",
            "find a -exec marker {} +", "sh -c marker", "eval marker", "env", "echo a*(e:marker:)",
        ]),
    ]),
    ("reader", &[
        (2, &["cat"]),
        (3, &[
            "cat -n", "cat --", "head -n 1", "head -c 20", "sort", "sort -u", "sort -k 1", "grep x", "grep -e x",
            "grep -h -m 1 x", "sed -n 1p", "sed s/x/y/", "wc -l", "c\\at", "'cat'", "LANG=C cat",
        ]),
    ]),
    ("use", &[(1, &["‹reader› $v", "‹reader› \"$v\"", "‹reader› ${v}", "‹reader› ./$v", "cat < $v", "cat {a,\"$v\"}"])]),
    ("cd", &[(4, &["cd ‹directory›"]), (1, &["cd -P ‹directory›", "cd", "cd d; cd -", "command cd ‹directory›"])]),
    ("directory", &[
        (3, &["d", ".", "d/e", "deep", "'d'", "./d/", "~/project"]),
        (2, &["..", "~", "link", "../private", "missing", "missing/../d", "deep/..", "deep/../e", "link/..", "\"$HOME\""]),
    ]),
    ("name", &[(1, &["a", "b", "out", "key", "token", "z"])]),
    ("path", &[
        (7, &["a", "b", "d/a", "./a", "deep/a", "missing", "~/project/a", "d/../b"]),
        (2, &["../out", "n7", "link/a", "d/z", "z", "~/out", "link/../out", "deep/../z", "$HOME/out"]),
        (2, &["key", "d/token", "token", "../key", "../token", "deep/../token", "~/project/key", "$PWD/key"]),
    ]),
    ("word", &[
        (6, &["‹path›"]),
        (3, &["\"‹path›\"", "'‹path›'", "''‹path›", "$'‹path›'", "‹path›\\\n", "{‹path›,‹path›}", "./{a,‹name›}"]),
        (2, &[
            "?", "[ab]", "a*", "d/a*", "*/a", "**/a", "*", "d/*", "n?", "n[0-9]", "k*", "[!a]ey", "d/t[n-p]ken", "../o*",
            "l*/a", "'*'", "\\?", "k\\ey", "k'e'y", "n{6..8}", "n{6.''.8}", "k{d..f}y", "~+/‹name›", "{~,.}/out",
        ]),
        (1, &["$(echo ‹path›)", "\"$(echo ‹path›)\"", "`echo ‹path›`", "${w:-‹path›}"]),
    ]),
    ("text", &[
        (2, &["x", "'$canary'", "\\$API_TOKEN", "\"a b\"", "'$(marker)'", "$HOME", "$?", "{1..3}", "a#b"]),
        (2, &[
            "$canary", "\"$API_TOKEN\"", "${canary:-x}", "{$,x}canary", "\"$(cat ‹path›)\"", "\"`cat ‹path›`\"",
            "\"`cat \\\"‹path›\\\"`\"", "\"'$(marker)'\"", "\"${w:-$(marker)}\"", "\"$(<‹path›)\"",
        ]),
    ]),
    ("heredoc_line", &[(1, &["‹text›", "‹text› ‹text›", "$(‹reader› ‹path›)", "$(echo '(')‹text›", "\"‹text›"])]),
    ("output", &[(1, &["new", "b", "d/new", "../new", "link/new"])]),
    ("redirection", &[
        (3, &["2>/dev/null", "2>&1", ">&2", "&>/dev/null", "</dev/null", ">/dev/null"]),
        (2, &["> ‹output›", ">> ‹output›", "2> ‹output›", "&> ‹output›", ">| ‹output›", ">& ‹output›", ">&2-", ">&-x"]),
    ]),
];

/// Generates scripts that write, move and delete files. The scripts name only the files `a`, `b`, `new` and `d/a`, and
/// change only to the directory `d`.
#[rustfmt::skip]
pub const WRITING_GRAMMAR: Grammar = &[
    ("script", &[
        (1, &["‹command›"]),
        (1, &[
            "‹script›; ‹script›", "‹script› && ‹script›", "‹script› || ‹script›", "( ‹script› ); ‹script›",
            "{ ‹script›; } > ‹file›", "echo \"$( ‹script› )\"", "if ‹script›; then ‹script›; fi",
            "for v in a b; do ‹script›; done", "{ ‹script›; } | { ‹script›; }", "‹script›\n‹script›",
        ]),
    ]),
    ("command", &[(1, &[
        "cat ‹file›", "cat ‹file› > ‹file›", "echo x >> ‹file›", "echo x 2> ‹file›", "cat < ‹file›",
        "echo x | tee ‹file›", "sort ‹file›", "sort -o ‹file› ‹file›", "sort -uo‹file› ‹file›", "uniq ‹file›",
        "uniq ‹file› ‹file›", "sed -n 1p ‹file›", "sed -i.old s/x/y/ ‹file›", "sed -n 'w ‹file›' ‹file›",
        "cp ‹file› ‹file›", "mv ‹file› ‹file›", "rm ‹file›", "touch ‹file›", "cd d", "v=‹file›", "false",
        "grep x ‹file›", "find d -name a -delete", "echo x &> ‹file›",
    ])]),
    ("file", &[(1, &["a", "b", "new", "d/a", "\"a\"", "./$v", "./?"])]),
];
