//! Recording, replaying and updating.

use anywarp::{Buffer, ErrorKind, Queue, Recorder, Update};

use crate::ordering::{Mix, SLOW, Step, contents, mixed};
use crate::support::*;

#[test]
fn interleaved_chains_come_apart_and_recording_runs_nothing() {
    let (mix, shared): (Mix, _) = (kernel("mix"), device().upload(&[3]).unwrap());
    let mut chains = device().zeros::<u32>(4).unwrap();
    let graph = device().record(|queue| {
        (0..40).try_for_each(|n| {
            queue.launch(&mix, shape(1, 1), (&shared, chains.slice_mut(n % 4..=n % 4)?, 0, 0))
        })
    });
    let graph = graph.unwrap();
    for (step, earlier) in graph.dependencies().enumerate() {
        assert_eq!(earlier, step.checked_sub(4).as_slice());
    }
    assert_eq!(chains.to_vec().unwrap(), [0; 4]);
    device().stream().unwrap().replay(&graph).unwrap();
    assert_eq!(chains.to_vec().unwrap(), [(0..10).fold(0, |to, _| mixed(3, to, 0, 0)); 4]);
}

#[test]
fn random_graphs_updated_at_random_equal_running_in_order() {
    let (mix, streams): (Mix, _) = (kernel("mix"), [(); 2].map(|()| device().stream().unwrap()));
    let mut random = fastrand::Rng::with_seed(7);
    let (mut buffers, mut model) = Step::buffers();
    let mut graph = device().record(|_| Ok(())).unwrap();
    streams[0].replay(&graph).unwrap();
    let mut steps: Vec<Step> = (0..12).map(|_| Step::random(&mut random)).collect();
    for round in 0..120 {
        let at = random.usize(..steps.len());
        match random.u8(..8) {
            0 => steps.insert(at, Step::random(&mut random)),
            1 if steps.len() > 1 => drop(steps.remove(at)),
            2..5 => steps[at] = Step::random(&mut random),
            _ => steps[at].salt = random.u32(..),
        }
        graph
            .update(|queue| steps.iter().try_for_each(|step| step.queue(queue, &mix, &mut buffers)))
            .unwrap();
        streams[round % 2].replay(&graph).unwrap();
        let between = Step::random(&mut random);
        between.queue(&streams[random.usize(..2)], &mix, &mut buffers).unwrap();
        steps.iter().chain([&between]).for_each(|step| step.model(&mut model));
        if round % 5 == 4 {
            assert_eq!(contents(&buffers), model, "round {round}");
        }
    }
}

#[test]
fn an_update_patches_only_the_steps_that_changed() {
    let (mix, stream): (Mix, _) = (kernel("mix"), device().stream().unwrap());
    let sources = [1, 2].map(|value| device().upload(&[value; 2]).unwrap());
    let (mut to, mut copy) = (device().zeros::<u32>(2).unwrap(), device().zeros::<u32>(2).unwrap());
    let mut steps = |queue: &Recorder, source: usize, salts: &[u32], threads| {
        queue.clear(&mut to)?;
        salts.iter().try_for_each(|salt| {
            queue.launch(&mix, shape(1, threads), (&sources[source], &mut to, *salt, 0))
        })?;
        queue.copy(&sources[source], &mut copy)
    };
    let mut graph = device().record(|queue| steps(queue, 0, &[1, 2, 3], 1)).unwrap();
    assert_eq!(graph.update(|queue| steps(queue, 0, &[1, 2, 3], 1)).unwrap(), Update::Patched(0));
    assert_eq!(graph.update(|queue| steps(queue, 0, &[1, 9, 3], 1)).unwrap(), Update::Patched(1));
    assert_eq!(graph.update(|queue| steps(queue, 0, &[1, 9], 1)).unwrap(), Update::Rebuilt);
    assert_eq!(graph.update(|queue| steps(queue, 0, &[1, 9], 2)).unwrap(), Update::Patched(2));
    assert_eq!(graph.update(|queue| steps(queue, 1, &[1, 9], 2)).unwrap(), Update::Patched(3));
    stream.replay(&graph).unwrap();
    assert_eq!(to.to_vec().unwrap(), [mixed(2, mixed(2, 0, 1, 0), 9, 0); 2]);
    assert_eq!(copy.to_vec().unwrap(), [2; 2]);
}

#[test]
fn a_failed_update_leaves_the_graph_as_it_was() {
    let (mix, from): (Mix, _) = (kernel("mix"), device().upload(&[1]).unwrap());
    let mut to = device().zeros(1).unwrap();
    let mut graph =
        device().record(|queue| queue.launch(&mix, shape(1, 1), (&from, &mut to, 10, 0))).unwrap();
    let failed = graph.update(|queue| {
        queue.launch(&mix, shape(1, 1), (&from, &mut to, 20, 0))?;
        queue.launch(&mix, shape(1, 2000), (&from, &mut to, 30, 0))
    });
    assert_refused(failed, ErrorKind::Shape, &["2000"]);
    device().stream().unwrap().replay(&graph).unwrap();
    assert_eq!(to.to_vec().unwrap(), [11]);
}

#[test]
fn a_graph_keeps_its_buffers_and_module_and_may_be_dropped_while_it_runs() {
    let (stream, mut to) = (device().stream().unwrap(), device().zeros(1).unwrap());
    let graph = {
        let (mix, from): (Mix, _) = (bind(&module(), "mix").unwrap(), device().upload(&[5]).unwrap());
        device().record(|queue| {
            (0..2).try_for_each(|_| queue.launch(&mix, shape(1, 1), (&from, &mut to, 0, SLOW)))
        })
    };
    let _in_its_place: Vec<Buffer<u32>> = (0..8).map(|_| device().upload(&[9]).unwrap()).collect();
    stream.replay(&graph.unwrap()).unwrap();
    assert_eq!(to.to_vec().unwrap(), [mixed(5, mixed(5, 0, 0, SLOW), 0, SLOW)]);
}

#[test]
fn a_long_chain_keeps_every_change_made_since_its_last_replay() {
    let (mix, from): (Mix, _) = (kernel("mix"), device().upload(&[1]).unwrap());
    let (mut to, stream) = (device().zeros(1).unwrap(), device().stream().unwrap());
    let mut steps = |queue: &Recorder, salts: &[u32]| {
        salts.iter().try_for_each(|salt| queue.launch(&mix, shape(1, 1), (&from, &mut to, *salt, 0)))
    };
    let (mut salts, mut expected) = (vec![0; 600], 0);
    let mut graph = device().record(|queue| steps(queue, &salts)).unwrap();
    for changes in [&[][..], &[0, 127, 128, 599], &[300]] {
        for at in changes {
            salts[*at] += 5;
            assert_eq!(graph.update(|queue| steps(queue, &salts)).unwrap(), Update::Patched(1));
        }
        stream.replay(&graph).unwrap();
        expected = salts.iter().fold(expected, |to, salt| mixed(1, to, *salt, 0));
    }
    assert_eq!(to.to_vec().unwrap(), [expected]);
}
