//! Vectors divide through floats, and multiply in halves.

use anywarp_engine_tests::Engine;

use crate::output;

const BLOCK: usize = 64;

/// Numbers of every length, and the neighbours of each power of two and of its negation.
fn numbers(bits: u32, random: &mut fastrand::Rng) -> Vec<u64> {
    let near = |power: u64| [power - 1, power, power + 1, power.wrapping_neg(), !power, random.u64(..=power)];
    (0..bits).map(|shift| 1 << shift).flat_map(near).collect()
}

#[test]
fn quotients_remainders_and_high_products_are_exact() {
    let mut random = fastrand::Rng::with_seed(1);
    for (bits, sign) in [16, 32, 64].into_iter().flat_map(|bits| [(bits, 'u'), (bits, 's')]) {
        let spare = 64 - bits;
        let read = |n: u64| {
            if sign == 's' { i128::from((n << spare) as i64 >> spare) } else { (n << spare >> spare).into() }
        };
        // Each block has one divisor, and dividends at and beside its multiples, where an estimate is most often wrong.
        let mut pairs = Vec::new();
        let numbers = numbers(bits, &mut random);
        for &b in numbers.iter().filter(|&&b| read(b) != 0) {
            for n in 0..4 * BLOCK {
                let any = [random.u64(..), numbers[random.usize(..numbers.len())]][n % 2];
                let multiple = (read(any) / read(b) * read(b)) as u64;
                pairs.push([
                    [any, multiple, multiple.wrapping_sub(1), multiple.wrapping_add(1)][n / 2 % 4],
                    b,
                ]);
            }
        }
        let input: Vec<u8> = pairs.iter().flatten().flat_map(|n| n.to_le_bytes()).collect();
        for divisor in ["%thread", "%r0"] {
            let ty = format!("{sign}{bits}");
            let body = format!(
                ".reg .b{bits} %x, %y, %z; mul.lo.u32 %r0, %r0, {BLOCK};
                 mad.wide.u32 %a0, %thread, 16, %in; ld.global.b{bits} %x, [%a0];
                 mad.wide.u32 %a0, {divisor}, 16, %in; ld.global.b{bits} %y, [%a0+8];
                 mad.wide.u32 %a0, %thread, 24, %out;
                 div.{ty} %z, %x, %y; st.global.b{bits} [%a0], %z;
                 rem.{ty} %z, %x, %y; st.global.b{bits} [%a0+8], %z;
                 mul.hi.{ty} %z, %x, %y; st.global.b{bits} [%a0+16], %z;"
            );
            for engine in [Engine::Jit, Engine::JitBaseline] {
                let shape = [pairs.len() / BLOCK, BLOCK].map(|n| n as u32);
                let actual = output(engine, &body, shape, &vec![0; 24 * pairs.len()], &input);
                for (&[a, b], actual) in pairs.iter().zip(actual.chunks(24)) {
                    let (a, b) = (read(a), read(b));
                    let expected =
                        [a / b, a % b, a.wrapping_mul(b) >> bits].map(|n| (n as u64) << spare >> spare);
                    assert_eq!(
                        actual,
                        expected.map(u64::to_le_bytes).concat(),
                        "{ty} {a} by {b} on {engine:?}"
                    );
                }
            }
        }
    }
}
