//! The numbers in a texel: reading them, blending them, and making them from a border colour.

use half::f16;

/// How a channel's bits are read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Number {
    /// An unsigned integer.
    #[default]
    Unsigned,
    /// A signed integer.
    Signed,
    /// A float of 16 or 32 bits.
    Float,
    /// An unsigned integer that stands for a float from 0 to 1.
    UnsignedFraction,
    /// A signed integer that stands for a float from -1 to 1.
    SignedFraction,
}

impl Number {
    pub(super) const ALL: [Self; 5] =
        [Self::Unsigned, Self::Signed, Self::Float, Self::UnsignedFraction, Self::SignedFraction];
}

/// The layout of a texel.
#[derive(Clone, Copy, Debug, Default)]
pub struct Format {
    /// What each channel holds.
    pub number: Number,
    /// The bytes in a channel: 1, 2 or 4.
    pub bytes: u8,
    /// The number of channels: 1, 2 or 4.
    pub channels: u8,
}

impl Format {
    /// The bytes in a texel.
    pub fn size(self) -> u64 {
        u64::from(self.bytes) * u64::from(self.channels)
    }

    fn ones(self) -> u32 {
        u32::MAX >> (32 - 8 * self.bytes)
    }

    fn signed(self, bits: u32) -> i32 {
        (bits << (32 - 8 * self.bytes)) as i32 >> (32 - 8 * self.bytes)
    }

    /// A channel of a border colour. An integer format takes the float's bits as they are.
    pub fn encode(self, value: f32) -> u32 {
        // Cut to a few more bits than the channel has before it is rounded, 0.3 gives a GPU's 76 and not 77.
        let fine = (1u64 << (8 * self.bytes + 4)) as f64;
        let scaled = |low, one: u32| {
            ((f64::from(value).clamp(low, 1.0) * fine).trunc() / fine * f64::from(one)).round() as i32 as u32
        };
        let bits = match self.number {
            Number::UnsignedFraction => scaled(0.0, self.ones()),
            Number::SignedFraction => scaled(-1.0, self.ones() / 2),
            Number::Float if self.bytes == 2 => {
                let nearest = f16::from_f32(value);
                u32::from(nearest.to_bits()) - u32::from(nearest.to_f32().abs() > value.abs())
            }
            _ => value.to_bits(),
        };
        bits & self.ones()
    }

    fn value(self, bits: u32) -> f32 {
        match self.number {
            Number::UnsignedFraction => bits as f32 / self.ones() as f32,
            Number::SignedFraction => (self.signed(bits) as f32 / (self.ones() / 2) as f32).max(-1.0),
            _ if self.bytes == 2 => f16::from_bits(bits as u16).to_f32(),
            _ => f32::from_bits(bits),
        }
    }

    /// What a register receives for a channel.
    pub(super) fn decode(self, bits: u32) -> u32 {
        match self.number {
            Number::Unsigned => bits,
            Number::Signed => self.signed(bits) as u32,
            _ => self.value(bits).to_bits(),
        }
    }

    /// The same for channels with weights out of 256. A GPU blends fractions and halves to 16 bits, and flushes
    /// subnormal floats.
    pub(super) fn blend(self, parts: impl Iterator<Item = (u32, u32)>) -> u32 {
        let flush = |value: f32| if value.is_subnormal() { 0f32.copysign(value) } else { value };
        let one = match self.number {
            Number::UnsignedFraction => Some(65535.0),
            Number::SignedFraction => Some(32767.0),
            _ => None,
        };
        let number = |bits| match self.number {
            Number::UnsignedFraction => f64::from(bits) * 65535.0 / f64::from(self.ones()),
            Number::SignedFraction => f64::from(self.signed(bits)) * 32767.0 / f64::from(self.ones() / 2),
            _ => flush(self.value(bits)).into(),
        };
        let terms = parts.map(|(bits, weight)| number(bits) * f64::from(weight));
        let mean = terms.fold(-0.0, |sum, term| sum + term) / 256.0;
        let result = match one {
            Some(one) => ((mean + 0.5).floor() / one).max(-1.0) as f32,
            None if self.bytes == 2 => f16::from_f64(mean).to_f32(),
            None => flush(mean as f32),
        };
        result.to_bits()
    }
}
