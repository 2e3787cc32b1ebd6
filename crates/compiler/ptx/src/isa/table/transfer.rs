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

instructions! {
    Transfer;
    CpAsync "cp.async" => performs(transfer::copy) {
        {Ca} {OWN_SHARED} {Global} [CacheHint] [PREFETCH] (AT, FROM, immediate(4, 16).bound(PowerOfTwo), COUNT.opt(), POLICY) since 80 7.0 waiving {SharedCta};
        {Cg} {OWN_SHARED} {Global} [CacheHint] [PREFETCH] (AT, FROM, immediate(16, 16), COUNT.opt(), POLICY) since 80 7.0 waiving {SharedCta};
        {Ca} {OWN_SHARED} {Global} [CacheHint] [PREFETCH] (AT, FROM, immediate(4, 16).bound(PowerOfTwo), TEST, POLICY) since 80 7.5 waiving {SharedCta};
        {Cg} {OWN_SHARED} {Global} [CacheHint] [PREFETCH] (AT, FROM, immediate(16, 16), TEST, POLICY) since 80 7.5 waiving {SharedCta};
    }
    CpAsyncCommitGroup "cp.async.commit_group", CpAsyncWaitAll "cp.async.wait_all", CpAsyncWaitGroup "cp.async.wait_group"
    => performs(transfer::group, CopyGroup) {
        CpAsyncCommitGroup|CpAsyncWaitAll () since 80 7.0;
        CpAsyncWaitGroup (GROUPS) since 80 7.0;
    }
    CpAsyncBulk "cp.async.bulk" => performs(transfer::copy_bulk) {
        {SharedCluster} {Global} {CompleteTx} [Multicast] [CacheHint]
            (AT, FROM, SIZE, AT, source(U16).with(any!(Multicast)), POLICY) ignoring {SCOPE};
        {SharedCta} {Global} {CompleteTx} [CacheHint] (AT, FROM, SIZE, AT, POLICY) ignoring {SCOPE} since 90 8.6;
        {SharedCluster} {SharedCta} {CompleteTx} (AT, FROM, SIZE, AT) ignoring {SCOPE};
        {Global} {SharedCta} {BulkGroup} [CacheHint] (AT, FROM, SIZE, POLICY) ignoring {SCOPE};
    }
    CpReduceAsyncBulk "cp.reduce.async.bulk" => performs(transfer::copy_bulk) {
        {SharedCluster} {SharedCta} {CompleteTx} {LOGIC} <B32> (AT, FROM, SIZE, AT);
        {SharedCluster} {SharedCta} {CompleteTx} {Add} <WORD|U64> (AT, FROM, SIZE, AT);
        {SharedCluster} {SharedCta} {CompleteTx} {Min|Max} <WORD> (AT, FROM, SIZE, AT);
        {SharedCluster} {SharedCta} {CompleteTx} {Inc|Dec} <U32> (AT, FROM, SIZE, AT);
        {Global} {SharedCta} {BulkGroup} {LOGIC} [CacheHint] <B32|B64> (AT, FROM, SIZE, POLICY);
        {Global} {SharedCta} {BulkGroup} {Add} [CacheHint] <WORD|U64|F32|F64> (AT, FROM, SIZE, POLICY);
        {Global} {SharedCta} {BulkGroup} {Add} {Noftz} [CacheHint] <F16|Bf16> (AT, FROM, SIZE, POLICY);
        {Global} {SharedCta} {BulkGroup} {Min|Max} [CacheHint] <WORD|U64|S64|F16|Bf16> (AT, FROM, SIZE, POLICY);
        {Global} {SharedCta} {BulkGroup} {Inc|Dec} [CacheHint] <U32> (AT, FROM, SIZE, POLICY);
    }
    CpAsyncBulkPrefetch "cp.async.bulk.prefetch", CpAsyncBulkCommitGroup "cp.async.bulk.commit_group",
    CpAsyncBulkWaitGroup "cp.async.bulk.wait_group" => performs(nothing) {
        CpAsyncBulkPrefetch {L2} {Global} [CacheHint] (AT, SIZE, POLICY) since 90 8.0;
        CpAsyncBulkCommitGroup () since 90 8.0;
        CpAsyncBulkWaitGroup [Read] (GROUPS) since 90 8.0;
    }
    CpAsyncBulkTensor "cp.async.bulk.tensor", CpAsyncBulkPrefetchTensor "cp.async.bulk.prefetch.tensor",
    CpReduceAsyncBulkTensor "cp.reduce.async.bulk.tensor" => refused("tensor maps are not supported") { (..) since 90 8.0; }
    TensormapCpFenceproxy "tensormap.cp_fenceproxy" => refused("this instruction is not supported") { (..) since 90 8.3; }
    TensormapReplace "tensormap.replace" => refused("this instruction is not supported") { (..) only 90 8.3; }
    StAsync "st.async", RedAsync "red.async" => performs(transfer::store, AsyncStore) {
        StAsync {CompleteTx} [Weak|Cluster] [SHARED] [V2|V4] <B32|B64|WORD|U64|S64|F32|F64> (AT, A.vector(), AT)
            never {Cluster} with {OWN_SHARED} since 90 8.1;
        RedAsync {Relaxed} {Cluster} {CompleteTx} {LOGIC} [SharedCluster] <B32> (AT, A, AT) since 90 8.1;
        RedAsync {Relaxed} {Cluster} {CompleteTx} {Add} [SharedCluster] <WORD|U64|S64> (AT, A, AT) since 90 8.1;
        RedAsync {Relaxed} {Cluster} {CompleteTx} {Min|Max} [SharedCluster] <WORD> (AT, A, AT) since 90 8.1;
        RedAsync {Relaxed} {Cluster} {CompleteTx} {Inc|Dec} [SharedCluster] <U32> (AT, A, AT) since 90 8.1;
    }
}

instructions! {
    Mbarrier;
    Init "mbarrier.init", Inval "mbarrier.inval", PendingCount "mbarrier.pending_count", ExpectTx "mbarrier.expect_tx",
    CompleteTx "mbarrier.complete_tx" => performs(transfer::mbarrier, Upkeep) {
        Init [OWN_SHARED] <B64> (AT, COUNT) since 80 7.0;
        Inval [OWN_SHARED] <B64> (AT) since 80 7.0;
        PendingCount <B64> (result(U32), A) since 80 7.0;
        ExpectTx|CompleteTx [Relaxed] [NEAR] [SHARED] <B64> (AT, COUNT) both {Relaxed} {NEAR} since 90 8.0;
    }
    Arrive "mbarrier.arrive", ArriveDrop "mbarrier.arrive_drop", ArriveExpectTx "mbarrier.arrive.expect_tx",
    ArriveDropExpectTx "mbarrier.arrive_drop.expect_tx" => performs(transfer::arrive, Arrival) {
        Arrive|ArriveDrop [Release|Relaxed] [NEAR] [OWN_SHARED] <B64> (STATE, AT)
            both {Release|Relaxed} {NEAR} since 80 7.0, {Release|NEAR} 80 8.0, {Relaxed} 90 8.6;
        ArriveExpectTx|ArriveDropExpectTx [Release|Relaxed] [NEAR] [OWN_SHARED] <B64> (STATE, AT, COUNT)
            both {Release|Relaxed} {NEAR} since 90 8.0, {Relaxed} 90 8.6;
        Arrive|ArriveDrop [Release|Relaxed] [NEAR] [OWN_SHARED] <B64> (STATE, AT, COUNT.positive())
            both {Release|Relaxed} {NEAR} since 90 7.8, {Release|NEAR} 90 8.0, {Relaxed} 90 8.6;
        Arrive|ArriveDrop {SharedCluster} [Release|Relaxed] [NEAR] <B64> (SINK, AT, COUNT.opt())
            both {Release|Relaxed} {NEAR} since 90 8.0, {Relaxed} 90 8.6;
        ArriveExpectTx|ArriveDropExpectTx {SharedCluster} [Release|Relaxed] [NEAR] <B64> (SINK, AT, COUNT)
            both {Release|Relaxed} {NEAR} since 90 8.0, {Relaxed} 90 8.6;
        Arrive|ArriveDrop {NoComplete} [Release] [Cta] [OWN_SHARED] <B64> (STATE, AT, COUNT.positive())
            both {Release} {Cta} since 80 7.0, {Release} 80 8.0;
    }
    TestWait "mbarrier.test_wait", TryWait "mbarrier.try_wait" => performs(transfer::test) {
        TestWait [Acquire|Relaxed] [NEAR] [OWN_SHARED] <B64> (DONE, AT, A)
            both {Acquire|Relaxed} {NEAR} since 80 7.0, {Acquire|NEAR} 80 8.0, {Relaxed} 90 8.6;
        TestWait {Parity} [Acquire|Relaxed] [NEAR] [OWN_SHARED] <B64> (DONE, AT, COUNT.bound(AtMost(1)))
            both {Acquire|Relaxed} {NEAR} since 80 7.1, {Acquire|NEAR} 80 8.0, {Relaxed} 90 8.6;
        TryWait [Acquire|Relaxed] [NEAR] [OWN_SHARED] <B64> (DONE, AT, A, COUNT.opt())
            both {Acquire|Relaxed} {NEAR} since 90 7.8, {Acquire|NEAR} 90 8.0, {Relaxed} 90 8.6;
        TryWait {Parity} [Acquire|Relaxed] [NEAR] [OWN_SHARED] <B64> (DONE, AT, COUNT.bound(AtMost(1)), COUNT.opt())
            both {Acquire|Relaxed} {NEAR} since 90 7.8, {Acquire|NEAR} 90 8.0, {Relaxed} 90 8.6;
    }
    CopyArrive "cp.async.mbarrier.arrive" => performs(transfer::arrive_after_copies) { [Noinc] [OWN_SHARED] <B64> (AT) since 80 7.0; }
}
