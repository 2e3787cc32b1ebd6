//! `anywarp::vulkan`.

use anywarp::vulkan::{Device, Ptr, PtrMut};
use anywarp::{Block, ErrorKind, Grid, Shape};

use crate::gpu::{PTX, WORDS, after};
use crate::harness::layered;

fn shape(blocks: u32, threads: u32) -> Shape {
    Shape::new(Grid::blocks(blocks), Block::threads(threads))
}

#[test]
fn a_typed_launch_passes_each_kind_of_argument() {
    layered(|gpu| unsafe {
        let (data, cuda) = (gpu.buffer(), Device::new(&gpu.instance, gpu.physical, &gpu.device).unwrap());
        assert_eq!(Some(cuda.extension()), anywarp::vulkan::extension(&gpu.instance, gpu.physical));
        let describe = cuda.load(PTX).unwrap().kernel::<(u8, [u64; 2], PtrMut<u32>)>("describe").unwrap();
        let shape = Shape::new(Grid::blocks((2, 3, 4)), Block::threads((5, 6, 7))).shared_memory(512);
        let arguments = (200, [11, 22], PtrMut::new(data.address).skip(4));
        gpu.run(&[gpu.record(|commands| describe.record(commands, shape, arguments).unwrap())]).unwrap();
        assert_eq!(data.read(14), [0, 0, 0, 0, 200, 11, 22, 512, 2, 3, 4, 5, 6, 7]);
    });
}

#[test]
fn a_wrong_image_name_or_signature_is_an_error() {
    layered(|gpu| {
        let cuda = unsafe { Device::new(&gpu.instance, gpu.physical, &gpu.device) }.unwrap();
        assert_eq!(cuda.load("hello").unwrap_err().kind(), ErrorKind::Image);
        let module = cuda.load(PTX).unwrap();
        assert!(module.kernel::<(PtrMut<f32>, f32)>("scale").is_ok());
        for (error, kind, text) in [
            (module.kernel::<()>("advanse").unwrap_err(), ErrorKind::Name, "did you mean `advance`"),
            (
                module.kernel::<(PtrMut<u32>, u32)>("advance").unwrap_err(),
                ErrorKind::Signature,
                "3 parameters",
            ),
            (
                module.kernel::<(PtrMut<f32>, f64)>("scale").unwrap_err(),
                ErrorKind::Signature,
                "pass it as f32",
            ),
            (
                module.kernel::<(PtrMut<u32>, f32)>("scale").unwrap_err(),
                ErrorKind::Signature,
                "a buffer of f32",
            ),
            (module.kernel::<(Ptr<f32>, f32)>("scale").unwrap_err(), ErrorKind::Signature, "may write there"),
        ] {
            assert!(error.kind() == kind && error.to_string().contains(text), "{error}");
        }
    });
}

#[test]
fn a_refused_shape_leaves_the_command_buffer_usable() {
    layered(|gpu| unsafe {
        let (data, cuda) = (gpu.buffer(), Device::new(&gpu.instance, gpu.physical, &gpu.device).unwrap());
        let advance = cuda.load(PTX).unwrap().kernel::<(PtrMut<u32>, u32, u32)>("advance").unwrap();
        let commands = gpu.record(|commands| {
            let record = |shape| advance.record(commands, shape, (PtrMut::new(data.address), 3, 1));
            for (shape, text) in [
                (shape(1, 1025), "this device allows 1024"),
                (Shape::new(Grid::blocks((1, 65536)), Block::threads(1)), "this device allows 65535"),
                (shape(2, 32).shared_memory(100_000), "this device allows 49152"),
                (shape(2, 32).cooperative(), "Vulkan has no cooperative"),
            ] {
                let error = record(shape).unwrap_err();
                assert!(error.kind() == ErrorKind::Shape && error.to_string().contains(text), "{error}");
            }
            record(shape(2, 32)).unwrap();
        });
        gpu.run(&[commands]).unwrap();
        assert_eq!(data.read(WORDS), after(0, &[[3, 1]]));
    });
}

#[test]
fn a_device_that_enabled_neither_extension_is_unavailable() {
    layered(|gpu| unsafe {
        let queues = [ash::vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let info = ash::vk::DeviceCreateInfo::default().queue_create_infos(&queues);
        let plain = gpu.instance.create_device(gpu.physical, &info, None).unwrap();
        assert_eq!(
            Device::new(&gpu.instance, gpu.physical, &plain).unwrap_err().kind(),
            ErrorKind::Unavailable
        );
        plain.destroy_device(None);
    });
}
