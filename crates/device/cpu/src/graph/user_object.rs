//! User objects: resources of the program that graphs keep alive.

use std::sync::Arc;

use anywarp_sys::driver::*;
use parking_lot::Mutex;

use super::Graph;
use crate::{Handle, HostCall, Result, ensure, process};

/// A destructor that runs when the program, and every graph, executable and launch, has let go.
pub struct UserObject {
    /// Its handle.
    pub handle: Handle,
    destructor: HostCall,
    /// The program's references, with the object itself while there are any.
    held: Mutex<(u64, Option<Arc<Self>>)>,
}

impl UserObject {
    /// Makes an object to which the program has `count` references.
    pub fn create(destructor: HostCall, count: u32) -> Result<Arc<Self>> {
        check_count(count)?;
        let object = Arc::new(Self { handle: Handle::fresh(), destructor, held: Mutex::default() });
        process().user_objects.insert(object.handle, Arc::downgrade(&object));
        object.retain(count).map(|()| object)
    }

    /// The object with this handle.
    pub fn find(handle: Handle) -> Result<Arc<Self>> {
        Ok(process()
            .user_objects
            .get(handle)
            .and_then(|object| object.upgrade())
            .ok_or(CUDA_ERROR_INVALID_VALUE)?)
    }

    /// Adds to the program's references.
    pub fn retain(self: &Arc<Self>, count: u32) -> Result {
        check_count(count)?;
        let mut held = self.held.lock();
        *held = (held.0 + u64::from(count), Some(self.clone()));
        Ok(())
    }

    /// Drops some of them.
    pub fn release(self: &Arc<Self>, count: u32) -> Result {
        check_count(count)?;
        let mut held = self.held.lock();
        let left = held.0.checked_sub(count.into()).ok_or(CUDA_ERROR_INVALID_VALUE)?;
        *held = (left, (left > 0).then(|| self.clone()));
        Ok(())
    }
}

impl Drop for UserObject {
    fn drop(&mut self) {
        process().user_objects.remove(self.handle);
        let destructor = self.destructor;
        if let Err(error) = process().destructors.push(move || destructor.call()) {
            error.report();
        }
    }
}

fn check_count(count: u32) -> Result {
    ensure((1..=i32::MAX as u32).contains(&count))
}

impl Graph {
    /// Gives the graph references to an object: new ones, or with `moved` the program's own.
    pub fn retain(&self, object: &Arc<UserObject>, count: u32, moved: bool) -> Result {
        if moved { object.release(count) } else { check_count(count) }?;
        self.state.lock().user_objects.entry(object.handle).or_insert_with(|| (object.clone(), 0)).1 +=
            u64::from(count);
        Ok(())
    }

    /// Drops some of the graph's references.
    pub fn release(&self, object: &Arc<UserObject>, count: u32) -> Result {
        let objects = &mut self.state.lock().user_objects;
        let (_, held) = objects.get_mut(&object.handle).ok_or(CUDA_ERROR_INVALID_VALUE)?;
        ensure((1..=*held).contains(&count.into()))?;
        *held -= u64::from(count);
        if *held == 0 {
            objects.remove(&object.handle);
        }
        Ok(())
    }
}
