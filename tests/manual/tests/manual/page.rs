//! A page of the manual, and what the label of each of its blocks asks for.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

/// What is done with a block of code.
#[derive(Clone, Copy)]
pub enum Role {
    /// `sh`: commands that must succeed.
    Script,
    /// `console`: `$ COMMAND` lines, each followed by what it prints. `...` stands for any text. Each must
    /// exit with 0, but for the last if the label has `status=N`.
    Session { status: i32 },
    /// `sh skip=REASON`: commands that cannot run here, for one of [`REASONS`].
    Skipped,
    /// `rust`: a doctest.
    Rust,
    /// One of [`LISTINGS`]: not commands.
    Listing,
}

/// It needs a GPU; it is a benchmark; it installs something; it is a test that CI runs anyway.
const REASONS: [&str; 4] = ["skip=gpu", "skip=benchmark", "skip=install", "skip=suite"];
const LISTINGS: [&str; 8] = ["text", "c", "cmake", "cuda", "json", "ptx", "toml", "yaml"];

pub struct Block {
    /// Such as `docs/vulkan.md:12`.
    pub place: String,
    pub text: String,
    label: String,
}

fn status_in(word: &str) -> Option<i32> {
    word.strip_prefix("status=")?.parse().ok()
}

impl Block {
    pub fn role(&self) -> Result<Role, String> {
        let words = self.label.split(' ').filter(|word| !word.starts_with("needs="));
        match Vec::from_iter(words)[..] {
            ["sh"] => Ok(Role::Script),
            ["console"] => Ok(Role::Session { status: 0 }),
            ["console", word] if status_in(word).is_some() => {
                Ok(Role::Session { status: status_in(word).unwrap() })
            }
            ["sh", reason] if REASONS.contains(&reason) => Ok(Role::Skipped),
            ["rust"] => Ok(Role::Rust),
            [language] if LISTINGS.contains(&language) => Ok(Role::Listing),
            _ => Err(format!(
                "{}: the label {:?} leaves this block untested\n  help: fence it as sh, console or rust, as sh \
                 with one of {REASONS:?}, or as one of {LISTINGS:?}",
                self.place, self.label
            )),
        }
    }

    /// From `needs=NAME`: a program, or `lavapipe`, that CI has and another machine may lack.
    pub fn needs(&self) -> impl Iterator<Item = &str> {
        self.label.split(' ').filter_map(|word| word.strip_prefix("needs="))
    }
}

#[derive(Default)]
pub struct Page {
    /// Its path within the checkout.
    pub name: String,
    pub path: PathBuf,
    pub text: String,
    pub blocks: Vec<Block>,
    /// The code within its sentences and tables.
    pub spans: Vec<String>,
    pub links: Vec<String>,
    /// Those of its headings, as GitHub makes them.
    pub anchors: Vec<String>,
}

impl Page {
    pub fn all() -> Vec<Self> {
        let root = xtask::workspace();
        let mut paths = Vec::from_iter(fs::read_dir(root.join("docs")).unwrap().map(|it| it.unwrap().path()));
        paths.retain(|path| path.extension().is_some_and(|it| it == "md"));
        paths.sort();
        [root.join("README.md")].iter().chain(&paths).map(|path| Self::read(path)).collect()
    }

    pub fn read(path: &Path) -> Self {
        let text = fs::read_to_string(path).unwrap();
        let name = path.strip_prefix(xtask::workspace()).unwrap_or(path).display().to_string();
        let mut page = Self { name, path: path.into(), ..Self::default() };
        let (mut inside, mut label) = (String::new(), String::new());
        for (event, range) in Parser::new_ext(&text, Options::ENABLE_TABLES).into_offset_iter() {
            match event {
                Event::Start(Tag::Heading { .. }) => inside.clear(),
                Event::Start(Tag::CodeBlock(kind)) => {
                    inside.clear();
                    label = if let CodeBlockKind::Fenced(it) = kind { it.to_string() } else { String::new() };
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string());
                }
                Event::Text(part) => inside += &part,
                Event::Code(part) => {
                    inside += &part;
                    page.spans.push(part.to_string());
                }
                Event::End(TagEnd::Heading(_)) => {
                    inside.retain(|c| c.is_alphanumeric() || " -_".contains(c));
                    page.anchors.push(inside.to_lowercase().replace(' ', "-"));
                }
                Event::End(TagEnd::CodeBlock) => {
                    let place = format!("{}:{}", page.name, text[..range.start].matches('\n').count() + 1);
                    page.blocks.push(Block { place, text: inside.clone(), label: label.clone() });
                }
                _ => {}
            }
        }
        Self { text, ..page }
    }
}
