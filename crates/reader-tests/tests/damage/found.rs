//! Input that once broke a reader or the lowering.
