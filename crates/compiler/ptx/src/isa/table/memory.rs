//! Moves, loads, stores, addresses and atomics.

use super::*;

const NARROW: Types = any!(B8 | U8 | S8 | B16 | U16 | S16 | B32 | WORD | F32);
const LONG: Types = any!(B64 | U64 | S64 | F64);
const DATA: Types = any!(NARROW | LONG | B128);
const ADDRESS: Types = any!(U32 | U64);
const VECTOR: Modifiers = any!(V2 | V4);
const L1_EVICTION: Modifiers =
    any!(L1EvictNormal | L1EvictUnchanged | L1EvictFirst | L1EvictLast | L1NoAllocate);
const L2_EVICTION: Modifiers = any!(L2EvictNormal | L2EvictUnchanged | L2EvictFirst | L2EvictLast);
const PREFETCH: Modifiers = any!(L2Of64 | L2Of128 | L2Of256);
const LOAD_CACHE: Modifiers = any!(Ca | Cg | Cs | Lu | Cv);
const STORE_CACHE: Modifiers = any!(Wb | Cg | Cs | Wt);
const LENGTH: Modifiers = any!(VECTOR | V8);
const LOADED: Argument = D.wider().vector();
const STORED: Argument = A.wider().vector();
const POINTER: Argument = A.symbol();
const ORDER: Modifiers = any!(Relaxed | Acquire | Release | AcqRel);
const ONE_WAY: Modifiers = any!(Relaxed | Release);
const OLD: Argument = D.sink();

rules! {
    "mov" <Pred|INTEGER|F32|F64> (D, A.special().symbol());
    "mov" <BITS|B128> (D.pieces(), A.pieces().special().symbol());
    "mov" {VECTOR} <BITS|INTEGER|F32|F64> (D.vector(), A.vector().special());

    "ld" [Weak] [SPACE] [LOAD_CACHE] [LENGTH] <DATA> (LOADED, AT);
    "ld" [Weak] [Global] [LOAD_CACHE|L1_EVICTION] [CacheHint] [PREFETCH] [LENGTH] <DATA> (LOADED, AT, POLICY);
    "ld" {Global} {Nc} [Ca|Cg|Cs|L1_EVICTION] [CacheHint] [PREFETCH] [LENGTH] <DATA> (LOADED, AT, POLICY);
    "ld" {Volatile} [Global|SHARED] [LENGTH] <DATA> (LOADED, AT);
    "ld" {Volatile} [Global] [PREFETCH] [LENGTH] <DATA> (LOADED, AT);
    "ld" {Relaxed|Acquire} {SCOPE} {SHARED} [LENGTH] <DATA> (LOADED, AT);
    "ld" {Relaxed|Acquire} {SCOPE} [Global] [L1_EVICTION] [CacheHint] [PREFETCH] [LENGTH] <DATA> (LOADED, AT, POLICY);
    "ld" {Mmio} {Relaxed} {Sys} [Global] <DATA> (LOADED, AT);
    "ldu" [Global] [VECTOR] <DATA> (LOADED, AT) since 20 2.0;
    "st" [Weak] [Global|Local|SHARED|Param|ParamFunc] [STORE_CACHE] [LENGTH] <DATA> (AT, STORED);
    "st" [Weak] [Global] [STORE_CACHE|L1_EVICTION] [CacheHint] [LENGTH] <DATA> (AT, STORED, POLICY);
    "st" {Volatile} [Global|SHARED] [LENGTH] <DATA> (AT, STORED);
    "st" {ONE_WAY} {SCOPE} {SHARED} [LENGTH] <DATA> (AT, STORED);
    "st" {ONE_WAY} {SCOPE} [Global] [L1_EVICTION] [CacheHint] [LENGTH] <DATA> (AT, STORED, POLICY);
    "st" {Mmio} {Relaxed} {Sys} [Global] <DATA> (AT, STORED);
    "ld" {V4|V8} [Weak|Volatile|Relaxed|Acquire] [SCOPE] [Global] [Nc] [LOAD_CACHE|L1_EVICTION] [L2_EVICTION] [CacheHint]
        [PREFETCH] <DATA> (LOADED, AT, POLICY) since 100 8.8;
    "st" {V4|V8} [Weak|Volatile|ONE_WAY] [SCOPE] [Global] [STORE_CACHE|L1_EVICTION] [L2_EVICTION] [CacheHint] <DATA>
        (AT, STORED, POLICY) since 100 8.8;
    "st.bulk" since 100 8.6;

    "prefetch" {L1|L2} [Global|Local] (AT);
    "prefetch" {L2EvictLast|L2EvictNormal} [Global] (AT);
    "prefetch" {Tensormap} [Const|Param] (AT);
    "prefetchu" {L1} (AT);
    "applypriority" {L2EvictNormal} [Global] (AT, immediate(128, 128));
    "discard" {L2} [Global] (AT, immediate(128, 128)) since 80 7.4;
    "createpolicy.fractional" {L2_EVICTION} [L2EvictFirst|L2EvictUnchanged] <B64> (D, source(F32).opt());
    "createpolicy.range" {L2_EVICTION} [L2EvictFirst|L2EvictUnchanged] [Global] <B64> (D, AT, COUNT, COUNT);
    "createpolicy.cvt" {L2} <B64> (D, A) since 80 7.4;

    "cvta" {Global|Const|Local|SHARED|Param|ParamEntry} <ADDRESS> (D, POINTER) since 20 2.0, {Const} 20 3.1, {PARAM} 70 7.7;
    "cvta.to" {Global|Const|Local|SHARED|Param|ParamEntry} <ADDRESS> (D, A) since 20 2.0, {Const} 20 3.1, {PARAM} 70 7.7;
    "isspacep" {Global|Const|Local|SHARED|Param|ParamEntry} (result(Pred), source(U32).wider().symbol())
        since 20 2.0, {Const} 20 3.1, {PARAM} 70 7.7;
    "mapa" [SharedCluster] <ADDRESS|S32|S64> (D, POINTER, COUNT) since 90 7.8;
    "getctarank" [SharedCluster] <ADDRESS|S32|S64> (result(U32), POINTER) since 90 7.8;
    "stacksave" <ADDRESS> (D) since 52 7.3;
    "stackrestore" <ADDRESS> (A.register()) since 52 7.3;
    "alloca" <ADDRESS> (D, A, immediate(1, 1 << 23).bound(PowerOfTwo).opt()) since 52 7.3;

    "atom" {Exch} [ORDER] [SCOPE] [Global|SHARED] [CacheHint] <B32|B64> (OLD, AT, A, POLICY)
        never {CacheHint} with {SHARED} since 11 1.1, {SCOPE} 60 5.0;
    "atom" {LOGIC} [ORDER] [SCOPE] [Global|SHARED] [CacheHint] <B32|B64> (OLD, AT, A, POLICY)
        never {CacheHint} with {SHARED} since 11 1.1, <B64> 32 3.1, {SCOPE} 60 5.0;
    "atom" {Cas} [ORDER] [SCOPE] [Global|SHARED] <BITS> (OLD, AT, A, A) since 11 1.1, {SCOPE} 60 5.0, <B16> 70 6.3;
    "atom" {Exch} [ORDER] [SCOPE] [Global|SHARED] [CacheHint] <B128> (OLD, AT, A, POLICY)
        never {CacheHint} with {SHARED} since 90 8.3;
    "atom" {Cas} [ORDER] [SCOPE] [Global|SHARED] <B128> (OLD, AT, A, A) since 90 8.3;
    "atom" {Add} [ORDER] [SCOPE] [Global|SHARED] [CacheHint] <WORD|U64|F32|F64> (OLD, AT, A, POLICY)
        never {CacheHint} with {SHARED} since 11 1.1, <F32> 20 2.0, {SCOPE} <F64> 60 5.0;
    "atom" {Inc|Dec} [ORDER] [SCOPE] [Global|SHARED] [CacheHint] <U32> (OLD, AT, A, POLICY)
        never {CacheHint} with {SHARED} since 11 1.1, {SCOPE} 60 5.0;
    "atom" {Min|Max} [ORDER] [SCOPE] [Global|SHARED] [CacheHint] <WORD|U64|S64> (OLD, AT, A, POLICY)
        never {CacheHint} with {SHARED} since 11 1.1, <U64|S64> 32 3.1, {SCOPE} 60 5.0;
    "atom" {Add} {Noftz} [ORDER] [SCOPE] [Global|SHARED] [CacheHint] <HALF|BRAIN> (OLD, AT, A, POLICY)
        never {CacheHint} with {SHARED} since 60 6.2, <F16> 70 6.3, <BRAIN> 90 7.8;
    "atom" {Add} {VECTOR} [ORDER] [SCOPE] [Global] [CacheHint] <F32> (OLD.vector(), AT, A.vector(), POLICY) since 90 8.1;
    "atom" {Add|Min|Max} {Noftz} {LENGTH} [ORDER] [SCOPE] [Global] [CacheHint] <HALF|BRAIN>
        (OLD.vector(), AT, A.vector(), POLICY) since 90 8.1;
    "red" {LOGIC} [ONE_WAY] [SCOPE] [Global|SHARED] [CacheHint] <B32|B64> (AT, A, POLICY)
        never {CacheHint} with {SHARED} since 11 1.2, <B64> 32 3.1, {SCOPE} 60 5.0;
    "red" {Add} [ONE_WAY] [SCOPE] [Global|SHARED] [CacheHint] <WORD|U64|F32|F64> (AT, A, POLICY)
        never {CacheHint} with {SHARED} since 11 1.2, <F32> 20 2.0, {SCOPE} <F64> 60 5.0;
    "red" {Inc|Dec} [ONE_WAY] [SCOPE] [Global|SHARED] [CacheHint] <U32> (AT, A, POLICY)
        never {CacheHint} with {SHARED} since 11 1.2, {SCOPE} 60 5.0;
    "red" {Min|Max} [ONE_WAY] [SCOPE] [Global|SHARED] [CacheHint] <WORD|U64|S64> (AT, A, POLICY)
        never {CacheHint} with {SHARED} since 11 1.2, <U64|S64> 32 3.1, {SCOPE} 60 5.0;
    "red" {Add} {Noftz} [ONE_WAY] [SCOPE] [Global|SHARED] [CacheHint] <HALF|BRAIN> (AT, A, POLICY)
        never {CacheHint} with {SHARED} since 60 6.2, <F16> 70 6.3, <BRAIN> 90 7.8;
    "red" {Add} {VECTOR} [ONE_WAY] [SCOPE] [Global] [CacheHint] <F32> (AT, A.vector(), POLICY) since 90 8.1;
    "red" {Add|Min|Max} {Noftz} {LENGTH} [ONE_WAY] [SCOPE] [Global] [CacheHint] <HALF|BRAIN> (AT, A.vector(), POLICY) since 90 8.1;
    "multimem" since 90 8.1;
}
