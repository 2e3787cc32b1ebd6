//! Asynchronous copies, and mbarriers.

use super::*;

const NEAR: Modifiers = any!(Cta | Cluster);
const PREFETCH: Modifiers = any!(L2Of64 | L2Of128 | L2Of256);
const FROM: Argument = address(1);
const SIZE: Argument = COUNT.bound(MultipleOf(16));
const GROUPS: Argument = immediate(0, u32::MAX as u64);
const STATE: Argument = result(B64).sink().loose();
const SINK: Argument = Argument::new(Role::Sink, Of::Is(B64));
const DONE: Argument = result(Pred);

rules! {
    "cp.async" {Ca} {OWN_SHARED} {Global} [CacheHint] [PREFETCH] (AT, FROM, immediate(4, 16).bound(PowerOfTwo), COUNT.opt(), POLICY) since 80 7.0 waiving {SharedCta};
    "cp.async" {Cg} {OWN_SHARED} {Global} [CacheHint] [PREFETCH] (AT, FROM, immediate(16, 16), COUNT.opt(), POLICY) since 80 7.0 waiving {SharedCta};
    "cp.async" {Ca} {OWN_SHARED} {Global} [CacheHint] [PREFETCH] (AT, FROM, immediate(4, 16).bound(PowerOfTwo), TEST, POLICY) since 80 7.5 waiving {SharedCta};
    "cp.async" {Cg} {OWN_SHARED} {Global} [CacheHint] [PREFETCH] (AT, FROM, immediate(16, 16), TEST, POLICY) since 80 7.5 waiving {SharedCta};
    "cp.async.commit_group" "cp.async.wait_all" () since 80 7.0;
    "cp.async.wait_group" (GROUPS) since 80 7.0;
    "cp.async.mbarrier.arrive" [Noinc] [OWN_SHARED] <B64> (AT) since 80 7.0;

    "cp.async.bulk" {SharedCluster} {Global} {CompleteTx} [Multicast] [CacheHint]
        (AT, FROM, SIZE, AT, source(U16).with(any!(Multicast)), POLICY) ignoring {SCOPE};
    "cp.async.bulk" {SharedCta} {Global} {CompleteTx} [CacheHint] (AT, FROM, SIZE, AT, POLICY) ignoring {SCOPE} since 90 8.6;
    "cp.async.bulk" {SharedCluster} {SharedCta} {CompleteTx} (AT, FROM, SIZE, AT) ignoring {SCOPE};
    "cp.async.bulk" {Global} {SharedCta} {BulkGroup} [CacheHint] (AT, FROM, SIZE, POLICY) ignoring {SCOPE};
    "cp.async.bulk.prefetch" {L2} {Global} [CacheHint] (AT, SIZE, POLICY) since 90 8.0;
    "cp.async.bulk.commit_group" () since 90 8.0;
    "cp.async.bulk.wait_group" [Read] (GROUPS) since 90 8.0;
    "cp.reduce.async.bulk" {SharedCluster} {SharedCta} {CompleteTx} {LOGIC} <B32> (AT, FROM, SIZE, AT);
    "cp.reduce.async.bulk" {SharedCluster} {SharedCta} {CompleteTx} {Add} <WORD|U64> (AT, FROM, SIZE, AT);
    "cp.reduce.async.bulk" {SharedCluster} {SharedCta} {CompleteTx} {Min|Max} <WORD> (AT, FROM, SIZE, AT);
    "cp.reduce.async.bulk" {SharedCluster} {SharedCta} {CompleteTx} {Inc|Dec} <U32> (AT, FROM, SIZE, AT);
    "cp.reduce.async.bulk" {Global} {SharedCta} {BulkGroup} {LOGIC} [CacheHint] <B32|B64> (AT, FROM, SIZE, POLICY);
    "cp.reduce.async.bulk" {Global} {SharedCta} {BulkGroup} {Add} [CacheHint] <WORD|U64|F32|F64> (AT, FROM, SIZE, POLICY);
    "cp.reduce.async.bulk" {Global} {SharedCta} {BulkGroup} {Add} {Noftz} [CacheHint] <F16|Bf16> (AT, FROM, SIZE, POLICY);
    "cp.reduce.async.bulk" {Global} {SharedCta} {BulkGroup} {Min|Max} [CacheHint] <WORD|U64|S64|F16|Bf16> (AT, FROM, SIZE, POLICY);
    "cp.reduce.async.bulk" {Global} {SharedCta} {BulkGroup} {Inc|Dec} [CacheHint] <U32> (AT, FROM, SIZE, POLICY);
    "cp.async.bulk.tensor" "cp.async.bulk.prefetch.tensor" "cp.reduce.async.bulk.tensor" since 90 8.0;
    "tensormap.cp_fenceproxy" since 90 8.3;
    "tensormap.replace" only 90 8.3;

    "st.async" {CompleteTx} [Weak|Cluster] [SHARED] [V2|V4] <B32|B64|WORD|U64|S64|F32|F64> (AT, A.vector(), AT)
        never {Cluster} with {OWN_SHARED} since 90 8.1;
    "red.async" {Relaxed} {Cluster} {CompleteTx} {LOGIC} [SharedCluster] <B32> (AT, A, AT) since 90 8.1;
    "red.async" {Relaxed} {Cluster} {CompleteTx} {Add} [SharedCluster] <WORD|U64|S64> (AT, A, AT) since 90 8.1;
    "red.async" {Relaxed} {Cluster} {CompleteTx} {Min|Max} [SharedCluster] <WORD> (AT, A, AT) since 90 8.1;
    "red.async" {Relaxed} {Cluster} {CompleteTx} {Inc|Dec} [SharedCluster] <U32> (AT, A, AT) since 90 8.1;

    "mbarrier.init" [OWN_SHARED] <B64> (AT, COUNT) since 80 7.0;
    "mbarrier.inval" [OWN_SHARED] <B64> (AT) since 80 7.0;
    "mbarrier.pending_count" <B64> (result(U32), A) since 80 7.0;
    "mbarrier.expect_tx" "mbarrier.complete_tx" [Relaxed] [NEAR] [SHARED] <B64> (AT, COUNT)
        both {Relaxed} {NEAR} since 90 8.0;
    "mbarrier.arrive" "mbarrier.arrive_drop" [Release|Relaxed] [NEAR] [OWN_SHARED] <B64> (STATE, AT)
        both {Release|Relaxed} {NEAR} since 80 7.0, {Release|NEAR} 80 8.0, {Relaxed} 90 8.6;
    "mbarrier.arrive.expect_tx" "mbarrier.arrive_drop.expect_tx" [Release|Relaxed] [NEAR] [OWN_SHARED] <B64> (STATE, AT, COUNT)
        both {Release|Relaxed} {NEAR} since 90 8.0, {Relaxed} 90 8.6;
    "mbarrier.arrive" "mbarrier.arrive_drop" [Release|Relaxed] [NEAR] [OWN_SHARED] <B64> (STATE, AT, COUNT.positive())
        both {Release|Relaxed} {NEAR} since 90 7.8, {Release|NEAR} 90 8.0, {Relaxed} 90 8.6;
    "mbarrier.arrive" "mbarrier.arrive_drop" {SharedCluster} [Release|Relaxed] [NEAR] <B64> (SINK, AT, COUNT.opt())
        both {Release|Relaxed} {NEAR} since 90 8.0, {Relaxed} 90 8.6;
    "mbarrier.arrive.expect_tx" "mbarrier.arrive_drop.expect_tx" {SharedCluster} [Release|Relaxed] [NEAR] <B64>
        (SINK, AT, COUNT)
        both {Release|Relaxed} {NEAR} since 90 8.0, {Relaxed} 90 8.6;
    "mbarrier.arrive" "mbarrier.arrive_drop" {NoComplete} [Release] [Cta] [OWN_SHARED] <B64> (STATE, AT, COUNT.positive())
        both {Release} {Cta} since 80 7.0, {Release} 80 8.0;
    "mbarrier.test_wait" [Acquire|Relaxed] [NEAR] [OWN_SHARED] <B64> (DONE, AT, A)
        both {Acquire|Relaxed} {NEAR} since 80 7.0, {Acquire|NEAR} 80 8.0, {Relaxed} 90 8.6;
    "mbarrier.test_wait" {Parity} [Acquire|Relaxed] [NEAR] [OWN_SHARED] <B64> (DONE, AT, COUNT.bound(AtMost(1)))
        both {Acquire|Relaxed} {NEAR} since 80 7.1, {Acquire|NEAR} 80 8.0, {Relaxed} 90 8.6;
    "mbarrier.try_wait" [Acquire|Relaxed] [NEAR] [OWN_SHARED] <B64> (DONE, AT, A, COUNT.opt())
        both {Acquire|Relaxed} {NEAR} since 90 7.8, {Acquire|NEAR} 90 8.0, {Relaxed} 90 8.6;
    "mbarrier.try_wait" {Parity} [Acquire|Relaxed] [NEAR] [OWN_SHARED] <B64> (DONE, AT, COUNT.bound(AtMost(1)), COUNT.opt())
        both {Acquire|Relaxed} {NEAR} since 90 7.8, {Acquire|NEAR} 90 8.0, {Relaxed} 90 8.6;
}
