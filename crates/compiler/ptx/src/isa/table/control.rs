//! Control flow, barriers, fences and the exchanges within a warp.

use super::*;

const TARGET: Argument = Argument::new(Role::Target, Of::Is(U32));
const NUMBER: Argument = COUNT.bound(AtMost(15));
const THREADS: Argument = COUNT.bound(MultipleOf(32));
const RESTRICTION: Modifiers = any!(RestrictCta | RestrictCluster);
const SHUFFLE: Modifiers = any!(Up | Down | Bfly | Idx);

rules! {
    "bra" [Uni] (TARGET);
    "brx.idx" [Uni] (COUNT, TARGET) since 30 6.0;
    // The parser holds a call's operands to its callee.
    "call" [Uni] ();
    "ret" [Uni] ();
    "exit" "trap" ();
    "brkpt" () since 11 1.0;
    "nanosleep" <U32> (A) since 70 6.2;
    "pmevent" (immediate(0, 15)) since 10 1.4;
    "pmevent.mask" (immediate(0, 0xffff)) since 20 3.0;
    "griddepcontrol" {Wait|LaunchDependents} () since 90 7.8;
    "setmaxnreg.inc" "setmaxnreg.dec" {Sync} {Aligned} <WORD> (immediate(24, 256).bound(MultipleOf(8))) only 90 8.0;

    "bar" {Sync} (NUMBER, THREADS.opt()) ignoring {All|Any};
    "bar.cta" {Sync} (NUMBER, THREADS.opt()) since 20 7.8;
    "barrier" {Sync} [Aligned] (NUMBER, THREADS.opt()) since 30 6.0;
    "barrier.cta" {Sync} [Aligned] (NUMBER, THREADS.opt()) since 30 7.8;
    "bar.arrive" (NUMBER, THREADS.positive()) since 20 2.0;
    "bar.cta.arrive" (NUMBER, THREADS.positive()) since 20 7.8;
    "barrier.arrive" [Aligned] (NUMBER, THREADS.positive()) since 30 6.0;
    "barrier.cta.arrive" [Aligned] (NUMBER, THREADS.positive()) since 30 7.8;
    "bar.red" {Popc} <U32> (D, NUMBER, THREADS.opt(), TEST) since 20 2.0;
    "bar.red" {And|Or} <Pred> (D, NUMBER, THREADS.opt(), TEST) ignoring {Any} since 20 2.0;
    "bar.cta.red" {Popc} <U32> (D, NUMBER, THREADS.opt(), TEST) since 20 7.8;
    "bar.cta.red" {And|Or} <Pred> (D, NUMBER, THREADS.opt(), TEST) since 20 7.8;
    "barrier.red" {Popc} [Aligned] <U32> (D, NUMBER, THREADS.opt(), TEST) since 30 6.0;
    "barrier.red" {And|Or} [Aligned] <Pred> (D, NUMBER, THREADS.opt(), TEST) since 30 6.0;
    "barrier.cta.red" {Popc} [Aligned] <U32> (D, NUMBER, THREADS.opt(), TEST) since 30 7.8;
    "barrier.cta.red" {And|Or} [Aligned] <Pred> (D, NUMBER, THREADS.opt(), TEST) since 30 7.8;
    "bar.warp" {Sync} (MASK) since 30 6.0;
    "barrier.cluster.arrive" [Release|Relaxed] [Aligned] () since 90 7.8, {Release|Relaxed} 90 8.0;
    "barrier.cluster.wait" [Acquire] [Aligned] () since 90 7.8, {Acquire} 90 8.0;

    "membar" {Cta|Gl|Sys} () since 10 1.4, {Sys} 20 2.0;
    "membar.proxy" {Alias} ();
    "fence" {SCOPE} [Sc|AcqRel|Acquire|Release] () since 70 6.0;
    "fence" {MbarrierInit} {Release} {Cluster} () ignoring {RESTRICTION};
    "fence" {RestrictCta} {Release} {Cluster} ();
    "fence" {RestrictCluster} {Acquire} {Cluster} ();
    "fence.proxy" {Alias} () ignoring {RESTRICTION} since 70 7.5;
    "fence.proxy" {Async} [Global|SharedCta|SharedCluster] () ignoring {RESTRICTION};
    "fence.proxy" {AsyncGeneric} {RestrictCta} {Release} {Cluster} () ignoring {Global|SHARED};
    "fence.proxy" {AsyncGeneric} {RestrictCluster} {Acquire} {Cluster} ();
    "fence.proxy" {TensormapGeneric} {Release} {SCOPE} () ignoring {Global|SHARED|RESTRICTION};
    "fence.proxy" {TensormapGeneric} {Acquire} {SCOPE} (AT, immediate(128, 128));

    "shfl" {SHUFFLE} <B32> (D.pair(), A, A, A) since 30 3.0 until 70 6.4;
    "shfl" {Sync} {SHUFFLE} <B32> (D.pair(), A, A, A, MASK) since 30 6.0;
    "vote" {All|Any|Uni} <Pred> (D, TEST) since 12 1.2 until 70 6.4;
    "vote" {Ballot} <B32> (D, TEST) until 70 6.4;
    "vote" {Sync} {All|Any|Uni} <Pred> (D, TEST, MASK) since 30 6.0;
    "vote" {Sync} {Ballot} <B32> (D, TEST, MASK) since 30 6.0;
    "match" {Sync} {Any} <B32|B64> (result(B32), A, MASK) since 70 6.0;
    "match" {Sync} {All} <B32|B64> (result(B32).sink().pair(), A, MASK) since 70 6.0;
    "redux" {Sync} {Add|Min|Max} <WORD> (D, A, MASK) since 80 7.0;
    "redux" {Sync} {LOGIC} <B32> (result(U32), COUNT, MASK) since 80 7.0;
    "redux" {Sync} {Min|Max} [Abs] [NaN] <F32> (D, A, MASK) only 100 8.6;
    "elect" {Sync} (result(B32).sink().paired(), MASK) since 90 8.0;
    "activemask" <B32> (D) since 30 6.2;
    "clusterlaunchcontrol" since 100 8.6;
}
