//! `anywarp completions`.

use crate::{Shell, assert_contains};

/// What bash offers for the last word of a line.
fn offered(line: &str) -> String {
    Shell::new().ok(&format!(
        "set +eu; source <(anywarp completions bash); COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
         _anywarp anywarp \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo ${{COMPREPLY[*]}}"
    ))
}

#[test]
fn bash_completes_commands_options_and_values() {
    assert_eq!(offered("anywarp doc"), "doctor\n");
    assert_eq!(offered("anywarp cache cl"), "clear\n");
    assert_eq!(offered("anywarp lib-dir --d"), "--device\n");
    assert_eq!(offered("anywarp run --engine ''"), "interp jit\n");
    assert_eq!(offered("anywarp doctor --"), "--help\n");
}

#[test]
fn other_shells_have_scripts_and_an_unknown_one_is_refused() {
    let shell = Shell::new();
    assert_contains(&shell.ok("anywarp completions zsh"), &["#compdef anywarp", "--engine"]);
    assert_contains(&shell.ok("anywarp completions fish"), &["complete -c anywarp", "-l engine"]);
    shell.fails("anywarp completions csh", 2, &["csh", "bash"]);
}
