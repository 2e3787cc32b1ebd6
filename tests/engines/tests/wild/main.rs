//! Seeded random PTX kernels with wild addresses. On every engine they must leave the host's memory alone, touch
//! nothing next to the device's memory or to a block's storage, write no read-only mapping, and fault exactly where the
//! interpreter does.
//!
//! `SEEDS=1000..2000` tries other seeds.

mod aim;
mod fence;
mod instructions;
mod site;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::AtomicU8;

use aim::Extent;
use anywarp_engine_tests::{Engine, chosen_seeds, load, run};
use anywarp_exec::{Fault, Job};
use anywarp_ir::Stop;
use anywarp_launch::Dim3;
use anywarp_ptx::Module;
use fastrand::Rng;
use instructions::{DECLARATIONS, FAMILIES, Family, INLINE, Manner};
use site::{FIELDS, Field, Site};
use world::World;

const GRID: u32 = 2;
const BLOCKS: [(u32, u32, u32); 8] =
    [(32, 1, 1), (64, 1, 1), (128, 1, 1), (32, 2, 1), (16, 4, 2), (40, 1, 1), (5, 3, 3), (1, 1, 1)];
/// How many of those are whole warps.
const WHOLE_BLOCKS: usize = 5;
/// How often each kernel is launched.
const LAUNCHES: u32 = 150;
/// The sites' fields follow the address of the output.
const FIRST_FIELD: usize = 8;

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn ptx(sites: &[Site], extent: Extent, in_cluster: bool) -> String {
    let Extent { shared, local, arguments, .. } = extent;
    let body: String =
        sites.iter().enumerate().map(|(n, site)| site.emit(FIRST_FIELD + 8 * FIELDS * n)).collect();
    let meet = if in_cluster { "barrier.cluster.arrive; barrier.cluster.wait;" } else { "" };
    format!(
        ".version 8.8\n.target sm_100\n.address_size 64\n{DECLARATIONS}
.visible .entry wild(.param .align 16 .b8 arguments[{arguments}]) {{
  .shared .align 16 .b8 tile[{shared}];
  .local .align 16 .b8 own[{local}];
  .reg .pred %p;
  .reg .b16 %h, %half;
  .reg .b32 %v<8>, %x, %sum, %in_block, %in_grid, %thread, %threads, %i, %trip, %index, %narrow, %tile;
  .reg .b32 %start, %operand, %victim, %limit, %trips, %n;
  .reg .b64 %w<4>, %y, %total, %global, %wide, %pointer, %base, %far, %table, %surface;
  .reg .b128 %q, %old;
  prototype: .callprototype _ (.reg .b64 _);
  mov.u32 %in_block, %tid.z; mov.u32 %threads, %ntid.z;
  mov.u32 %v0, %ntid.y; mov.u32 %v1, %tid.y; mad.lo.u32 %in_block, %in_block, %v0, %v1; mul.lo.u32 %threads, %threads, %v0;
  mov.u32 %v0, %ntid.x; mov.u32 %v1, %tid.x; mad.lo.u32 %in_block, %in_block, %v0, %v1; mul.lo.u32 %threads, %threads, %v0;
  mov.u32 %v0, %ctaid.x; mad.lo.u32 %in_grid, %v0, %threads, %in_block;
  mov.u32 %v0, %nctaid.x; mul.lo.u32 %threads, %threads, %v0;
  mad.lo.u32 %x, %in_grid, 0x100, 0x3c5a005a; cvt.u16.u32 %h, %x; mov.b64 %y, {{%x, %x}}; mov.b128 %q, {{%y, %y}};
  ld.param.u64 %global, [arguments]; mov.u32 %tile, tile; mov.u64 %w0, own; cvt.u32.u64 %sum, %w0; mov.u64 %total, 0;
  st.local.u8 [own], %x;
{body}  {meet}
  cvt.u32.u64 %v0, %total; xor.b32 %sum, %sum, %v0; mad.wide.u32 %wide, %in_grid, 4, %global; st.global.u32 [%wide], %sum;
}}\n"
    )
}

/// Whether two engines may end a launch of these sites as they did.
fn agree(sites: &[Site], interpreted: &Result<(), Fault>, compiled: &Result<(), Fault>) -> bool {
    let may_have_left = |window| match interpreted.as_ref().map_err(|fault| &fault.reason) {
        Err(&(Stop::IllegalAddress { space, .. } | Stop::Misaligned { space, .. })) => space != window,
        other => other.is_ok(),
    };
    interpreted.is_ok() == compiled.is_ok()
        || sites.iter().any(|site| site.family.manner == Manner::Steered)
        || sites.iter().flat_map(Site::known_windows).any(may_have_left)
}

/// Tries one kernel whose first instruction is of `family`. Counts the launches that ended well, and the others.
fn try_kernel(seed: u64, family: &'static Family, form: usize, provable: bool) -> [u32; 2] {
    let (mut random, on_stack) = (Rng::with_seed(seed), [const { AtomicU8::new(0) }; 512]);
    let (mut world, random) = (World::new(&on_stack, &mut random), &mut random);
    let blocks = if family.manner == Manner::Together { &BLOCKS[..WHOLE_BLOCKS] } else { &BLOCKS };
    let (block, engine) = (Dim3::from(pick(random, blocks)), pick(random, &Engine::COMPILED));
    let mut sites = vec![Site::new(family, form, random)];
    for _ in 0..if provable { 0 } else { pick(random, &[0, 0, 0, 1, 2]) } {
        sites.push(Site::new(&FAMILIES[random.usize(..INLINE)], random.usize(..), random));
    }
    let mut extent = Extent {
        threads: GRID * block.volume() as u32,
        shared: pick(random, &[16, 1000, 4096, 16384, 16384]),
        local: pick(random, &[16, 40, 1024, 4096]),
        arguments: (FIRST_FIELD + 8 * FIELDS * sites.len()) as u64,
    };
    for site in &mut sites {
        if provable || random.bool() {
            site.make_regular(random);
        }
        let mut share = pick(random, &[0, 0, 0, 0, 1, 1, 3]);
        if provable {
            site.make_provable(random);
            (extent.shared, share) = (8192, 4);
        }
        let values = site.aim(&mut world, extent, true, random);
        site.literals = values.map(|value| (random.u8(..4) < share).then_some(value));
        site.literals[Field::Operand as usize] = random.bool().then_some(values[Field::Operand as usize]);
    }
    let cluster = sites.iter().any(|site| site.space.ends_with("cluster")).then_some(Dim3::from(GRID));
    let text = ptx(&sites, extent, cluster.is_some());
    let module = Module::parse(&text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    let (kernel, module_base) = load(&module, "wild", &world.device);
    let output = world.device.upload(&[0; 4 * world::THREADS as usize]);
    let programs = [Engine::Interp, engine].map(|engine| (engine, engine.prepare(&kernel, block)));

    let dynamic_shared = pick(random, &[0, 0, 4, 1000]);
    extent.shared = u64::from(kernel.shared_size + dynamic_shared);
    let mut counts = [0; 2];
    for _ in 0..if provable { 1 } else { LAUNCHES } {
        let (mut words, chosen) = (vec![output], random.usize(..=sites.len()) % sites.len());
        for (number, site) in sites.iter().enumerate() {
            words.extend(site.aim(&mut world, extent, number == chosen && random.u8(..8) > 0, random));
        }
        let params: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let job = Job { cluster, dynamic_shared, module_base, ..world.device.job(GRID.into(), &params) };
        let launch =
            format!("{text}seed {seed}, block {block}, arena {:x?}, arguments {words:x?}", world.arena());
        let [interpreted, compiled] = programs.each_ref().map(|(engine, program)| {
            let outcome =
                fence::noting(&format!("{launch}: {engine:?} crashed\n"), || run(&**program, job, 1));
            assert!(world.intact(), "{launch}: {engine:?} changed the host's memory");
            outcome
        });
        assert!(
            agree(&sites, &interpreted, &compiled),
            "{launch}: {engine:?} gave {compiled:x?}, not {interpreted:x?}"
        );
        counts[usize::from(interpreted.is_err())] += 1;
        world.device.printed.lock().unwrap().clear();
    }
    counts
}

fn try_families(families: &'static [Family], seeds: Range<u64>, provable: bool) {
    let mut totals = BTreeMap::<_, [u32; 2]>::new();
    for seed in chosen_seeds(seeds) {
        let (family, form) = (&families[seed as usize % families.len()], seed as usize / families.len());
        let counts = try_kernel(seed, family, form, provable);
        let total = totals.entry(family.name).or_default();
        *total = [total[0] + counts[0], total[1] + counts[1]];
    }
    println!("launches that ended well and badly: {totals:?}");
    assert!(totals.values().flatten().all(|&count| count > 0), "some family missed the edges");
}

#[test]
fn wild_stores_leave_the_host_alone() {
    try_families(&FAMILIES[..1], 0..120, false);
}

#[test]
fn wild_loads_updates_and_atomics_leave_the_host_alone() {
    try_families(&FAMILIES[1..INLINE], 0..150, false);
}

#[test]
fn checks_are_left_out_only_where_they_would_pass() {
    try_families(&FAMILIES[..2], 0..400, true);
}

#[test]
fn every_other_use_of_a_wild_address_leaves_the_host_alone() {
    try_families(&FAMILIES[INLINE..], 0..96, false);
}
