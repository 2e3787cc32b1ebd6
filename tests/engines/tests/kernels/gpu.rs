//! Running a case through a CUDA driver. `printf` output goes to the terminal, to be compared by eye.

use std::ffi::{CString, c_void};
use std::ptr::null_mut;

use anywarp_driver::Driver;
use anywarp_sys::driver::{CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, CUlaunchAttribute, CUlaunchConfig};

use crate::case::Case;

pub fn check(text: &str, case: &Case) {
    let driver = Driver::load().unwrap();
    let (text, name) = (CString::new(text).unwrap(), CString::new(&*case.kernel).unwrap());
    let (mut context, mut module, mut function) = (null_mut(), null_mut(), null_mut());
    // SAFETY: each call gets live buffers of the sizes that it is told, and handles from the calls before it.
    unsafe {
        driver.cuInit(0).unwrap();
        driver.cuDevicePrimaryCtxRetain(&mut context, 0).unwrap();
        driver.cuCtxSetCurrent(context).unwrap();
        driver.cuModuleLoadData(&mut module, text.as_ptr().cast()).unwrap();
        driver.cuModuleGetFunction(&mut function, module, name.as_ptr()).unwrap();
        let mut values = case.arguments(|bytes| {
            let mut address = 0;
            driver.cuMemAlloc_v2(&mut address, bytes.len()).unwrap();
            driver.cuMemcpyHtoD_v2(address, bytes.as_ptr().cast(), bytes.len()).unwrap();
            address
        });
        let mut table: Vec<*mut c_void> =
            values.iter_mut().map(|value| std::ptr::from_mut(value).cast()).collect();
        let mut cluster =
            CUlaunchAttribute { id: CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, ..Default::default() };
        (&raw mut cluster.value)
            .cast::<[u32; 3]>()
            .write(case.cluster.map_or([0; 3], |size| size.to_array()));
        let mut config =
            CUlaunchConfig { sharedMemBytes: case.shared, attrs: &mut cluster, ..Default::default() };
        [config.gridDimX, config.gridDimY, config.gridDimZ] = case.grid.to_array();
        [config.blockDimX, config.blockDimY, config.blockDimZ] = case.block.to_array();
        config.numAttrs = case.cluster.is_some().into();
        driver.cuLaunchKernelEx(&config, function, table.as_mut_ptr(), null_mut()).unwrap();
        let code = driver.cuCtxSynchronize().err().map(|error| error.code());
        assert_eq!(code, case.failure.as_ref().map(|(code, _)| *code));
        if code.is_none() {
            case.check_buffers(&values, |address, size| {
                let mut bytes = vec![0u8; size];
                driver.cuMemcpyDtoH_v2(bytes.as_mut_ptr().cast(), address, size).unwrap();
                bytes
            });
        }
    }
}
