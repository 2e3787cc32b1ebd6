//! Instructions, and holding each to the rules of its opcode.

use std::rc::Rc;
use std::sync::Arc;

use super::Parser;
use crate::check::{Checker, Mismatch};
use crate::error::Result;
use crate::isa::{self, Control, Memory, Miss, Need, Opcode, Role, Rule, Spelling};
use crate::lex::Token;
use crate::limits::MODIFIERS;
use crate::syntax::{Form, Instruction, Operand, Space, Symbol};

/// A rule that a form follows, with what it then needs, and its part after the rule's name.
type Reading = (&'static Rule, Need, Spelling);

/// A spelling that has been seen.
pub(super) struct Known {
    form: Arc<Form>,
    /// Each rule that it follows, or why there is none.
    readings: std::result::Result<Vec<Reading>, String>,
}

/// Also fills in `form`: from a rule that it follows, or failing that from the first whose name it starts with.
fn readings(form: &mut Form, start: &str, words: &[&str]) -> std::result::Result<Vec<Reading>, String> {
    let rules = isa::rules_for(start).ok_or_else(|| format!("PTX has no instruction `{start}`"))?;
    let (mut found, mut unknown, mut nearest) = (Vec::new(), None, None::<(usize, Miss)>);
    for same in rules.chunk_by(|a, b| a.0 == b.0) {
        let opcode = same[0].0;
        let name: Vec<_> = opcode.name().split('.').skip(1).collect();
        let Some((written, stray)) = words.strip_prefix(&name[..]).map(Spelling::read) else { continue };
        for &(_, rule) in same {
            let (spelling, before) = (rule.essence(&written), found.len());
            match (rule.operands, stray, rule.admits(&spelling)) {
                (None, ..) => found.push((rule, rule.need(&Spelling::default()), Spelling::default())),
                (_, Some(word), _) => unknown = Some(word),
                (.., Ok(())) => found.push((rule, rule.need(&spelling), spelling.clone())),
                (.., Err(miss)) => nearest = nearest.filter(|nearest| nearest.0 <= miss.0).or(Some(miss)),
            }
            if found.len() > before || form.opcode == Opcode::Unknown {
                (form.opcode, form.types, form.modifiers) = (opcode, spelling.types, spelling.modifiers);
                form.has_result = matches!(rule.operands, Some([first, ..]) if first.role == Role::Result);
            }
        }
    }
    if !found.is_empty() {
        return Ok(found);
    }
    let text = &form.text;
    let mut longer: Vec<_> = rules.iter().map(|rule| rule.0.name()).filter(|&name| name != start).collect();
    longer.sort_unstable();
    longer.dedup();
    Err(match (nearest, unknown) {
        (Some((_, Miss::Extra(modifier))), _) => {
            format!("`.{}` does not go with the rest of `{text}`", modifier.name())
        }
        (Some((_, Miss::Lacks(set))), _) => {
            format!(
                "`{text}` needs `.{}`",
                set.iter().map(|it| it.name()).collect::<Vec<_>>().join("` or `.")
            )
        }
        (None, Some(word)) => format!("`{start}` has no modifier `.{word}` in this place"),
        _ if longer.is_empty() => format!("`{text}` does not have types that `{start}` takes"),
        (None, None) => format!("`{text}` does not start as an instruction does: `{}`", longer.join("`, `")),
        _ => format!("`{text}` does not have types that it takes, or lacks a start such as `{}`", longer[0]),
    })
}

impl Parser<'_> {
    fn form(&mut self) -> Result<Rc<Known>> {
        let start = self.here();
        let name = self.name()?;
        let mut words = Vec::new();
        while let Token::Dotted(word) = self.token {
            words.push(word);
            self.within(MODIFIERS.check(words.len()))?;
            self.advance()?;
        }
        let spelling = &self.lexer.text[start..self.previous_end];
        if let Some(known) = self.forms.get(spelling) {
            return Ok(known.clone());
        }
        self.unit.tally.symbols += 1;
        self.unit.tally.operands += words.len();
        let (text, opcode) = ([&[name], &words[..]].concat().join("."), Opcode::Unknown);
        let mut form = Form { text, opcode, types: Vec::new(), modifiers: Vec::new(), has_result: false };
        let readings = readings(&mut form, name, &words);
        let known = Rc::new(Known { form: Arc::new(form), readings });
        self.forms.insert(spelling, known.clone());
        Ok(known)
    }

    pub(super) fn instruction(&mut self) -> Result<()> {
        self.unit.tally.instructions += 1;
        let guard = self.guard()?;
        let (start, line) = (self.here(), self.lexer.line);
        let known = self.form()?;
        if let Err(why) = &known.readings {
            self.forbid(start, true, why)?;
        }
        let mut starts = Vec::new();
        self.has_element = false;
        let operands = match known.form.opcode {
            Opcode::Control(Control::Call) => self.call(start)?,
            Opcode::Control(Control::Bra) => {
                let label = self.label_use()?;
                self.expect(";")?;
                vec![Operand::Label(label)]
            }
            _ => self.list(";", |parser| {
                starts.push(parser.here());
                parser.operand()
            })?,
        };
        let mut instruction = Instruction {
            guard,
            form: known.form.clone(),
            operands,
            line,
            source: self.lines.current,
            is_known: true,
        };
        match self.follow(&known, &instruction.operands) {
            Ok(Ok(())) => self.parameter_access(start, &instruction)?,
            Ok(Err(lack)) => return self.fail(start, lack),
            Err((index, why)) => {
                self.forbid(index.and_then(|index| starts.get(index).copied()).unwrap_or(start), true, why)?;
                instruction.is_known = false;
            }
        }
        self.function.body.push(instruction);
        Ok(())
    }

    /// Finds a rule that the instruction follows. The inner error says what the module lacks for the best of them.
    fn follow(
        &self,
        known: &Known,
        operands: &[Operand],
    ) -> std::result::Result<std::result::Result<(), String>, Mismatch> {
        let (text, target, version) = (&known.form.text, self.target, self.version);
        let operands = if known.form.opcode == Opcode::Control(Control::Call) { &[] } else { operands };
        let (mut least, mut gone, mut mismatch) = (None::<Need>, None, (None, String::new()));
        for (rule, need, spelling) in known.readings.iter().flatten() {
            let checker = Checker {
                text,
                spelling,
                function: &self.function,
                variables: &self.unit.variables,
                has_element: self.has_element,
            };
            let fit = if rule.operands.is_some() { checker.operands(rule, operands) } else { Ok(*need) };
            match (fit.map(|more| need.and(more)), rule.until.filter(|until| until.is_met(target, version))) {
                (Ok(_), Some(until)) => gone = Some(until),
                (Ok(need), None) if need.is_met(target, version) => return Ok(Ok(())),
                (Ok(need), None) => least = Some(least.map_or(need, |least| least.min(need))),
                (Err(this), _) if mismatch.1.is_empty() || this.0 > mismatch.0 => mismatch = this,
                (Err(_), _) => {}
            }
        }
        match (least, gone) {
            (Some(need), _) => Ok(need.check(format_args!("`{text}`"), target, version)),
            (None, Some(until)) => Ok(Err(format!("`{text}` lacks a modifier that is needed {until}"))),
            (None, None) => Err(mismatch),
        }
    }

    /// A function only reads its parameters and only writes its results, and a call's are passed whatever happens.
    fn parameter_access(&self, start: usize, instruction: &Instruction) -> Result<()> {
        let Opcode::Memory(opcode @ (Memory::Ld | Memory::St)) = instruction.form.opcode else {
            return Ok(());
        };
        let stores = opcode == Memory::St;
        let Some(Operand::Address(inside)) = instruction.operands.get(usize::from(!stores)) else {
            return Ok(());
        };
        let Some(Symbol::Slot(slot)) = inside.first().and_then(Operand::symbol) else { return Ok(()) };
        if self.function.slots[slot].space != Space::Param {
            return Ok(());
        }
        // The slots of results come first, and then those of parameters.
        let (results, formals) = self.formal_slots;
        self.forbid(start, stores && (results..formals).contains(&slot), "a parameter cannot be written")?;
        self.forbid(start, !stores && slot < results, "a function cannot read its own result")?;
        let why = "the argument or result of a call cannot be passed under a guard";
        self.forbid(start, slot >= formals && instruction.guard.is_some(), why)
    }
}
