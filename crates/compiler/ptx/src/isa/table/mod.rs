//! The rules, by family, in a notation near the manual's.
//!
//! | Notation | Meaning |
//! |---|---|
//! | `"mul.lo" "mul.hi"` | The names that the rule is for |
//! | `{Rn\|Rz}` | It has one of these modifiers |
//! | `[Ftz]` | It may have one of these |
//! | `<F32\|F64>` | It has one of these types |
//! | `(D, A, A)` | Its operands. A rule without them takes anything after its name |
//! | `both {Acquire} {Cta}` | It has one of each, or neither |
//! | `never {Cube} with <S32>` | It cannot have one of each |
//! | `ignoring {Uni}` | The manual does not allow these, and ptxas passes over them |
//! | `since 80 7.0` | The least target and version. A modifier or a type may need more wherever it stands |
//! | `only 90 8.0` | The same, for a target with a suffix |
//! | `waiving {SharedCta}` | Here this needs less than it does elsewhere |
//! | `until 70 6.4` | It is gone where both have been reached |
//! | `, {Sys} <F64> 60 5.0` | What it needs if it has any of these |

use super::Bound::*;
use super::Modifier::*;
use super::rule::Words;
use super::{Argument, Modifiers, Need, Of, Role, Rule, Types};
use crate::syntax::Type::{self, *};

/// A set of modifiers or of types.
macro_rules! any {
    ($first:ident $(| $more:ident)*) => { $first.set()$(.or($more.set()))* };
}

macro_rules! rules {
    ($(
        $($name:literal)+ $({$($required:ident)|+})* $([$($optional:ident)|+])* $(<$($ty:ident)|+>)*
        $(($($operand:expr),*))?
        $(both {$($one:ident)|+} {$($other:ident)|+})?
        $(never {$($this:ident)|+} with $({$($that:ident)|+})? $(<$($that_type:ident)|+>)?)*
        $(ignoring {$($ignored:ident)|+})?
        $(since $capability:literal $version:literal)? $(only $specific:literal $specific_version:literal)?
        $(waiving {$waived:ident})?
        $(until $last_capability:literal $last_version:literal)?
        $(, $({$($modifier:ident)|+})? $(<$($special:ident)|+>)? $more_capability:literal $more_version:literal)*;
    )*) => {
        pub(super) const RULES: &[Rule] = &[$({
            let mut rule = Rule::named(&[$($name),+]);
            rule.required = const { &[$(any!($($required)|+)),*] };
            rule.optional = const { &[$(any!($($optional)|+)),*] };
            rule.types = const { &[$(any!($($ty)|+)),*] };
            $(rule.operands = Some(const { &[$($operand),*] });)?
            $(rule.both = Some([any!($($one)|+), any!($($other)|+)]);)?
            rule.never = const {
                &[$((any!($($this)|+), Words::NONE $(.or(any!($($that)|+)))? $(.or_types(any!($($that_type)|+)))?)),*]
            };
            $(rule.ignored = any!($($ignored)|+);)?
            $(rule.need = Need::new($capability, $version);)?
            $(rule.need = Need::new($specific, $specific_version).specific();)?
            $(rule.waived = any!($waived);)?
            $(rule.until = Some(Need::new($last_capability, $last_version));)?
            rule.more = const {
                &[$((
                    Words::NONE $(.or(any!($($modifier)|+)))? $(.or_types(any!($($special)|+)))?,
                    Need::new($more_capability, $more_version),
                )),*]
            };
            rule
        }),*];
    };
}

mod control;
mod convert;
mod float;
mod integer;
mod matrix;
mod memory;
mod texture;
mod transfer;

pub(super) const ALL: [&[Rule]; 8] = [
    integer::RULES,
    float::RULES,
    convert::RULES,
    memory::RULES,
    transfer::RULES,
    control::RULES,
    matrix::RULES,
    texture::RULES,
];

const ROUND: Modifiers = any!(Rn | Rz | Rm | Rp);
const ORDERING: Modifiers = any!(Eq | Ne | Lt | Le | Gt | Ge);
pub(super) const CLASS: Modifiers = any!(Finite | Infinite | Number | Notanumber | Normal | Subnormal);
/// What ptxas takes any number of times.
pub(super) const REPEATABLE: Modifiers =
    any!(NaN | Approx | Cc | Relu | Sat | Satfinite | Shiftamt | Sync | Uni);
const LOGIC: Modifiers = any!(And | Or | Xor);
const SCOPE: Modifiers = any!(Cta | Cluster | Gpu | Sys);
const OWN_SHARED: Modifiers = any!(Shared | SharedCta);
const SHARED: Modifiers = any!(OWN_SHARED | SharedCluster);
const PARAM: Modifiers = any!(Param | ParamEntry | ParamFunc);
pub(super) const SPACE: Modifiers = any!(Global | Const | Local | SHARED | PARAM);
pub(super) const LAYOUT: Modifiers = any!(Row | Col);

const BITS: Types = any!(B16 | B32 | B64);
const SIGNED: Types = any!(S16 | S32 | S64);
const UNSIGNED: Types = any!(U16 | U32 | U64);
const INTEGER: Types = any!(SIGNED | UNSIGNED);
const WORD: Types = any!(U32 | S32);
const HALF: Types = any!(F16 | F16x2);
const BRAIN: Types = any!(Bf16 | Bf16x2);

const fn result(ty: Type) -> Argument {
    Argument::new(Role::Result, Of::Is(ty))
}

const fn source(ty: Type) -> Argument {
    Argument::new(Role::Source, Of::Is(ty))
}

const fn immediate(least: u64, most: u64) -> Argument {
    Argument::new(Role::Immediate(least, most), Of::Is(U64))
}

const fn address(space: usize) -> Argument {
    Argument::new(Role::Address(space), Of::Is(U64))
}

/// A result and a source of the first type, and a source of the second.
const D: Argument = Argument::new(Role::Result, Of::Nth(0));
const A: Argument = Argument::new(Role::Source, Of::Nth(0));
const B: Argument = Argument::new(Role::Source, Of::Nth(1));
const COUNT: Argument = source(U32);
const MASK: Argument = source(U32);
const TEST: Argument = source(Pred);
const AT: Argument = address(0);
const POLICY: Argument = source(U64).with(any!(CacheHint));
