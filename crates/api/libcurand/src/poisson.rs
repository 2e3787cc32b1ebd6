//! Poisson's distribution: from a table of aliases, or for a large mean by rounding a normal value.

use std::sync::Arc;

use anywarp_library::sys::curand::CURAND_STATUS_OUT_OF_RANGE;
use anywarp_library::{Result, require};

use crate::distribution::{Distribution, Lane, normal_of};
use crate::engine::{Engine, fraction_of};

/// From this mean on, there is no table.
const NEARLY_NORMAL: f64 = 2000.0;
const LARGEST: f64 = 400_000.0;

#[derive(Clone)]
pub(crate) enum Poisson {
    Table(Arc<Table>),
    Normal { mean: f64, deviation: f64 },
}

impl Poisson {
    pub(crate) fn new(lambda: f64) -> Result<Self> {
        require!(
            lambda > 0.0 && lambda <= LARGEST,
            CURAND_STATUS_OUT_OF_RANGE,
            "lambda is {lambda}, and must be more than 0 and at most {LARGEST}"
        );
        Ok(match lambda < NEARLY_NORMAL {
            true => Self::Table(Arc::new(Table::new(lambda))),
            false => Self::Normal { mean: lambda, deviation: lambda.sqrt() },
        })
    }
}

impl Distribution for Poisson {
    type Value = u32;

    fn draw<E: Engine>(&self, lane: &mut Lane<E>, values: &mut [u32]) {
        values.fill_with(|| match self {
            Self::Table(table) => table.look_up(lane.engine.fraction()),
            Self::Normal { mean, deviation } => (deviation * f64::from(lane.normal()) + mean + 0.5) as u32,
        });
    }

    fn of_word(&self, word: u32) -> u32 {
        match self {
            Self::Table(table) => table.look_up(fraction_of(word)),
            Self::Normal { mean, deviation } => (deviation * normal_of(word) + mean + 0.5) as u32,
        }
    }
}

/// A square histogram, as in Marsaglia, Tsang and Wang's "Fast generation of discrete random variables" (2004). It has a
/// cell of (0, 1] for each value whose probability a double can hold.
pub(crate) struct Table {
    /// The first cell's value.
    pub shift: u32,
    /// Below its divider, a cell stands for itself.
    pub dividers: Vec<f64>,
    /// The cell that each stands for otherwise.
    pub aliases: Vec<u32>,
}

impl Table {
    fn new(lambda: f64) -> Self {
        let probability = |value: u32| {
            let value = f64::from(value);
            (value * lambda.ln() - lambda - libm::lgamma(value + 1.0)).exp()
        };
        let shift = (0..lambda as u32).take_while(|&value| probability(value) == 0.0).count() as u32;
        let mut left: Vec<f64> = (shift..).map(probability).take_while(|&it| it > 0.0).collect();
        let width = 1.0 / left.len() as f64;
        let mut dividers: Vec<_> = (1..=left.len()).map(|end| end as f64 * width).collect();
        let mut aliases: Vec<_> = (0..left.len() as u32).collect();

        // Who fills up whom decides the results. cuRAND sweeps the cells upwards, and takes from the highest rich one.
        let mut rich: Vec<_> = (0..left.len()).filter(|&cell| left[cell] >= width).collect();
        let mut open: Vec<_> = (0..left.len()).collect();
        while !rich.is_empty() && open.len() > rich.len() {
            open.retain(|&cell| {
                let Some(&giver) = rich.last().filter(|_| left[cell] < width) else { return true };
                (dividers[cell], aliases[cell]) = (cell as f64 * width + left[cell], giver as u32);
                left[giver] -= width - left[cell];
                rich.pop_if(|_| left[giver] < width);
                false
            });
        }
        Self { shift, dividers, aliases }
    }

    fn look_up(&self, uniform: f64) -> u32 {
        let cell = ((uniform * self.aliases.len() as f64) as usize).min(self.aliases.len() - 1);
        self.shift + if uniform < self.dividers[cell] { cell as u32 } else { self.aliases[cell] }
    }
}
