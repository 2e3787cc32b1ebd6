//! The manual's instructions and special registers.

/// Each row lists opcodes and their operands, one letter each. Those after `?` are optional.
///
/// | Letter | Operand |
/// |---|---|
/// | `d`, `a` | a destination, a source of the first type |
/// | `b` | a source of the second type |
/// | `D`, `A`, `B` | the same, in a register that may be wider than the type |
/// | `w`, `c` | a destination, a source of the first type, or of twice its size with `.wide` |
/// | `j`, `i` | a 32-bit destination, a 32-bit source |
/// | `q`, `p` | a predicate destination, a predicate source |
/// | `m` | an address |
/// | `*` | anything |
///
/// A lone `~` leaves the operands to whoever gives the instruction its meaning. An opcode with a dot applies
/// when the instruction has that modifier, and comes before the plain opcode.
const INSTRUCTIONS: &[(&str, &str)] = &[
    ("st.async st.bulk red.async cvt.pack cvt.rs", "~"),
    ("abs neg not cnot brev rcp sqrt rsqrt sin cos lg2 ex2 tanh mov", "da"),
    ("add addc sub subc mul24 div rem and or xor copysign", "daa"),
    ("min max", "daa?a"),
    ("madc mad24 fma sad", "daaa"),
    ("mul", "waa"),
    ("mad", "waac"),
    ("popc clz bfind getctarank", "ja"),
    ("shl shr szext mapa", "dai"),
    ("bfe", "daii"),
    ("bfi", "daaii"),
    ("bmsk", "jii"),
    ("fns prmt shf dp4a dp2a", "jiii"),
    ("lop3", "jiii*?p"),
    ("testp", "qa"),
    ("set", "dbb?p"),
    ("setp", "qaa?p"),
    ("selp", "daap"),
    ("slct", "daab"),
    ("cvt", "DB?B"),
    ("cvta", "d*"),
    ("isspacep", "q*"),
    ("ld ldu", "Dm?*"),
    ("st", "mA?*"),
    ("atom", "dma?**"),
    ("red", "ma?*"),
    ("shfl", "daii?i"),
    ("vote", "dp?i"),
    ("match", "jai"),
    ("redux", "dai"),
    ("activemask stacksave", "d"),
    ("stackrestore nanosleep", "a"),
    ("alloca", "da?*"),
    ("elect", "ji"),
    ("bra", "*"),
    ("brx", "i*"),
    ("ret exit trap brkpt membar griddepcontrol", ""),
    ("call bar barrier fence mbarrier cp prefetch prefetchu applypriority discard createpolicy", "~"),
    ("pmevent setmaxnreg tex tld4 txq istypep suld sust sured suq", "~"),
    ("wmma mma ldmatrix stmatrix movmatrix wgmma tcgen05 multimem tensormap clusterlaunchcontrol", "~"),
    ("vadd vsub vabsdiff vmin vmax vshl vshr vmad vset", "~"),
    ("vadd2 vsub2 vavrg2 vabsdiff2 vmin2 vmax2 vset2 vadd4 vsub4 vavrg4 vabsdiff4 vmin4 vmax4 vset4", "~"),
];

/// The manual's spelling of an opcode, and the operands that it takes with these modifiers.
pub(crate) fn instruction(opcode: &str, modifiers: &[String]) -> Option<(&'static str, &'static str)> {
    INSTRUCTIONS.iter().find_map(|&(names, operands)| {
        names.split(' ').find_map(|name| {
            let (name, modifier) = name.split_once('.').unwrap_or((name, ""));
            let applies = name == opcode && (modifier.is_empty() || modifiers.iter().any(|m| m == modifier));
            applies.then_some((name, operands))
        })
    })
}

/// Special registers with `.x`, `.y` and `.z`.
const VECTORS: &str = "tid ntid ctaid nctaid clusterid nclusterid cluster_ctaid cluster_nctaid";

const SCALARS: &str = "laneid warpid nwarpid smid nsmid gridid is_explicit_cluster cluster_ctarank \
    cluster_nctarank lanemask_eq lanemask_le lanemask_lt lanemask_ge lanemask_gt clock clock_hi clock64 \
    globaltimer globaltimer_lo globaltimer_hi total_smem_size aggr_smem_size dynamic_smem_size \
    current_graph_exec reserved_smem_offset_begin reserved_smem_offset_end reserved_smem_offset_cap \
    reserved_smem_offset_0 reserved_smem_offset_1 pm0 pm1 pm2 pm3 pm4 pm5 pm6 pm7 \
    pm0_64 pm1_64 pm2_64 pm3_64 pm4_64 pm5_64 pm6_64 pm7_64";

pub(crate) enum Special {
    Vector(&'static str),
    Scalar(&'static str, u8),
}

pub(crate) fn special_register(name: &str) -> Option<Special> {
    let name = name.strip_prefix('%')?;
    if let Some(number) = name.strip_prefix("envreg") {
        return number
            .parse()
            .ok()
            .filter(|&number| number < 32)
            .map(|number| Special::Scalar("envreg", number));
    }
    let find = |names: &'static str| names.split(' ').find(|&known| known == name);
    find(VECTORS).map(Special::Vector).or_else(|| find(SCALARS).map(|name| Special::Scalar(name, 0)))
}
