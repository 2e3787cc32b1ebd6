//! What the extension says about itself, its cache, and every way of using it wrongly.

use std::ptr;

use ash::vk::{self, Handle};

use crate::gpu::{Gpu, PTX, WORDS, shaped};
use crate::harness::{inside, layered, on_gpu, on_lavapipe, run};

const FAILED: vk::Result = vk::Result::ERROR_INITIALIZATION_FAILED;
const INVALID: vk::Result = vk::Result::ERROR_VALIDATION_FAILED_EXT;

/// Checks that `module` has a working `advance`.
fn works(gpu: &Gpu, module: vk::CudaModuleNV) {
    let (advance, data) = (gpu.function_in(module, c"advance").unwrap(), gpu.buffer());
    gpu.run(&[gpu.record(|commands| gpu.advance(commands, advance, &data, [3, 8]))]).unwrap();
    assert_eq!(data.read(WORDS), [8; WORDS]);
}

#[test]
fn the_device_reports_the_extension_its_feature_and_the_chosen_capability() {
    if on_gpu() {
        return;
    }
    inside(
        || run(&["--arch", "sm_86"]),
        |gpu| unsafe {
            let all = gpu.instance.enumerate_device_extension_properties(gpu.physical).unwrap();
            let ours =
                all.iter().filter(|it| it.extension_name_as_c_str() == Ok(c"VK_NV_cuda_kernel_launch"));
            assert_eq!(ours.map(|it| it.spec_version).collect::<Vec<_>>(), [2]);
            let (mut room, mut list) = (all.len() as u32 - 1, all.clone());
            let enumerate = gpu.instance.fp_v1_0().enumerate_device_extension_properties;
            assert_eq!(
                enumerate(gpu.physical, ptr::null(), &mut room, list.as_mut_ptr()),
                vk::Result::INCOMPLETE
            );

            let (mut ours, mut behind) = (
                vk::PhysicalDeviceCudaKernelLaunchFeaturesNV::default(),
                vk::PhysicalDeviceVulkan12Features::default(),
            );
            let mut features =
                vk::PhysicalDeviceFeatures2::default().push_next(&mut behind).push_next(&mut ours);
            gpu.instance.get_physical_device_features2(gpu.physical, &mut features);
            assert!(!features.p_next.is_null());
            assert_eq!([ours.cuda_kernel_launch_features, behind.buffer_device_address], [vk::TRUE; 2]);
            let mut ours = vk::PhysicalDeviceCudaKernelLaunchPropertiesNV::default();
            gpu.instance.get_physical_device_properties2(
                gpu.physical,
                &mut vk::PhysicalDeviceProperties2::default().push_next(&mut ours),
            );
            assert_eq!([ours.compute_capability_major, ours.compute_capability_minor], [8, 6]);

            assert_eq!(gpu.module(PTX.replace("sm_70", "sm_90").replace("7.0", "8.0")), Err(FAILED));
            gpu.was_told(&["this PTX is for sm_90, and the device is sm_86"]);
        },
    );
}

#[test]
fn ptx_works_with_or_without_a_final_nul_and_nothing_past_its_size_is_read() {
    layered(|gpu| {
        works(gpu, gpu.module(format!("{PTX}\0")).unwrap());
        works(gpu, gpu.module(&format!("{PTX} not PTX")[..PTX.len()]).unwrap());
        works(gpu, gpu.module(format!("\u{feff}{PTX}")).unwrap());
    });
}

#[test]
fn a_cache_follows_the_two_call_rule_and_damage_to_it_is_found() {
    layered(|gpu| unsafe {
        let module = gpu.module(PTX).unwrap();
        let get = |size: &mut usize, out: *mut u8| {
            (gpu.cuda.fp().get_cuda_module_cache_nv)(gpu.device.handle(), module, size, out.cast())
        };
        let mut size = 0;
        assert_eq!(get(&mut size, ptr::null_mut()), vk::Result::SUCCESS);
        let mut cache = vec![0xaa; size + 9];
        let mut room = size - 1;
        assert_eq!((get(&mut room, cache.as_mut_ptr()), room), (vk::Result::INCOMPLETE, 0));
        assert!(cache.iter().all(|byte| *byte == 0xaa));

        room = cache.len();
        assert_eq!((get(&mut room, cache.as_mut_ptr()), room), (vk::Result::SUCCESS, size));
        assert_eq!(gpu.module(&cache[..size - 1]), Err(FAILED));
        gpu.was_told(&["the cache is cut short"]);
        let again = gpu.module(&cache[..size]).unwrap();
        works(gpu, again);
        assert_eq!(gpu.cuda.get_cuda_module_cache(again).unwrap(), cache[..size]);
        cache[size / 2] ^= 1;
        assert_eq!(gpu.module(&cache[..size]), Err(FAILED));
        gpu.was_told(&["the cache is damaged", "help: create it from its PTX again"]);
    });
}

/// Release 0.1.0 wrote this file, which must never be written again.
#[test]
fn a_cache_of_format_1_still_opens() {
    layered(|gpu| works(gpu, gpu.module(include_bytes!("../shaders/format_1.cache")).unwrap()));
}

#[test]
fn bad_modules_and_functions_fail_with_a_reason() {
    let output = layered(|gpu| {
        let typo = PTX.replace("mad.wide", "mud.wide");
        let cases: [(&[u8], _); 4] = [
            (b"hello", "PTX"),
            (b"", "dataSize is 0"),
            (&[0xff; 64], "PTX"),
            (typo.as_bytes(), "mud.wide.u32 at"),
        ];
        for (data, reason) in cases {
            assert_eq!(gpu.module(data), Err(FAILED));
            gpu.was_told(&["cannot create a CUDA module", reason]);
        }
        let module = gpu.module(PTX).unwrap();
        for (name, reason) in
            [(c"absent", "it has `advance`, "), (c"scale", "its mangled name, `_Z5scalePff`")]
        {
            assert_eq!(gpu.function_in(module, name), Err(FAILED));
            gpu.was_told(&["the module has no kernel named", reason]);
        }
        unsafe { gpu.cuda.destroy_cuda_module(module, None) };
        assert_eq!(gpu.function_in(module, c"advance"), Err(FAILED));
        gpu.was_told(&["the module was destroyed"]);
    });
    output.inspect(|it| {
        assert!(
            it.err
                .contains("anywarp: cannot create a CUDA function: the module has no kernel named `absent`")
        )
    });
}

#[test]
fn a_kernel_that_the_cpu_cannot_run_is_refused_when_its_function_is_made() {
    on_lavapipe(|gpu| {
        let sample = ".entry sample() { .reg .b32 %r; mov.u32 %r, %pm0; }";
        let module = gpu.module(format!("{PTX}{sample}")).unwrap();
        assert_eq!(gpu.function_in(module, c"sample"), Err(FAILED));
        gpu.was_told(&["cannot create a CUDA function", "%pm0"]);
        works(gpu, module);
    });
}

#[test]
fn an_invalid_launch_is_explained_and_fails_the_end_of_its_buffer() {
    let output = layered(|gpu| unsafe {
        let (advance, bounded, stale, data) =
            (gpu.function(c"advance"), gpu.function(c"bounded"), gpu.function(c"advance"), gpu.buffer());
        gpu.cuda.destroy_cuda_function(stale, None);
        let arguments = [(&raw const data.address).cast(); 3];
        let with_null = [arguments[0], ptr::null(), arguments[0]];
        let good = shaped(advance, 2, 32).params(&arguments);
        let most =
            gpu.instance.get_physical_device_properties(gpu.physical).limits.max_compute_work_group_count;
        type Info<'a> = vk::CudaLaunchInfoNV<'a>;
        let cases: [(Info, &[&str]); 16] = [
            (good.grid_dim_x(most[0] + 1), &["gridDimX-09406", &format!("allows {}", most[0])]),
            (good.grid_dim_y(most[1] + 1), &["gridDimY-09407"]),
            (good.grid_dim_z(most[2] + 1), &["gridDimZ-09408"]),
            (good.params(&arguments[..2]), &["paramCount-09409", "it has 3 parameters, and paramCount is 2"]),
            (Info { p_params: ptr::null(), ..good }, &["pParams-09410", "pParams is null"]),
            (good.params(&with_null), &["pParams-09410", "pParams[1] is null"]),
            (good.extras(&arguments), &["extraCount-09411"]),
            (Info { p_extras: arguments.as_ptr(), ..good }, &["pExtras-09412"]),
            (Info { s_type: vk::StructureType::CU_LAUNCH_INFO_NVX, ..good }, &["sType-sType"]),
            (Info { p_next: arguments[0], ..good }, &["pNext-pNext"]),
            (good.function(stale), &["function-parameter"]),
            (good.function(Handle::from_raw(0)), &["function-parameter"]),
            (good.grid_dim_y(0), &["cannot launch `advance`: grid.y is 0"]),
            (good.block_dim_y(33), &["has 1056 threads, and this device allows 1024"]),
            (good.shared_mem_bytes(49153), &["needs 49153 bytes of shared memory", "allows 49152"]),
            (shaped(bounded, 1, 65), &["launch bounds (.maxntid) allow 64"]),
        ];
        for (info, parts) in cases {
            let (commands, ended) = gpu.try_record(|commands| {
                gpu.advance(commands, advance, &data, [3, 1]);
                gpu.cuda.cmd_cuda_launch_kernel(commands, &info);
                gpu.advance(commands, advance, &data, [3, 1]);
                gpu.device.cmd_fill_buffer(commands, data.handle, 0, 4, 0);
            });
            assert_eq!(ended, Err(INVALID), "{parts:?}");
            gpu.was_told(parts);

            gpu.device.begin_command_buffer(commands, &Default::default()).unwrap();
            gpu.cuda.cmd_cuda_launch_kernel(commands, &shaped(bounded, 1, 64));
            gpu.device.end_command_buffer(commands).unwrap();
            gpu.cuda.cmd_cuda_launch_kernel(commands, &good);
            gpu.was_told(&["commandBuffer-recording"]);
            gpu.run(&[commands]).unwrap();
        }
        assert_eq!(data.read(WORDS), [0; WORDS]);
    });
    let expected =
        "anywarp: cannot launch `advance`: it has 3 parameters, and paramCount is 2\n  rule: VUID-";
    output.inspect(|it| assert!(it.err.contains(expected), "{}", it.err));
}

#[test]
fn a_buffer_whose_recording_failed_is_not_run() {
    on_lavapipe(|gpu| unsafe {
        let bounded = gpu.function(c"bounded");
        let (commands, _) =
            gpu.try_record(|commands| gpu.cuda.cmd_cuda_launch_kernel(commands, &shaped(bounded, 0, 1)));
        gpu.was_told(&["grid.x is 0"]);
        assert_eq!(gpu.run(&[commands]), Err(INVALID));
        gpu.was_told(&["cannot submit a command buffer whose recording failed"]);
    });
}
