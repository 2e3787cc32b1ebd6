//! Damaged PTX gets an error. It never causes a panic, or IR that breaks the engines' rules.

use anywarp_conformance::Family;
use anywarp_ir::{Globals, LowerError, lower};
use anywarp_ptx::Module;

#[test]
fn swapping_and_dropping_words_never_breaks_the_reader_or_the_lowering() {
    let rounds = std::env::var("ANYWARP_MUTATIONS").map_or(300, |count| count.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(2);
    let mut lowered = 0;
    for family in Family::all() {
        for _ in 0..rounds {
            let [text, donor] = [(); 2].map(|()| family.kernel(random.usize(..family.forms.len())));
            let cut = |text: &str| -> Vec<String> {
                let marked =
                    text.replace('.', "\0.").replace(' ', "\0 ").replace(',', "\0,\0").replace(';', "\0;");
                marked.split('\0').map(String::from).collect()
            };
            let (mut words, donor) = (cut(&text), cut(&donor));
            // The form is near the end, after the harness.
            let mut place =
                |words: &[String]| words.len() - 1 - random.usize(..words.len()).min(random.usize(..150));
            let (at, from) = (place(&words), place(&donor));
            words[at] = match random.u8(..6) {
                0 => String::new(),
                1 => format!("{}{}", words[at], donor[from]),
                2 if words[at].starts_with('.') => random
                    .choice([
                        ".pred", ".b8", ".b128", ".f64", ".f16x2", ".u16", ".s64", ".b1", ".v8", ".e4m3",
                    ])
                    .unwrap()
                    .into(),
                2 => random
                    .choice([" p", " h", " w", " 0", " -1", " 1.5", " _", " {}", " {h, w}", " tiles", " [w]"])
                    .unwrap()
                    .into(),
                _ => donor[from].clone(),
            };
            let text = words.concat();
            let outcome = std::panic::catch_unwind(|| {
                Module::parse(&text).ok().map(|module| lower(&module, &Globals::new(&module), "forms"))
            });
            match outcome {
                Ok(Some(Err(error @ LowerError::Malformed(_)))) => panic!("{error}\n{text}"),
                Ok(outcome) => lowered += usize::from(matches!(outcome, Some(Ok(_)))),
                Err(_) => panic!("a panic on:\n{text}"),
            }
        }
    }
    assert!(lowered > rounds / 10, "only {lowered} damaged kernels got as far as the IR");
}
