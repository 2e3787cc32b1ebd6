//! Enums of PTX's words.

/// Declares an enum whose variants have spellings, which are written after `$sigil`.
macro_rules! words {
    ($doc:literal $kind:ident $sigil:literal: $($variant:ident $name:literal)*) => {
        #[doc = $doc]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $kind { $(#[doc = concat!("`", $sigil, $name, "`")] $variant),* }

        impl $kind {
            /// Every one.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The one that is spelled `name`.
            pub fn from_name(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }

            /// Its spelling, without a leading dot or `%`.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }
        }
    };
}
