//! Every kind of instruction that takes an address, as PTX.
//!
//! `$` stands for the state space and `#` for the address, which is also in `%wide` and, cut short, in `%narrow`.
//! `%h`, `%x`, `%y` and `%q` hold 16 to 128 bits to store, `%n` a count that may be wild, and `%index` the address's
//! index. Results go to `%v0`, `%w0` and their kin. `%global` and `%tile` are addresses that are in order.

/// Instructions that do alike.
pub struct Family {
    pub name: &'static str,
    /// The state spaces that they take, of which the empty one is generic.
    pub spaces: &'static [&'static str],
    /// The size of each one's access, and its text.
    pub forms: &'static [(u64, &'static str)],
    pub manner: Manner,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    Plain,
    /// A whole warp must run it together.
    Together,
    /// What it accesses depends on what it reads, so engines may differ in whether it faults.
    Steered,
}

const WRITABLE: &[&str] = &[".global", ".global", "", "", ".shared", ".shared", ".shared::cluster", ".local"];
const READABLE: &[&str] =
    &[".global", ".global", "", "", ".shared", ".shared::cluster", ".local", ".param", ".const"];
const COMMON: &[&str] = &[".global", "", ".shared"];
const GLOBAL: &[&str] = &[".global"];
const SHARED: &[&str] = &[".shared"];
const GENERIC: &[&str] = &[""];

const fn family(
    name: &'static str,
    manner: Manner,
    spaces: &'static [&'static str],
    forms: &'static [(u64, &'static str)],
) -> Family {
    Family { name, spaces, forms, manner }
}

/// The first few are those that the JIT checks for itself.
pub const INLINE: usize = 5;

#[rustfmt::skip]
pub const FAMILIES: [Family; 17] = {
    use Manner::{Plain, Steered, Together};
    [
        family("stores", Plain, WRITABLE, &[
            (1, "st$.u8 [#], %x;"),
            (2, "st$.u16 [#], %h;"),
            (4, "st$.u32 [#], %x;"),
            (4, "st$.u32 [#], 7;"),
            (8, "st$.u64 [#], %y;"),
            (16, "st$.b128 [#], %q;"),
            (2, "st$.v2.u8 [#], {%x, %x};"),
            (4, "st$.v4.u8 [#], {%x, %x, %x, %x};"),
            (4, "st$.v2.u16 [#], {%h, %h};"),
            (8, "st$.v4.u16 [#], {%h, %h, %h, %h};"),
            (8, "st$.v2.u32 [#], {%x, %x};"),
            (16, "st$.v4.u32 [#], {%x, %x, %x, %x};"),
            (16, "st$.v2.u64 [#], {%y, %y};"),
        ]),
        family("loads", Plain, READABLE, &[
            (1, "ld$.u8 %v0, [#];"),
            (2, "ld$.s16 %v0, [#];"),
            (4, "ld$.u32 %v0, [#];"),
            (4, "ld$.f32 %v0, [#];"),
            (8, "ld$.u64 %w0, [#];"),
            (16, "ld$.b128 %old, [#]; mov.b128 {%w0, %w1}, %old;"),
            (2, "ld$.v2.u8 {%v0, %v1}, [#];"),
            (4, "ld$.v4.u8 {%v0, %v1, %v2, %v3}, [#];"),
            (4, "ld$.v2.u16 {%v0, %v1}, [#];"),
            (8, "ld$.v4.u16 {%v0, %v1, %v2, %v3}, [#];"),
            (8, "ld$.v2.u32 {%v0, %v1}, [#];"),
            (16, "ld$.v4.u32 {%v0, %v1, %v2, %v3}, [#];"),
            (16, "ld$.v2.u64 {%w0, %w1}, [#];"),
        ]),
        family("vectors that only global memory has", Plain, &[".global", ""], &[
            (16, "red$.add.v4.f32 [#], {%x, %x, %x, %x};"),
            (32, "st$.v4.u64 [#], {%y, %y, %y, %y};"),
            (32, "st$.v8.u32 [#], {%x, %x, %x, %x, %x, %x, %x, %x};"),
            (32, "ld$.v4.u64 {%w0, %w1, %w2, %w3}, [#];"),
            (32, "ld$.v8.u32 {%v0, %v1, %v2, %v3, %v4, %v5, %v6, %v7}, [#];"),
        ]),
        family("updates", Plain, WRITABLE, &[
            (1, "ld$.u8 %v0, [#]; add.u32 %v0, %v0, 1; st$.u8 [#], %v0;"),
            (4, "ld$.u32 %v0, [#]; add.u32 %v0, %v0, 1; st$.u32 [#], %v0;"),
            (16, "ld$.u32 %v0, [#]; st$.v4.u32 [#], {%x, %x, %x, %v0};"),
            (8, "st$.u8 [#], %x; ld$.u64 %w0, [#];"),
        ]),
        family("atomics", Plain, COMMON, &[
            (2, "atom$.cas.b16 %half, [#], %h, 1;"),
            (2, "atom$.add.noftz.f16 %half, [#], %h;"),
            (4, "atom$.add.u32 %v0, [#], %x;"),
            (4, "red$.add.u32 [#], 1;"),
            (4, "atom$.add.f32 %v0, [#], %x;"),
            (4, "red$.add.noftz.bf16x2 [#], %x;"),
            (4, "atom$.max.s32 %v0, [#], %x;"),
            (4, "atom$.inc.u32 %v0, [#], %x;"),
            (4, "atom$.exch.b32 %v0, [#], %x;"),
            (4, "atom$.cas.b32 %v0, [#], 0xc3c3c3c3, %x;"),
            (8, "red$.xor.b64 [#], %y;"),
            (8, "atom$.add.f64 %w0, [#], %y;"),
            (8, "atom$.cas.b64 %w0, [#], 0xc3c3c3c3c3c3c3c3, %y;"),
            (16, "atom$.exch.b128 %old, [#], %q;"),
        ]),
        family("ordered accesses", Plain, COMMON, &[
            (1, "st.volatile$.u8 [#], %x;"),
            (4, "st.volatile$.u32 [#], %x;"),
            (16, "st.volatile$.v4.u32 [#], {%x, %x, %x, %x};"),
            (8, "st.release.gpu$.u64 [#], %y;"),
            (16, "st.relaxed.gpu$.b128 [#], %q;"),
            (4, "ld.volatile$.u32 %v0, [#];"),
            (8, "ld.acquire.sys$.u64 %w0, [#];"),
            (16, "ld.relaxed.gpu$.b128 %old, [#];"),
        ]),
        family("copies at a global address", Plain, GLOBAL, &[
            (4, "cp.async.ca.shared.global [%tile], [#], 4;"),
            (16, "cp.async.cg.shared.global [%tile], [#], 16, %n;"),
            (16, "cp.async.bulk.global.shared::cta.bulk_group [#], [%tile], %n;"),
            (16, "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [#], [%tile], 16;"),
            (16, "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%tile], [#], %n, [%tile];"),
        ]),
        family("copies at a shared address", Plain, SHARED, &[
            (8, "cp.async.ca.shared.global [#], [%global], 8;"),
            (16, "cp.async.cg.shared.global [#], [%global], 16, %n;"),
            (16, "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [#], [%global], %n, [%tile];"),
            (4, "st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [#], %x, [%tile];"),
        ]),
        family("mbarriers", Plain, &["", ".shared"], &[
            (8, "mbarrier.init$.b64 [#], %n;"),
            (8, "mbarrier.arrive$.b64 %w0, [#];"),
            (8, "mbarrier.expect_tx$.b64 [#], %n;"),
        ]),
        family("tiles", Together, &["", ".shared"], &[
            (16, "ldmatrix.sync.aligned.m8n8.x1$.b16 {%v0}, [#];"),
            (16, "ldmatrix.sync.aligned.m8n8.x4.trans$.b16 {%v0, %v1, %v2, %v3}, [#];"),
            (16, "stmatrix.sync.aligned.m8n8.x2$.b16 [#], {%x, %x};"),
            (16, "stmatrix.sync.aligned.m8n8.x4.trans$.b16 [#], {%x, %x, %x, %x};"),
        ]),
        family("matrices", Together, COMMON, &[
            (32, "wmma.load.a.sync.aligned.row.m16n16k16$.f16 {%v0, %v1, %v2, %v3, %v4, %v5, %v6, %v7}, [#], %n;"),
            (32, "wmma.load.b.sync.aligned.row.m16n16k16$.s8 {%v0, %v1}, [#], %n;"),
            (32, "wmma.store.d.sync.aligned.col.m16n16k16$.f16 [#], {%x, %x, %x, %x}, %n;"),
            (32, "wmma.store.d.sync.aligned.row.m16n16k16$.f32 [#], {%x, %x, %x, %x, %x, %x, %x, %x}, %n;"),
        ]),
        family("forged surfaces", Plain, GLOBAL, &[
            (4, "sust.b.1d.b32.trap [%surface, {%index}], {%x};"),
            (4, "sust.b.2d.v4.b32.clamp [%surface, {%index, %n}], {%x, %x, %x, %x};"),
            (4, "sust.b.3d.b8.zero [%surface, {%index, %n, %n, %n}], {%h};"),
            (4, "suld.b.a2d.v2.b64.clamp {%w0, %w1}, [%surface, {%n, %index, %n, %n}];"),
            (4, "tex.3d.v4.u32.s32 {%v0, %v1, %v2, %v3}, [%surface, {%index, %n, %n, %n}];"),
            (4, "tex.2d.v4.u32.f32 {%v0, %v1, %v2, %v3}, [%surface, {%index, %n}];"),
        ]),
        family("handles", Steered, GLOBAL, &[
            (8, "setp.eq.u32 %p, %n, 16; selp.b64 %w0, %surface, %wide, %p; sust.b.1d.b32.zero [%w0, {%index}], {%x};"),
            (8, "setp.eq.u32 %p, %n, 16; selp.b64 %w0, %surface, %wide, %p; txq.width.b32 %v0, [%w0];"),
        ]),
        family("calls and jumps", Plain, GENERIC, &[
            (4, "mov.u64 %w0, poke; call %w0, (%wide), prototype;"),
            (4, "mov.u64 %w0, poke; setp.eq.u32 %p, %n, 16; selp.b64 %w0, %w0, %wide, %p; call %w0, (%global), prototype;"),
            (4, "{ table: .branchtargets here, there; sub.u32 %v0, %n, 16; brx.idx %v0, table; here: st.u32 [#], %x; there: }"),
        ]),
        family("stacks", Steered, &[".local"], &[
            (8, "alloca.u64 %w0, %wide; st.local.u64 [%w0], %y;"),
            (8, "stackrestore.u32 %narrow; alloca.u32 %v0, %n; st.local.u64 [%v0], %y;"),
            (16, "stackrestore.u32 %narrow; call descend, (%n);"),
        ]),
        family("printing", Steered, GENERIC, &[
            (1, "call (%v0), vprintf, (%wide, %wide);"),
            (8, "cvta.global.u64 %w0, format; call (%v0), vprintf, (%w0, %wide);"),
            (1, "st.local.u64 [own], %wide; st.local.u64 [own+8], %wide; cvta.local.u64 %w1, own; \
                 cvta.global.u64 %w0, format; call (%v0), vprintf, (%w0, %w1);"),
            (1, "call __assertfail, (%wide, %wide, %n, %wide, %wide);"),
        ]),
        family("the heap", Steered, GENERIC, &[
            (16, "call free, (%wide);"),
            (1, "call (%w0), malloc, (%wide); setp.ne.u64 %p, %w0, 0; @%p st.u8 [%w0], %x;"),
            (1, "cvt.u64.u32 %w1, %n; call (%w0), __cuda_syscall_aligned_malloc, (%wide, %w1); call free, (%w0);"),
        ]),
    ]
};

/// What those refer to. The format is `%s%n`.
pub const DECLARATIONS: &str = "
.extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 arguments);
.extern .func __assertfail(.param .b64 text, .param .b64 file, .param .b32 line, .param .b64 name, .param .b64 size);
.extern .func (.param .b64 start) malloc(.param .b64 size);
.extern .func (.param .b64 start) __cuda_syscall_aligned_malloc(.param .b64 size, .param .b64 align);
.extern .func free(.param .b64 start);
.global .b8 format[5] = {37, 115, 37, 110, 0};
.func poke(.reg .b64 %at) { st.u32 [%at], 1; }
.func descend(.reg .b32 %depth) {
  .reg .pred %p;
  .reg .b32 %less;
  setp.eq.u32 %p, %depth, 0;
  @%p ret;
  sub.u32 %less, %depth, 1;
  call descend, (%less);
  mov.u32 %less, 0;
  st.shared.u32 [%less], %depth;
}
";
