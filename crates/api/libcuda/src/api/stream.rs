//! Streams.

use anywarp_launch::{AttributeId, AttributeValue};

use super::prelude::*;

pub(super) fn attribute_bytes(value: CUlaunchAttributeValue) -> AttributeValue {
    // SAFETY: the union is plain bytes of this size, and each attribute reads only those that it defines.
    unsafe { std::mem::transmute(value) }
}

pub(super) fn attribute_union(bytes: AttributeValue) -> CUlaunchAttributeValue {
    CUlaunchAttributeValue { pad: bytes.map(|byte| byte as c_char) }
}

pub(super) fn host_call(function: CUhostFn, data: *mut c_void) -> Result<HostCall> {
    // SAFETY: the program gives the function for the driver to call with this argument.
    Ok(unsafe { HostCall::new(function.ok_or(CUDA_ERROR_INVALID_VALUE)?, data) })
}

fn wait_word(stream: &Stream, word: Word, value: u64, flags: c_uint) -> Result {
    let conditions = [WordCondition::AtLeast, WordCondition::Equal, WordCondition::And, WordCondition::Nor];
    stream.wait_word(word, *conditions.get(flags as usize).ok_or(CUDA_ERROR_INVALID_VALUE)?, value)
}

fn write_word(stream: &Stream, word: Word, value: u64, flags: c_uint) -> Result {
    ensure(flags <= CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER)?;
    stream.write_word(word, value)
}

impl Api {
    pub fn cuStreamCreate(self, stream: Out<CUstream>, flags: c_uint) -> Result {
        self.cuStreamCreateWithPriority(stream, flags, 0)
    }

    pub fn cuStreamCreateWithPriority(self, stream: Out<CUstream>, flags: c_uint, priority: c_int) -> Result {
        stream.handle(Stream::create(Context::working()?, flags, priority)?.handle())
    }

    pub fn cuStreamDestroy_v2(self, stream: Handle) -> Result {
        Stream::find(stream).map(|stream| stream.destroy())
    }

    pub fn cuStreamGetPriority(self, stream: Stream, priority: Out<c_int>) -> Result {
        priority.set(stream.attributes().priority)
    }

    pub fn cuStreamGetDevice(self, stream: Stream, device: Out<CUdevice>) -> Result {
        device.set(stream.context.device.ordinal)
    }

    pub fn cuStreamGetFlags(self, stream: Stream, flags: Out<c_uint>) -> Result {
        flags.set(stream.flags())
    }

    pub fn cuStreamGetId(self, stream: Stream, id: Out<u64>) -> Result {
        id.set(stream.handle().0)
    }

    pub fn cuStreamGetCtx(self, stream: Stream, context: Out<CUcontext>) -> Result {
        context.handle(stream.context.handle)
    }

    pub fn cuStreamGetCtx_v2(
        self,
        stream: Stream,
        context: Option<Out<CUcontext>>,
        green: Option<Out<CUgreenCtx>>,
    ) -> Result {
        context.set(pointer(stream.context.handle)).and(green.set(std::ptr::null_mut()))
    }

    pub fn cuStreamGetAttribute(
        self,
        stream: Stream,
        id: AttributeId,
        value: Out<CUlaunchAttributeValue>,
    ) -> Result {
        ensure(id.applies_to_streams())?;
        value.set(attribute_union(stream.attributes().get(id)))
    }

    pub fn cuStreamSetAttribute(
        self,
        stream: Stream,
        id: AttributeId,
        In(value): In<CUlaunchAttributeValue>,
    ) -> Result {
        stream.set_attribute(id, &attribute_bytes(value))
    }

    pub fn cuStreamCopyAttributes(self, target: Stream, source: Stream) -> Result {
        target.copy_attributes(&source)
    }

    pub fn cuStreamQuery(self, stream: Stream) -> Result {
        stream.query()
    }

    pub fn cuStreamSynchronize(self, stream: Stream) -> Result {
        stream.synchronize()
    }

    pub fn cuLaunchHostFunc(self, stream: Stream, function: CUhostFn, data: *mut c_void) -> Result {
        stream.call(host_call(function, data)?)
    }

    pub fn cuStreamAddCallback(
        self,
        stream: Handle,
        callback: CUstreamCallback,
        data: u64,
        flags: c_uint,
    ) -> Result {
        let callback = callback.filter(|_| flags == 0).ok_or(CUDA_ERROR_INVALID_VALUE)?;
        self.stream(pointer(stream))?.add_callback(move |status| {
            let status = status.map_or_else(|error| error.code(), |()| CUDA_SUCCESS);
            // SAFETY: the program gives the function for the driver to call with these arguments.
            unsafe { callback(pointer(stream), status, data as *mut c_void) }
        })
    }

    pub fn cuStreamWaitValue32_v2(self, stream: Stream, address: u64, value: u32, flags: c_uint) -> Result {
        wait_word(&stream, Word::new(address, false)?, value.into(), flags)
    }

    pub fn cuStreamWaitValue64_v2(self, stream: Stream, address: u64, value: u64, flags: c_uint) -> Result {
        wait_word(&stream, Word::new(address, true)?, value, flags)
    }

    pub fn cuStreamWriteValue32_v2(self, stream: Stream, address: u64, value: u32, flags: c_uint) -> Result {
        write_word(&stream, Word::new(address, false)?, value.into(), flags)
    }

    pub fn cuStreamWriteValue64_v2(self, stream: Stream, address: u64, value: u64, flags: c_uint) -> Result {
        write_word(&stream, Word::new(address, true)?, value, flags)
    }
}
