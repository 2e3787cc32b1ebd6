//! Loads and stores at constant distances from each other share a check and a visit to each lane.

use anywarp_engine_tests::{Engine, chosen_seeds};

use crate::output;

const THREADS: usize = 64;
const SIZE: usize = 16384;

type Order = (&'static str, fn(usize) -> usize);

/// Ways to number records, as PTX that sets `%r0`: evenly spaced, secretly so, backwards, and scattered.
const ORDERS: [Order; 4] = [
    ("mov.u32 %r0, %thread;", |thread| thread),
    ("min.u32 %r0, %thread, 1000;", |thread| thread),
    ("sub.u32 %r0, 63, %thread;", |thread| 63 - thread),
    ("mul.lo.u32 %r0, %thread, 21; and.b32 %r0, %r0, 63;", |thread| thread * 21 % 64),
];

/// Copies a whole buffer between shared and global memory.
fn copy(from: (&str, &str), to: (&str, &str)) -> String {
    format!(
        "{{ bar.sync 0; mul.wide.u32 %a2, %thread, 8;
         more: add.u64 %a3, %a2, {}; ld.{}.b64 %whole, [%a3]; add.u64 %a3, %a2, {}; st.{}.b64 [%a3], %whole;
         add.u64 %a2, %a2, {}; setp.lt.u64 %p, %a2, {SIZE}; @%p bra more; bar.sync 0; }}",
        from.1,
        from.0,
        to.1,
        to.0,
        8 * THREADS
    )
}

#[test]
fn each_field_goes_to_its_own_place_and_nothing_else_changes() {
    for seed in chosen_seeds(0..100) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (size, count, shared) = (1 << random.u32(..4), random.usize(2..=9), random.u8(..4) == 0);
        let (loading, storing) = (ORDERS[random.usize(..4)], ORDERS[random.usize(..4)]);
        let (from_pitch, to_pitch) =
            ([1, count, count, 19][random.usize(..4)], count + random.usize(..3) / 2);
        let (from_start, to_start, span) =
            (random.usize(..3), random.usize(..3), [count, 20][random.usize(..2)]);
        let from: Vec<usize> = (0..count).map(|_| random.usize(..span) + from_start).collect();
        let mut to: Vec<usize> = (to_start..to_start + count).collect();
        random.shuffle(&mut to);
        // Now and then a field is stored twice, and the one that it replaces is left as a gap.
        to[0] = to[usize::from(random.u8(..5) == 0)];
        let skipped = [THREADS, THREADS, 0, 31, 40][random.usize(..5)];

        let (space, [source, target]) =
            if shared { ("shared", ["%s0", "%s1"]) } else { ("global", ["%in", "%out"]) };
        let mut body = format!(
            ".shared .align 8 .b8 a[{SIZE}], b[{SIZE}]; .reg .b64 %whole, %s<2>, %v<9>; mov.u64 %s0, a; mov.u64 %s1, b;"
        );
        if shared {
            body += &(copy(("global", "%in"), (space, source)) + &copy(("global", "%out"), (space, target)));
        }
        body += &format!("setp.eq.u32 %p, %thread, {skipped}; @%p bra done;\n");
        body += &format!("{} mad.wide.u32 %a0, %r0, {}, {source};\n", loading.0, from_pitch * size);
        body += &format!("{} mad.wide.s32 %a1, %r0, {}, {target};\n", storing.0, to_pitch * size);
        for (n, field) in from.iter().enumerate() {
            body += &format!("ld.{space}.u{} %v{n}, [%a0+{}];\n", 8 * size, field * size);
        }
        for (n, field) in to.iter().enumerate() {
            body +=
                &format!("not.b64 %v{n}, %v{n}; st.{space}.u{} [%a1+{}], %v{n};\n", 8 * size, field * size);
        }
        body += "done:";
        body += &if shared { copy((space, target), ("global", "%out")) } else { "ret;".into() };

        let [before, input] = [(); 2].map(|()| (0..SIZE).map(|_| random.u8(..)).collect::<Vec<u8>>());
        let mut expected = before.clone();
        for thread in (0..THREADS).filter(|&thread| thread != skipped) {
            for (from, to) in from.iter().zip(&to) {
                let (from, to) = (loading.1(thread) * from_pitch + from, storing.1(thread) * to_pitch + to);
                (0..size).for_each(|byte| expected[to * size + byte] = !input[from * size + byte]);
            }
        }
        let engine = Engine::COMPILED[random.usize(..Engine::COMPILED.len())];
        let actual = output(engine, &body, [1, THREADS as u32], &before, &input);
        assert!(actual == expected, "seed {seed} on {engine:?}:\n{body}");
    }
}
