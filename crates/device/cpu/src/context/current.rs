//! Each thread's stack of contexts.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use anywarp_sys::driver::*;
use smallvec::SmallVec;

use super::is_primary;
use crate::{Context, Handle, Result, ensure, process};

thread_local! {
    // It has no destructor, because programs call CUDA from exit handlers, which run after those destructors.
    static STACK: ManuallyDrop<RefCell<SmallVec<[Handle; 8]>>> =
        const { ManuallyDrop::new(RefCell::new(SmallVec::new_const())) };
}

impl Context {
    /// The top of this thread's stack, or null.
    pub fn current_handle() -> Handle {
        STACK.with(|stack| stack.borrow().last().copied().unwrap_or(Handle::NULL))
    }

    /// This thread's context, whether or not it has failed.
    pub fn current() -> Result<Arc<Self>> {
        match Self::current_handle() {
            Handle::NULL => Err(CUDA_ERROR_INVALID_CONTEXT.into()),
            handle => Ok(process().contexts.get(handle).ok_or(CUDA_ERROR_CONTEXT_IS_DESTROYED)?),
        }
    }

    /// This thread's context, or its sticky error.
    pub fn working() -> Result<Arc<Self>> {
        let context = Self::current()?;
        context.check()?;
        Ok(context)
    }

    /// Makes a context current, keeping the one that was.
    pub fn push(handle: Handle) -> Result {
        ensure(handle != Handle::NULL)?;
        if !is_primary(handle) {
            Self::find(handle)?;
        }
        STACK.with(|stack| stack.borrow_mut().push(handle));
        Ok(())
    }

    /// Returns to the context that was current before, and gives the one that was left.
    pub fn pop() -> Result<Handle> {
        Ok(STACK.with(|stack| stack.borrow_mut().pop()).ok_or(CUDA_ERROR_INVALID_CONTEXT)?)
    }

    /// Replaces the current context. Null pops it.
    pub fn set_current(handle: Handle) -> Result {
        let previous = Self::pop();
        if handle == Handle::NULL {
            return Ok(());
        }
        Self::push(handle).inspect_err(|_| STACK.with(|stack| stack.borrow_mut().extend(previous)))
    }
}
