//! Runs each page's commands, and checks that what it names exists. `cargo test -p anywarp-manual vulkan` does one page.

mod cycles;
mod layers;
mod page;
mod references;
mod shell;

use libtest_mimic::{Arguments, Failed, Trial};

use page::Page;

/// Passes if there are no problems, and otherwise shows them all.
fn verdict(problems: impl IntoIterator<Item = String>) -> Result<(), Failed> {
    let problems = Vec::from_iter(problems);
    if problems.is_empty() { Ok(()) } else { Err(problems.join("\n").into()) }
}

fn main() {
    let pages: &'static [Page] = Page::all().leak();
    let mut trials = vec![
        Trial::test("the_readme_lists_every_page", || verdict(references::unlisted(pages))),
        Trial::test("dependencies_point_one_way_as_the_architecture_says", || verdict(layers::problems())),
        Trial::test("the_checkers_modules_import_one_way", || {
            verdict(cycles::problems("crates/device/check/src"))
        }),
    ];
    for page in pages {
        let name = |what| format!("{}::{what}", page.name);
        trials.push(Trial::test(name("its_commands_work"), || verdict(shell::run(page).err())));
        trials.push(Trial::test(name("what_it_names_exists"), || verdict(references::broken(page))));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
